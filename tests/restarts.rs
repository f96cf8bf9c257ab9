//! Flushes that are cut off and started again by another process, with the journal and dead letters
//! on a real file system.

use std::fs;
use std::path::Path;

use flb_output_split::store::attempt::{Attempt, Chunk};
use flb_output_split::store::disk::Durability;
use flb_output_split::store::key::OutputKey;
use flb_output_split::store::letter::{Letter, Reason, Signal};
use flb_output_split::store::rejected::{Policy, Rejected};
use flb_output_split::store::{self, Store};
use flb_output_split::{Body, Failure, FlushResult, Options, Outcome, Output, Size, State, send};
use rmpv::Value;
use tempfile::TempDir;

const COUNT: u64 = 300;
const OVERSIZED: [u64; 2] = [17, 250];
const INVALID: u64 = 120;

fn chunk(text: &str) -> Vec<u8> {
    let mut data = Vec::new();
    for id in 0..COUNT {
        let text = text.repeat(if OVERSIZED.contains(&id) { 2000 } else { 20 });
        let body = Value::Map(vec![("id".into(), id.into()), ("log".into(), text.into())]);
        rmpv::encode::write_value(&mut data, &Value::Array(vec![1.into(), body])).unwrap();
    }
    data
}

fn ids(mut chunk: &[u8]) -> Vec<u64> {
    let next = || rmpv::decode::read_value(&mut chunk).ok()?[1]["id"].as_u64();
    std::iter::from_fn(next).collect()
}

/// Stops the flush after some requests, as the end of the process would.
#[derive(Default)]
struct Destination {
    requests_left: usize,
    request: Vec<u64>,
    stored: Vec<u64>,
}

impl Output for Destination {
    fn format(&mut self, records: &[u8], body: &mut Body) -> Result<(), Failure> {
        self.requests_left = self.requests_left.checked_sub(1).ok_or(Failure::Retry)?;
        (self.request, body.size) = (ids(records), records.len());
        Ok(())
    }

    fn send(&mut self, _: &mut Body) -> Outcome {
        if self.request.contains(&INVALID) {
            return Outcome::Invalid;
        }
        self.stored.append(&mut self.request);
        Outcome::Sent
    }
}

/// One process, which has nothing but `root` of those before it.
fn run(
    root: &Path,
    data: &[u8],
    signal: Signal,
    to: &mut Destination,
    gives_up: bool,
) -> FlushResult {
    fs::create_dir_all(root.join("tail.0")).unwrap();
    fs::write(root.join("tail.0/a.flb"), "").unwrap();
    let policy = Policy { keep: Some(true), limit: None };
    let rejected = Rejected::new(root.join("rejected"), policy, Durability::Normal);
    let mut store = Store::open(root.into(), Durability::Normal, rejected);
    store.add_output(store::Output { id: 0, name: "http.0".into(), key: OutputKey::default() });
    let chunk = Chunk {
        name: "a.flb".as_ref(),
        stream: Some("tail.0".as_ref()),
        signal,
        tag: b"app",
        data,
        is_processed: false,
        is_backlog: true,
    };
    let (attempt, state) =
        (Attempt::new(&store, store.output(0).unwrap(), chunk, false), State::new());
    let options = Options {
        state: Some(&state),
        chunk_id: Some(b"a.flb"),
        ceiling: Size { body: 1000, ..Size::UNLIMITED },
        keeper: Some(&attempt),
        ..Options::default()
    };
    let (result, _) = send(data, &options, to);
    assert!(attempt.keeps_all());
    if gives_up {
        attempt.give_up(log::logger());
    }
    result
}

/// Each record in a dead letter, in order.
fn kept(root: &Path) -> Vec<(u64, Reason)> {
    let mut kept = Vec::new();
    for file in fs::read_dir(root.join("rejected/letters")).unwrap() {
        let bytes = fs::read(file.unwrap().path()).unwrap();
        let letter = Letter::parse(&bytes).unwrap();
        kept.extend(ids(letter.content).into_iter().map(|id| (id, letter.note.reason)));
    }
    kept.sort_by_key(|(id, _)| *id);
    kept
}

fn assert_each_once(stored: &[u64], kept: &[(u64, Reason)]) {
    let mut all: Vec<_> = stored.iter().chain(kept.iter().map(|(id, _)| id)).copied().collect();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(0..COUNT));
}

#[test]
fn however_often_it_is_cut_off_each_record_is_delivered_or_kept_once() {
    let data = chunk("a");
    for seed in 0..50 {
        let (root, mut rng) = (TempDir::new().unwrap(), fastrand::Rng::with_seed(seed));
        let mut destination = Destination::default();
        let processes = (0..1000).position(|_| {
            destination.requests_left = rng.usize(..10);
            run(root.path(), &data, Signal::Logs, &mut destination, false) != FlushResult::Retry
        });
        assert!(processes > Some(1));
        // The last one died before the engine could delete the chunk.
        let result = run(root.path(), &data, Signal::Logs, &mut destination, true);
        assert_eq!(result, FlushResult::Ok);

        let kept = kept(root.path());
        let [first, last] = OVERSIZED.map(|id| (id, Reason::Oversized));
        assert_eq!(kept, [first, (INVALID, Reason::Rejected), last]);
        assert_each_once(&destination.stored, &kept);
    }
}

#[test]
fn what_is_pending_when_the_engine_gives_up_is_kept() {
    let root = TempDir::new().unwrap();
    let mut destination = Destination { requests_left: 6, ..Destination::default() };
    run(root.path(), &chunk("a"), Signal::Logs, &mut destination, true);

    let kept = kept(root.path());
    assert!(!destination.stored.is_empty() && kept.last() == Some(&(299, Reason::OutOfRetries)));
    assert_each_once(&destination.stored, &kept);
}

#[test]
fn other_bytes_under_the_same_name_start_over() {
    let root = TempDir::new().unwrap();
    let sent = ["a", "b"].map(|text| {
        let mut destination = Destination { requests_left: 6, ..Destination::default() };
        run(root.path(), &chunk(text), Signal::Logs, &mut destination, false);
        destination.stored
    });
    assert!(sent[0].contains(&0) && sent[0] == sent[1]);
}

#[test]
fn a_chunk_whose_lost_part_cannot_be_set_apart_is_kept_whole_and_once() {
    let malformed = [chunk("a"), vec![0xc1]].concat();
    for (data, signal) in [(chunk("a"), Signal::Metrics), (malformed, Signal::Logs)] {
        let root = TempDir::new().unwrap();
        let mut destination = Destination { requests_left: 1000, ..Destination::default() };
        run(root.path(), &data, signal, &mut destination, true);
        let whole = kept(root.path()).into_iter().filter(|(_, why)| *why == Reason::FailedChunk);
        assert_each_once(&[], &whole.collect::<Vec<_>>());
    }
}
