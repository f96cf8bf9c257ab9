//! Finds the spans or data points of an OTLP request, and the messages around them.
//!
//! A message that cannot be cut is a unit as it stands: one with nothing inside, one that is
//! malformed, or one that has fields of its own between the things inside, which no encoder writes.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::payload::{Envelope, Layout, Part, Payload};
use crate::alloc::{NoMemory, TryGrow};
use crate::protobuf::{Fields, Value};

/// How the units of a signal are nested.
#[derive(Clone, Copy)]
pub struct Schema {
    /// For each envelope from the resource inward, the numbers of the fields that lead to units.
    inward: &'static [&'static [u32]],
    has_series: bool,
}

/// `ResourceSpans.scope_spans`, then `ScopeSpans.spans`.
pub const TRACES: Schema = Schema { inward: &[&[2], &[2]], has_series: false };
/// `ResourceMetrics.scope_metrics`, `ScopeMetrics.metrics`, `Metric.data`, then `data_points`.
pub const METRICS: Schema = Schema {
    inward: &[&[2], &[2], &[GAUGE, SUM, HISTOGRAM, EXPONENTIAL_HISTOGRAM, SUMMARY], &[1]],
    has_series: true,
};

/// A request's `resource_spans` or `resource_metrics`.
const RESOURCES: u32 = 1;
/// The field that says which resource, scope or metric an envelope is for.
const IDENTITY: u32 = 1;

const GAUGE: u32 = 5;
const SUM: u32 = 7;
const HISTOGRAM: u32 = 9;
const EXPONENTIAL_HISTOGRAM: u32 = 10;
const SUMMARY: u32 = 11;

/// The number of `attributes` in the points of this kind of data.
fn attributes_of(data: u32) -> u32 {
    match data {
        HISTOGRAM => 9,
        EXPONENTIAL_HISTOGRAM => 1,
        _ => 7,
    }
}

/// Adds each field `number` of `message` to the hash, in whatever order they come.
fn hash_fields(message: &[u8], number: u32, seed: u64) -> u64 {
    Fields::new(message).flatten().fold(seed, |hash, field| match field {
        (own, Value::Bytes(bytes)) if own == number => {
            hash.wrapping_add(xxh3_64_with_seed(bytes, seed))
        }
        _ => hash,
    })
}

/// Where the fields with these numbers are in `bytes[message]`, if they are messages in one run.
fn inside(bytes: &[u8], message: Range<usize>, numbers: &[u32]) -> Option<Range<usize>> {
    let mut fields = Fields::new(&bytes[message.clone()]);
    let mut run: Option<Range<usize>> = None;
    let mut start = message.start;
    while let Some(field) = fields.next() {
        let (number, value) = field.ok()?;
        let end = message.end - fields.rest().len();
        if numbers.contains(&number) {
            let run = run.get_or_insert(start..start);
            if run.end != start || !matches!(value, Value::Bytes(_)) {
                return None;
            }
            run.end = end;
        }
        start = end;
    }
    run
}

/// An envelope, or the request, whose content is being read.
struct Level {
    unread: Range<usize>,
    envelope: Option<usize>,
    /// Of the resource, scope and metric, as far as they are known here.
    hash: u64,
}

pub fn index(bytes: Vec<u8>, schema: Schema) -> Result<Payload, NoMemory> {
    let mut layout = Layout::default();
    let mut levels = Vec::new();
    if inside(&bytes, 0..bytes.len(), &[RESOURCES]) == Some(0..bytes.len()) {
        levels.try_push(Level { unread: 0..bytes.len(), envelope: None, hash: 0 })?;
    } else if !bytes.is_empty() {
        layout.parts.try_push(Part::bare(0..bytes.len()))?;
    }

    while let Some(level) = levels.last_mut() {
        let mut fields = Fields::new(&bytes[level.unread.clone()]);
        let Some(Ok((number, Value::Bytes(message)))) = fields.next() else {
            levels.pop();
            continue;
        };
        let (start, end) = (level.unread.start, level.unread.end - fields.rest().len());
        level.unread.start = end;
        let (parent, hash) = (level.envelope, level.hash);

        let inward = schema.inward.get(levels.len() - 1);
        let body = end - message.len()..end;
        if let Some(content) = inward.and_then(|numbers| inside(&bytes, body.clone(), numbers)) {
            let (head, tail) = (body.start..content.start, content.end..end);
            let hash = hash_fields(&bytes[head.clone()], IDENTITY, hash);
            let envelope = Some(layout.envelopes.len());
            layout.envelopes.try_push(Envelope { number, parent, head, tail })?;
            levels.try_push(Level { unread: content, envelope, hash })?;
            continue;
        }

        let weight = end - layout.parts.last().map_or(0, |before| before.bytes.end);
        layout.parts.try_push(Part { bytes: start..end, envelope: parent, weight })?;
        if let (None, Some(data), true) = (inward, parent, schema.has_series) {
            let attributes = attributes_of(layout.envelopes[data].number);
            layout.series.try_push(hash_fields(message, attributes, hash))?;
        }
    }
    Payload::new(bytes, layout)
}
