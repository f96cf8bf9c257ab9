//! What splitting may cost, in requests and bytes. `SEEDS=n` tries more inputs.

#[allow(dead_code)]
mod model;

use fastrand::Rng;
use model::scenarios::{self, Awkward, CHUNKS, LIMITS, chunks, limited};
use model::senders::{Exact, Ours};
use model::workload::{Chunk, Request, SHAPES, Shape};

/// Runs `case` for each seed, and fails with every measure that it reports above its bound.
fn within_bounds(case: impl Fn(&mut Rng, &mut dyn FnMut(String, f64, f64))) {
    let seeds = std::env::var("SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let mut misses = Vec::new();
    for seed in 0..seeds {
        case(&mut Rng::with_seed(seed), &mut |what, value, bound| {
            if value > bound || value.is_nan() {
                misses.push(format!("seed {seed}, {what}: {value:.3} > {bound}"));
            }
        });
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[test]
fn an_unknown_limit_costs_almost_nothing() {
    within_bounds(|rng, check| {
        for shape in SHAPES {
            let chunks = chunks(shape, rng);
            for limit in LIMITS.into_iter().chain([rng.usize(64_000..1 << 20)]) {
                let ours = limited(&mut Ours::default(), &chunks, CHUNKS, limit);
                let fewest = limited(&mut Exact(limit), &chunks, chunks.len(), limit).requests
                    * CHUNKS
                    / chunks.len();
                assert_eq!((ours.lost, ours.duplicates), (0, 0));
                check(format!("{shape:?} at {limit}, uploaded"), ours.upload_ratio(), 1.05);
                check(format!("{shape:?} at {limit}, formatted"), ours.format_ratio(), 1.10);
                check(
                    format!("{shape:?} at {limit}, requests"),
                    ours.requests as f64 / fewest as f64,
                    1.15,
                );
            }
        }
    });
}

#[test]
fn a_huge_record_is_found_at_once_and_does_not_fragment_the_next_chunk() {
    within_bounds(|rng, check| {
        let next = chunks(Shape::Line, rng);
        let fewest = limited(&mut Exact(750_000), &next, 1, 750_000).requests;
        for position in [0, 1, 4552].into_iter().chain((0..20).map(|step| 100 + 225 * step)) {
            let mut ours = Ours::default();
            let first = scenarios::one_huge_record(&mut ours, position, rng);
            assert_eq!((first.lost, first.duplicates), (1, 0));
            check(format!("at {position}, requests"), first.requests as f64, 8.0);

            let mut accepted = 0;
            let mut destination = |request: &Request| {
                accepted += usize::from(request.body <= 750_000);
                scenarios::unless(request.body > 750_000)
            };
            scenarios::run(&mut ours, &next, 1, &mut destination, |_| {});
            check(
                format!("at {position}, pieces of the next chunk"),
                accepted as f64,
                (fewest + 2) as f64,
            );
        }
    });
}

#[test]
fn a_destination_that_refuses_everything_costs_little_and_is_forgiven() {
    within_bounds(|rng, check| {
        for shape in SHAPES {
            let chunks = chunks(shape, rng);
            for warm_up in [0, 3] {
                let mut ours = Ours::default();
                limited(&mut ours, &chunks, warm_up, usize::MAX);
                let (refused, alone) = scenarios::refusing(&mut ours, &chunks[0]);
                assert_eq!(refused.unfinished, 1);
                let whole = chunks[0].request(0..chunks[0].len()).body;
                check(format!("{shape:?}, requests"), refused.requests as f64, 20.0);
                check(format!("{shape:?}, bytes"), refused.uploaded as f64 / whole as f64, 2.1);

                let retried = limited(&mut ours, &chunks, 1, usize::MAX);
                assert_eq!((retried.lost, retried.duplicates), (0, 0));
                // The first record goes alone, and its acceptance clears those of up to twice its
                // size. Any other that was refused alone goes alone too, and cuts the rest in two.
                let size = |record| chunks[0].bytes(&(record..record + 1)).len();
                let is_cleared = |record| alone.contains(&0) && size(record) / 2 <= size(0);
                let apart = alone.iter().filter(|record| !is_cleared(**record)).count();
                let bound = 1 + usize::from(is_cleared(0)) + 2 * apart;
                check(
                    format!("{shape:?}, requests on recovery"),
                    retried.requests as f64,
                    bound as f64,
                );
                assert_eq!(limited(&mut ours, &chunks, 5, usize::MAX).requests, 5);
            }
        }
    });
}

#[test]
fn passing_faults_duplicate_nothing() {
    within_bounds(|rng, check| {
        let chunks = chunks(Shape::Line, rng);
        for limit in LIMITS {
            let ours = scenarios::flaky(&mut Ours::default(), &chunks, limit, rng);
            assert_eq!((ours.lost, ours.duplicates), (0, 0));
            check(format!("at {limit}, uploaded"), ours.upload_ratio(), 1.25);
        }
    });
}

#[test]
fn a_limit_that_moves_is_followed() {
    within_bounds(|rng, check| {
        let chunks = chunks([Shape::Line, Shape::Nested, Shape::Large][rng.usize(..3)], rng);
        for limit in [4 << 20, 1 << 20, 256_000] {
            let (upload_ratio, requests) = scenarios::moving(&mut Ours::default(), &chunks, limit);
            let fewest = limited(&mut Exact(limit), &chunks, chunks.len(), limit).requests;
            check(format!("from {limit}, uploaded"), upload_ratio, 1.05);
            check(
                format!("from {limit}, requests afterwards"),
                requests as f64 / fewest as f64,
                1.2,
            );
        }
    });
}

#[test]
fn a_limit_on_something_else_is_learned_too() {
    within_bounds(|rng, check| {
        for limit in LIMITS {
            for case in Awkward::all(limit, rng) {
                let ours = case.run(&mut Ours::default(), rng);
                assert_eq!(
                    (ours.lost, ours.duplicates),
                    (case.undeliverable, 0),
                    "{} at {limit}",
                    case.name
                );
                check(
                    format!("{} at {limit}, uploaded", case.name),
                    ours.upload_ratio(),
                    if case.name == "backends disagree" { 1.25 } else { 1.15 },
                );
            }
        }
    });
}

#[test]
fn a_huge_chunk_arrives_under_a_limit_on_compressed_bytes() {
    let rng = &mut Rng::with_seed(0);
    let chunk = Chunk::new(Shape::Large, 150_000_000, rng).compress(0.1, rng);
    let ours = limited(&mut Ours::default(), &[chunk], 1, 1_000_000);
    assert_eq!((ours.lost, ours.duplicates), (0, 0));
    assert!(ours.requests <= 30, "{}", ours.requests);
}

#[test]
fn limits_on_wire_and_inflated_bytes_both_hold() {
    let rng = &mut Rng::with_seed(0);
    let chunks =
        [0.01, 0.1].map(|share| Chunk::new(Shape::Large, 80_000_000, rng).compress(share, rng));
    let mut refusals = [0; 2];
    let mut destination = |request: &Request| {
        let over = [request.body > 1 << 20, request.raw > 50 << 20];
        refusals =
            [0, 1].map(|limit| refusals[limit] + usize::from(over[limit] && !over[1 - limit]));
        scenarios::unless(over.contains(&true))
    };
    let ours = scenarios::run(&mut Ours::default(), &chunks, 10, &mut destination, |_| {});

    assert_eq!((ours.lost, ours.duplicates), (0, 0));
    assert!(refusals.iter().all(|count| (1..=10).contains(count)), "{refusals:?}");
}
