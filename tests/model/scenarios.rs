//! The situations that the library's targets are about. Each is 100 chunks of 2 MB unless it says
//! otherwise, and the sender is never told the limit.

use std::ffi::c_int;

use fastrand::Rng;

use super::senders::{Destination, Plugin, RETRY, SENT, Sender, TOO_LARGE, Tally};
use super::workload::{CHUNK, Chunk, Request, SHAPES, Shape};

pub const LIMITS: [usize; 3] = [1 << 20, 256_000, 64_000];
pub const CHUNKS: usize = 100;
/// Chunks are reused, since making them takes longer than sending them.
const DISTINCT: usize = 10;
const FRUITLESS_ATTEMPTS: usize = 12;

pub fn unless(too_large: bool) -> c_int {
    if too_large { TOO_LARGE } else { SENT }
}

pub fn chunks(shape: Shape, rng: &mut Rng) -> Vec<Chunk> {
    (0..DISTINCT).map(|_| Chunk::new(shape, CHUNK + rng.usize(..60_000), rng)).collect()
}

pub fn run(
    sender: &mut dyn Sender,
    chunks: &[Chunk],
    count: usize,
    destination: Destination,
    work: fn(&[u8]),
) -> Tally {
    let mut tally = Tally::default();
    for chunk in chunks.iter().cycle().take(count) {
        Plugin::new(chunk, destination, &mut tally, work).deliver(sender, FRUITLESS_ATTEMPTS);
    }
    tally
}

pub fn limited(sender: &mut dyn Sender, chunks: &[Chunk], count: usize, limit: usize) -> Tally {
    run(sender, chunks, count, &mut |request| unless(request.body > limit), |_| {})
}

type Refuses = Box<dyn Fn(&Request, &mut Rng) -> bool>;

/// A limit that is not simply on the wire bytes of similar chunks.
pub struct Awkward {
    pub name: &'static str,
    pub chunks: Vec<Chunk>,
    pub refuses: Refuses,
    /// The records that cannot be delivered, in [`CHUNKS`] chunks.
    pub undeliverable: usize,
}

impl Awkward {
    pub fn all(limit: usize, rng: &mut Rng) -> Vec<Self> {
        let any_shape = |rng: &mut Rng| Chunk::new(SHAPES[rng.usize(..SHAPES.len())], CHUNK, rng);
        let varied = |rng: &mut Rng, tagged: bool| {
            let one = |_| {
                let (tag, share) = [(c"a", 0.05), (c"b", 0.15), (c"c", 0.6)][rng.usize(..3)];
                let mut chunk = any_shape(rng).compress(share * (0.8 + 0.4 * rng.f64()), rng);
                chunk.tag = if tagged { tag } else { c"" };
                chunk
            };
            (0..2 * DISTINCT).map(one).collect()
        };
        let with_one_large = |_| {
            let mut chunk = Chunk::new(Shape::Line, rng.usize(..CHUNK), rng);
            chunk.push(rng.usize(40_000..60_000), 0, 1.0);
            chunk.fill(Shape::Line, CHUNK, rng);
            chunk
        };
        let with_one_large = (0..DISTINCT).map(with_one_large).collect();
        let new = |name, chunks, refuses| Self { name, chunks, refuses, undeliverable: 0 };
        vec![
            new(
                "ratio differs by tag",
                varied(rng, true),
                Box::new(move |request, _| request.body > limit),
            ),
            new(
                "ratio differs by chunk",
                varied(rng, false),
                Box::new(move |request, _| request.body > limit),
            ),
            new(
                "limit is on inflated bytes",
                varied(rng, false),
                Box::new(move |request, _| request.raw > limit),
            ),
            new(
                "limit is on records",
                varied(rng, false),
                Box::new(move |request, _| request.records.len() > limit / 250),
            ),
            new(
                "limits are on wire and inflated bytes",
                varied(rng, true),
                Box::new(move |request, _| request.body > limit / 5 || request.raw > limit),
            ),
            Self {
                undeliverable: CHUNKS,
                ..new(
                    "limit is on one record",
                    with_one_large,
                    Box::new(|request, _| request.largest_record > 32_000),
                )
            },
            new(
                "backends disagree",
                chunks(Shape::Line, rng),
                Box::new(move |request, rng| {
                    request.body > if rng.bool() { limit } else { 4 * limit }
                }),
            ),
        ]
    }

    pub fn run(&self, sender: &mut dyn Sender, rng: &mut Rng) -> Tally {
        run(
            sender,
            &self.chunks,
            CHUNKS,
            &mut |request| unless((self.refuses)(request, rng)),
            |_| {},
        )
    }
}

/// 4,553 records, of which the one at `position` has 900 KB, against a limit of 750 KB.
pub fn one_huge_record(sender: &mut dyn Sender, position: usize, rng: &mut Rng) -> Tally {
    let mut chunk = Chunk::default();
    (0..4553).for_each(|record| {
        chunk.push(if record == position { 900_000 } else { rng.usize(100..350) }, 0, 1.0)
    });
    limited(sender, &[chunk], 1, 750_000)
}

/// One attempt at a chunk while the destination refuses everything. Also gives the records that
/// were refused alone.
pub fn refusing(sender: &mut dyn Sender, chunk: &Chunk) -> (Tally, Vec<usize>) {
    let (mut tally, mut alone) = (Tally::default(), Vec::new());
    let mut destination = |request: &Request| {
        if request.records.len() == 1 {
            alone.push(request.records.start);
        }
        TOO_LARGE
    };
    Plugin::new(chunk, &mut destination, &mut tally, |_| {}).deliver(sender, 1);
    (tally, alone)
}

/// One request in ten meets a passing fault.
pub fn flaky(sender: &mut dyn Sender, chunks: &[Chunk], limit: usize, rng: &mut Rng) -> Tally {
    let mut destination =
        |request: &Request| if rng.usize(..10) == 0 { RETRY } else { unless(request.body > limit) };
    run(sender, chunks, CHUNKS, &mut destination, |_| {})
}

/// The limit falls eightfold from `limit` and later rises again, with 100 chunks before each move
/// and 300 after the last. Also gives the requests for the ten chunks after those.
pub fn moving(sender: &mut dyn Sender, chunks: &[Chunk], limit: usize) -> (f64, usize) {
    let phases = [(CHUNKS, limit), (CHUNKS, limit / 8), (3 * CHUNKS, limit)];
    let tallies = phases.map(|(count, limit)| limited(sender, chunks, count, limit));
    let (uploaded, accepted) =
        tallies.iter().fold((0, 0), |sum, tally| (sum.0 + tally.uploaded, sum.1 + tally.accepted));
    (uploaded as f64 / accepted as f64, limited(sender, chunks, DISTINCT, limit).requests)
}
