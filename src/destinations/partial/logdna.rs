//! LogDNA answers 207 with a status for each line.

use jiter::Jiter;

use super::{Partial, Read, certain, json};
use crate::destinations::Reply;
use crate::verdict::Exception;

pub fn read(reply: &Reply, records: usize) -> Read {
    let (mut lines, mut exceptions) = (0, certain());
    let walk = json::fields(&mut Jiter::new(reply.text), |key, json| match key {
        "status" => json::elements(json, |json| {
            match json::count(json)? {
                _ if lines >= records => {}
                200..=299 => {}
                408 | 429 | 500.. => exceptions.add(lines..lines + 1, Exception::Later)?,
                _ => {
                    exceptions.add(lines..lines + 1, Exception::Rejected)?;
                    exceptions.explain("refused line", 1)?;
                }
            }
            lines += 1;
            Ok(())
        }),
        _ => json::skip(json),
    });
    let is_exact = json::is_complete(walk)? && lines == records;
    Ok(is_exact.then_some(Partial::Stored(records, exceptions)))
}
