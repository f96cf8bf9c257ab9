//! Cloud Logging lists the entries that it refuses, by index, and stores the others.

use jiter::Jiter;

use super::{Partial, Read, certain, json};
use crate::alloc::TryGrow;
use crate::destinations::Reply;
use crate::destinations::text::after;
use crate::verdict::Exception;

pub fn read(reply: &Reply, records: usize) -> Read {
    let errors = after(reply.text, "\"logEntryErrors\"");
    let Some(errors) = errors.and_then(|rest| rest.trim_ascii_start().strip_prefix(b":")) else {
        return Ok(None);
    };

    let mut failed = Vec::new();
    let walk = json::fields(&mut Jiter::new(errors), |index, json| {
        let mut code = 0;
        json::fields(json, |key, json| match key {
            "code" => json::count(json).map(|found| code = found),
            _ => json::skip(json),
        })?;
        match index.parse::<usize>() {
            Ok(index) if index < records && failed.len() < records => {
                Ok(failed.try_push((index, code))?)
            }
            _ => Ok(()),
        }
    });
    if !json::is_complete(walk)? || failed.is_empty() {
        return Ok(Some(Partial::Untold));
    }

    // The keys of a JSON object come in any order.
    failed.sort_unstable();
    failed.dedup_by_key(|(index, _)| *index);
    let mut exceptions = certain();
    for (index, code) in failed {
        let reason = match code {
            4 | 8 | 10 | 13 | 14 => None,
            3 => Some("invalid argument"),
            7 => Some("permission denied"),
            _ => Some("other error"),
        };
        exceptions
            .add(index..index + 1, reason.map_or(Exception::Later, |_| Exception::Rejected))?;
        reason.map_or(Ok(()), |reason| exceptions.explain(reason, 1))?;
    }
    Ok(Some(Partial::Stored(records, exceptions)))
}
