//! The bulk API of Elasticsearch and OpenSearch: a 200 with an item for each document.

use jiter::{Jiter, Peek};

use super::json::{self, Error, Word};
use super::{Partial, Read, certain};
use crate::destinations::Reply;
use crate::verdict::{Exception, Exceptions};

/// What a plugin is shown in place of a reply that has no error.
pub const ALL_STORED: &std::ffi::CStr = c"{\"errors\":false,\"items\":[]}";

/// Errors that come with a 4xx, but are about the cluster and pass once that is put right.
const PASSING: &[&str] = &[
    "cluster_block_exception",
    "index_closed_exception",
    "index_not_found_exception",
    "security_exception",
    "validation_exception",
];

/// For a plugin that writes at most one document for each record.
pub fn read(reply: &Reply, records: usize) -> Read {
    let Some(mut items) = Items::read(reply, records)? else {
        return Ok(None);
    };
    if items.is_flawless {
        return Ok(Some(Partial::Flawless));
    }

    // The plugin left some records out, so item `n` is that of a record from `n` to `n + missing`.
    // If the reply was cut off instead, nothing is known of those records.
    let missing = records.saturating_sub(items.count);
    if missing > 0 && !items.is_complete {
        items.exceptions.add(items.count..records, Exception::Later)?;
    } else if missing > 0 {
        let exact = std::mem::take(&mut items.exceptions.runs);
        for (run, exception) in exact {
            match exception {
                Exception::Later => {
                    items.exceptions.add(run.start..run.end + missing, exception)?
                }
                Exception::Rejected => items.exceptions.add_unplaced(run.len()),
            }
        }
        items.exceptions.add_unplaced(missing);
        items.exceptions.explain("left out by the plugin", missing)?;
    }
    Ok(Some(Partial::Stored(records, items.exceptions)))
}

/// For a body that the user composed, whose documents need not be its records.
pub fn read_unplaced(reply: &Reply, records: usize) -> Read {
    let items = Items::read(reply, records)?;
    let fits = |items: &Items| !items.is_flawless && items.is_complete && items.count == records;
    Ok(items.filter(fits).map(|items| Partial::Stored(records, items.exceptions)))
}

struct Items {
    is_flawless: bool,
    is_complete: bool,
    count: usize,
    exceptions: Exceptions,
}

impl Items {
    #[inline(never)]
    fn read(reply: &Reply, records: usize) -> Result<Option<Self>, crate::NoMemory> {
        let (mut errors, mut count, mut exceptions) = (None, None, certain());
        let walk = json::fields(&mut Jiter::new(reply.text), |key, json| match key {
            // Nothing after this matters, and it comes before the items.
            "errors" if !*errors.insert(json.next_bool()?) => Err(Error::Unreadable),
            "errors" => Ok(()),
            "items" => {
                let count = count.insert(0);
                json::elements(json, |json| {
                    let (status, kind) = item(json)?;
                    if *count < records {
                        note(&mut exceptions, *count, status, kind.as_str())?;
                    }
                    *count += 1;
                    Ok(())
                })
            }
            _ => json::skip(json),
        });
        let is_complete = json::is_complete(walk)?;
        let is_flawless = errors == Some(false);
        let is_bulk = is_flawless || count.is_some_and(|count| (1..=records).contains(&count));
        Ok(is_bulk.then_some(Self {
            is_flawless,
            is_complete,
            count: count.unwrap_or(0),
            exceptions,
        }))
    }
}

/// The status and the type of error in `{"create": {"status": 400, "error": {"type": …}}}`.
fn item(json: &mut Jiter) -> Result<(usize, Word), Error> {
    let (mut status, mut kind) = (None, Word::new(b""));
    json::fields(json, |_, json| {
        json::fields(json, |key, json| match key {
            "status" => json::count(json).map(|found| status = Some(found)),
            "error" if json.peek()? == Peek::Object => json::fields(json, |key, json| match key {
                "type" => Ok(json.next_bytes().map(|name| kind = Word::new(name))?),
                _ => json::skip(json),
            }),
            _ => json::skip(json),
        })
    })?;
    Ok((status.ok_or(Error::Unreadable)?, kind))
}

fn note(exceptions: &mut Exceptions, at: usize, status: usize, kind: &str) -> Result<(), Error> {
    match status {
        // 409 is a document that is already there.
        200..=299 | 409 => {}
        400..=499 if status != 408 && status != 429 && !PASSING.contains(&kind) => {
            exceptions.add(at..at + 1, Exception::Rejected)?;
            exceptions.explain(if kind.is_empty() { "unnamed error" } else { kind }, 1)?;
        }
        _ => exceptions.add(at..at + 1, Exception::Later)?,
    }
    Ok(())
}
