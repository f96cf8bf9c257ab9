//! Spans, data points and series as the units of a flush.
//!
//! A chunk of metrics or traces is a sequence of whole exports, so it cannot be cut as it is. The
//! plugin encodes it once, a [`Payload`] finds the units in the result, and each request is put
//! together from slices of that.

mod index;
mod lines;
mod order;
mod otlp;
mod payload;
mod remote_write;

pub use index::Index;
pub use order::{Queue, Turn};
pub use payload::Payload;
pub use remote_write::Freshness;

use crate::alloc::NoMemory;
use crate::destinations::values;

/// What a payload is encoded as, and so what its units are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    /// The spans of an `ExportTraceServiceRequest`.
    OtlpTraces,
    /// The data points of an `ExportMetricsServiceRequest`.
    OtlpMetrics,
    /// The series of a `WriteRequest`. Those of one histogram or summary are one unit.
    RemoteWrite(Freshness),
    /// The lines of InfluxDB's line protocol.
    Lines,
}

impl Format {
    /// Finds the units of `bytes`. Whatever cannot be read is kept in one piece, as a unit.
    pub fn index(&self, bytes: Vec<u8>) -> Result<Payload, NoMemory> {
        match self {
            Format::OtlpTraces => otlp::index(bytes, otlp::TRACES),
            Format::OtlpMetrics => otlp::index(bytes, otlp::METRICS),
            Format::RemoteWrite(freshness) => remote_write::index(bytes, freshness),
            Format::Lines => lines::index(bytes),
        }
    }
}

/// Whether a key, as it is set, would change something for logs and does not for another signal.
pub fn is_in_vain(key: &str, value: &str, is_cut: bool) -> bool {
    let is = |name: &str| key.eq_ignore_ascii_case(name);
    if is("split_truncate_oversized_record") {
        return values::switch(value.trim()) == Ok(true);
    }
    !is_cut && key.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("split_"))
}
