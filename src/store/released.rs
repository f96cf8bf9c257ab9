//! Dead letters of the first format, and the engine's own copies of failed chunks.
//!
//! Both are chunk files with no metadata. What is known of them is in their names,
//! `<tag>_413_<output>_<nanoseconds>_<address>.flb` and `<tag>_0_<output>_<address>.flb`, where
//! `/`, `\` and `:` have become `_`, and a long tag or output has lost its end.

use std::time::Duration;

use super::letter::{Letter, Note, Reason, Signal, Unreadable, unwrap_chunk};

/// The lengths at which an output's name was cut: by us, and by the engine.
const CUT_AT: [usize; 2] = [40, 63];

/// Reads a file's name. Where that has no time, `modified` stands for it.
pub fn note(name: &[u8], modified: Duration) -> Option<Note<'_>> {
    let (name, address) = split_last(name.strip_suffix(b".flb")?, b"_0x")?;
    u64::from_str_radix(str::from_utf8(address).ok()?, 16).ok()?;
    let ours = || {
        let (name, nanos) = split_last(name, b"_")?;
        let time = Duration::from_nanos(str::from_utf8(nanos).ok()?.parse().ok()?);
        // A smaller number is the end of an alias.
        (time > Duration::from_secs(1_000_000_000)).then_some(())?;
        Some((split_last(name, b"_413_")?, Reason::Oversized, time))
    };
    let engines = || Some((split_last(name, b"_0_")?, Reason::FailedChunk, modified));
    let ((tag, output), reason, time) = ours().or_else(engines)?;
    Some(Note { signal: Signal::Logs, tag, output, key: None, reason, time })
}

/// Reads a file whose name gave `note`. One that was converted in place is of today's format.
pub fn parse<'a>(note: Note<'a>, file: &'a [u8]) -> Result<Letter<'a>, Unreadable> {
    match unwrap_chunk(file)? {
        ([], content) => Ok(Letter { note, content }),
        (metadata, content) => Ok(Letter { note: Note::parse(metadata)?, content }),
    }
}

/// Whether `note` came from a file name, into which the output `name` was written.
pub(super) fn is_named(note: &Note, name: &[u8]) -> bool {
    let length = if CUT_AT.contains(&note.output.len()) { note.output.len() } else { name.len() };
    let written = name.iter().map(|byte| if b"/\\:".contains(byte) { &b'_' } else { byte });
    note.key.is_none() && written.take(length).eq(note.output)
}

/// What is before and after the last `separator`, if neither is empty.
fn split_last<'a>(text: &'a [u8], separator: &[u8]) -> Option<(&'a [u8], &'a [u8])> {
    let at = text.windows(separator.len()).rposition(|window| window == separator)?;
    let (before, after) = (&text[..at], &text[at + separator.len()..]);
    (!before.is_empty() && !after.is_empty()).then_some((before, after))
}
