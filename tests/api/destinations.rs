//! Each destination's limits and replies.

use flb_output_split::{Body, Destination, Outcome, Reply, Size};

const NONE: usize = usize::MAX;

#[derive(Debug, PartialEq)]
enum Verdict {
    Unknown,
    BackOff,
    TooLarge(Option<usize>),
    /// The records that the reply is about, and how many of them were not stored.
    Stored(usize, usize),
    TrySmaller,
}
use Verdict::*;

/// The verdict on a request of 100 records.
fn verdict(destination: &Destination, reply: Reply, size: usize) -> Verdict {
    let mut body = Body { size, records: 100, ..Body::default() };
    match destination.classify(&reply, &mut body) {
        None => Unknown,
        Some(Outcome::Retry) => BackOff,
        Some(Outcome::TooLarge) => TooLarge(body.limit),
        Some(Outcome::Sent) => Stored(body.records, body.rejected),
        Some(Outcome::TrySmaller) => TrySmaller,
        Some(other) => panic!("{other:?}"),
    }
}

fn http(status: u16, text: &str) -> Reply<'_> {
    Reply { status, text: text.as_bytes(), ..Reply::default() }
}

fn grpc(grpc_status: u16, text: &str) -> Reply<'_> {
    Reply { grpc_status, ..http(200, text) }
}

#[track_caller]
fn check(name: &str, (body, raw, records): (usize, usize, usize), replies: &[(Reply, Verdict)]) {
    let destination = Destination::new(name).unwrap();
    assert_eq!(
        (destination.options().cut, destination.options().ceiling),
        (Size { body, raw, records }, Size::UNLIMITED)
    );
    let everywhere = [
        (http(413, "<html>"), TooLarge(None)),
        (http(429, "request too large"), BackOff),
        (http(204, "too large"), Stored(100, 0)),
        (http(400, "bad request"), Unknown),
        (http(503, ""), Unknown),
    ];
    for (reply, expected) in replies.iter().chain(&everywhere) {
        assert_eq!(
            verdict(&destination, *reply, 1_000_000),
            *expected,
            "{}",
            reply.text.escape_ascii()
        );
    }
}

const GOOGLE: &str =
    r#"{"error":{"message":"Request payload size exceeds the limit: 10485760 bytes."}}"#;

#[test]
fn http_output() {
    check("HTTP", (NONE, NONE, NONE), &[(http(400, GOOGLE), Unknown), (http(300, ""), Unknown)]);
    assert!(Destination::new("stdout").is_none());
}

#[test]
fn chronicle() {
    check("chronicle", (NONE, 1_000_000, NONE), &[(http(400, GOOGLE), TooLarge(Some(10_485_760)))]);
}

#[test]
fn azure_logs_ingestion() {
    let refusal = http(413, "Maximum allowed content length: 1048576 bytes (1 MB).");
    check(
        "azure_logs_ingestion",
        (1_048_576, 52_428_800, NONE),
        &[(refusal, TooLarge(Some(1_048_576)))],
    );
}

#[test]
fn splunk() {
    let replies = [
        (r#"{"text":"Invalid data format","code":6,"invalid-event-number":75}"#, Stored(76, 1)),
        (r#"{"invalid-event-number": 0, "code": 6}"#, Stored(1, 1)),
        (r#"{"code":6,"invalid-event-number":100}"#, Unknown),
        (r#"{"code":6,"invalid-event-number":7"#, Unknown),
        (r#"{"code":16,"invalid-event-number":3}"#, Unknown),
    ];
    check("splunk", (NONE, NONE, NONE), &replies.map(|(text, verdict)| (http(400, text), verdict)));
}

#[test]
fn datadog() {
    check("datadog", (NONE, 5_000_000, 1000), &[]);
}

#[test]
fn loki() {
    let entry = "Max entry size '262144' bytes exceeded for stream '{job=\"a\"}'\n";
    let (three, many) = (entry.repeat(3), entry.repeat(200));
    let replies = [
        (
            http(500, "grpc: received message larger than max (5242880 vs. 4194304)"),
            TooLarge(Some(4_194_304)),
        ),
        (http(400, entry), Stored(100, 1)),
        (http(400, &three), Stored(100, 3)),
        (http(400, &many), Stored(100, 100)),
        (
            http(429, "Ingestion rate limit exceeded while attempting to ingest '9000000' bytes"),
            BackOff,
        ),
    ];
    check("loki", (NONE, 4_000_000, NONE), &replies);
}

#[test]
fn es_and_opensearch() {
    let rejected = |bytes| {
        format!(
            "[all_bytes=0, coordinating_operation_bytes={bytes}, max_coordinating_and_primary_bytes=5000]"
        )
    };
    let (over, under) = (rejected(5001), rejected(5000));
    let replies = [
        (
            http(413, r#"{"Message":"Request size exceeded 10485760 bytes"}"#),
            TooLarge(Some(10_485_760)),
        ),
        (http(429, &over), TooLarge(None)),
        (http(429, &under), BackOff),
        (
            http(
                429,
                "[parent] Data too large, data would be [123/1kb], larger than the limit of [12/1kb]",
            ),
            BackOff,
        ),
    ];
    check("es", (NONE, 104_857_600, NONE), &replies);
    check("opensearch", (NONE, 104_857_600, NONE), &replies);
}

#[test]
fn opentelemetry() {
    let replies = [
        (http(400, "http: request body too large"), TooLarge(None)),
        (
            grpc(8, "grpc: received message larger than max (5000000 vs. 4194304)"),
            TooLarge(Some(4_194_304)),
        ),
        (grpc(8, "data refused due to high memory usage"), BackOff),
        (
            grpc(
                11,
                "message%20length%20too%20large:%20found%209000%20bytes,%20the%20limit%20is:%208000%20bytes",
            ),
            TooLarge(Some(8000)),
        ),
        (grpc(8, "gRPC message exceeds maximum size 4194304: 5000000"), TooLarge(Some(4_194_304))),
        (
            http(503, "received message larger than max (5000000 vs. 4194304)"),
            TooLarge(Some(4_194_304)),
        ),
        (grpc(14, "unavailable"), Unknown),
    ];
    check("opentelemetry", (NONE, NONE, NONE), &replies);
}

#[test]
fn stackdriver() {
    let entry =
        r#"{"code": 3, "message": "Log entry with size 405.1K exceeds maximum size of 256.0K"}"#;
    let two = format!(
        r#"{{"error": {entry}, "details": [{{"logEntryErrors": {{"2": {entry}, "4": {entry}}}}}]}}"#
    );
    let replies = [
        (http(400, GOOGLE), TooLarge(Some(10_485_760))),
        (http(400, entry), Unknown),
        (http(400, &two), Stored(100, 2)),
    ];
    check("stackdriver", (NONE, 10_485_760, NONE), &replies);
}

#[test]
fn nrlogs() {
    check("nrlogs", (1_000_000, NONE, NONE), &[]);
}

#[test]
fn logdna() {
    check("logdna", (NONE, 10_000_000, NONE), &[]);
}

#[test]
fn gcloud_pubsub() {
    let replies = [
        (http(400, GOOGLE), TooLarge(Some(10_485_760))),
        (http(400, "The value for request_size is too large."), TooLarge(None)),
        (http(400, "The value for message_count is too large."), TooLarge(None)),
    ];
    check("gcloud_pubsub", (10_000_000, NONE, NONE), &replies);
}

#[test]
fn a_named_limit_is_read_with_its_unit() {
    let limits = [
        ("1048576 bytes", Some(1_048_576)),
        ("1,048,576 bytes", Some(1_048_576)),
        ("1 MB", Some(1_000_000)),
        ("4.5MB.", Some(4_500_000)),
        ("512%20KiB", Some(524_288)),
        ("10485760\"}", Some(10_485_760)),
        ("1 megaoctet", None),
        ("5000 events", None),
        ("1,5 MB", None),
        ("1.", None),
        ("10485", None),
        ("none", None),
        ("99999999999999999999999 bytes", None),
    ];
    for (rest, limit) in limits {
        let text = format!("Request size exceeded {rest}");
        let verdict = verdict(&Destination::new("http").unwrap(), http(413, &text), 0);
        assert_eq!(verdict, TooLarge(limit), "{rest}");
    }
}

#[test]
fn a_reset_suggests_a_smaller_request_unless_it_is_small_or_answered() {
    let (destination, reset) =
        (Destination::new("http").unwrap(), Reply { reset: true, ..Reply::default() });
    assert_eq!(verdict(&destination, reset, 16_384), TrySmaller);
    assert_eq!(verdict(&destination, reset, 16_383), Unknown);
    assert_eq!(verdict(&destination, Reply { status: 503, ..reset }, 1_000_000), Unknown);
    assert_eq!(verdict(&destination, Reply::default(), 1_000_000), Unknown);
}

#[test]
fn the_user_s_replies_come_first() {
    let mut destination = Destination::new("http").unwrap();
    for value in ["400 Body too big", "429   \"over quota\"\r", "502", "gRPC 3 too many points"] {
        destination.set("split_too_large_reply", value).unwrap();
    }
    let far = " ".repeat(1_000_000) + "body too big";
    let too_far = " ".repeat(1 << 20) + "body too big";
    let replies = [
        (http(400, "error: BODY TOO BIG."), TooLarge(None)),
        (http(400, &far), TooLarge(None)),
        (http(400, &too_far), Unknown),
        (http(500, "body too big"), Unknown),
        (http(400, "body%20too%20big"), TooLarge(None)),
        (http(400, "body too b%20g"), Unknown),
        (http(429, "over quota"), TooLarge(None)),
        (http(429, "slow down"), BackOff),
        (http(502, ""), TooLarge(None)),
        (grpc(3, "too many points"), TooLarge(None)),
        (grpc(9, "too many points"), Unknown),
    ];
    for (reply, expected) in replies {
        assert_eq!(verdict(&destination, reply, 0), expected, "{}", reply.status);
    }
}
