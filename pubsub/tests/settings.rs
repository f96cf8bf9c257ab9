//! Settings that stop start-up, and spellings that must not.

mod support;

use flb_pubsub::config::variables;
use flb_pubsub::host::{Address, Server};
use flb_pubsub::publish::Publisher;
use flb_pubsub::subscribe::Subscriber;
use support::*;

#[test]
fn the_output_names_the_cause() {
    let many = (0..101).map(|n| format!("a{n}")).collect::<Vec<_>>().join(",");
    let long = "a".repeat(257);
    let cases: &[(Keys, &str)] = &[
        (&[("topic", "my topic")], "'topic' cannot be 'my topic'"),
        (&[("topic", "logs/$TAG")], "'topic' cannot be"),
        (&[("topic", "logs-${tag}")], "'$' must start"),
        (&[("topic", "logs-%F")], "a date is spelled with %Y"),
        (&[("topic", "%Y-logs")], "starts with a letter"),
        (&[("fallback_topic", "a b")], "'fallback_topic' cannot be"),
        (&[("fallback_topic", "projects/q/topics/other")], "give only its name"),
        (&[("topic", "$a['b")], "'[' must start"),
        (&[("ordering_key", "$TAG['a']")], "'ordering_key' cannot be"),
        (&[("max_messages", "0")], "'max_messages' must be a whole number from 1"),
        (&[("max_messages", "1k")], "not '1k'"),
        (&[("max_total_size", "9,8M")], "'max_total_size' must be a size"),
        (&[("max_message_size", "11M")], "at most 10000000 bytes"),
        (&[("compression_level", "10")], "from 1 to 9"),
        (&[("compress_batches", "maybe")], "true or false"),
        (&[("time_format", "%s")], "double or epoch or iso8601"),
        (
            &[("compress_batches", "true"), ("attribute_keys", "a")],
            "cannot be used with 'compress_batches'",
        ),
        (&[("message_key", "log"), ("time_key", "time")], "a raw message has no fields"),
        (&[("tag_key", "a"), ("time_key", "a")], "the same field"),
        (&[("tag_attribute", "a"), ("attribute_keys", "a")], "cannot repeat"),
        (&[("attribute_keys", "googId")], "reserved"),
        (&[("tag_attribute", "compression_algorithm")], "reserved"),
        (&[("attribute_keys", &many)], "at most 100 attributes"),
        (&[("attribute_keys", &long)], "longer than 256 bytes"),
        (&[("attribute_keys", "[a, b]")], "must be a list"),
        (&[("metric_prefix", "my-prefix")], "Prometheus metric name"),
        (&[("project", "a/../b")], "not a project id"),
        (&[("endpoint", "grpc://localhost")], "'endpoint' must be a URL"),
        (&[("endpoint", "http://localhost:99999")], "'endpoint' must be a URL"),
        (&[("endpoint", "https://user:secret@localhost")], "'endpoint' must be a URL"),
    ];
    for (keys, cause) in cases {
        let error =
            Publisher::new(&settings(keys), &TestHost::accepting()).err().unwrap_or_default();
        assert!(error.contains(cause), "{keys:?}: {error}");
    }
}

#[test]
fn the_input_names_the_cause() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let cases: &[(Keys, &str)] = &[
        (&[("subscription", "a:pull")], "'subscription' cannot be"),
        (&[("pull_interval", "-1")], "'pull_interval' must be a time"),
        (&[("pull_interval", "NaN")], "'pull_interval' must be a time"),
        (&[("pull_threads", "0")], "from 1 to 64"),
        (&[("acknowledge_when", "sent")], "delivered or buffered"),
        (&[("max_outstanding_bytes", "0")], "'max_outstanding_bytes' must be a size"),
        (&[("parse_error_action", "ignore")], "exception or warning"),
        (&[("parser", "p"), ("format", "json")], "'parser' cannot be used with 'format'"),
        (&[("enable_rpc", "true"), ("rpc_port", &port)], "cannot listen for RPC on 127.0.0.1"),
    ];
    for (keys, cause) in cases {
        let error =
            Subscriber::new(&settings(keys), &TestHost::accepting()).err().unwrap_or_default();
        assert!(error.contains(cause), "{keys:?}: {error}");
    }
}

#[test]
fn required_keys_are_named() {
    let host = TestHost::accepting();
    let emulator = [("PUBSUB_EMULATOR_HOST", "127.0.0.1:1")];
    assert_eq!(
        Publisher::new(&settings_in(&[], &emulator), &host).err().unwrap(),
        "'topic' is required"
    );
    assert_eq!(
        Subscriber::new(&settings_in(&[], &emulator), &host).err().unwrap(),
        "'subscription' is required"
    );
    let settings = settings_in(&[("topic", "logs")], &emulator);
    assert_eq!(Publisher::new(&settings, &host).err().unwrap(), "'project' is required");
}

#[test]
fn sizes_are_spelled_as_in_fluent_bit() {
    for (text, size) in [
        ("1M", 1_000_000),
        ("1mb", 1_000_000),
        (" 9.8 MB", 9_800_000),
        ("1MiB", 1 << 20),
        ("9_800", 9800),
    ] {
        assert_eq!(publisher(&[("Max_Total_Size", text)]).limits().raw_size, size, "{text}");
    }
}

#[test]
fn the_endpoint_is_the_key_then_the_emulator_then_google() {
    let address = |endpoint: &str, emulator: &str| {
        let host = TestHost::accepting();
        let keys = [("topic", "logs"), ("project", "p"), ("endpoint", endpoint)];
        Publisher::new(&settings_in(&keys, &[("PUBSUB_EMULATOR_HOST", emulator)]), &host).unwrap();
        let opened = host.opened.take();
        let (Server::Api, Address { host, port, tls, .. }) = &opened[0] else {
            panic!("the API is not opened first");
        };
        assert_eq!(opened.len(), 1 + usize::from(*tls), "only HTTPS needs a source of tokens");
        format!("{host} {port} {tls}")
    };
    assert_eq!(address("", ""), "pubsub.googleapis.com 443 true");
    assert_eq!(address("", "[::1]:8085"), "::1 8085 false");
    assert_eq!(address("regional.example", "localhost:1"), "regional.example 443 true");
    assert_eq!(address("HTTP://localhost/", ""), "localhost 80 false");
}

#[test]
fn quotes_are_taken_off_as_fluentd_does() {
    let body = record(&serde_json::json!({"a": "1", "b": "2"}));
    for list in ["a,b", r#""a,b""#, "'a, b'", r#""a", "b""#, r#"["a","b"]"#] {
        let writer = publisher(&[("attribute_keys", list), ("topic", r#""logs""#)]);
        let (requests, _) = format_all(&writer, "tag", std::slice::from_ref(&body));
        assert_eq!(messages(&requests[0])[0]["attributes"].to_string(), r#"{"a":"1","b":"2"}"#);
    }
}

#[test]
fn fluentds_placeholders_are_refused_with_a_spelling_that_works() {
    let body = record(&serde_json::json!({"app": "shop", "k8s": {"a.b": "x", "pods": ["web"]}}));
    for (written, spelling, topic) in [
        ("logs-${tag}", "logs-$TAG", "logs-one.two"),
        ("${tag[1]}-${tag[-2]}", "$TAG[1]-$TAG[-2]", "two-one"),
        ("logs-${app}", "logs-$app", "logs-shop"),
        ("${app}-logs", "$['app']-logs", "shop-logs"),
        ("${$.k8s.pods[0]}.logs", "$k8s['pods'][0].logs", "web.logs"),
        ("logs-${$['k8s']['a.b']}", "logs-$['k8s']['a.b']", "logs-x"),
    ] {
        let error = variables::check("Topic", written, |_| false).unwrap_err();
        assert!(error.ends_with(&format!("write 'Topic {spelling}'")), "{error}");
        let (writer, host) = (publisher(&[("topic", spelling)]), TestHost::accepting());
        writer.send(&format_all(&writer, "one.two", std::slice::from_ref(&body)).0[0], &host);
        assert_eq!(host.paths(), [format!("/v1/projects/p/topics/{topic}:publish")]);
    }
    assert_eq!(variables::check("topic", "${SET}-${other:-x}", |name| name == "SET"), Ok(()));
    assert_eq!(variables::check("project", "${UNSET}", |_| false), Ok(()));
}
