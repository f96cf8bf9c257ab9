//! Any bytes as a journal or a dead letter: nothing panics, nothing is made up, and damage hides no
//! whole entry.

#![no_main]

use std::time::Duration;

use flb_output_split::store::journal::{Entry, Mark, entries};
use flb_output_split::store::key::{Content, Key, OutputKey};
use flb_output_split::store::letter::Letter;
use flb_output_split::store::records::records;
use flb_output_split::store::released;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    journal(data);
    // A fuzzer cannot guess a checksum.
    let mut sealed = data.to_vec();
    for entry in sealed.chunks_exact_mut(32) {
        let checksum = crc32fast::hash(&entry[..28]);
        entry[28..].copy_from_slice(&checksum.to_be_bytes());
    }
    journal(&sealed);
    letter(data);
});

fn journal(data: &[u8]) {
    let mut rest = data;
    for entry in entries(data) {
        assert!(entry.run.start <= entry.run.end);
        let bytes = entry.encode().unwrap();
        let at = rest.windows(bytes.len()).position(|window| window == bytes).unwrap();
        rest = &rest[at + 1..];
    }

    let key = Key::new(OutputKey::default(), "chunk".as_ref(), Content::of(data));
    let entry = Entry { key, run: 0..data.len(), mark: Mark::Stored };
    let appended = [data, &entry.encode().unwrap(), data].concat();
    assert_eq!(entries(&appended).filter(|read| *read == entry).count(), 1);
}

fn letter(data: &[u8]) {
    let named = released::note(data, Duration::ZERO);
    let note = named.or(released::note(b"tag_0_output_0x1.flb", Duration::ZERO)).unwrap();
    if let Ok(letter) = released::parse(note, data) {
        assert!(records(&letter).count() <= letter.content.len());
        let file = [&letter.head().unwrap(), letter.content].concat();
        assert!(named.is_some() || Letter::parse(&file) == Ok(letter));
    }
}
