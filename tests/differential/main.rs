//! Random endpoints against us and against a model of stock Fluent Bit, on a simulated clock.
//! `FLUSHES=n` runs longer.

mod endpoint;
mod engine;

use endpoint::{Endpoint, Luck};
use engine::{Fates, Pipeline};
use fastrand::Rng;

/// Our attempts take several requests where stock's take one, so the two drift apart. A record
/// counts as one that stock delivers if it does with good luck and bad, and with each outage this
/// many milliseconds wider.
const DRIFT: u64 = 3000;

#[derive(Debug, Default)]
struct Totals {
    lost: usize,
    duplicated: usize,
}

impl Totals {
    fn add(&mut self, fates: &[Fates]) {
        for stored in fates.iter().flat_map(|chunk| &chunk.stored) {
            self.lost += usize::from(*stored == 0);
            self.duplicated += stored.saturating_sub(1);
        }
    }
}

#[test]
fn we_are_never_worse_than_stock() {
    let goal = std::env::var("FLUSHES").map_or(100_000, |flushes| flushes.parse().unwrap());
    let (mut flushes, mut failures) = (0, Vec::new());
    let (mut our_totals, mut stock_totals) = (Totals::default(), Totals::default());

    for seed in 0.. {
        let rng = &mut Rng::with_seed(seed);
        let (pipeline, endpoint) = (Pipeline::random(rng), Endpoint::random(rng));
        let (ours, attempts) = pipeline.run_ours(&mut endpoint.with(Luck::Random, 0));
        let stock = pipeline.run_stock(&mut endpoint.with(Luck::Random, 0));
        // With no limit on retries, stock outlasts bad luck with whatever it retries.
        let is_patient = pipeline.retries.is_none()
            && !endpoint.statuses().any(|status| pipeline.is_fatal(status));
        let lucks = [if is_patient { Luck::Random } else { Luck::Worst }, Luck::Best];
        let sure = lucks.map(|luck| pipeline.run_stock(&mut endpoint.with(luck, DRIFT)));

        let mut check = |what: &str, is_wrong: &dyn Fn(usize, usize) -> bool| {
            let records =
                |chunk: usize| (0..pipeline.chunks[chunk].sizes.len()).map(move |n| (chunk, n));
            let wrong = (0..ours.len()).flat_map(records).filter(|&(chunk, n)| is_wrong(chunk, n));
            if let wrong @ [first, ..] = &wrong.collect::<Vec<_>>()[..] {
                failures.push(format!(
                    "seed {seed}: {} {what}, from {first:?}: {pipeline} {endpoint:?}",
                    wrong.len()
                ));
            }
        };
        let is_deliverable = |chunk: usize, n: usize| endpoint.takes(&pipeline.chunks[chunk], n);
        check("lost that stock delivers", &|chunk, n| {
            ours[chunk].stored[n] == 0 && sure.iter().all(|run| run[chunk].stored[n] > 0)
        });
        check("wrongly called oversized", &|chunk, n| {
            ours[chunk].oversized.contains(&n) && is_deliverable(chunk, n)
        });
        if endpoint.is_steady() && pipeline.retries != Some(0) {
            check("lost to a steady endpoint", &|chunk, n| {
                ours[chunk].stored[n] == 0 && is_deliverable(chunk, n)
            });
        }
        if !endpoint.loses_replies() || pipeline.retries == Some(0) {
            check("duplicated", &|chunk, n| ours[chunk].stored[n] > 1);
        }

        // Where luck decides, only the totals can be compared, and only with no limit to favour us.
        if endpoint.is_unlimited() {
            our_totals.add(&ours);
            stock_totals.add(&stock);
        }
        flushes += attempts;
        if flushes >= goal {
            break;
        }
    }

    println!("{flushes} flushes; ours {our_totals:?}, stock's {stock_totals:?}");
    assert!(
        failures.is_empty(),
        "{} failures:\n{}",
        failures.len(),
        failures[..failures.len().min(40)].join("\n")
    );
    assert!(our_totals.lost < stock_totals.lost);
    // Narrowing on the last attempt sends again what may be stored, where stock gives up.
    assert!(our_totals.duplicated <= stock_totals.duplicated + stock_totals.duplicated / 4);
}
