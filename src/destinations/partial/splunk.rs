//! Splunk's HTTP Event Collector stores events in order, stops at a bad one, and gives its number.

use jiter::Jiter;

use super::{Partial, Read, certain, json};
use crate::destinations::Reply;
use crate::verdict::Exception;

pub fn read(reply: &Reply, records: usize) -> Read {
    let (mut code, mut number) = (None, None);
    let walk = json::fields(&mut Jiter::new(reply.text), |key, json| match key {
        "code" => json::count(json).map(|found| code = Some(found)),
        "invalid-event-number" => json::count(json).map(|found| number = Some(found)),
        _ => json::skip(json),
    });
    let (true, Some(code), Some(number)) = (json::is_complete(walk)?, code, number) else {
        return Ok(None);
    };

    let mut exceptions = certain();
    let reason = match code {
        6 => "invalid data format",
        12 => "event field is required",
        13 => "event field cannot be blank",
        // The server is busy.
        9 if (1..records).contains(&number) => {
            exceptions.add(number..records, Exception::Later)?;
            return Ok(Some(Partial::Stored(records, exceptions)));
        }
        // An incorrect index. The number may count from 1, so it vouches for one event fewer.
        7 if (2..=records).contains(&number) => {
            return Ok(Some(Partial::Stored(number - 1, exceptions)));
        }
        _ => return Ok(None),
    };
    if number >= records {
        return Ok(None);
    }
    exceptions.add(number..number + 1, Exception::Rejected)?;
    exceptions.explain(reason, 1)?;
    Ok(Some(Partial::Stored(number + 1, exceptions)))
}
