//! Finds the series of a Prometheus `WriteRequest`.
//!
//! The buckets or quantiles, sum and count of one histogram or summary at one time are one unit,
//! wherever they stand. Units are in time order.
//!
//! The plugin's encoder leaves out what is stale by now, so its series move between two attempts at
//! a chunk. It is therefore told to keep them, and they are left out here, where a stale series
//! remains as a unit without bytes. One that was stale when its chunk was made is no unit at all:
//! that is a counter which has not moved for an hour, and nothing is lost with it.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::payload::{Layout, Part, Payload, fingerprint};
use crate::alloc::{NoMemory, TryGrow};
use crate::protobuf::{Fields, Header, Malformed, Value};

const TIMESERIES: u32 = 1;
const LABELS: u32 = 1;
const SAMPLES: u32 = 2;
const LABEL_NAME: u32 = 1;
const LABEL_VALUE: u32 = 2;
const SAMPLE_TIMESTAMP: u32 = 2;

/// Prometheus refuses what is further ahead of its clock.
const MAX_AHEAD: Duration = Duration::from_secs(600);

/// Which samples are sent, by their time in milliseconds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Freshness {
    /// Any other is left out.
    pub fresh: RangeInclusive<i64>,
    /// An older one was stale from the start. This is the same in every attempt at a chunk.
    pub oldest_unit: i64,
}

impl Freshness {
    /// By the plugin's `max_age`, for a chunk with the name that Fluent Bit gave it.
    pub fn new(now: Duration, max_age: Duration, drops_future: bool, chunk: &[u8]) -> Self {
        let millis = |time: Duration| i64::try_from(time.as_millis()).unwrap_or(i64::MAX);
        // The name is `<process>-<seconds>.<nanoseconds>.flb`.
        let seconds = chunk.split(|byte| b"-.".contains(byte)).nth(1);
        let seconds = seconds.and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let made = Duration::from_secs(seconds.unwrap_or(0));
        let newest = if drops_future { millis(now.saturating_add(MAX_AHEAD)) } else { i64::MAX };
        Self {
            fresh: millis(now.saturating_sub(max_age))..=newest,
            oldest_unit: millis(made.min(now).saturating_sub(max_age)),
        }
    }
}

/// A series, or any other field of the request.
#[derive(Default)]
struct Entry {
    bytes: Range<usize>,
    /// The hash of a series' labels. It is the same for all series of a histogram or summary.
    family: Option<u64>,
    /// Whether its labels are those of a series of a histogram or summary.
    is_member: bool,
    /// Of the first sample.
    time: i64,
    newest: Option<i64>,
    has_stale: bool,
    /// The position of the first entry of its unit.
    leader: usize,
}

fn timestamp(sample: &[u8]) -> Result<i64, Malformed> {
    Ok(match Fields::new(sample).find_last(SAMPLE_TIMESTAMP)? {
        Some(Value::Varint(time)) => time as i64,
        _ => 0,
    })
}

/// What a label adds to the hash of its family, and whether it tells the members apart.
fn read_label(label: &[u8]) -> Result<(u64, bool), Malformed> {
    let (mut name, mut value): (&[u8], &[u8]) = (&[], &[]);
    for field in Fields::new(label) {
        match field? {
            (LABEL_NAME, Value::Bytes(text)) => name = text,
            (LABEL_VALUE, Value::Bytes(text)) => value = text,
            _ => {}
        }
    }
    Ok(match name {
        b"le" | b"quantile" => (0, true),
        b"__name__" => {
            let suffixes: [&[u8]; 3] = [b"_bucket", b"_sum", b"_count"];
            let stem = suffixes.iter().find_map(|suffix| value.strip_suffix(*suffix));
            (xxh3_64(stem.unwrap_or(value)), stem.is_some())
        }
        _ => (xxh3_64(label), false),
    })
}

fn read_series(series: &[u8], fresh: &RangeInclusive<i64>) -> Result<Entry, Malformed> {
    let (mut entry, mut family, mut first) = (Entry::default(), 0u64, None);
    for field in Fields::new(series) {
        match field? {
            (LABELS, Value::Bytes(label)) => {
                let (hash, is_member) = read_label(label)?;
                family = family.wrapping_add(hash);
                entry.is_member |= is_member;
            }
            (SAMPLES, Value::Bytes(sample)) => {
                let time = timestamp(sample)?;
                first.get_or_insert(time);
                entry.newest = entry.newest.max(Some(time));
                entry.has_stale |= !fresh.contains(&time);
            }
            _ => {}
        }
    }
    Ok(Entry { family: Some(family), time: first.unwrap_or_default(), ..entry })
}

fn read_entries(bytes: &[u8], fresh: &RangeInclusive<i64>) -> Result<Vec<Entry>, NoMemory> {
    let mut entries = Vec::new();
    let mut leaders = HashMap::new();
    let mut fields = Fields::new(bytes);
    let mut start = 0;
    while let Some(field) = fields.next() {
        let mut entry = match field {
            Ok((TIMESERIES, Value::Bytes(series))) => {
                read_series(series, fresh).unwrap_or_default()
            }
            _ => Entry::default(),
        };
        entry.bytes = start..bytes.len() - fields.rest().len();
        start = entry.bytes.end;
        entry.leader = entries.len();
        if entry.is_member {
            leaders.try_reserve(1)?;
            entry.leader = *leaders.entry((entry.family, entry.time)).or_insert(entry.leader);
        }
        entries.try_push(entry)?;
    }
    Ok(entries)
}

/// Appends a series without its stale samples, or nothing if it has no others.
fn append_fresh(
    field: &[u8],
    fresh: &RangeInclusive<i64>,
    out: &mut Vec<u8>,
) -> Result<(), NoMemory> {
    let Some(Ok((_, Value::Bytes(series)))) = Fields::new(field).next() else { return Ok(()) };
    let (start, mut has_samples) = (out.len(), false);
    let (mut fields, mut unread) = (Fields::new(series), series);
    while let Some(Ok(field)) = fields.next() {
        let is_fresh = match field {
            (SAMPLES, Value::Bytes(sample)) => timestamp(sample).ok().map(|at| fresh.contains(&at)),
            _ => None,
        };
        has_samples |= is_fresh == Some(true);
        if is_fresh != Some(false) {
            out.try_extend(&unread[..unread.len() - fields.rest().len()])?;
        }
        unread = fields.rest();
    }

    if has_samples {
        let header = Header::new(TIMESERIES, out.len() - start);
        out.try_extend(header.as_bytes())?;
        out[start..].rotate_right(header.as_bytes().len());
    } else {
        out.truncate(start);
    }
    Ok(())
}

fn without_stale(
    bytes: &[u8],
    entries: &mut [Entry],
    fresh: &RangeInclusive<i64>,
) -> Result<Vec<u8>, NoMemory> {
    let mut kept = Vec::new();
    for entry in entries {
        let (field, start) = (&bytes[entry.bytes.clone()], kept.len());
        if entry.has_stale {
            append_fresh(field, fresh, &mut kept)?;
        } else {
            kept.try_extend(field)?;
        }
        entry.bytes = start..kept.len();
    }
    Ok(kept)
}

pub fn index(mut bytes: Vec<u8>, freshness: &Freshness) -> Result<Payload, NoMemory> {
    let mut entries = read_entries(&bytes, &freshness.fresh)?;
    let original = entries.iter().any(|entry| entry.has_stale).then(|| fingerprint(&bytes));
    if original.is_some() {
        bytes = without_stale(&bytes, &mut entries, &freshness.fresh)?;
        let is_idle = |newest: i64| newest < freshness.oldest_unit;
        entries.retain(|entry| !(entry.bytes.is_empty() && entry.newest.is_some_and(is_idle)));
    }
    entries.sort_unstable_by_key(|entry| (entry.time, entry.leader, entry.bytes.start));

    let mut layout = Layout::default();
    layout.parts.try_reserve_exact(entries.len())?;
    for unit in entries.chunk_by(|one, next| one.leader == next.leader) {
        layout.parts.extend(unit.iter().map(|entry| Part::bare(entry.bytes.clone())));
        layout.unit_ends.try_push(layout.parts.len())?;
        layout.series.try_extend(unit[0].family.as_slice())?;
    }
    let mut payload = Payload::new(bytes, layout)?;
    payload.original = original;
    Ok(payload)
}
