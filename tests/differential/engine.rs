//! Fluent Bit's engine in miniature: chunks arrive, are flushed side by side, and are retried.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use fastrand::Rng;
use flb_output_split::{
    Answer, Body, Destination, Event, Flush, FlushResult, Next, NoMemory, Observer, Options,
    Request, Size, State, Units,
};

use crate::endpoint::Endpoint;

/// In milliseconds.
const BACK_OFF: u64 = 6000;
const PAUSE: u64 = 10;
/// With no limit on retries, a chunk that is still pending after this many is so for ever.
const FOR_EVER: u32 = 40;

/// Records as their sizes. One is rendered as its number.
pub struct Chunk {
    pub sizes: Vec<usize>,
    pub bad: Vec<usize>,
    sums: Vec<usize>,
    keys: Vec<u8>,
    arrival: u64,
}

/// Which statuses a stock plugin gives a chunk up for. It retries all others.
#[derive(Clone, Copy, Debug)]
enum Plugin {
    Http,
    Loki,
    Es,
}

pub struct Pipeline {
    pub chunks: Vec<Chunk>,
    pub retries: Option<u32>,
    plugin: Plugin,
    max_in_flight: usize,
}

/// What became of one chunk's records.
pub struct Fates {
    /// How often each was stored.
    pub stored: Vec<usize>,
    pub oversized: Vec<usize>,
}

enum Happening {
    Start,
    Poll,
    Reply(Box<Request>, Answer),
}

impl Chunk {
    fn random(rng: &mut Rng, arrival: u64) -> Self {
        let (count, usual) = [(1, 30_000), (25, 15_000), (300, 100), (2000, 200)][rng.usize(..4)];
        let mut sizes =
            Vec::from_iter((0..rng.usize(1..=count)).map(|_| rng.usize(usual..2 * usual)));
        let count = sizes.len();
        for _ in 0..rng.usize(..6).saturating_sub(3) {
            sizes[rng.usize(..count)] = rng.usize(10_000..120_000);
        }
        let bad = (0..rng.usize(..6).saturating_sub(3)).map(|_| rng.usize(..count)).collect();
        let sums = sizes.iter().scan(0, |sum, size| Some(std::mem::replace(sum, *sum + size)));
        let sums = sums.chain([sizes.iter().sum()]).collect();
        Self { sizes, bad, sums, keys: vec![0; count], arrival }
    }
}

impl Units for &Chunk {
    fn count(&self) -> usize {
        self.sizes.len()
    }

    fn weight(&self, run: Range<usize>) -> usize {
        self.sums[run.end] - self.sums[run.start]
    }

    fn unit(&self, unit: usize) -> &[u8] {
        &self.keys[unit..=unit]
    }

    fn largest(&self, run: Range<usize>) -> usize {
        self.sizes[run].iter().copied().max().unwrap_or(0)
    }

    fn render<'b>(
        &'b self,
        runs: &[Range<usize>],
        buffer: &'b mut Vec<u8>,
    ) -> Result<&'b [u8], NoMemory> {
        buffer.extend(runs.iter().cloned().flatten().flat_map(usize::to_le_bytes));
        Ok(buffer)
    }

    fn fingerprint(&self) -> (usize, u128) {
        (self.sizes.len(), 0)
    }
}

impl Observer for Fates {
    fn event(&mut self, event: Event) {
        if let Event::Oversized(record) = event {
            self.oversized.push(usize::from_le_bytes(record.try_into().unwrap()));
        }
    }
}

impl Pipeline {
    pub fn random(rng: &mut Rng) -> Self {
        let spacing = [1, 1000, 8000][rng.usize(..3)];
        let chunk = |n: u64| {
            let arrival = n * spacing + rng.u64(..spacing);
            Chunk::random(rng, arrival)
        };
        Self {
            chunks: (0..12).map(chunk).collect(),
            retries: [Some(0), Some(1), Some(1), Some(3), None][rng.usize(..5)],
            plugin: [Plugin::Http, Plugin::Loki, Plugin::Es][rng.usize(..3)],
            max_in_flight: [1, 64][rng.usize(..2)],
        }
    }

    pub fn is_fatal(&self, status: u16) -> bool {
        match self.plugin {
            Plugin::Http => (400..500).contains(&status) && status != 408 && status != 429,
            Plugin::Loki => status == 400,
            Plugin::Es => false,
        }
    }

    fn result(&self, status: u16) -> FlushResult {
        match status {
            200 => FlushResult::Ok,
            _ if self.is_fatal(status) => FlushResult::Error,
            _ => FlushResult::Retry,
        }
    }

    fn no_fates(&self) -> Vec<Fates> {
        let none =
            |chunk: &Chunk| Fates { stored: vec![0; chunk.sizes.len()], oversized: Vec::new() };
        self.chunks.iter().map(none).collect()
    }

    pub fn run_stock(&self, endpoint: &mut Endpoint) -> Vec<Fates> {
        let mut fates = self.no_fates();
        let arrivals = self.chunks.iter().enumerate();
        let mut agenda = BTreeMap::from_iter(arrivals.map(|(n, chunk)| ((chunk.arrival, n), 0)));
        while let Some(((now, n), retries)) = agenda.pop_first() {
            let chunk = &self.chunks[n];
            let response =
                endpoint.respond(now, chunk.weight(0..chunk.count()), !chunk.bad.is_empty());
            fates[n].stored.iter_mut().for_each(|stored| *stored += usize::from(response.stored));
            if self.result(response.reply().status) == FlushResult::Retry
                && retries < self.retries.unwrap_or(FOR_EVER)
            {
                agenda.insert((now + BACK_OFF, n), retries + 1);
            }
        }
        fates
    }

    /// Also gives the number of attempts.
    pub fn run_ours(&self, endpoint: &mut Endpoint) -> (Vec<Fates>, usize) {
        let (state, destination) = (State::new(), Destination::new("http").unwrap());
        let names = Vec::from_iter((0..self.chunks.len()).map(usize::to_le_bytes));
        let (mut fates, mut flushes, mut retries) =
            (self.no_fates(), BTreeMap::new(), vec![0; names.len()]);
        let (mut agenda, mut numbers, mut attempts) = (BTreeMap::new(), 0.., 0);
        let mut latency = Rng::with_seed(0);
        for (n, chunk) in self.chunks.iter().enumerate() {
            agenda.insert((chunk.arrival, numbers.next()), (n, Happening::Start));
        }

        while let Some(((now, _), (n, happening))) = agenda.pop_first() {
            let (chunk, fates) = (&self.chunks[n], &mut fates[n]);
            let mut later = |delay: u64, happening| {
                agenda.insert((now + delay, numbers.next()), (n, happening))
            };
            let [flush] = &mut **flushes.entry(n).or_insert_with(|| {
                let options = Options {
                    state: Some(&state),
                    chunk_id: Some(&names[n]),
                    max_attempts: self.retries.map_or(0, |retries| retries + 1),
                    max_in_flight: self.max_in_flight,
                    ..Options::default()
                };
                Flush::new(chunk, &options, fates).unwrap()
            });
            if let Happening::Reply(request, answer) = happening {
                flush.answer(*request, answer, fates);
            }

            let mut next = flush.next(fates);
            while let Next::Send(request) = next {
                let answer = self.send(chunk, &request, now, endpoint, &destination, fates);
                later(latency.u64(10..30), Happening::Reply(Box::new(request), answer));
                next = flush.next(fates);
            }
            if let Next::Pause = next {
                later(PAUSE, Happening::Poll);
            } else if let Next::Done = next {
                let (result, stats) = flush.finish(fates);
                flushes.remove(&n);
                attempts += 1;
                retries[n] =
                    if stats.progressed { 0 } else { retries[n] + u32::from(!stats.waived) };
                if result == FlushResult::Retry
                    && self.retries != Some(0)
                    && retries[n] <= self.retries.unwrap_or(FOR_EVER)
                {
                    later(BACK_OFF, Happening::Start);
                }
            }
        }
        (fates, attempts)
    }

    fn send(
        &self,
        chunk: &Chunk,
        request: &Request,
        now: u64,
        endpoint: &mut Endpoint,
        destination: &Destination,
        fates: &mut Fates,
    ) -> Answer {
        let records = || request.runs().iter().cloned().flatten();
        let bytes = records().map(|n| chunk.sizes[n]).sum();
        let size = Size { body: bytes, raw: bytes, records: request.records() };
        if bytes > request.max().body.min(request.max().raw) {
            let verdict = flb_output_split::Verdict::Withheld { limit: None };
            return Answer { verdict, size, requested: false, waited: false };
        }

        let response = endpoint.respond(now, bytes, records().any(|n| chunk.bad.contains(&n)));
        records().for_each(|n| fates.stored[n] += usize::from(response.stored));
        let (reply, mut body) =
            (response.reply(), Body { size: bytes, records: size.records, ..Body::default() });
        let verdict = destination.judge(&reply, &mut body, self.result(reply.status));
        Answer { verdict, size, requested: true, waited: true }
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}, retries {:?}, {} in flight", self.plugin, self.retries, self.max_in_flight)
    }
}
