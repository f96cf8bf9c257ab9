//! InfluxDB's "partial write": it stores the lines that it can, and says how many it did not.
//!
//! Its messages quote the lines, so the words count only at the start of one.

use jiter::Jiter;
use memchr::memmem;

use super::{Read, all_but, json};
use crate::destinations::Reply;
use crate::destinations::text::last_number;

const STARTS: [&[u8]; 2] = [b"partial write", b"failure writing points to database: partial write"];

pub fn read(reply: &Reply, records: usize) -> Read {
    let (mut is_partial, mut count) = (false, 0usize);
    let walk = json::fields(&mut Jiter::new(reply.text), |key, json| match key {
        "error" | "message" => {
            let message = json.next_bytes()?;
            is_partial |= STARTS.iter().any(|start| message.starts_with(start));
            // Version 1 does not count the lines that it cannot parse among those that it drops.
            let unparsed = memmem::find_iter(message, "unable to parse '").count();
            let dropped = memmem::rfind(message, b" dropped=").and_then(|_| last_number(message));
            count = count.saturating_add(unparsed).saturating_add(dropped.unwrap_or(0));
            Ok(())
        }
        // Version 3 lists them.
        "data" => json::elements(json, |json| {
            count = count.saturating_add(1);
            json::skip(json)
        }),
        _ => json::skip(json),
    });
    json::is_complete(walk)?;
    if is_partial { all_but(count.max(1), "partial write", records) } else { Ok(None) }
}
