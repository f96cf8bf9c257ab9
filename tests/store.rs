//! The journal and the folder of dead letters, on a real file system.

use std::ffi::OsStr;
use std::fs;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use flb_output_split::store::disk::Durability;
use flb_output_split::store::journal::{self, Entry, Mark};
use flb_output_split::store::key::{Content, Key, OutputKey};
use flb_output_split::store::letter::{Letter, Note, Reason, Signal};
use flb_output_split::store::rejected::{DEFAULT_LIMIT, Policy, Rejected};
use flb_output_split::store::shutdown::leaves_chunk;
use flb_output_split::store::{Output, Place, Store, released};
use tempfile::TempDir;

const NOTE: Note = Note {
    signal: Signal::Logs,
    tag: b"app",
    output: b"http.0",
    key: None,
    reason: Reason::Oversized,
    time: Duration::from_secs(1_800_000_000),
};

fn output_key(settings: &[(&str, &str)]) -> OutputKey {
    let with =
        |key: OutputKey, (name, value): &(&str, &str)| key.with(name.as_bytes(), value.as_bytes());
    settings.iter().fold(OutputKey::default(), with)
}

fn key(number: usize) -> Key {
    Key::new(output_key(&[("host", "a")]), "chunk".as_ref(), Content::of(b"")).part(number)
}

fn place(name: &str) -> Place<'_> {
    Place { stream: OsStr::new("tail.0"), name: name.as_ref() }
}

/// A store whose outputs have these names and hosts.
fn open(root: &Path, outputs: &[(&str, &str)]) -> Store {
    fs::create_dir_all(root.join("tail.0")).unwrap();
    let rejected = Rejected::new(root.join("rejected"), Policy::default(), Durability::Full);
    let mut store = Store::open(root.into(), Durability::Full, rejected);
    for (id, (name, host)) in (0..).zip(outputs) {
        store.add_output(Output { id, name: (*name).into(), key: output_key(&[("host", host)]) });
    }
    store
}

fn read(bytes: &[u8]) -> Vec<Entry> {
    journal::entries(bytes).collect()
}

fn entries(count: usize) -> (Vec<Entry>, Vec<u8>) {
    let marks = [Mark::Stored, Mark::Rejected, Mark::Oversized, Mark::Finished];
    let entry = |n: usize| Entry { key: key(n % 2), run: n * 10..n * 10 + 7, mark: marks[n % 4] };
    let entries: Vec<_> = (0..count).map(entry).collect();
    let bytes = entries.iter().flat_map(|entry| entry.encode().unwrap()).collect();
    (entries, bytes)
}

#[test]
fn outputs_append_to_one_private_file_beside_the_chunk() {
    let root = TempDir::new().unwrap();
    let store = open(root.path(), &[]);
    let mut journals = [(); 2].map(|()| store.journal(place("a.flb")).unwrap());
    let path = root.path().join("tail.0/.a.flb.journal");
    assert!(journals[0].read().is_empty() && !path.exists());

    let (expected, bytes) = entries(8);
    for (n, Entry { key, run, mark }) in expected.iter().cloned().enumerate() {
        journals[n % 2].append(key, [(run, mark)]).unwrap();
    }
    assert_eq!((read(&journals[0].read()), fs::read(&path).unwrap()), (expected, bytes));
    assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
}

/// A later release must read what this one writes.
#[test]
fn the_journals_bytes_and_keys_do_not_change() {
    let key = Key::new(output_key(&[("Host", "a")]), "1-2.3.flb".as_ref(), Content::of(b"data"));
    let bytes = Entry { key, run: 1..258, mark: Mark::Oversized }.encode().unwrap();
    let hex: String = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_eq!(hex, "f14a010300000001000001027b01030f99ff9f9a1b968277125bbb88f8308937");
}

#[test]
fn damage_costs_the_entry_that_it_touches_and_makes_up_none() {
    let (all, bytes) = entries(4);
    let without = |lost: usize| [&all[..lost], &all[lost + 1..]].concat();
    for at in 0..bytes.len() {
        assert_eq!(read(&bytes[..at]), all[..at / 32]);
        let torn = [&bytes[..at], &bytes[(at / 32 + 1) * 32..]].concat();
        assert_eq!(read(&torn), without(at / 32));
        for bit in 0..8 {
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 << bit;
            assert_eq!(read(&flipped), without(at / 32));
        }
    }
}

#[test]
fn an_entry_of_another_version_or_with_a_backward_run_is_passed_over() {
    let (_, mut bytes) = entries(1);
    bytes[2] += 1;
    let checksum = crc32fast::hash(&bytes[..28]);
    bytes[28..].copy_from_slice(&checksum.to_be_bytes());
    let backward = Entry { key: key(0), run: Range { start: 2, end: 1 }, mark: Mark::Stored };
    assert_eq!(read(&[&bytes[..], &backward.encode().unwrap()].concat()), []);
}

#[test]
fn an_outputs_key_follows_its_destination_and_not_its_tuning() {
    let base = [("host", "a"), ("uri", "/b")];
    let same = [("URI", "/b"), ("split_max_body_size", "1M"), ("compress", "gzip"), ("host", "a")];
    assert_eq!(output_key(&base), output_key(&same));
    for other in [
        &[("host", "b"), ("uri", "/b")][..],
        &[("host", "/b"), ("uri", "a")],
        &[("host", "a"), ("uri", "/B")],
        &[("host", "a")],
        &[("host", "a"), ("uri", "/b"), ("a_key_of_a_later_release", "")],
    ] {
        assert_ne!(output_key(&base), output_key(other));
    }
}

#[test]
fn only_the_same_output_has_finished_and_only_with_the_same_chunk() {
    let root = TempDir::new().unwrap();
    let store = open(root.path(), &[("http.0", "a"), ("http.1", "a"), ("http.2", "b")]);
    fs::write(root.path().join("tail.0/a.flb"), "").unwrap();
    store.finish(store.output(0).unwrap(), place("a.flb"), b"data").unwrap();
    let finished = |store: &Store, id, name, data: &[u8]| {
        store.has_finished(store.output(id).unwrap(), place(name), data)
    };
    assert_eq!([0, 1, 2].map(|id| finished(&store, id, "a.flb", b"data")), [true, false, false]);

    let store = open(root.path(), &[("http.0", "b"), ("renamed", "a")]);
    assert_eq!([0, 1].map(|id| finished(&store, id, "a.flb", b"data")), [false, true]);
    assert!(!finished(&store, 1, "a.flb", b"date") && !finished(&store, 1, "a.flb", b"data "));
    let folder = root.path().join("tail.0");
    fs::copy(folder.join(".a.flb.journal"), folder.join(".b.flb.journal")).unwrap();
    assert!(!finished(&store, 1, "b.flb", b"data"));
}

#[test]
fn a_start_sweeps_away_only_journals_without_chunks_and_unfinished_letters() {
    let root = TempDir::new().unwrap();
    let kept = ["tail.0/a.flb", "tail.0/.a.flb.journal", "tail.0/.other", "rejected/letters/a"];
    let swept = ["tail.0/.b.flb.journal", "rejected/letters/.b.letter.unfinished"];
    for name in kept.iter().chain(&swept).map(|name| root.path().join(name)) {
        fs::create_dir_all(name.parent().unwrap()).unwrap();
        fs::write(name, "").unwrap();
    }
    open(root.path(), &[]);
    let exists = |name| root.path().join(name).exists();
    assert_eq!((kept.map(exists), swept.map(exists)), ([true; 4], [false; 2]));
}

#[test]
fn a_requeued_letter_goes_where_it_failed_or_else_to_the_output_of_that_name() {
    let root = TempDir::new().unwrap();
    let long = "x".repeat(50);
    let store = open(root.path(), &[("http.0", "b"), ("http.1", "a"), ("a/b", "c"), (&long, "d")]);
    let to = |output: &str, host: Option<&str>| {
        let key = host.map(|host| output_key(&[("host", host)]));
        store.addressee(&Note { output: output.as_bytes(), key, ..NOTE }).map(|output| output.id)
    };
    assert_eq!([to("http.0", Some("a")), to("http.0", Some("z"))], [Some(1), Some(0)]);
    assert_eq!([to("a_b", None), to(&long[..40], None)], [Some(2), Some(3)]);
    assert_eq!([to("http", None), to("a_b", Some("z")), to(&long[..41], None)], [None; 3]);
}

#[test]
fn the_first_formats_names_are_read_from_the_end() {
    let parts = |name: &'static str| {
        let note = released::note(name.as_bytes(), Duration::ZERO)?;
        let text = |bytes| str::from_utf8(bytes).unwrap();
        Some((text(note.tag), text(note.output), note.reason))
    };
    let ours = parts("pod_0_ns_413_x_413_my_es_1799069399218183518_0x7f.flb");
    assert_eq!(ours, Some(("pod_0_ns_413_x", "my_es", Reason::Oversized)));
    assert_eq!(parts("a_413_b_0_es_2_0x7f.flb"), Some(("a_413_b", "es_2", Reason::FailedChunk)));
    assert_eq!([parts("12-1700000000.5.flb"), parts("a_0_b_0xzz.flb")], [None; 2]);
}

#[test]
fn a_letter_is_read_back_whole_or_not_at_all() {
    let note = Note { key: Some(output_key(&[("host", "a")])), ..NOTE };
    let letter = Letter { note, content: b"content" };
    let file = [&letter.head().unwrap(), letter.content].concat();
    assert_eq!(Letter::parse(&file), Ok(letter));
    for at in 0..file.len() {
        let mut flipped = file.clone();
        flipped[at] ^= 1;
        assert!(Letter::parse(&flipped).ok().is_none_or(|read| read == letter));
        assert!(Letter::parse(&file[..at]).is_err());
    }
    assert!(Letter { note: Note { tag: &[b'a'; 65_500], ..note }, ..letter }.head().is_err());
}

fn rejected(keep: Option<bool>, limit: Option<u64>) -> (TempDir, PathBuf, Rejected) {
    let root = TempDir::new().unwrap();
    let folder = root.path().join("rejected");
    (root, folder.clone(), Rejected::new(folder, Policy { keep, limit }, Durability::Normal))
}

fn keep(rejected: &Rejected, number: usize, size: usize) -> bool {
    let kept = rejected.keep(key(number), &Letter { note: NOTE, content: &vec![1; size] });
    kept.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::QuotaExceeded)).is_ok()
}

fn du(folder: &Path) -> u64 {
    let printed = Command::new("du").arg("-sk").arg(folder).output().unwrap().stdout;
    let printed = String::from_utf8(printed).unwrap();
    printed.split_whitespace().next().unwrap().parse::<u64>().unwrap() * 1024
}

#[test]
fn letters_of_any_size_fill_their_limit_on_disk_and_no_more() {
    for size in [100, 5_000, 70_000] {
        let (_root, folder, rejected) = rejected(Some(true), Some(1_000_000));
        std::thread::scope(|threads| {
            for first in [0, 1000] {
                let rejected = &rejected;
                threads.spawn(move || (first..first + 300).all(|n| keep(rejected, n, size)));
            }
        });
        assert!((900_000..=1_000_000).contains(&du(&folder)), "{size}: {}", du(&folder));
    }
}

#[test]
fn the_engines_copies_count_and_removing_files_makes_room() {
    let (_root, folder, rejected) = rejected(Some(true), Some(100_000));
    fs::create_dir(&folder).unwrap();
    fs::write(folder.join("copy.flb"), [1; 60_000]).unwrap();
    assert!(!keep(&rejected, 0, 40_000) && keep(&rejected, 1, 100));

    std::thread::sleep(Duration::from_millis(50));
    fs::remove_file(folder.join("copy.flb")).unwrap();
    assert!(keep(&rejected, 0, 40_000));
}

#[test]
fn the_same_records_kept_again_replace_their_letter() {
    let (_root, folder, rejected) = rejected(Some(true), Some(100_000));
    assert!((0..20).all(|_| keep(&rejected, 0, 20_000)));
    assert_eq!(fs::read_dir(folder.join("letters")).unwrap().count(), 1);
}

#[test]
fn letters_that_nobody_asked_for_are_bounded() {
    for (asked, fits) in [(None, false), (Some(true), true)] {
        let (_root, folder, rejected) = rejected(asked, None);
        fs::create_dir(&folder).unwrap();
        fs::File::create(folder.join("copy.flb")).unwrap().set_len(DEFAULT_LIMIT).unwrap();
        assert_eq!(keep(&rejected, 0, 100), fits);
    }
}

#[test]
fn letters_are_kept_for_those_who_asked_to_lose_nothing() {
    let keeps = |keep| {
        let (.., it) = rejected(keep, None);
        let cases = [(true, true, false), (true, false, false), (false, true, false)];
        (cases.map(|(a, b, c)| it.keeps(a, b, c)), it.keeps(true, false, true))
    };
    assert_eq!(keeps(None), ([true, false, false], true));
    assert_eq!(keeps(Some(true)), ([true; 3], true));
    assert_eq!(keeps(Some(false)), ([false; 3], true));
}

#[test]
fn a_stopping_engine_leaves_a_chunk_where_it_would_have_deleted_it() {
    assert_eq!([2, 3].map(|failures| leaves_chunk(failures, Some(2), false)), [false, true]);
    assert!(!leaves_chunk(1000, None, false));
    assert_eq!([0, 1].map(|failures| leaves_chunk(failures, None, true)), [false, true]);
}
