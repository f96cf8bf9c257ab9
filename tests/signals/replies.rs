//! What the receivers of metrics, traces, lines and rows say.

use flb_output_split::{Body, Cause, Destination, Exception, FlushResult, Reply, Verdict};

/// The verdict on ten records, which the plugin took for `own`.
fn judge(name: &str, (status, grpc_status): (u16, u16), text: &str, own: FlushResult) -> Verdict {
    let reply = Reply { status, grpc_status, text: text.as_bytes(), ..Reply::default() };
    let mut body = Body { size: 1 << 30, records: 10, ..Body::default() };
    Destination::new(name).unwrap().judge(&reply, &mut body, own)
}

#[test]
fn too_large_with_or_without_a_limit() {
    let (write, otlp, bad) = ("prometheus_remote_write", "opentelemetry", (400, 0));
    let google = "A maximum of 200 points can be written in a single request.";
    for (name, status, text, limit) in [
        (
            write,
            bad,
            "too big packed request; mustn't exceed `-maxInsertRequestSize=10000` bytes\n",
            Some(10_000),
        ),
        (
            write,
            bad,
            "its message size is larger than the allowed limit of 104857600 bytes (err-mimir-distributor-max-write-message-size)",
            Some(100 << 20),
        ),
        (write, bad, "received message larger than max (2000 vs 1000)", None),
        (otlp, bad, "Maximum number of datapoints per request exceeded: 1000.", None),
        (otlp, bad, google, None),
        (otlp, (200, 3), google, None),
        (otlp, (200, 8), "RATE_LIMITED: batch size (100 bytes) exceeds ingestion limit", None),
        (
            "bigquery",
            bad,
            "too many rows present in the request, limit: 10000 row count: 10001.",
            None,
        ),
        ("influxdb", (413, 0), r#"{"error":"Request Entity Too Large"}"#, None),
    ] {
        let Verdict::Failed(fault) = judge(name, status, text, FlushResult::Ok) else {
            panic!("{text}")
        };
        assert_eq!((fault.cause, fault.limit), (Cause::TooLarge, limit), "{text}");
    }
}

#[test]
fn other_failures() {
    let write = "prometheus_remote_write";
    for (name, status, text, cause) in [
        (
            "opentelemetry",
            (200, 8),
            "RATE_LIMITED: ingestion rate limit exceeded",
            Cause::Throttled,
        ),
        (write, (400, 0), "out of order sample\n", Cause::Refused),
        (
            write,
            (400, 0),
            "the sample has been rejected (err-mimir-sample-out-of-order).",
            Cause::Unknown,
        ),
        (
            "influxdb",
            (400, 0),
            r#"{"message":"unable to parse 'a partial write dropped=1'"}"#,
            Cause::Refused,
        ),
    ] {
        let Verdict::Failed(fault) = judge(name, status, text, FlushResult::Error) else {
            panic!("{text}")
        };
        assert_eq!(fault.cause, cause, "{text}");
    }
}

#[test]
fn influxdb_counts_the_lines_of_a_partial_write() {
    for (status, text, rejected) in [
        (400, r#"{"error":"partial write: field type conflict: input field \"v\" dropped=2"}"#, 2),
        (
            400,
            r#"{"error":"partial write: unable to parse 'a dropped=9': missing fields\nunable to parse 'b': x dropped=0"}"#,
            2,
        ),
        (
            422,
            r#"{"code":"unprocessable entity","message":"failure writing points to database: partial write: points beyond retention policy dropped=4"}"#,
            4,
        ),
        (
            400,
            r#"{"error":"partial write of line protocol occurred","data":[{"line_number":2},{"line_number":3},{"line_number":5}]}"#,
            3,
        ),
    ] {
        let Verdict::Stored(exceptions) = judge("influxdb", (status, 0), text, FlushResult::Ok)
        else {
            panic!("{text}")
        };
        assert_eq!(exceptions.count(Exception::Rejected), rejected, "{text}");
    }
}

#[test]
fn bigquery_names_each_row() {
    use Exception::{Later, Rejected};
    let runs = |text: &str| match judge("bigquery", (200, 0), text, FlushResult::Ok) {
        Verdict::Stored(exceptions) => exceptions.runs().to_vec(),
        other => panic!("{other:?}"),
    };
    let row = |index, reason| format!(r#"{{"index":{index},"errors":[{{"reason":"{reason}"}}]}}"#);
    let rows = [row(4, "invalid"), row(0, "stopped"), row(1, "timeout"), row(10, "invalid")];
    let cut_off = format!(r#"{{"kind":"k","insertErrors":[{}"#, rows.join(","));

    assert_eq!(runs(r#"{"kind":"bigquery#tableDataInsertAllResponse"}"#), []);
    assert_eq!(runs(&format!("{cut_off}]}}")), [(0..2, Later), (4..5, Rejected)]);
    assert_eq!(runs(&cut_off), [(0..4, Later), (4..5, Rejected), (5..10, Later)]);
}
