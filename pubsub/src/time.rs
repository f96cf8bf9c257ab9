//! A record's time, and its spellings in JSON.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, SecondsFormat};

/// The time since 1970.
pub type Time = Duration;

/// The start of the year 2000. A smaller number is more likely a duration than a time.
const EARLIEST_NUMBER: u64 = 946_684_800;

#[derive(Clone, Copy)]
pub enum Format {
    /// Seconds with nine decimals.
    Double,
    /// Whole seconds.
    Epoch,
    Iso8601,
}

pub fn now() -> Time {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Returns `time` as a JSON value.
pub fn to_json(time: Time, format: Format) -> String {
    let (seconds, nanos) = (time.as_secs(), time.subsec_nanos());
    match format {
        Format::Double => format!("{seconds}.{nanos:09}"),
        Format::Epoch => seconds.to_string(),
        Format::Iso8601 => {
            let date = DateTime::from_timestamp(seconds as i64, nanos).unwrap_or_default();
            format!("\"{}\"", date.to_rfc3339_opts(SecondsFormat::Nanos, true))
        }
    }
}

/// Reads an RFC 3339 time, or seconds since 1970 that are plausibly a time, up to `latest_second`.
pub fn parse(text: &str, latest_second: u64) -> Option<Time> {
    let with_exponent = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let time = match decimal(text).or_else(with_exponent) {
        Some(number) => Some(number).filter(|number| number.as_secs() >= EARLIEST_NUMBER),
        None => rfc3339(text),
    };
    time.filter(|time| time.as_secs() <= latest_second)
}

/// The last second that a record can have. Fluent Bit before v5.1 reads seconds as signed, and
/// later versions keep the two highest values for the markers of a group.
pub fn latest_second(signed_seconds: bool) -> u64 {
    if signed_seconds { i32::MAX as u64 } else { u64::from(u32::MAX - 2) }
}

/// Reads the digits themselves, because a float would lose the nanoseconds.
fn decimal(text: &str) -> Option<Time> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
    let nanos = digits.fold(0, |nanos, digit| nanos * 10 + u32::from(digit - b'0'));
    Some(Duration::new(seconds.parse().ok()?, nanos))
}

pub fn rfc3339(text: &str) -> Option<Time> {
    let date = DateTime::parse_from_rfc3339(text).ok()?;
    Some(Duration::new(date.timestamp().try_into().ok()?, date.timestamp_subsec_nanos()))
}
