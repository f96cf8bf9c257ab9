//! OTLP's partial success: a count of what was rejected, which is not to be sent again.

use jiter::Jiter;

use super::{Read, all_but, json};
use crate::destinations::Reply;
use crate::protobuf::{Fields, Value};

const REASON: &str = "partial success";
/// The number of `partial_success` in a response, and of the count in that, for every signal.
const FIELD: u32 = 1;

pub fn read_protobuf(reply: &Reply, records: usize) -> Read {
    // No message starts with a zero, and an uncompressed gRPC frame does.
    let message = match reply.text {
        [0, _, _, _, _, message @ ..] => message,
        message => message,
    };
    let Ok(Some(Value::Bytes(partial))) = Fields::new(message).find_last(FIELD) else {
        return Ok(None);
    };
    match Fields::new(partial).find_last(FIELD) {
        Ok(Some(Value::Varint(count @ 1..0x8000_0000))) => all_but(count as usize, REASON, records),
        _ => Ok(None),
    }
}

pub fn read_json(reply: &Reply, records: usize) -> Read {
    let mut rejected = 0;
    let walk = json::fields(&mut Jiter::new(reply.searched()), |key, json| match key {
        "partialSuccess" | "partial_success" => json::fields(json, |key, json| match key {
            _ if key.starts_with("rejected") => json::count(json).map(|count| rejected = count),
            _ => json::skip(json),
        }),
        _ => json::skip(json),
    });
    if json::is_complete(walk)? && rejected > 0 {
        all_but(rejected, REASON, records)
    } else {
        Ok(None)
    }
}
