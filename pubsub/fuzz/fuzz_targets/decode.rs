//! Whatever a message holds, the decoder gives records that Fluent Bit can read, or none.
//!
//! Run with `cargo +nightly fuzz run --fuzz-dir pubsub/fuzz decode -- -max_total_time=300`.

#![no_main]

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flb_pubsub::config::Settings;
use flb_pubsub::subscribe::{Decoder, Message, Parcels, Parser};
use libfuzzer_sys::fuzz_target;
use rmpv::Value;

/// Takes the text for the msgpack that a parser would make, so that this is fuzzed too.
struct Verbatim;

impl Parser for Verbatim {
    fn parse(&self, text: &[u8], map: &mut Vec<u8>) -> Option<Duration> {
        map.extend_from_slice(text);
        Some(Duration::from_secs(1 << (text.len() % 34)))
    }
}

fn depth(value: &Value) -> usize {
    let deepest =
        |values: &mut dyn Iterator<Item = &Value>| 1 + values.map(depth).max().unwrap_or(0);
    match value {
        Value::Array(items) => deepest(&mut items.iter()),
        Value::Map(pairs) => deepest(&mut pairs.iter().flat_map(|(key, value)| [key, value])),
        _ => 0,
    }
}

fuzz_target!(|input: &[u8]| {
    let [mode, data @ ..] = input else { return };
    let bit = |index: u8| mode >> index & 1 == 1;
    let pairs = |pairs: &[(bool, &str, &str)]| -> Vec<_> {
        let chosen = pairs.iter().filter(|(wanted, ..)| *wanted);
        chosen.map(|(_, name, value)| (name.to_string(), value.to_string())).collect()
    };
    let keys = pairs(&[
        (bit(0), "parse_error_action", "warning"),
        (bit(1), "tag_key", "t"),
        (bit(2), "attribute_keys", "a"),
        (bit(3) && bit(4), "format", "none"),
        (bit(3) && !bit(4), "parser", "verbatim"),
    ]);
    let compressed =
        (bit(5) && bit(6)).then(|| miniz_oxide::deflate::compress_to_vec_zlib(data, 0));
    let message = Message {
        data: BASE64_STANDARD.encode(compressed.as_deref().unwrap_or(data)).into(),
        attributes: pairs(&[(true, "a", "b"), (bit(5), "compression_algorithm", "zlib")])
            .into_iter()
            .collect(),
        ..Message::default()
    };

    let mut parcels = Parcels::default();
    let mut decoder = Decoder::new(&Settings::new(keys, Vec::new())).unwrap();
    let verdict = decoder.decode(&message, &Verbatim, &mut parcels);
    let parcels = parcels.finish();
    assert!(verdict.acknowledge == verdict.fault.is_none() || (verdict.acknowledge && bit(0)));
    assert!(verdict.acknowledge || parcels.is_empty());
    for parcel in parcels {
        assert!(parcel.tag.is_none_or(|tag| !tag.is_empty() && !tag.contains('\0')));
        let mut rest = parcel.data.as_slice();
        for _ in 0..parcel.records {
            let record = rmpv::decode::read_value(&mut rest).unwrap();
            let (_, time) = record[0][0].as_ext().unwrap();
            assert!(
                time[..4] < [0xff, 0xff, 0xff, 0xfe][..]
                    && record[1].is_map()
                    && depth(&record) <= 64
            );
        }
        assert!(rest.is_empty());
    }
});
