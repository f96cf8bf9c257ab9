//! The encoders against the rules and vectors that the differential fuzzer showed.

mod model;
mod samples;
mod vectors;

use std::io::Read;

use flb_output_split::encode::{Date, Error, Gzip, Json, Layout, write_string};
use flb_output_split::internal::Reader;
use flb_output_split::{Options, count_records};
use samples::Samples;

const PLAIN: Json =
    Json { escape_unicode: true, nan_to_null: false, simd: false, signed_seconds: false };

fn value(json: Json, msgpack: &[u8]) -> Result<String, Error> {
    let mut out = b"kept,".to_vec();
    let result = json.value(msgpack, &mut out);
    let text = String::from_utf8(out).unwrap().strip_prefix("kept,").unwrap().to_owned();
    assert_eq!(result.is_err(), text.is_empty());
    result.map(|()| text)
}

fn records(json: Json, chunk: &[u8], layout: Layout, date: Option<Date>) -> (usize, String) {
    let mut out = Vec::new();
    let count = json.records(chunk, layout, date.map(|it| (&b"t"[..], it)), &mut out).unwrap();
    (count, String::from_utf8(out).unwrap())
}

fn event(seconds: u32, nanos: u32) -> Vec<u8> {
    [&b"\x92\x92\xd7\0"[..], &seconds.to_be_bytes(), &nanos.to_be_bytes(), b"\x80\x80"].concat()
}

#[test]
fn values_are_as_the_vectors_say() {
    for simd in [false, true] {
        for (msgpack, escape_unicode, expected) in vectors::values(simd) {
            assert_eq!(value(Json { escape_unicode, simd, ..PLAIN }, &msgpack), Ok(expected));
        }
    }
}

#[test]
fn chunks_are_as_the_vectors_say_in_each_layout() {
    for (chunk, lines) in vectors::CHUNKS {
        let each: Vec<_> = lines.lines().collect();
        let expected = [format!("[{}]", each.join(",")), each.concat(), lines.to_string()];
        for (layout, text) in Layout::ALL.into_iter().zip(expected) {
            assert_eq!(records(PLAIN, chunk, layout, Some(Date::Epoch)), (each.len(), text));
        }
    }
    assert_eq!(records(PLAIN, b"", Layout::Array, None), (0, "[]".into()));
    assert_eq!(records(PLAIN, &event(1, 2), Layout::Array, None), (1, "[{}]".into()));
}

#[test]
fn random_values_follow_the_rules() {
    let mut samples = Samples::new(1);
    for _ in 0..20_000 {
        let (escape_unicode, nan_to_null) = (samples.rng.bool(), samples.rng.bool());
        let (json, msgpack) = (Json { escape_unicode, nan_to_null, ..PLAIN }, samples.value());
        let expected = model::value(&mut Reader(&msgpack), json);
        assert_eq!(value(json, &msgpack).unwrap(), expected);
        let in_blocks = value(Json { simd: true, ..json }, &msgpack).unwrap();
        assert_eq!(in_blocks.replace('\x7f', r"\u007f"), expected);
    }
}

#[test]
fn floats_are_as_printf_prints_them() {
    let mut samples = Samples::new(2);
    for number in (0..300_000).map(|_| samples.float()) {
        assert_eq!(value(PLAIN, &vectors::float(number)).unwrap(), model::float(number, PLAIN));
    }
}

#[test]
fn dates_are_as_the_c_library_prints_them() {
    let mut rng = fastrand::Rng::with_seed(3);
    for day in 0..49_710 {
        let (seconds, nanos) =
            (day * 86_400 + rng.u32(..86_400), rng.u32(..1_000_000_000) >> (day % 30));
        let calendar =
            |format| format!("{}.{:06}", model::calendar(seconds.into(), format), nanos / 1000);
        let expected = [
            model::float(f64::from(seconds) + f64::from(nanos) / 1e9, PLAIN),
            format!("\"{}Z\"", calendar(c"%Y-%m-%dT%H:%M:%S")),
            seconds.to_string(),
            format!("\"{}\"", calendar(c"%Y-%m-%d %H:%M:%S")),
            (u64::from(seconds) * 1000 + u64::from(nanos) / 1_000_000).to_string(),
        ];
        for (date, text) in Date::ALL.into_iter().zip(expected) {
            let (_, line) = records(PLAIN, &event(seconds, nanos), Layout::Stream, Some(date));
            assert_eq!(line, format!("{{\"t\":{text}}}"));
        }
    }
}

#[test]
fn a_host_with_signed_seconds_skips_times_after_2038() {
    let chunk = [event(1 << 31, 0), event(5, 0)].concat();
    let times = |json| records(json, &chunk, Layout::Stream, Some(Date::Epoch)).1;
    assert_eq!(times(PLAIN), r#"{"t":2147483648}{"t":5}"#);
    assert_eq!(times(Json { signed_seconds: true, ..PLAIN }), r#"{"t":5}"#);
}

#[test]
fn a_chunk_cut_anywhere_gives_its_whole_records() {
    let mut samples = Samples::new(4);
    for _ in 0..3_000 {
        let chunk = samples.chunk();
        let cut = &chunk[..samples.rng.usize(..=chunk.len())];
        let (count, lines) = records(PLAIN, cut, Layout::Lines, Some(Date::Double));
        assert_eq!(count, count_records(cut, &Options::default()));
        assert_eq!(count, lines.matches("}\n").count());
        assert!(records(PLAIN, &chunk, Layout::Lines, Some(Date::Double)).1.starts_with(&lines));
    }
}

#[test]
fn damaged_input_is_refused_or_gives_utf8() {
    let mut samples = Samples::new(5);
    samples.tame = false;
    for _ in 0..10_000 {
        let mut data = [samples.chunk(), samples.value()].concat();
        let at = samples.rng.usize(..data.len());
        data[at] = samples.rng.u8(..);
        let is_whole = Reader(&data).value().is_some();
        assert_eq!(value(Json::default(), &data).is_ok(), is_whole);
        let (count, lines) = records(Json::default(), &data, Layout::Lines, Some(Date::Iso8601));
        assert_eq!(count, lines.matches("}\n").count());
    }
}

#[test]
fn nesting_has_a_limit() {
    let nested = |levels: usize| [vec![0x91; levels - 1], vec![0x90]].concat();
    assert_eq!(value(PLAIN, &nested(128)), Ok("[".repeat(128) + &"]".repeat(128)));
    assert_eq!(value(PLAIN, &nested(129)), Err(Error::Malformed));
    assert_eq!(value(PLAIN, &nested(10_000_000)), Err(Error::Malformed));

    // The host's decoder takes 64 levels, of which the record's array and its body are two.
    for (levels, count) in [(62, 1), (63, 0)] {
        let chunk = [&b"\x92\x01\x81\xa1k"[..], &nested(levels)].concat();
        assert_eq!(records(PLAIN, &chunk, Layout::Lines, None).0, count);
    }
}

/// The host compares every pair, which for these would take it minutes.
#[test]
fn a_map_may_have_very_many_keys_that_look_alike() {
    const KEYS: u32 = 300_000;
    let key = |number: u32| format!("same.start.{:07}.same.end", number % KEYS);
    let mut map = [&[0xdf], &(KEYS + 10).to_be_bytes()[..]].concat();
    (0..KEYS + 10).for_each(|number| map.extend(vectors::string(key(number).as_bytes())));
    let members: Vec<_> =
        (10..KEYS + 10).map(|number| format!("\"{}\":null", key(number))).collect();
    assert!(value(PLAIN, &map).unwrap() == format!("{{{}}}", members.join(",")));
}

#[test]
fn a_standard_string_is_what_serde_json_writes() {
    let mut samples = Samples::new(6);
    for text in (0..50_000).map(|_| samples.text()) {
        let mut out = Vec::new();
        write_string(&text, &mut out).unwrap();
        assert_eq!(out, serde_json::to_vec(&String::from_utf8_lossy(&text)).unwrap());
    }
}

#[test]
fn threads_share_a_compressor_and_each_body_stands_alone() {
    let gzip = Gzip::new();
    let work = |seed| {
        let mut rng = fastrand::Rng::with_seed(seed);
        for (size, letters) in [(0, 1), (1, 1), (300_000, 255), (70_000, 4), (500, 16)] {
            let data: Vec<u8> = (0..size).map(|_| rng.u8(..=letters)).collect();
            let (mut body, mut inflated) = (vec![7], Vec::new());
            gzip.compress(&data, &mut body).unwrap();
            flate2::read::GzDecoder::new(&body[1..]).read_to_end(&mut inflated).unwrap();
            assert!(inflated == data);
            assert!(letters > 4 || body.len() < 30 + size / 2);
        }
    };
    std::thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || work(seed)))));
}
