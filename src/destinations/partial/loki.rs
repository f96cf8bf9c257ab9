//! Loki stores the lines that it can, and answers 400 with why it refused the others. It gives no
//! positions, only counts:
//!
//! - its distributor joins reasons with `; `, and writes a repeated one as `N errors like: …`;
//! - its ingester ends a list of lines with `total ignored: N out of M`.

use super::{Partial, Read, certain};
use crate::destinations::Reply;
use crate::destinations::text::{after, has_any, last_number, number_after, split};

/// The reasons that are about one line.
const LINES: &[&str] = &[
    "max entry size",
    "timestamp too old",
    "timestamp too new",
    "structured metadata too large",
    "too many structured metadata",
];

/// The reasons that are about a stream, of any number of lines.
const STREAMS: &[&str] = &[
    "error parsing labels",
    "at least one label pair",
    "label name too long",
    "label value too long",
    "duplicate label name",
    "label names",
];

pub fn read(reply: &Reply, records: usize) -> Read {
    let (mut exceptions, mut names_stream) = (certain(), false);
    for part in reply.searched().split_inclusive(|&byte| byte == b';' || byte == b'\n') {
        let repeats = split(part, " errors like: ").and_then(|(before, _)| last_number(before));
        let reason = LINES.iter().find(|reason| after(part, reason).is_some());
        let (reason, count) = match (reason, repeats) {
            (Some(reason), _) => (*reason, repeats.unwrap_or(1)),
            _ if has_any(part, STREAMS) => {
                names_stream |= has_any(part, &["stream", "labels"]);
                continue;
            }
            (None, Some(repeats)) => ("other error", repeats),
            (None, None) => {
                ("ignored by the ingester", number_after(part, "total ignored: ").unwrap_or(0))
            }
        };
        let count = count.min(records - exceptions.unplaced);
        if count > 0 {
            exceptions.add_unplaced(count);
            exceptions.explain(reason, count)?;
        }
    }
    Ok(match exceptions.unplaced {
        0 => names_stream.then_some(Partial::Untold),
        _ => Some(Partial::Stored(records, exceptions)),
    })
}
