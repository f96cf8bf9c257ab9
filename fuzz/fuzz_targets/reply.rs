//! Any bytes as a reply or a key's value: nothing panics, and a verdict stays within its request.

#![no_main]

use flb_output_split::{Body, Destination, FlushResult, Outcome, Reply, Verdict};

const NAMES: [&str; 7] =
    ["http", "splunk", "loki", "es", "opentelemetry", "stackdriver", "gcloud_pubsub"];
const STATUSES: [(u16, u16); 12] = [
    (0, 0),
    (200, 0),
    (207, 0),
    (400, 0),
    (403, 0),
    (413, 0),
    (429, 0),
    (500, 0),
    (503, 0),
    (200, 3),
    (200, 8),
    (200, 11),
];
const KEYS: [&str; 4] =
    ["split_max_body_size", "split_max_records", "split_max_depth", "split_too_large_reply"];

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [name, status, records, text @ ..] = data else { return };
    let mut destination = Destination::new(NAMES[usize::from(*name) % NAMES.len()]).unwrap();
    let (status, grpc_status) = STATUSES[usize::from(*status) % STATUSES.len()];
    let reply = Reply { status, grpc_status, text, reset: records % 2 == 0, ..Reply::default() };
    let records = 1 + usize::from(*records);
    let mut body = Body { size: 1 << 20, records, ..Body::default() };

    let mut judged = body;
    if let Verdict::Stored(exceptions) = destination.judge(&reply, &mut judged, FlushResult::Retry)
    {
        assert!((1..=records).contains(&judged.records) && judged.rejected <= judged.records);
        assert!(exceptions.runs().is_sorted_by_key(|(run, _)| run.start));
        assert!(
            exceptions.runs().iter().all(|(run, _)| !run.is_empty() && run.end <= judged.records)
        );
    }
    Reply::seconds_to_wait(text, std::time::UNIX_EPOCH);

    let outcome = destination.classify(&reply, &mut body);
    assert!((1..=records).contains(&body.records) && body.rejected <= body.records);
    assert!(outcome == Some(Outcome::Sent) || (body.records, body.rejected) == (records, 0));
    assert!(outcome == Some(Outcome::TooLarge) || body.limit.is_none());
    assert!(status != 413 || outcome == Some(Outcome::TooLarge));

    for key in KEYS {
        if destination.set(key, &String::from_utf8_lossy(text)).is_ok() {
            assert!(
                destination.options().ceiling.body > 0 && destination.options().ceiling.records > 0
            );
        }
    }
});
