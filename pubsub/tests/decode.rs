//! Messages into records.

mod support;

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flb_pubsub::subscribe::{Buffer, Decoder, Message, Parcels, Verdict};
use serde::Deserialize;
use serde_json::{Value, json};
use support::*;

const PUBLISHED: Duration = Duration::from_millis(1_600_000_000_500);
const ZLIB: (&str, &str) = ("compression_algorithm", "zlib");

fn message(data: &[u8], attributes: Keys) -> Message<'static> {
    Message {
        data: BASE64_STANDARD.encode(data).into(),
        attributes: attributes
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_string()))
            .collect(),
        message_id: "1".into(),
        publish_time: "2020-09-13T12:26:40.500Z".into(),
    }
}

fn decode(keys: Keys, message: &Message) -> (Vec<Stored>, Verdict) {
    let (buffer, mut parcels) = (TestBuffer::default(), Parcels::default());
    let verdict = Decoder::new(&settings(keys)).unwrap().decode(message, &buffer, &mut parcels);
    assert!(parcels.finish().iter().all(|parcel| buffer.append(parcel)));
    (buffer.records.take(), verdict)
}

fn one(keys: Keys, data: &[u8], attributes: Keys) -> Stored {
    let (records, verdict) = decode(keys, &message(data, attributes));
    assert_eq!((records.len(), verdict.acknowledge, verdict.fault), (1, true, None));
    records[0].clone()
}

fn random_json(rng: &mut fastrand::Rng, depth: u32) -> Value {
    let text = |rng: &mut fastrand::Rng| {
        (0..rng.usize(..40)).map(|_| rng.char('\0'..'\u{200}')).collect::<String>()
    };
    match rng.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => rng.bool().into(),
        2 => (rng.u64(..) >> rng.u32(..64)).into(),
        3 => (rng.i64(..) >> rng.u32(..64)).into(),
        4 => f64::from_bits(rng.u64(..)).into(),
        5 => text(rng).into(),
        6 => (0..rng.usize(..20)).map(|_| random_json(rng, depth - 1)).collect(),
        _ => Value::Object(
            (0..rng.usize(..20)).map(|_| (text(rng), random_json(rng, depth - 1))).collect(),
        ),
    }
}

#[test]
fn what_the_output_writes_is_read_back_unchanged() {
    let mut rng = fastrand::Rng::with_seed(7);
    let bodies: Vec<_> = (0..500).map(|_| json!({"value": random_json(&mut rng, 3)})).collect();
    let records: Vec<_> = bodies.iter().map(record).collect();
    for (compress, format) in [("false", "double"), ("true", "iso8601")] {
        let keys = [
            ("tag_key", "tag"),
            ("time_key", "time"),
            ("compress_batches", compress),
            ("time_format", format),
        ];
        let (requests, _) = format_all(&publisher(&keys), "a.b", &records);
        let read: Vec<_> = (requests.iter().flat_map(messages))
            .flat_map(|message| decode(&keys[..1], &Message::deserialize(&message).unwrap()).0)
            .collect();
        let time = Duration::new(1_700_000_000, 123_456_789);
        assert!(read.into_iter().eq(bodies.iter().map(|body| Stored {
            tag: "a.b".to_owned(),
            time,
            body: body.clone()
        })));
    }
}

#[test]
fn a_readable_time_field_becomes_the_time() {
    for (value, seconds, nanos) in [
        ("946684800", 946_684_800, 0),
        ("1700000000.1234567891", 1_700_000_000, 123_456_789),
        ("\"1700000000.5\"", 1_700_000_000, 500_000_000),
        ("1.5e9", 1_500_000_000, 0),
        ("4294967293", 4_294_967_293, 0),
        ("\"2040-01-01T00:00:00Z\"", 2_208_988_800, 0),
        ("\"1970-01-01T02:00:01.25+02:00\"", 1, 250_000_000),
    ] {
        let record =
            one(&[], format!(r#"{{"time": {value}, "a": {{"time": 1}}}}"#).as_bytes(), &[]);
        assert_eq!(
            (record.time, record.body),
            (Duration::new(seconds, nanos), json!({"a": {"time": 1}}))
        );
    }
}

#[test]
fn any_other_time_field_stays_in_the_record() {
    // 4294967295 is the time of a group marker.
    for value in [
        json!("noon"),
        json!(-1),
        json!(0.023),
        json!("17.5"),
        json!(86_400_000),
        json!(4_294_967_294u32),
        json!(1_700_000_000_000u64),
        json!(4_294_967_295u32),
        json!({"a": [1]}),
        json!(null),
    ] {
        let body = json!({"time": value});
        let record = one(&[], body.to_string().as_bytes(), &[]);
        assert_eq!((record.time, record.body), (PUBLISHED, body));
    }
    assert_eq!(one(&[("time_key", "off")], br#"{"time":2e9}"#, &[]).body, json!({"time": 2e9}));
}

#[test]
fn a_time_past_2038_stays_a_field_where_seconds_are_signed() {
    let (buffer, mut parcels, mut settings) =
        (TestBuffer::default(), Parcels::default(), settings(&[]));
    settings.signed_seconds = true;
    let batch = message(&zlib(b"{\"time\":2147483647}\x1e{\"time\":2147483648}"), &[ZLIB]);
    Decoder::new(&settings).unwrap().decode(&batch, &buffer, &mut parcels);
    buffer.append(&parcels.finish()[0]);
    assert_eq!(buffer.bodies(), [json!({}), json!({"time": 2_147_483_648u32})]);
}

#[test]
fn numbers_that_json_lacks_become_text() {
    let text = br#"{"time":NaN,"a":[Infinity,-Infinity,1e999,1.0e+308,-0.0]}"#;
    assert_eq!(
        one(&[], text, &[]).body,
        json!({"time": "NaN", "a": ["Infinity", "-Infinity", "1e999", 1e308, -0.0]})
    );
}

#[test]
fn raw_text_comes_back_as_it_was_sent() {
    let texts = ["", "\n", "a", "a\n", "a\r", "a\r\n", "a\n\n", " a\u{1e}b\r", "\u{feff}a\u{1e}\n"];
    let bodies = texts.map(|text| json!({"log": text}));
    for compress in ["false", "true"] {
        let writer = publisher(&[("message_key", "log"), ("compress_batches", compress)]);
        let (requests, _) = format_all(&writer, "tag", &bodies.each_ref().map(record));
        let read = (requests.iter().flat_map(messages)).flat_map(|sent| {
            decode(&[("format", "none")], &Message::deserialize(&sent).unwrap()).0
        });
        assert_eq!(Vec::from_iter(read.map(|record| record.body)), bodies);
    }
}

#[test]
fn the_tag_is_the_field_then_the_attribute_then_the_inputs_own() {
    let keys = [("tag_key", "tag"), ("tag_attribute", "source")];
    let tagged = |value: Value, attributes: Keys| {
        let record = one(&keys, json!({"tag": value}).to_string().as_bytes(), attributes);
        (record.tag, record.body)
    };
    assert_eq!(tagged(json!("a"), &[("source", "b")]), ("a".to_owned(), json!({})));
    assert_eq!(tagged(json!(1), &[("source", "b")]), ("b".to_owned(), json!({"tag": 1})));
    for unusable in [json!(""), json!("a\0b"), json!("t".repeat(1025))] {
        assert_eq!(tagged(unusable.clone(), &[]), (String::new(), json!({"tag": unusable})));
    }
}

#[test]
fn attributes_are_merged_into_every_record() {
    let keys = [("attribute_keys", "a,b,tag"), ("tag_key", "tag")];
    let attributes = [("a", "new"), ("other", "x"), ("tag", "t"), ZLIB];
    let (records, _) =
        decode(&keys, &message(&zlib(b"{\"a\":1,\"b\":2}\n\x1e{}\n\x1e"), &attributes));
    assert!(
        records
            .iter()
            .map(|record| &record.body)
            .eq(&[json!({"a": "new", "b": 2}), json!({"a": "new"})])
    );
    assert!(records.iter().all(|record| record.tag == "t"));
}

#[test]
fn text_can_be_raw_or_parsed() {
    assert_eq!(one(&[("format", "none")], b"a\x1eb\n\n", &[]).body, json!({"log": "a\u{1e}b\n"}));
    assert_eq!(one(&[("format", "none"), ("message_key", "m")], b"", &[]).body, json!({"m": ""}));
    assert_eq!(one(&[], b"\xef\xbb\xbf {\"a\":\"\xff\"}\r\n", &[]).body, json!({"a": "\u{fffd}"}));

    let parser = [("parser", "pairs"), ("tag_key", "tag")];
    assert_eq!(one(&parser, b"at=9\n", &[]).time, Duration::from_secs(9));
    assert_eq!(
        one(&parser, b"tag=a", &[]),
        Stored { tag: "a".to_owned(), time: PUBLISHED, body: json!({}) }
    );
    assert_eq!(
        decode(&parser, &message(b"x", &[])).1.fault.unwrap(),
        "it does not match the parser"
    );
}

#[test]
fn what_nests_deeper_than_fluent_bit_reads_stays_json_text() {
    let nested = |levels: usize| {
        format!("{{\"time\":{}{}}}", "[".repeat(levels - 1), "]".repeat(levels - 1))
    };
    let read = |levels| one(&[], nested(levels).as_bytes(), &[]).body.to_string();
    assert_eq!(read(63), nested(63));
    assert_eq!(read(65), nested(63).replace("[]", r#"["[[]]"]"#));
    assert!(read(200).contains(&"[".repeat(137)));
    let (_, verdict) = decode(&[], &message(nested(1_000_000).as_bytes(), &[]));
    assert!(verdict.fault.unwrap().contains("recursion limit"));
}

#[test]
fn an_unreadable_message_gives_no_records_and_only_a_parse_error_is_skipped() {
    let whole = zlib(&b"{\"secret\":1}\n\x1e".repeat(50));
    let mut wrong_checksum = whole.clone();
    *wrong_checksum.last_mut().unwrap() ^= 1;
    let wide = "v".repeat(1000);
    let cases = [
        (message(b"secret", &[]), "not a JSON object"),
        (message(b"", &[]), "not a JSON object"),
        (message(b"{\"a\":secret}", &[]), "not usable JSON"),
        (message(b"{\"secret\":1} x", &[]), "trailing characters"),
        (Message { data: "secret!".into(), ..Message::default() }, "not base64"),
        (message(&whole, &[("compression_algorithm", "secret")]), "is not 'zlib'"),
        (message(&whole[..whole.len() - 3], &[ZLIB]), "corrupt"),
        (message(&whole[..whole.len() / 2], &[ZLIB]), "corrupt"),
        (message(&wrong_checksum, &[ZLIB]), "corrupt"),
        (message(b"", &[ZLIB]), "corrupt"),
        (message(&zlib(&vec![b' '; 64_000_001]), &[ZLIB]), "inflates past 64000000 bytes"),
        (message(&zlib(&b"{}\x1e".repeat(1_000_001)), &[ZLIB]), "more than 1000000 records"),
        (
            message(&zlib(&b"{}\x1e".repeat(300_000)), &[ZLIB, ("wide", &wide)]),
            "more than 256000000 bytes",
        ),
    ];
    for (index, (message, cause)) in cases.iter().enumerate() {
        for (action, acknowledged) in [("exception", false), ("Warning", index < 4)] {
            let (records, verdict) =
                decode(&[("parse_error_action", action), ("attribute_keys", "wide")], message);
            let fault = verdict.fault.unwrap_or_default();
            assert!(fault.contains(cause) && !fault.contains("secret"), "{cause}: {fault}");
            assert_eq!((records.len(), verdict.acknowledge), (0, acknowledged), "{cause}");
        }
    }
}

#[test]
fn a_bad_record_costs_itself_or_holds_back_its_whole_batch() {
    let batch = message(&zlib(b"{\"n\":1}\n\x1e{\"n\":\n\x1e{\"n\":3}\n"), &[ZLIB]);
    let (records, verdict) = decode(&[("parse_error_action", "warning")], &batch);
    assert!(records.iter().map(|record| &record.body["n"]).eq(&[json!(1), json!(3)]));
    assert!(
        verdict.acknowledge
            && verdict.fault.unwrap().starts_with("1 of its records, first record 2")
    );

    let (records, verdict) = decode(&[], &batch);
    assert!(records.is_empty() && !verdict.acknowledge);
}

#[test]
fn a_large_batch_comes_in_small_parcels_and_each_tag_in_order() {
    let body = |id: usize| json!({"id": id, "log": "x".repeat(1000)});
    let tag = |id: usize| if id % 1500 < 1490 { "many" } else { "few" };
    let line = |id| format!(r#"{{"tag":"{}",{}"#, tag(id), &body(id).to_string()[1..]);
    let batch = zlib(Vec::from_iter((0..4000).map(line)).join("\x1e").as_bytes());
    let (buffer, mut parcels) = (TestBuffer::default(), Parcels::default());
    let mut decoder = Decoder::new(&settings(&[("tag_key", "tag")])).unwrap();
    decoder.decode(&message(&batch, &[ZLIB]), &buffer, &mut parcels);

    for parcel in parcels.finish() {
        assert!(parcel.data.len() <= 512 * 1024 && buffer.append(&parcel));
    }
    for name in ["many", "few"] {
        let records = buffer.records.borrow();
        let stored = records.iter().filter(|each| each.tag == name).map(|each| each.body.clone());
        assert!(stored.eq((0..4000).filter(|&id| tag(id) == name).map(body)), "{name}");
    }
}
