//! Records into requests, and replies into outcomes.

mod support;

use flb_pubsub::host::{Method, Metric};
use flb_pubsub::publish::{Formatted, Outcome, Publisher};
use rmpv::Value as Msgpack;
use serde_json::{Value, json};
use support::*;

/// The one message that `event` becomes.
fn message_of(keys: Keys, tag: &str, event: Vec<u8>) -> Value {
    let (requests, _) = format_all(&publisher(keys), tag, &[event]);
    let [message] = &messages(&requests[0])[..] else {
        panic!("not one message");
    };
    message.clone()
}

fn text_of(keys: Keys, body: Value) -> String {
    String::from_utf8(texts(&message_of(keys, "app.web", record(&body))).concat()).unwrap()
}

fn route_of(keys: Keys, body: Value) -> String {
    let mut route = "stale".to_owned();
    publisher(keys).route("app.web", &record(&body), &mut route);
    route
}

fn noise(rng: &mut fastrand::Rng, length: usize) -> String {
    std::iter::repeat_with(|| rng.alphanumeric()).take(length).collect()
}

#[test]
fn a_plain_message_is_the_record_as_json_and_a_newline() {
    let body = json!({"a": [1, -2, 0.5, null, true, {}, []], "b": {"a\\": "\"x\\\"", "c": "\"\\\n\u{1e}é"}});
    let message = message_of(&[], "tag", record(&body));
    assert_eq!(data(&message), format!("{body}\n").as_bytes());
    assert_eq!(message.as_object().unwrap().len(), 1);
}

#[test]
fn a_batch_joins_records_with_the_separator() {
    let records = [json!({"a": 1}), json!({"b": "\u{1e}"})].map(|body| record(&body));
    let (requests, _) = format_all(&publisher(&[("compress_batches", "On")]), "tag", &records);
    let message = &messages(&requests[0])[0];
    assert_eq!(message["attributes"], json!({"compression_algorithm": "zlib"}));
    assert_eq!(texts(message), [&b"{\"a\":1}\n"[..], b"{\"b\":\"\\u001e\"}\n"]);
}

#[test]
fn values_that_json_lacks_still_give_valid_json() {
    let body = Msgpack::Map(vec![
        (7.into(), Msgpack::F64(f64::NAN)),
        ("bytes".into(), Msgpack::Binary(b"a\xffb".to_vec())),
        ("ext".into(), Msgpack::Ext(5, b"abc".to_vec())),
        (Msgpack::Array(vec![1.into()]), u64::MAX.into()),
    ]);
    let parsed: Value =
        serde_json::from_slice(&data(&message_of(&[], "tag", event(1, 0, body)))).unwrap();
    assert_eq!(parsed, json!({"7": null, "bytes": "a\u{fffd}b", "ext": "YWJj", "kQE=": u64::MAX}));
}

#[test]
fn group_markers_are_not_records() {
    let marker = |seconds| event(seconds, 0, Msgpack::Map(vec![("resource".into(), 1.into())]));
    let old_style = pack(&Msgpack::Array(vec![5.into(), Msgpack::Map(vec![])]));
    let chunk =
        [marker(u32::MAX), record(&json!({"a": 1})), marker(u32::MAX - 1), old_style].concat();
    let publisher = publisher(&[]);
    let Formatted::Request(request) = publisher.format("tag", &chunk, publisher.limits()) else {
        panic!("no request");
    };
    assert_eq!(request.records, 2);
    assert_eq!(
        messages(&request).iter().map(data).collect::<Vec<_>>(),
        [&b"{\"a\":1}\n"[..], b"{}\n"]
    );
}

#[test]
fn nesting_costs_no_stack() {
    let depth = 100_000;
    let mut chunk = record(&json!({"a": null}));
    chunk.splice(chunk.len() - 1..chunk.len() - 1, vec![0x91; depth]);
    let expected = format!("{{\"a\":{}null{}}}\n", "[".repeat(depth), "]".repeat(depth));
    let format = move || format_all(&publisher(&[]), "tag", &[chunk]).0;
    let requests =
        std::thread::Builder::new().stack_size(64 * 1024).spawn(format).unwrap().join().unwrap();
    assert_eq!(data(&messages(&requests[0])[0]), expected.as_bytes());
}

#[test]
fn the_tag_and_time_are_added_when_asked_for() {
    let with = |format| {
        text_of(&[("tag_key", "tag"), ("time_key", "t"), ("time_format", format)], json!({"t": 1}))
    };
    assert_eq!(with("double"), "{\"tag\":\"app.web\",\"t\":1700000000.123456789}\n");
    assert_eq!(with("epoch"), "{\"tag\":\"app.web\",\"t\":1700000000}\n");
    assert_eq!(with("ISO8601"), "{\"tag\":\"app.web\",\"t\":\"2023-11-14T22:13:20.123456789Z\"}\n");
}

#[test]
fn a_field_that_cannot_be_an_attribute_stays_in_the_record() {
    let (fits, long) = ("x".repeat(1024), "é".repeat(513));
    let body = json!({"fits": fits, "long": long, "n": 200, "yes": true, "map": {"a": 1}, "nil": null, "q": "\""});
    let keys = [
        ("attribute_keys", "fits, long,n"),
        ("attribute_keys", r#"["yes","map","nil","missing","q"]"#),
    ];
    let message = message_of(&keys, "tag", record(&body));
    assert_eq!(message["attributes"], json!({"fits": fits, "n": "200", "yes": "true", "q": "\""}));
    let rest: Value = serde_json::from_slice(&data(&message)).unwrap();
    assert_eq!(rest, json!({"long": long, "map": {"a": 1}, "nil": null}));
}

#[test]
fn a_tag_too_long_for_an_attribute_goes_into_the_record() {
    let keys = [("tag_attribute", "tag"), ("compress_batches", "true")];
    let message = message_of(&keys, "app", record(&json!({})));
    assert_eq!(message["attributes"], json!({"tag": "app", "compression_algorithm": "zlib"}));

    let tag = "t".repeat(1025);
    let message = message_of(&keys, &tag, record(&json!({})));
    assert_eq!(message["attributes"], json!({"compression_algorithm": "zlib"}));
    assert_eq!(texts(&message), [format!("{}\n", json!({"tag": tag})).into_bytes()]);
}

#[test]
fn one_field_can_be_the_raw_message() {
    let raw = [("message_key", "log"), ("attribute_keys", "level")];
    assert_eq!(text_of(&raw, json!({"log": "a \"b\"", "other": 1})), "a \"b\"");
    assert_eq!(text_of(&raw, json!({"log": {"a": 1}})), "{\"a\":1}");
    assert_eq!(text_of(&raw, json!({"log": ""})), "\n");
    assert_eq!(text_of(&raw, json!({"other": 1})), "{\"other\":1}\n");
    assert_eq!(text_of(&raw, json!({"level": [1], "log": "a"})), "{\"level\":[1],\"log\":\"a\"}\n");
}

/// Whatever the settings, every record is published once, in order and within every limit, or is
/// itself too large.
#[test]
fn requests_keep_every_limit_and_every_record() {
    for seed in 0..150 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (max_messages, max_total, max_message) =
            (rng.usize(1..4000), rng.usize(2000..200_000), rng.usize(30..2000));
        let numbers = [max_messages, max_total, max_message, rng.usize(1..=9)]
            .map(|number| number.to_string());
        let publisher = publisher(&[
            ("max_messages", &numbers[0]),
            ("max_total_size", &numbers[1]),
            ("max_message_size", &numbers[2]),
            ("compression_level", &numbers[3]),
            ("compress_batches", "true"),
            ("message_key", "log"),
        ]);
        let (longest, separators) = (rng.usize(1..1500), rng.u8(..3));
        let byte = |rng: &mut fastrand::Rng| match rng.u8(..) {
            0x1e if separators == 0 => 0,
            _ if separators == 2 && rng.usize(..longest) == 0 => 0x1e,
            byte => byte,
        };
        let lines: Vec<Vec<u8>> = (0..(60_000 / longest).min(3000))
            .map(|_| (0..rng.usize(..=longest)).map(|_| byte(&mut rng)).collect())
            .collect();
        let body = |line: &Vec<u8>| Msgpack::Map(vec![("log".into(), line.clone().into())]);
        let records: Vec<_> = lines.iter().map(|line| event(1, 0, body(line))).collect();

        let (requests, oversized) = format_all(&publisher, "tag", &records);
        let mut arrived = Vec::new();
        for request in &requests {
            let messages = messages(request);
            assert!(messages.len() <= 1000 && request.records <= max_messages, "seed {seed}");
            for message in &messages {
                let attribute = if message["attributes"].is_null() {
                    0
                } else {
                    "compression_algorithmzlib".len()
                };
                assert!(data(message).len() + attribute <= max_message, "seed {seed}");
            }
            let texts: Vec<_> = messages.iter().flat_map(texts).collect();
            assert_eq!(
                (texts.len(), texts.concat().len()),
                (request.records, request.raw_size),
                "seed {seed}"
            );
            assert!(request.raw_size <= max_total, "seed {seed}");
            arrived.extend(texts);
        }
        let (fitting, too_large): (Vec<_>, Vec<_>) = lines
            .iter()
            .map(|line| [line, &b"\n"[..]].concat())
            .partition(|text| text.len() <= max_message);
        assert!(arrived == fitting && oversized.len() == too_large.len(), "seed {seed}");
    }
}

#[test]
fn separators_in_every_other_record_never_make_too_many_messages() {
    let publisher = publisher(&[
        ("compress_batches", "true"),
        ("message_key", "log"),
        ("max_messages", "5000"),
    ]);
    for first in 0..2 {
        let records: Vec<_> =
            (first..3000).map(|n| record(&json!({"log": (["a", "b\u{1e}c"][n % 2])}))).collect();
        let (requests, _) = format_all(&publisher, "tag", &records);
        let counts: Vec<_> = requests.iter().map(|request| messages(request).len()).collect();
        assert!(counts.iter().all(|&count| count <= 1000), "{counts:?}");
        assert_eq!(counts.iter().sum::<usize>(), records.len());
    }
}

#[test]
fn the_defaults_keep_the_services_limits_on_the_encoded_request() {
    let large = record(&json!({"log": noise(&mut fastrand::Rng::with_seed(1), 97_000)}));
    let (requests, _) = format_all(&publisher(&[]), "tag", &vec![large; 100]);
    assert_eq!(requests.iter().map(|request| request.records).collect::<Vec<_>>(), [77, 23]);
    assert!(requests[0].body.len() <= 10_000_000);

    let (requests, _) =
        format_all(&publisher(&[("max_messages", "5000")]), "tag", &vec![record(&json!({})); 1001]);
    assert_eq!(requests.iter().map(|request| request.records).collect::<Vec<_>>(), [1000, 1]);
}

#[test]
fn a_message_of_exactly_the_limit_is_published() {
    // The data has 11 bytes beside the text, and the attribute has 3.
    let records = [87, 86, 1].map(|length| record(&json!({"log": "x".repeat(length), "k": "vv"})));
    let publisher = publisher(&[("max_message_size", "100"), ("attribute_keys", "k")]);
    let (requests, oversized) = format_all(&publisher, "tag", &records);
    assert_eq!((requests.len(), requests[0].records, oversized), (1, 2, vec![0]));
}

#[test]
fn templates_read_the_tag_and_the_record() {
    let body = json!({"app": "shop", "n": 7, "k8s": {"a.b": ["x", "why"], "it's": "so"}});
    for (template, topic) in [
        ("$TAG", "app.web"),
        ("logs-$TAG[1]-$TAG[0]", "logs-web-app"),
        ("$app.$n", "shop.7"),
        ("$k8s['a.b'][1]_$k8s['it''s']", "why_so"),
        ("projects/other/topics/$app", "shop"),
    ] {
        assert_eq!(route_of(&[("topic", template)], body.clone()), format!("{topic}/"));
    }
    for template in ["a$missing", "a$TAG[2]", "a$k8s", "a$k8s['a.b'][2]", "a$app['x']"] {
        assert_eq!(route_of(&[("topic", template)], body.clone()), "");
    }
}

#[test]
fn a_record_cannot_change_the_path() {
    let keys = [("topic", "$t")];
    let long = "a".repeat(256);
    for name in [
        "../../x",
        "abc/def",
        "abc:publish",
        "abc?x",
        "abc#",
        "abc\r\nHost: x",
        "ab",
        "1abc",
        "Google",
        &long,
    ] {
        assert_eq!(route_of(&keys, json!({"t": name})), "", "{name}");
    }
    let (publisher, host) = (publisher(&keys), TestHost::accepting());
    let (requests, _) = format_all(&publisher, "tag", &[record(&json!({"t": "a%2F..%2Fb+c"}))]);
    publisher.send(&requests[0], &host);
    assert_eq!(host.paths(), ["/v1/projects/p/topics/a%252F..%252Fb%2Bc:publish"]);
}

#[test]
fn an_unusable_ordering_key_is_left_out() {
    let keys = [("ordering_key", "$user")];
    assert_eq!(message_of(&keys, "tag", record(&json!({"user": "a/\"b"})))["orderingKey"], "a/\"b");
    for body in [json!({}), json!({"user": "u".repeat(1025)})] {
        let message = message_of(&keys, "tag", record(&body));
        assert_eq!(
            (message["orderingKey"].is_null(), data(&message)),
            (true, format!("{body}\n").into_bytes())
        );
    }
}

/// Publishes one record to a host that gives `replies` in turn.
fn send_with(keys: Keys, replies: &[(u16, &str)]) -> (Outcome, TestHost) {
    let mut replies: Vec<_> = replies
        .iter()
        .rev()
        .map(|(status, code)| (*status, json!({"error": {"status": code}})))
        .collect();
    let host =
        TestHost::new(move |_| replies.pop().map(|(status, body)| (status, body.to_string())));
    let publisher = Publisher::new(&settings(keys), &host).unwrap();
    let (requests, _) = format_all(&publisher, "tag", &[record(&json!({"a": 1}))]);
    (publisher.send(&requests[0], &host), host)
}

#[test]
fn only_an_invalid_request_is_given_up() {
    for status in [401, 403, 404, 409, 499] {
        assert_eq!(send_with(&[], &[(status, "")]).0, Outcome::Denied, "{status}");
    }
    for status in [302, 408, 429, 500, 502, 503, 504] {
        assert_eq!(send_with(&[], &[(status, "")]).0, Outcome::Retry, "{status}");
    }
    assert_eq!(send_with(&[], &[]).0, Outcome::Retry);
    assert_eq!(send_with(&[], &[(400, "FAILED_PRECONDITION")]).0, Outcome::Denied);
    assert_eq!(send_with(&[], &[(413, "")]).0, Outcome::TooLarge);
    let (outcome, host) = send_with(&[], &[(400, "INVALID_ARGUMENT")]);
    assert_eq!((outcome, host.total(Metric::PublishedRecords)), (Outcome::Error, 0.0));
    assert!(host.log.borrow().contains("cannot publish to logs: HTTP 400 INVALID_ARGUMENT"));
}

#[test]
fn a_missing_topic_is_created_without_being_looked_up() {
    let keys = [("autocreate_topic", "true")];
    for created in [200, 409] {
        let (outcome, host) = send_with(&keys, &[(404, ""), (created, ""), (200, "")]);
        assert_eq!((outcome, host.total(Metric::PublishedBytes)), (Outcome::Sent, 8.0));
        let methods: Vec<_> = host.calls.borrow().iter().map(|call| call.method).collect();
        assert_eq!(methods, [Method::Post, Method::Put, Method::Post]);
    }
    assert_eq!(send_with(&keys, &[(404, ""), (403, "")]).0, Outcome::Denied);
    assert_eq!(send_with(&[], &[(404, ""), (200, "")]).1.paths().len(), 1);
}

#[test]
fn a_topic_takes_the_records_date_in_utc() {
    let route = |topic| route_of(&[("topic", topic)], json!({"app": "a"}));
    assert_eq!(route("logs-%Y%m%d"), "logs-20231114/");
    assert_eq!(route("$app.%y-%j.%H%M%S"), "a.23-318.221320/");
    assert_eq!(route("a%2Fb%Fc%%d%"), "a%2Fb%Fc%d%/");
    assert!(publisher(&[("topic", "logs-%d")]).routes_by_record());
}

#[test]
fn a_record_without_a_valid_topic_goes_to_the_fallback() {
    let keys = [("topic", "$app"), ("fallback_topic", "other-$TAG[0]"), ("ordering_key", "k")];
    assert_eq!(route_of(&keys, json!({"app": "shop"})), "shop/k");
    assert_eq!(route_of(&keys, json!({"app": "a shop"})), "other-app/k");
    assert_eq!(route_of(&keys, json!({})), "other-app/k");
}

#[test]
fn seconds_are_read_in_the_hosts_dialect() {
    let late = event(0x8000_0000, 0, rmpv::Value::Map(vec![]));
    let chunk = [late, record(&json!({}))].concat();
    for (signed_seconds, records) in [(false, 2), (true, 1)] {
        let mut settings = settings(&[]);
        settings.signed_seconds = signed_seconds;
        let publisher = Publisher::new(&settings, &TestHost::accepting()).unwrap();
        let formatted = publisher.format("tag", &chunk, publisher.limits());
        assert!(matches!(formatted, Formatted::Request(request) if request.records == records));
    }
}
