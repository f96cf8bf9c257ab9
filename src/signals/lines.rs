//! Finds the lines of InfluxDB's line protocol.

use super::payload::{Layout, Part, Payload};
use crate::alloc::{NoMemory, TryGrow};

/// A line keeps its line feed. The encoders put a backslash before one that is part of a name or
/// a tag, and write none in a quoted string.
pub fn index(bytes: Vec<u8>) -> Result<Payload, NoMemory> {
    let mut layout = Layout::default();
    let is_escaped =
        |at: usize| bytes[..at].iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
    let ends = memchr::memchr_iter(b'\n', &bytes).filter(|&at| !is_escaped(at)).map(|at| at + 1);

    let mut start = 0;
    for end in ends.chain([bytes.len()]) {
        if end > start {
            layout.parts.try_push(Part::bare(start..end))?;
        }
        start = end;
    }
    Ok(Payload::new(bytes, layout))
}
