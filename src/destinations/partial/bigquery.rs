//! BigQuery's `insertAll` answers 200, and lists by index the rows that it did not store. Unless
//! invalid rows are to be skipped, one of them has all others listed as `stopped`.

use jiter::Jiter;

use super::json::{self, Error, Word};
use super::{Partial, Read, certain};
use crate::alloc::TryGrow;
use crate::destinations::Reply;
use crate::verdict::Exception;

/// Why a row was not stored. Of several, the last in this order counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    Stopped,
    Fault,
    Invalid,
}

pub fn read(reply: &Reply, records: usize) -> Read {
    let mut failed: Option<Vec<(usize, Reason)>> = None;
    let walk = json::fields(&mut Jiter::new(reply.text), |key, json| match key {
        "insertErrors" => {
            let failed = failed.get_or_insert_default();
            json::elements(json, |json| match row(json)? {
                row if row.0 < records && failed.len() < records => Ok(failed.try_push(row)?),
                _ => Ok(()),
            })
        }
        _ => json::skip(json),
    });
    let is_complete = json::is_complete(walk)?;
    let Some(mut failed) = failed else { return Ok(None) };

    // The invalid rows come first. If the list is cut off, any other row may be on the rest of it.
    failed.sort_unstable_by_key(|(index, _)| *index);
    failed.dedup_by_key(|(index, _)| *index);
    let (mut exceptions, mut next) = (certain(), 0);
    let has = |wanted| failed.iter().any(|(_, reason)| *reason == wanted);
    exceptions.spoiled = has(Reason::Invalid) && !has(Reason::Fault);
    for (index, reason) in failed {
        if !is_complete && next < index {
            exceptions.add(next..index, Exception::Later)?;
        }
        next = index + 1;
        if reason == Reason::Invalid {
            exceptions.add(index..next, Exception::Rejected)?;
            exceptions.explain("invalid", 1)?;
        } else {
            exceptions.add(index..next, Exception::Later)?;
        }
    }
    if !is_complete && next < records {
        exceptions.add(next..records, Exception::Later)?;
    }
    Ok(Some(Partial::Stored(records, exceptions)))
}

/// Reads `{"index": 7, "errors": [{"reason": "invalid", …}]}`.
fn row(json: &mut Jiter) -> Result<(usize, Reason), Error> {
    let (mut index, mut reason) = (0, None);
    json::fields(json, |key, json| match key {
        "index" => json::count(json).map(|found| index = found),
        "errors" => json::elements(json, |json| {
            json::fields(json, |key, json| match key {
                "reason" => {
                    reason = reason.max(Some(match Word::new(json.next_bytes()?).as_str() {
                        "invalid" => Reason::Invalid,
                        "stopped" => Reason::Stopped,
                        _ => Reason::Fault,
                    }));
                    Ok(())
                }
                _ => json::skip(json),
            })
        }),
        _ => json::skip(json),
    })?;
    Ok((index, reason.unwrap_or(Reason::Fault)))
}
