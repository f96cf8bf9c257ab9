//! The `split_*` keys, as people type them.

use flb_output_split::{Destination, Size};

fn with(name: &str, keys: &[(&str, &str)]) -> Destination {
    let mut destination = Destination::new(name).unwrap();
    keys.iter().for_each(|(key, value)| destination.set(key, value).unwrap());
    destination
}

#[test]
fn sizes() {
    let spellings: [(&[&str], usize); 8] = [
        (
            &[
                "1000000", "1M", "1m", "1MB", "1mb", "1 MB", "1000k", "1000 Kb", " 1M\r", "0.001G",
                "1000000b",
            ],
            1_000_000,
        ),
        (&["1MiB", "1mib", "1Mi", "1024KiB", "1.048576e+06"], 1_048_576),
        (&["1.5MB", "1500K"], 1_500_000),
        (&["4.1M"], 4_100_000),
        (&["2GiB"], 1 << 31),
        (&["0.001K"], 1),
        (&["0", "0M"], usize::MAX),
        (&["18446744073709551614"], usize::MAX - 1),
    ];
    for (values, bytes) in spellings {
        for value in values {
            assert_eq!(
                with("http", &[("Split_Max_Body_Size", value)]).options().ceiling.body,
                bytes,
                "{value}"
            );
        }
    }
}

#[test]
fn an_invalid_value_says_what_the_key_takes() {
    let cases: [(&str, &[&str], &str); 6] = [
        ("split_max_in_flight", &["0", "1025", "many"], "1 to 1024"),
        (
            "split_max_raw_size",
            &["", "big", "-1", "1,000", "1.5", "1.5b", "1X", "M", "0.0001K", "99999999999999G"],
            "a size",
        ),
        ("split_max_records", &["", "1k", "-1", "1.0"], "a whole number"),
        ("split_max_depth", &["65", "-1", "four", "4x"], "0 to 64"),
        ("split_drop_oversized_record", &["", "1", "maybe"], "on or off"),
        (
            "split_too_large_reply",
            &["", "too big", "200 ok", "399 x", "600 x", "400too", "grpc 17 x", "8 x"],
            "HTTP status",
        ),
    ];
    for (key, values, takes) in cases {
        for value in values {
            let error = Destination::new("http").unwrap().set(key, value).expect_err(value);
            assert!(error.to_string().contains(takes), "{key} {value}");
        }
    }
}

#[test]
fn switches_and_depth() {
    let defaults = with("http", &[]).options();
    assert_eq!(
        (defaults.max_depth, defaults.drop_oversized_record, defaults.truncate_oversized_record),
        (16, true, false)
    );

    let keys = [
        ("split_max_depth", "64"),
        ("split_drop_oversized_record", "No"),
        ("split_truncate_oversized_record", "TRUE"),
    ];
    let options = with("http", &keys).options();
    assert_eq!(
        (options.max_depth, options.drop_oversized_record, options.truncate_oversized_record),
        (64, false, true)
    );
}

#[test]
fn a_ceiling_replaces_the_built_in_limit_on_its_own_measure() {
    let options = with("datadog", &[("split_max_records", "5000")]).options();
    assert_eq!(options.ceiling, Size { records: 5000, ..Size::UNLIMITED });
    assert_eq!(options.cut, Size { raw: 5_000_000, records: 5000, ..Size::UNLIMITED });
    assert_eq!(with("nrlogs", &[("split_max_body_size", "0")]).options().cut, Size::UNLIMITED);
}

#[test]
fn some_of_a_plugin_s_own_keys_matter() {
    assert!(with("http", &[("host", "example.org")]).splits());
    assert!(!with("http", &[("split_on_payload_too_large", "off")]).splits());
    assert!(!with("http", &[("body_key", "$body")]).splits());
    assert_eq!(with("chronicle", &[("api", "Chronicle")]).options().cut.raw, 4_000_000);
    assert_eq!(with("chronicle", &[("api", "legacy")]).options().cut.raw, 1_000_000);
    assert_eq!(with("opentelemetry", &[("grpc", "on")]).options().cut.raw, 4_194_304);
}
