//! A host for tests, and ways to make and read records that share no code with the library.

#![allow(dead_code)]

use std::cell::{Cell, RefCell};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flb_pubsub::config::Settings;
use flb_pubsub::host::{Address, Host, Level, Method, Metric, Reply, Request, Server};
use flb_pubsub::publish::{Formatted, Publication, Publisher};
use flb_pubsub::subscribe::{Buffer, Parcel, Parser};
use rmpv::Value as Msgpack;
use serde_json::Value;

pub type Keys<'a> = &'a [(&'a str, &'a str)];

fn owned(pairs: Keys) -> Vec<(String, String)> {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

pub fn settings_in(keys: Keys, environment: Keys) -> Settings {
    Settings::new(owned(keys), owned(environment))
}

/// Settings for a plain endpoint, with `keys` on top.
pub fn settings(keys: Keys) -> Settings {
    let base = [
        ("endpoint", "http://127.0.0.1:1"),
        ("project", "p"),
        ("topic", "logs"),
        ("subscription", "sub"),
    ];
    settings_in(&[&base, keys].concat(), &[])
}

#[derive(Clone, Debug)]
pub struct Call {
    pub server: Server,
    pub method: Method,
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Call {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

type Answer = Box<dyn FnMut(&Call) -> Option<(u16, String)>>;

/// Answers requests with a function, and keeps all that it is told.
pub struct TestHost {
    answer: RefCell<Answer>,
    pub opened: RefCell<Vec<(Server, Address)>>,
    pub calls: RefCell<Vec<Call>>,
    pub log: RefCell<String>,
    metrics: RefCell<Vec<(Metric, f64)>>,
}

impl TestHost {
    pub fn new(answer: impl FnMut(&Call) -> Option<(u16, String)> + 'static) -> Self {
        Self {
            answer: RefCell::new(Box::new(answer)),
            opened: RefCell::default(),
            calls: RefCell::default(),
            log: RefCell::default(),
            metrics: RefCell::default(),
        }
    }

    pub fn accepting() -> Self {
        Self::new(|_| Some((200, "{}".to_owned())))
    }

    pub fn total(&self, metric: Metric) -> f64 {
        self.metrics
            .borrow()
            .iter()
            .filter(|(kind, _)| *kind == metric)
            .map(|(_, value)| value)
            .sum()
    }

    pub fn paths(&self) -> Vec<String> {
        self.calls.borrow().iter().map(|call| call.path.clone()).collect()
    }
}

impl Host for TestHost {
    fn open(&self, server: Server, address: &Address) -> bool {
        self.opened.borrow_mut().push((server, address.clone()));
        true
    }

    fn load_key(&self, pem: &str) -> bool {
        pem.starts_with("-----BEGIN")
    }

    fn sign(&self, data: &[u8]) -> Option<Vec<u8>> {
        Some(data.iter().rev().copied().collect())
    }

    fn send(&self, request: &Request) -> Option<Reply> {
        let call = Call {
            server: request.server,
            method: request.method,
            path: request.path.to_owned(),
            headers: owned(request.headers),
            body: request.body.to_vec(),
        };
        let answer = self.answer.borrow_mut()(&call);
        self.calls.borrow_mut().push(call);
        answer.map(|(status, body)| Reply {
            status,
            body: body.into_bytes(),
            too_large: status == 413,
        })
    }

    fn log(&self, level: Level, line: &str) {
        self.log.borrow_mut().push_str(&format!("{level:?}: {line}\n"));
    }

    fn observe(&self, metric: Metric, value: f64) {
        self.metrics.borrow_mut().push((metric, value));
    }
}

pub fn pack(value: &Msgpack) -> Vec<u8> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, value).unwrap();
    bytes
}

pub fn event(seconds: u32, nanos: u32, body: Msgpack) -> Vec<u8> {
    let time = Msgpack::Ext(0, [seconds.to_be_bytes(), nanos.to_be_bytes()].concat());
    pack(&Msgpack::Array(vec![Msgpack::Array(vec![time, Msgpack::Map(vec![])]), body]))
}

pub fn record(body: &Value) -> Vec<u8> {
    event(1_700_000_000, 123_456_789, rmpv::ext::to_value(body).unwrap())
}

pub fn publisher(keys: Keys) -> Publisher {
    Publisher::new(&settings(keys), &TestHost::accepting()).unwrap()
}

/// Formats all of `records` as the splitter would, and lists the oversized ones.
pub fn format_all(
    publisher: &Publisher,
    tag: &str,
    records: &[Vec<u8>],
) -> (Vec<Publication>, Vec<usize>) {
    let chunk = records.concat();
    let (mut requests, mut oversized, mut next, mut offset) = (Vec::new(), Vec::new(), 0, 0);
    while next < records.len() {
        let taken = match publisher.format(tag, &chunk[offset..], publisher.limits()) {
            Formatted::Request(request) => {
                requests.push(request);
                requests.last().unwrap().records
            }
            Formatted::Oversized(_) => {
                oversized.push(next);
                1
            }
            _ => panic!("record {next} cannot be formatted"),
        };
        offset += records[next..next + taken].iter().map(Vec::len).sum::<usize>();
        next += taken;
    }
    (requests, oversized)
}

pub fn messages(request: &Publication) -> Vec<Value> {
    serde_json::from_slice::<Value>(&request.body).unwrap()["messages"].as_array().unwrap().clone()
}

pub fn data(message: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(message["data"].as_str().unwrap()).unwrap()
}

/// The records of a message, as the Fluentd plugin takes them apart.
pub fn texts(message: &Value) -> Vec<Vec<u8>> {
    match message["attributes"]["compression_algorithm"].as_str() {
        None => vec![data(message)],
        Some(algorithm) => {
            assert_eq!(algorithm, "zlib");
            let batch = miniz_oxide::inflate::decompress_to_vec_zlib(&data(message)).unwrap();
            batch.split(|&byte| byte == 0x1e).map(<[u8]>::to_vec).collect()
        }
    }
}

pub fn zlib(data: &[u8]) -> Vec<u8> {
    miniz_oxide::deflate::compress_to_vec_zlib(data, 1)
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub tag: String,
    pub time: Duration,
    pub body: Value,
}

/// Keeps records. Its parser reads `name=value`.
#[derive(Default)]
pub struct TestBuffer {
    pub records: RefCell<Vec<Stored>>,
    /// It pauses once it holds this many records.
    pub capacity: Cell<Option<usize>>,
    pub broken: Cell<bool>,
}

impl TestBuffer {
    pub fn bodies(&self) -> Vec<Value> {
        self.records.borrow().iter().map(|record| record.body.clone()).collect()
    }
}

impl Parser for TestBuffer {
    fn parse(&self, text: &[u8], map: &mut Vec<u8>) -> Option<Duration> {
        let (name, value) = std::str::from_utf8(text).ok()?.split_once('=')?;
        map.extend(pack(&Msgpack::Map(vec![(name.into(), value.into())])));
        Some(Duration::from_secs(value.parse().unwrap_or(0)))
    }
}

impl Buffer for TestBuffer {
    fn is_paused(&self) -> bool {
        self.capacity.get().is_some_and(|capacity| self.records.borrow().len() >= capacity)
    }

    fn flush(&self) {}

    fn append(&self, parcel: &Parcel) -> bool {
        assert!(!self.is_paused());
        if self.broken.get() {
            return false;
        }
        let mut rest = parcel.data.as_slice();
        for _ in 0..parcel.records {
            let event = rmpv::decode::read_value(&mut rest).unwrap();
            let (0, time) = event[0][0].as_ext().unwrap() else {
                panic!("the time is not an EventTime");
            };
            let time = u64::from_be_bytes(time.try_into().unwrap());
            let body = serde_json::to_value(&event[1]).unwrap();
            assert_eq!(
                body.as_object().unwrap().len(),
                event[1].as_map().unwrap().len(),
                "a field repeats"
            );
            let time = Duration::new(time >> 32, time as u32);
            self.records.borrow_mut().push(Stored {
                tag: parcel.tag.clone().unwrap_or_default(),
                time,
                body,
            });
        }
        assert!(rest.is_empty());
        true
    }
}
