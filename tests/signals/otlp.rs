//! The messages have OTLP's field numbers, and leave the content of attributes as text.

use fastrand::Rng;
use flb_output_split::Units;
use flb_output_split::internal::Format;
use prost::{Message, Oneof};

use crate::{cases, each_alone, render, render_run, runs, some, text};

/// A resource's or a scope's message, which look alike.
macro_rules! envelope {
    ($name:ident, $inner:ident) => {
        #[derive(Clone, PartialEq, Message)]
        struct $name {
            #[prost(string, tag = "1")]
            identity: String,
            #[prost(message, repeated, tag = "2")]
            inside: Vec<$inner>,
            #[prost(string, tag = "3")]
            schema_url: String,
        }

        impl Tree for $name {
            fn random(rng: &mut Rng) -> Self {
                let inside = some(rng, 4, $inner::random);
                Self { identity: text(rng), inside, schema_url: text(rng) }
            }

            fn keep(&mut self, chosen: &mut dyn FnMut() -> bool) -> bool {
                keep_of(&mut self.inside, chosen)
            }
        }
    };
}

envelope!(ResourceSpans, ScopeSpans);
envelope!(ScopeSpans, Leaf);
envelope!(ResourceMetrics, ScopeMetrics);
envelope!(ScopeMetrics, Metric);

#[derive(Clone, PartialEq, Message)]
struct Metric {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    description: String,
    #[prost(oneof = "Kind", tags = "5, 7, 9, 10, 11")]
    data: Option<Kind>,
    #[prost(string, repeated, tag = "12")]
    metadata: Vec<String>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Kind {
    #[prost(message, tag = "5")]
    Gauge(Data),
    #[prost(message, tag = "7")]
    Sum(Data),
    #[prost(message, tag = "9")]
    Histogram(Data),
    #[prost(message, tag = "10")]
    Exponential(Data),
    #[prost(message, tag = "11")]
    Summary(Data),
}

#[derive(Clone, PartialEq, Message)]
struct Data {
    #[prost(message, repeated, tag = "1")]
    points: Vec<Leaf>,
    #[prost(int32, tag = "2")]
    temporality: i32,
    #[prost(bool, tag = "3")]
    is_monotonic: bool,
}

/// A span or any kind of point. Each kind has its attributes in one of the three lists.
#[derive(Clone, PartialEq, Message)]
struct Leaf {
    #[prost(string, repeated, tag = "1")]
    first: Vec<String>,
    #[prost(fixed64, tag = "3")]
    time: u64,
    #[prost(string, repeated, tag = "7")]
    seventh: Vec<String>,
    #[prost(string, repeated, tag = "9")]
    ninth: Vec<String>,
    #[prost(fixed32, tag = "16")]
    flags: u32,
}

/// Cutting as a protobuf library would do it, on decoded messages.
trait Tree: Message + Clone {
    fn random(rng: &mut Rng) -> Self;

    /// Asks `chosen` about each unit in turn, removes the others, and says whether any is left.
    fn keep(&mut self, chosen: &mut dyn FnMut() -> bool) -> bool;
}

fn keep_of(list: &mut Vec<impl Tree>, chosen: &mut dyn FnMut() -> bool) -> bool {
    if list.is_empty() {
        return chosen();
    }
    list.retain_mut(|inner| inner.keep(chosen));
    !list.is_empty()
}

impl Tree for Leaf {
    fn random(rng: &mut Rng) -> Self {
        let [first, seventh, ninth] = [(); 3].map(|()| some(rng, 1, text));
        Self { first, time: rng.u64(..3), seventh, ninth, flags: rng.u32(..2) }
    }

    fn keep(&mut self, chosen: &mut dyn FnMut() -> bool) -> bool {
        chosen()
    }
}

const KINDS: [fn(Data) -> Kind; 5] =
    [Kind::Gauge, Kind::Sum, Kind::Histogram, Kind::Exponential, Kind::Summary];

impl Tree for Metric {
    fn random(rng: &mut Rng) -> Self {
        let points = some(rng, 6, Leaf::random);
        let data = Data { points, temporality: rng.i32(-1..3), is_monotonic: rng.bool() };
        let data = KINDS.get(rng.usize(..=KINDS.len())).map(|kind| kind(data));
        Self { name: text(rng), description: text(rng), data, metadata: some(rng, 2, text) }
    }

    fn keep(&mut self, chosen: &mut dyn FnMut() -> bool) -> bool {
        use Kind::*;
        match &mut self.data {
            Some(Gauge(data) | Sum(data) | Histogram(data) | Exponential(data) | Summary(data)) => {
                keep_of(&mut data.points, chosen)
            }
            None => chosen(),
        }
    }
}

fn encode(resources: &[impl Message]) -> Vec<u8> {
    let mut request = Vec::new();
    prost::encoding::message::encode_repeated(1, resources, &mut request);
    request
}

fn agrees_with_prost<Resource: Tree>(format: Format) {
    for mut rng in cases() {
        let mut resources = some(&mut rng, 4, Resource::random);
        let payload = format.index(encode(&resources)).unwrap();
        assert_eq!(render_run(&payload, 0..payload.count()), encode(&resources));

        let runs = runs(&mut rng, payload.count());
        let mut count = 0;
        resources.retain_mut(|resource| {
            resource.keep(&mut || {
                count += 1;
                runs.iter().any(|run| run.contains(&(count - 1)))
            })
        });
        assert_eq!(payload.count(), count);
        assert!(render(&payload, &runs) == encode(&resources), "{runs:?} differ");
    }
}

#[test]
fn any_spans_are_encoded_as_prost_encodes_them() {
    agrees_with_prost::<ResourceSpans>(Format::OtlpTraces);
}

#[test]
fn any_points_are_encoded_as_prost_encodes_them() {
    agrees_with_prost::<ResourceMetrics>(Format::OtlpMetrics);
}

fn export(resource: &str, name: &str, kind: fn(Data) -> Kind, point: Leaf) -> ResourceMetrics {
    let data = Some(kind(Data { points: vec![point], ..Data::default() }));
    let inside = vec![Metric { name: name.into(), data, ..Metric::default() }];
    let inside = vec![ScopeMetrics { inside, ..ScopeMetrics::default() }];
    ResourceMetrics { identity: resource.into(), inside, ..ResourceMetrics::default() }
}

#[test]
fn points_are_ordered_only_if_a_series_occurs_twice() {
    let is_ordered = |exports: [ResourceMetrics; 2]| {
        Format::OtlpMetrics.index(encode(&exports)).unwrap().is_ordered()
    };
    for (kind, field) in KINDS.into_iter().zip([7, 7, 9, 1, 7]) {
        let point = |time: u64, attributes: [&str; 2]| {
            let [first, seventh, ninth] = [1, 7, 9].map(|number| match number == field {
                true => attributes.map(String::from).into(),
                false => vec![time.to_string()],
            });
            Leaf { first, time, seventh, ninth, flags: 0 }
        };
        let after = |later| is_ordered([export("r", "m", kind, point(1, ["a", "b"])), later]);

        assert!(after(export("r", "m", kind, point(2, ["a", "b"]))));
        assert!(after(export("r", "m", kind, point(2, ["b", "a"]))));
        assert!(!after(export("r", "m", kind, point(2, ["a", "c"]))));
        assert!(!after(export("r", "n", kind, point(2, ["a", "b"]))));
        assert!(!after(export("s", "m", kind, point(2, ["a", "b"]))));
    }
}

#[test]
fn what_cannot_be_cut_stays_whole_and_costs_nothing_else() {
    let good: &[u8] = b"\x0a\x06\x12\x04\x12\x00\x12\x00";
    let cut_off: &[u8] = b"\x0a\x06\x12\x04\x12\x00\x12\x09";
    let interleaved: &[u8] = b"\x0a\x08\x12\x06\x12\x00\x1a\x00\x12\x00";
    let payload = Format::OtlpTraces.index([cut_off, good, interleaved].concat()).unwrap();
    let one: &[u8] = b"\x0a\x04\x12\x02\x12\x00";
    assert_eq!(each_alone(&payload), [cut_off, one, one, interleaved]);
    assert!(!payload.is_ordered());

    let garbage = [good, b"\xff"].concat();
    assert_eq!(each_alone(&Format::OtlpTraces.index(garbage.clone()).unwrap()), [garbage]);
}
