use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use flb_output_split::Units;
use flb_output_split::internal::{Format, Freshness, Payload};
use prost::Message;

use crate::{cases, each_alone, render, render_run, runs, text};

#[derive(Clone, PartialEq, Message)]
struct WriteRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<Series>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
struct Series {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<Label>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<Sample>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Message)]
struct Sample {
    /// A double on the wire. Here it is the number of the unit that the sample belongs in.
    #[prost(fixed64, tag = "1")]
    unit: u64,
    #[prost(int64, tag = "2")]
    time: i64,
}

/// Scrapes of gauges, histograms and summaries, with the series of each scrape in any order.
fn scrapes(rng: &mut Rng) -> (Vec<Series>, usize) {
    let families: Vec<_> = (0..rng.usize(..8)).map(|_| (rng.u8(..3), text(rng))).collect();
    let (mut all, mut unit) = (Vec::new(), 0);
    for scrape in 0..rng.i64(1..4) {
        let start = all.len();
        for (number, (kind, padding)) in families.iter().enumerate() {
            let (sum, count) = (("_sum", "", ""), ("_count", "", ""));
            let members = match kind {
                0 => vec![("", "", "")],
                1 => vec![count, sum, ("_bucket", "le", "1"), ("_bucket", "le", "+Inf")],
                _ => vec![count, sum, ("", "quantile", "0.5"), ("", "quantile", "0.9")],
            };
            let first = 10 * scrape + rng.i64(-3..3);
            let samples: Vec<_> =
                (first..first + rng.i64(1..4)).map(|time| Sample { unit, time }).collect();
            for (suffix, key, bound) in members {
                let (name, host) = (format!("m{kind}{suffix}"), format!("{number}-{padding}"));
                let labels = [("__name__", &*name), ("host", &*host), (key, bound)]
                    .into_iter()
                    .filter(|(name, _)| !name.is_empty())
                    .map(|(name, value)| Label { name: name.into(), value: value.into() });
                all.push(Series { labels: labels.collect(), samples: samples.clone() });
            }
            unit += 1;
        }
        if rng.bool() {
            rng.shuffle(&mut all[start..]);
        }
    }
    (all, unit as usize)
}

fn index_by(series: &[Series], freshness: Freshness) -> Payload {
    let bytes = WriteRequest { series: series.to_vec() }.encode_to_vec();
    Format::RemoteWrite(freshness).index(bytes).unwrap()
}

fn index(series: &[Series], oldest: i64) -> Payload {
    index_by(series, Freshness { fresh: oldest..=i64::MAX, oldest_unit: i64::MIN })
}

fn decode(request: &[u8]) -> Vec<Series> {
    WriteRequest::decode(request).unwrap().series
}

fn without_stale(mut all: Vec<Series>, oldest: i64) -> Vec<u8> {
    all.iter_mut().for_each(|series| series.samples.retain(|sample| sample.time >= oldest));
    all.retain(|series| !series.samples.is_empty());
    WriteRequest { series: all }.encode_to_vec()
}

#[test]
fn a_histogram_is_one_unit_and_every_series_is_in_one() {
    for mut rng in cases() {
        let (mut all, units) = scrapes(&mut rng);
        let payload = index(&all, i64::MIN);
        assert_eq!(payload.count(), units);
        assert_eq!(decode(&render_run(&payload, 0..units)), all);

        let mut found = Vec::new();
        for (unit, request) in each_alone(&payload).iter().enumerate() {
            let series = decode(request);
            let units: BTreeSet<_> = series.iter().map(|series| series.samples[0].unit).collect();
            assert_eq!((units.len(), payload.weight(unit..unit + 1)), (1, request.len()));
            found.extend(series);
        }
        found.sort();
        all.sort();
        assert_eq!(found, all);
    }
}

#[test]
fn each_series_is_in_time_order_even_if_the_chunk_is_not() {
    for mut rng in cases() {
        let (mut all, _) = scrapes(&mut rng);
        rng.shuffle(&mut all);
        let payload = index(&all, i64::MIN);

        let (mut newest, mut repeats) = (BTreeMap::new(), false);
        for series in decode(&each_alone(&payload).concat()) {
            let time = series.samples[0].time;
            let before = newest.insert(series.labels, time);
            assert!(before < Some(time));
            repeats |= before.is_some();
        }
        assert_eq!(payload.is_ordered(), repeats);
    }
}

#[test]
fn stale_samples_are_left_out_and_move_no_unit() {
    for mut rng in cases() {
        let (all, units) = scrapes(&mut rng);
        let oldest = rng.i64(-3..25);
        let (earlier, later) = (index(&all, i64::MIN), index(&all, oldest));
        assert_eq!((later.count(), later.fingerprint()), (units, earlier.fingerprint()));
        assert_eq!(render_run(&later, 0..units), without_stale(all, oldest));

        let runs = runs(&mut rng, units);
        assert_eq!(render(&later, &runs), without_stale(decode(&render(&earlier, &runs)), oldest));
    }
}

#[test]
fn other_fields_and_a_malformed_end_are_units_of_their_own() {
    let fields: [&[u8]; 4] =
        [b"\x0a\x02\x12\x00", b"\x1a\x02\x08\x01", b"\x0a\x01\xff", b"\x0a\x7f"];
    let payload = Format::RemoteWrite(Freshness { fresh: 0..=0, oldest_unit: 0 })
        .index(fields.concat())
        .unwrap();
    assert_eq!(each_alone(&payload), fields);
}

#[test]
fn only_what_went_stale_in_its_chunk_is_a_unit() {
    let at = |seconds: i64| Series {
        labels: Vec::new(),
        samples: vec![Sample { unit: 0, time: seconds * 1000 }],
    };
    let all = [at(6_399), at(6_400), at(6_500), at(10_700), at(10_701)];
    let units_and_entries = |drops_future, name: &[u8]| {
        let (now, hour) = (Duration::from_secs(10_100), Duration::from_secs(3_600));
        let payload = index_by(&all, Freshness::new(now, hour, drops_future, name));
        (payload.count(), payload.entries(std::slice::from_ref(&(0..payload.count()))))
    };

    assert_eq!(units_and_entries(false, b"77-10000.123456789.flb"), (4, 3));
    assert_eq!(units_and_entries(true, b"77-10000.123456789.flb"), (4, 2));
    assert_eq!(units_and_entries(false, b"renamed.flb"), (5, 3));
}
