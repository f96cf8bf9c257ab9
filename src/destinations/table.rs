//! Each destination's limits, and how it says "too large". `docs/destinations.md` has the sources.

use super::reply::{Meaning, Rule};
use crate::size::Size;
use crate::verdict::Status;

const MIB: usize = 1024 * 1024;
const NONE: usize = usize::MAX;

pub struct Row {
    /// The name of the Fluent Bit output.
    pub name: &'static str,
    /// Where requests are cut.
    pub limits: Size,
    /// Tried in order, before the rules that hold everywhere.
    pub replies: &'static [Rule],
    pub success: Success,
    /// A key of the plugin's own that changes the above.
    pub variant: Option<(&'static str, Variant)>,
}

/// What a 2xx holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Success {
    Plain,
    /// An item for each record, without which nothing is known to be stored.
    Bulk,
    /// OTLP's response, which cannot be told from other bytes by its shape.
    Otlp,
    /// The rows that were not stored, if there are any.
    InsertErrors,
}

pub enum Variant {
    /// With one of these values the limits are different.
    Limits(&'static [&'static str], Size),
    /// With any value the plugin makes one request a record, so there is nothing to split.
    PassThrough,
}

const fn row(name: &'static str, limits: Size, replies: &'static [Rule]) -> Row {
    Row { name, limits, replies, success: Success::Plain, variant: None }
}

const fn limits(body: usize, raw: usize, records: usize) -> Size {
    Size { body, raw, records }
}

const fn http(status: u16, text: &'static str, meaning: Meaning) -> Rule {
    Rule { status: Status::Http(status), text, meaning }
}

const fn grpc(status: u16, text: &'static str, meaning: Meaning) -> Rule {
    Rule { status: Status::Grpc(status), text, meaning }
}

/// gRPC's words come through the gateways and servers that are built on it, under any status.
pub const EVERYWHERE: &[Rule] = &[
    http(413, "", Meaning::TooLarge),
    http(500, "message larger than max", Meaning::TooLarge),
    http(503, "message larger than max", Meaning::TooLarge),
    grpc(8, "larger than max", Meaning::TooLarge),
    grpc(8, "exceeds maximum size", Meaning::TooLarge),
    grpc(11, "message length too large", Meaning::TooLarge),
];

const GOOGLE: Rule = http(400, "payload size exceeds", Meaning::TooLarge);

const BULK_API: &[Rule] = &[http(
    429,
    "coordinating_operation_bytes=",
    Meaning::TooLargeIfAbove(&["max_coordinating_and_primary_bytes=", "max_coordinating_bytes="]),
)];

const VICTORIA_METRICS: Rule = http(400, "too big data size", Meaning::TooLarge);
const CORTEX: Rule = http(400, "message larger than max", Meaning::TooLarge);

const REMOTE_WRITE: &[Rule] = &[
    http(400, "is larger than the allowed limit of", Meaning::TooLarge),
    CORTEX,
    http(400, "too big packed request", Meaning::TooLarge),
    http(400, "too big unpacked request", Meaning::TooLarge),
    VICTORIA_METRICS,
];

const OTLP: &[Rule] = &[
    http(400, "request body too large", Meaning::TooLarge),
    CORTEX,
    VICTORIA_METRICS,
    http(400, "maximum number of datapoints per request", Meaning::TooLarge),
    http(400, "points can be written in a single request", Meaning::TooLarge),
    grpc(3, "points can be written in a single request", Meaning::TooLarge),
    grpc(8, "RATE_LIMITED: batch size", Meaning::TooLarge),
];

pub const TABLE: &[Row] = &[
    Row { variant: Some(("body_key", Variant::PassThrough)), ..row("http", Size::UNLIMITED, &[]) },
    Row {
        variant: Some(("api", Variant::Limits(&["chronicle"], limits(NONE, 4_000_000, NONE)))),
        ..row("chronicle", limits(NONE, 1_000_000, NONE), &[GOOGLE])
    },
    row("azure_logs_ingestion", limits(MIB, 50 * MIB, NONE), &[]),
    row("splunk", Size::UNLIMITED, &[]),
    row("datadog", limits(NONE, 5_000_000, 1000), &[]),
    row("loki", limits(NONE, 4_000_000, NONE), &[]),
    Row { success: Success::Bulk, ..row("es", limits(NONE, 100 * MIB, NONE), BULK_API) },
    Row { success: Success::Bulk, ..row("opensearch", limits(NONE, 100 * MIB, NONE), BULK_API) },
    Row {
        variant: Some((
            "grpc",
            Variant::Limits(&["on", "true", "yes"], limits(NONE, 4 * MIB, NONE)),
        )),
        success: Success::Otlp,
        ..row("opentelemetry", Size::UNLIMITED, OTLP)
    },
    row("prometheus_remote_write", limits(NONE, 32 * MIB, NONE), REMOTE_WRITE),
    row("influxdb", limits(25_000_000, NONE, NONE), &[]),
    Row {
        success: Success::InsertErrors,
        ..row(
            "bigquery",
            limits(NONE, 10 * MIB, 50_000),
            &[GOOGLE, http(400, "too many rows present", Meaning::TooLarge)],
        )
    },
    row("stackdriver", limits(NONE, 10 * MIB, NONE), &[GOOGLE]),
    row("nrlogs", limits(1_000_000, NONE, NONE), &[]),
    row("logdna", limits(NONE, 10_000_000, NONE), &[]),
    row(
        "gcloud_pubsub",
        limits(10_000_000, NONE, NONE),
        &[
            GOOGLE,
            http(400, "request_size is too large", Meaning::TooLarge),
            http(400, "message_count is too large", Meaning::TooLarge),
        ],
    ),
];
