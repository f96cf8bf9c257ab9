//! Finds the lines of InfluxDB's line protocol.

use std::ops::Range;

use super::payload::{Layout, Part, Payload};
use crate::alloc::{NoMemory, TryGrow};

/// A line keeps its line feed. The encoders put a backslash before one that is part of a name or
/// a tag, and write none in a quoted string.
fn lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let is_escaped =
        |at: usize| bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let ends = memchr::memchr_iter(b'\n', bytes).filter(move |&at| !is_escaped(at));
    let ends = ends.map(|at| at + 1).chain([bytes.len()]);
    ends.scan(0, |start, end| Some(std::mem::replace(start, end)..end))
        .filter(|line| !line.is_empty())
}

pub fn index(bytes: Vec<u8>) -> Result<Payload, NoMemory> {
    let mut layout = Layout::default();
    lines(&bytes).try_for_each(|line| layout.parts.try_push(Part::bare(line)))?;
    Payload::new(bytes, layout)
}

impl Payload {
    /// A unit for each log record, of which only some have a line. `None` if those do not add up.
    pub fn of_records(bytes: Vec<u8>, has_line: &[bool]) -> Result<Option<Self>, NoMemory> {
        let mut layout = Layout::default();
        layout.parts.try_reserve_exact(has_line.len())?;
        let (mut lines, mut end) = (lines(&bytes), 0);
        for &has_line in has_line {
            let Some(line) = (if has_line { lines.next() } else { Some(end..end) }) else {
                return Ok(None);
            };
            end = line.end;
            layout.parts.push(Part::bare(line));
        }
        drop(lines);
        (end == bytes.len()).then(|| Self::new(bytes, layout)).transpose()
    }
}
