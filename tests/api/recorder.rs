//! An output that posts raw msgpack to a closure, and records all that happens.

use std::sync::Mutex;

use flb_output_split::{
    Body, Event, Failure, FlushResult, Options, Outcome, Output, Size, State, Stats, send,
};

use crate::chunks::{Record, decode};

pub struct Request {
    pub chunk: Vec<u8>,
    pub records: Vec<Record>,
    pub balanced: bool,
    pub key: Vec<u8>,
    pub outcome: Outcome,
}

type Destination<'a> = Box<dyn FnMut(&[Record], &mut Body) -> Outcome + 'a>;

#[derive(Default)]
pub struct Log(Mutex<Vec<String>>);

pub struct Recorder<'a> {
    destination: Destination<'a>,
    pub key_of: fn(u32) -> Option<&'static [u8]>,
    pub format_fails: Option<Failure>,
    /// The answer to `wait`, counted down.
    pub waits: usize,
    /// Whether the size is only known in `send`, as for a plugin that compresses there.
    pub formats_in_send: bool,
    formatted: Option<Vec<u8>>,
    pub formats: usize,
    pub requests: Vec<Request>,
    pub oversized: Vec<Record>,
    pub limits: Vec<Size>,
    log: Log,
}

pub fn unless(too_large: bool) -> Outcome {
    if too_large { Outcome::TooLarge } else { Outcome::Sent }
}

pub fn remembering(state: &State) -> Options<'_> {
    Options { state: Some(state), chunk_id: Some(b"chunk"), ..Options::default() }
}

pub fn bytes(body: usize) -> Size {
    Size { body, ..Size::UNLIMITED }
}

impl<'a> Recorder<'a> {
    pub fn new(destination: impl FnMut(&[Record], &mut Body) -> Outcome + 'a) -> Self {
        log::set_max_level(log::LevelFilter::Info);
        Self {
            destination: Box::new(destination),
            key_of: |_| Some(b""),
            format_fails: None,
            waits: 0,
            formats_in_send: false,
            formatted: None,
            formats: 0,
            requests: Vec::new(),
            oversized: Vec::new(),
            limits: Vec::new(),
            log: Log::default(),
        }
    }

    pub fn limited(limit: usize) -> Self {
        Self::new(move |_, body| unless(body.size > limit))
    }

    /// One attempt, whose statistics must account for each request.
    pub fn flush(&mut self, chunk: &[u8], options: &Options) -> (FlushResult, Stats) {
        let before = self.requests.len();
        let (result, stats) = send(chunk, options, self);
        assert!(self.formatted.is_none(), "a body was not released");
        let made =
            self.requests[before..].iter().filter(|request| request.outcome != Outcome::Withheld);
        assert_eq!(stats.requests, made.count());
        (result, stats)
    }

    pub fn has_body(&self) -> bool {
        self.formatted.is_some()
    }

    pub fn with(&self, outcome: Outcome) -> impl Iterator<Item = &Request> {
        self.requests.iter().filter(move |request| request.outcome == outcome)
    }

    pub fn delivered(&self) -> Vec<u32> {
        self.with(Outcome::Sent)
            .flat_map(|request| &request.records)
            .map(|record| record.id)
            .collect()
    }

    /// Asserts that all of `count` records but those `missing` arrived, once and in order.
    #[track_caller]
    pub fn assert_delivered(&self, count: u32, missing: &[u32]) {
        let expected: Vec<u32> = (0..count).filter(|id| !missing.contains(id)).collect();
        assert!(
            self.delivered() == expected,
            "{} of {} arrived",
            self.delivered().len(),
            expected.len()
        );
    }

    pub fn counts(&self) -> Vec<usize> {
        self.requests.iter().map(|request| request.records.len()).collect()
    }

    pub fn lines(&self) -> Vec<String> {
        self.log.0.lock().unwrap().clone()
    }
}

impl Output for Recorder<'_> {
    fn format(&mut self, records: &[u8], body: &mut Body) -> Result<(), Failure> {
        self.formats += 1;
        self.format_fails.map_or(Ok(()), Err)?;
        assert!(self.formatted.replace(records.to_vec()).is_none(), "two bodies are alive");
        body.size = if self.formats_in_send { 0 } else { records.len() };
        Ok(())
    }

    fn send(&mut self, body: &mut Body) -> Outcome {
        let chunk = self.formatted.clone().unwrap();
        let (mut records, balanced) = decode(&chunk);
        assert_eq!(records.len(), body.records);
        body.size = chunk.len();
        let outcome = (self.destination)(&records, body);
        records.truncate(body.records);
        self.requests.push(Request { chunk, records, balanced, key: body.key.to_vec(), outcome });
        outcome
    }

    fn release(&mut self) {
        assert!(self.formatted.take().is_some(), "a body was released twice");
    }

    fn partition(&mut self, record: &[u8]) -> Option<&[u8]> {
        (self.key_of)(decode(record).0[0].id)
    }

    fn wait(&mut self) -> bool {
        self.waits.checked_sub(1).inspect(|left| self.waits = *left).is_some()
    }

    fn event(&mut self, event: Event) {
        match event {
            Event::Oversized(chunk) => self.oversized.extend(decode(chunk).0),
            Event::Limit(limit) => self.limits.push(limit),
            Event::Request { .. } => {}
        }
    }

    fn logger(&self) -> &dyn log::Log {
        &self.log
    }
}

impl log::Log for Log {
    fn enabled(&self, _: &log::Metadata) -> bool {
        true
    }

    fn log(&self, record: &log::Record) {
        self.0.lock().unwrap().push(record.args().to_string());
    }

    fn flush(&self) {}
}
