//! Replies that store part of a request.

use std::ops::Range;
use std::time::{Duration, UNIX_EPOCH};

use flb_output_split::Exception::{Later, Rejected};
use flb_output_split::{
    Body, Cause, Destination, Exception, FlushResult, Options, Reply, Size, State, Verdict,
};
use serde_json::{Value, json};

use crate::chunks::uniform;
use crate::driver::{Driver, status};

#[derive(Debug, PartialEq)]
enum Read {
    /// The records that it is about, their exceptions, and the rejected ones, placed or not.
    Stored(usize, Vec<(Range<usize>, Exception)>, usize),
    Failed(Cause),
}
use Read::*;

/// The verdict on ten records, from a plugin that would retry them.
fn judge(name: &str, reply: Reply) -> Read {
    let mut body = Body { size: 1000, records: 10, ..Body::default() };
    match Destination::new(name).unwrap().judge(&reply, &mut body, FlushResult::Retry) {
        Verdict::Stored(but) => Stored(body.records, but.runs().to_vec(), but.count(Rejected)),
        Verdict::Failed(fault) => Failed(fault.cause),
        other => panic!("{other:?}"),
    }
}

fn read(name: &str, status: u16, text: impl AsRef<[u8]>) -> Read {
    judge(name, Reply { status, text: text.as_ref(), ..Reply::default() })
}

fn items(statuses: &[u16]) -> String {
    let item = |&status: &u16| {
        let kind =
            if status == 403 { "cluster_block_exception" } else { "mapper_parsing_exception" };
        let error = json!({"caused_by": {"type": "x", "status": 200}, "reason": "\"status\":201", "type": kind});
        json!({"create": {"_shards": {"failed": 0}, "error": error, "status": status}})
    };
    let errors = statuses.iter().any(|&status| status >= 400);
    json!({"errors": errors, "items": Value::from_iter(statuses.iter().map(item)), "took": 1})
        .to_string()
}

#[test]
fn each_bulk_item_has_its_own_fate() {
    let reply = items(&[201, 400, 400, 409, 429, 503, 200, 403, 404, 201]);
    let runs = vec![(1..3, Rejected), (4..6, Later), (7..8, Later), (8..9, Rejected)];
    for name in ["es", "opensearch", "http"] {
        assert_eq!(read(name, 200, &reply), Stored(10, runs.clone(), 3));
    }
    assert_eq!(read("es", 200, items(&[201; 10])), Stored(10, vec![], 0));
    assert_eq!(read("es", 200, r#"{ "items": [], "errors": false }"#), Stored(10, vec![], 0));
}

#[test]
fn where_a_plugin_left_records_out_a_duplicate_is_preferred_to_a_loss() {
    let reply = items(&[201, 429, 201, 201, 201, 201, 400, 201]);
    assert_eq!(read("es", 200, &reply), Stored(10, vec![(1..4, Later)], 3));
}

#[test]
fn what_a_bulk_reply_does_not_get_to_is_sent_again() {
    let reply = items(&[201, 400, 201, 201, 201, 201, 201, 201, 201, 201]);
    let cut_off = &reply[..reply.len() * 45 / 100];
    assert_eq!(read("es", 200, cut_off), Stored(10, vec![(1..2, Rejected), (4..10, Later)], 1));
    assert_eq!(read("es", 200, "<html>"), Stored(10, vec![(0..10, Later)], 0));
    assert_eq!(read("es", 200, &items(&[201; 10])[..30]), Stored(10, vec![], 0));
}

#[test]
fn a_success_that_was_cut_off_is_still_one() {
    let reply = Reply { status: 200, incomplete: true, ..Reply::default() };
    assert_eq!(judge("http", reply), Stored(10, vec![], 0));
}

#[test]
fn splunk_stores_the_events_before_the_one_that_it_names() {
    let read = |status, code, number| {
        read("http", status, json!({"code": code, "invalid-event-number": number}).to_string())
    };
    for code in [6, 12, 13] {
        assert_eq!(read(400, code, 4), Stored(5, vec![(4..5, Rejected)], 1));
    }
    assert_eq!(read(503, 9, 4), Stored(10, vec![(4..10, Later)], 0));
    assert_eq!(read(503, 9, 0), Failed(Cause::Unavailable));
    assert_eq!(read(400, 7, 4), Stored(3, vec![], 0));
    assert_eq!(
        [read(400, 7, 1), read(400, 15, 4), read(400, 6, 10)],
        [(); 3].map(|()| Failed(Cause::Refused))
    );
}

#[test]
fn loki_gives_counts() {
    let old = "entry for stream '{a=\"b\"}' has timestamp too old: 2020-01-01T00:00:00Z";
    let counts = [
        (old.to_owned(), 1),
        (
            format!("3 errors like: {old}; Max entry size '9' bytes exceeded; 2 errors like: news"),
            6,
        ),
        (format!("30 errors like: {old}"), 10),
        (
            "entry ignored, reason: 'entry too far behind',\nuser 'a', total ignored: 7 out of 10"
                .to_owned(),
            7,
        ),
    ];
    for (text, count) in counts {
        assert_eq!(read("loki", 400, &text), Stored(10, vec![], count), "{text}");
    }
    assert_eq!(
        read("loki", 400, "stream '{a=\"b\"}' has label value too long"),
        Failed(Cause::Unknown)
    );
    assert_eq!(read("loki", 400, "bad request"), Failed(Cause::Refused));
}

#[test]
fn cloud_logging_names_its_entries() {
    let errors = json!({"9": {"code": 14}, "10": {"code": 3}, "2": {"code": 7}, "3": {"code": 3}});
    let reply =
        json!({"error": {"code": 403, "details": [{"logEntryErrors": errors}]}}).to_string();
    assert_eq!(
        read("stackdriver", 403, &reply),
        Stored(10, vec![(2..4, Rejected), (9..10, Later)], 2)
    );
    assert_eq!(read("stackdriver", 400, &reply[..60]), Failed(Cause::Unknown));
}

#[test]
fn otlp_and_logdna_reject_under_a_success() {
    let message = b"\x0a\x07\x08\x03\x12\x03old";
    let json = br#"{"partialSuccess": {"rejectedLogRecords": "3"}}"#;
    for text in [&message[..], &[b"\0\0\0\0\x09", &message[..]].concat(), json] {
        assert_eq!(read("opentelemetry", 200, text), Stored(10, vec![], 3));
    }
    let lines = json!({"status": [200, 400, 200, 500, 200, 200, 200, 200, 200, 200]}).to_string();
    assert_eq!(read("logdna", 207, lines), Stored(10, vec![(1..2, Rejected), (3..4, Later)], 1));
}

#[test]
fn rows_that_bigquery_stopped_go_again_at_once_and_together() {
    let invalid = [0, 7, 8, 450, 999];
    let mut driver = Driver::new(|ids, _| {
        let reason = |id| if invalid.contains(id) { "invalid" } else { "stopped" };
        let row = |(index, id)| json!({"index": index, "errors": [{"reason": reason(id)}]});
        let reply = json!({"insertErrors": Value::from_iter(ids.iter().enumerate().map(row))});
        match ids.iter().any(|id| invalid.contains(id)) {
            true => Reply { text: reply.to_string().leak().as_bytes(), ..status(200) },
            false => status(200),
        }
    });
    (driver.destination, driver.is_far) = ("bigquery", true);
    let (state, ceiling) = (State::new(), Size { records: 300, ..Size::UNLIMITED });
    let options = Options { state: Some(&state), ceiling, max_attempts: 1, ..Options::default() };

    let (result, stats) = driver.attempt(&uniform(1000, 20), &options);

    assert_eq!((result, stats.records_dropped, stats.requests), (FlushResult::Ok, 5, 4 + 3));
    assert!(driver.rounds.iter().flatten().all(|ids| ids.is_sorted()));
    driver.assert_stored(1000, &invalid);
}

#[test]
fn nesting_in_a_reply_takes_no_stack() {
    let deep = format!(r#"{{"errors": true, "took": {}"#, "[".repeat(1_000_000));
    let thread = std::thread::Builder::new().stack_size(32 * 1024);
    let read = thread.spawn(move || read("es", 200, deep)).unwrap().join().unwrap();
    assert_eq!(read, Stored(10, vec![(0..10, Later)], 0));
}

#[test]
fn retry_after_is_seconds_or_a_date() {
    let now = UNIX_EPOCH + Duration::from_secs(784_111_770);
    let values =
        [" 120", "Sun, 06 Nov 1994 08:49:37 GMT", "Sat, 05 Nov 1994 08:49:37 GMT", "-1", "soon"];
    assert_eq!(
        values.map(|value| Reply::seconds_to_wait(value.as_bytes(), now)),
        [Some(120), Some(8), Some(0), None, None]
    );
}
