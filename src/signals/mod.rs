//! Spans, data points and series as the units of a flush.
//!
//! A chunk of metrics or traces is a sequence of whole exports, so it cannot be cut as it is. The
//! plugin encodes it once, a [`Payload`] finds the units in the result, and each request is put
//! together from slices of that.

mod lines;
mod order;
mod otlp;
mod payload;
mod remote_write;

use std::ops::RangeInclusive;

pub use order::{Queue, Turn};
pub use payload::Payload;

use crate::alloc::NoMemory;

/// What a payload is encoded as, and so what its units are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    /// The spans of an `ExportTraceServiceRequest`.
    OtlpTraces,
    /// The data points of an `ExportMetricsServiceRequest`.
    OtlpMetrics,
    /// The series of a `WriteRequest`. Those of one histogram or summary are one unit.
    RemoteWrite {
        /// Samples from outside this time, in milliseconds, are stale and are left out.
        fresh: RangeInclusive<i64>,
    },
    /// The lines of InfluxDB's line protocol.
    Lines,
}

impl Format {
    /// Finds the units of `bytes`. Whatever cannot be read is kept in one piece, as a unit.
    pub fn index(&self, bytes: Vec<u8>) -> Result<Payload, NoMemory> {
        match self {
            Format::OtlpTraces => otlp::index(bytes, otlp::TRACES),
            Format::OtlpMetrics => otlp::index(bytes, otlp::METRICS),
            Format::RemoteWrite { fresh } => remote_write::index(bytes, fresh),
            Format::Lines => lines::index(bytes),
        }
    }
}
