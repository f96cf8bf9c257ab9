//! The records in a dead letter, each with its group.

use std::time::Duration;

use super::letter::{Letter, Signal, Unreadable};
use crate::chunk::{Entries, Kind, next_record};
use crate::msgpack::{MAX_NESTING, Reader};

/// A log record, or a whole context of metrics or traces. Nothing in it nests deeper than
/// [`MAX_NESTING`].
pub struct Record<'a> {
    /// Since 1970. For a context, this is when it failed.
    pub time: Duration,
    /// Unless it is empty.
    pub metadata: Option<Reader<'a>>,
    /// A map.
    pub body: Reader<'a>,
    /// The metadata and the attributes of its group.
    pub group: Option<(Option<Reader<'a>>, Reader<'a>)>,
}

/// Each record of `letter`, or where there is something else.
pub fn records<'a>(
    letter: &Letter<'a>,
) -> Box<dyn Iterator<Item = Result<Record<'a>, Unreadable>> + 'a> {
    let Letter { note, content } = *letter;
    // The letter may be from before v5.1, or after.
    let signed_seconds = Entries::new(content, false).any(|entry| entry.kind == Kind::Malformed);
    let entries = Entries::new(content, signed_seconds);
    if note.signal != Signal::Logs {
        return Box::new(entries.map(move |entry| {
            let body = Reader(&content[entry.bytes.clone()]);
            let context = Record { time: note.time, metadata: None, body, group: None };
            let is_whole = body.is_nested_within(MAX_NESTING);
            is_whole.then_some(context).ok_or(Unreadable::Record(entry.bytes.start))
        }));
    }

    let mut group = None;
    Box::new(entries.filter_map(move |entry| {
        let mut reader = Reader(&content[entry.bytes.clone()]);
        let metadata = reader.item(0).and_then(|header| header.item(1));
        let metadata = metadata.filter(|metadata| { *metadata }.map() != Some(0));
        match entry.kind {
            Kind::GroupStart => group = reader.item(1).map(|attributes| (metadata, attributes)),
            Kind::GroupEnd => group = None,
            Kind::Malformed => return Some(Err(Unreadable::Record(entry.bytes.start))),
            Kind::Record => {
                let time = next_record(&mut reader, signed_seconds)?;
                return Some(Ok(Record { time, metadata, body: reader, group }));
            }
        }
        None
    }))
}
