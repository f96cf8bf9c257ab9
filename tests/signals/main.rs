//! Cutting encoded metrics and traces, checked against `prost`, and their order between chunks.

mod lines;
mod order;
mod otlp;
mod remote_write;
mod replies;

use std::ops::Range;

use fastrand::Rng;
use flb_output_split::Units;
use flb_output_split::internal::Payload;

/// A generator for each case of a property. `SEEDS` asks for more of them.
fn cases() -> impl Iterator<Item = Rng> {
    let seeds = std::env::var("SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    (0..300 * seeds).map(Rng::with_seed)
}

/// Up to `most` things, and now and then none.
fn some<T>(rng: &mut Rng, most: usize, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| make(rng)).collect()
}

/// Lengths lie on both sides of where a varint grows.
fn text(rng: &mut Rng) -> String {
    let most = if rng.u8(..200) == 0 { 20_000 } else { rng.choice([0, 10, 10, 200]).unwrap() };
    rng.alphanumeric().to_string().repeat(rng.usize(..=most))
}

/// Ascending runs of units, some of them adjacent.
fn runs(rng: &mut Rng, count: usize) -> Vec<Range<usize>> {
    let (mut runs, mut at) = (Vec::new(), rng.usize(..3));
    let longest = rng.usize(1..=count.max(1));
    while at < count {
        let end = count.min(at + rng.usize(1..=longest));
        runs.push(at..end);
        at = end + rng.usize(..longest);
    }
    runs
}

fn render(payload: &Payload, runs: &[Range<usize>]) -> Vec<u8> {
    payload.render(runs, &mut Vec::new()).unwrap().to_vec()
}

fn render_run(payload: &Payload, run: Range<usize>) -> Vec<u8> {
    render(payload, &[run])
}

fn each_alone(payload: &Payload) -> Vec<Vec<u8>> {
    (0..payload.count()).map(|unit| render_run(payload, unit..unit + 1)).collect()
}
