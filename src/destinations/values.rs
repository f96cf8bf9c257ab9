//! Reads the values of the `split_*` keys.

use std::fmt;

use crate::size::parse_size;
use crate::verdict::Status;

/// A key was given a value that it does not take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidValue {
    /// What the key takes.
    pub takes: &'static std::ffi::CStr,
}

impl fmt::Display for InvalidValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the key takes {}", self.takes.to_string_lossy())
    }
}

impl std::error::Error for InvalidValue {}

pub fn is_one_of(value: &str, words: &[&str]) -> bool {
    words.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// Reads a boolean as Fluent Bit spells it.
pub fn switch(value: &str) -> Result<bool, InvalidValue> {
    let on = is_one_of(value, &["on", "true", "yes"]);
    (on || is_one_of(value, &["off", "false", "no"]))
        .then_some(on)
        .ok_or(InvalidValue { takes: c"on or off" })
}

pub fn depth(value: &str) -> Result<u32, InvalidValue> {
    value
        .parse()
        .ok()
        .filter(|depth| *depth <= 64)
        .ok_or(InvalidValue { takes: c"a whole number from 0 to 64" })
}

pub fn in_flight(value: &str) -> Result<usize, InvalidValue> {
    let requests = value.parse().ok().filter(|requests| (1..=1024).contains(requests));
    requests.ok_or(InvalidValue { takes: c"a whole number from 1 to 1024" })
}

pub fn count(value: &str) -> Result<usize, InvalidValue> {
    value.parse().map_err(|_| InvalidValue { takes: c"a whole number, or 0 for no limit" })
}

pub fn size(value: &str) -> Result<usize, InvalidValue> {
    parse_size(value).ok_or(InvalidValue {
        takes: c"a size such as 500000, 500K, 1.5MB or 1MiB, or 0 for no limit",
    })
}

/// A status, and the text that follows it with any quotes around it removed.
pub fn reply(value: &str) -> Result<(Status, &str), InvalidValue> {
    let grpc = value.split_at_checked(4).filter(|(word, _)| word.eq_ignore_ascii_case("grpc"));
    let value = grpc.map_or(value, |(_, rest)| rest.trim_start_matches([' ', '\t', ':', '-']));
    let (status, text) = value.split_once(char::is_whitespace).unwrap_or((value, ""));
    let status = match (grpc, status.parse()) {
        (None, Ok(status @ 400..=599)) => Status::Http(status),
        (Some(_), Ok(status @ 1..=16)) => Status::Grpc(status),
        _ => return Err(InvalidValue {
            takes: c"an HTTP status from 400 to 599, or grpc and a status from 1 to 16, then a text that the reply contains, such as: 400 body too big",
        }),
    };
    Ok((status, unquoted(text.trim_start())))
}

/// Takes the quotes off a value, which Fluent Bit's classic syntax leaves on.
pub fn unquoted(value: &str) -> &str {
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    ['"', '\''].into_iter().find_map(within).unwrap_or(value)
}
