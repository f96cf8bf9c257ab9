//! What each method costs under a limit that it is not told.

use std::hint::black_box;

use fastrand::Rng;
use rmpv::ValueRef;

use crate::chart;
use crate::measure::cpu_seconds;
use crate::model::scenarios::{self, Awkward, CHUNKS, LIMITS, chunks, limited, unless};
use crate::model::senders::{Exact, Halving, Ours, RememberedCount, Sender, Tally};
use crate::model::workload::{CHUNK, Chunk, SHAPES, Shape};

pub const METHODS: [&str; 3] = ["Ours", "Halving", "Remembered count"];

/// The result of `case` for a new sender of each of [`METHODS`].
fn each<T>(mut case: impl FnMut(&mut dyn Sender) -> T) -> [T; 3] {
    [case(&mut Ours::default()), case(&mut Halving), case(&mut RememberedCount(usize::MAX))]
}

fn row(case: &str, measure: &str, cells: [String; 3], exact: &str) {
    println!("| {case} | {measure} | {} | {exact} |", cells.join(" | "));
}

fn ratios<T>(results: &[T; 3], ratio: impl Fn(&T) -> f64) -> [String; 3] {
    results.each_ref().map(|result| format!("{:.2}", ratio(result)))
}

pub fn print(rng: &mut Rng) {
    println!("| Case | Measure | {} | Told the limit |", METHODS.join(" | "));
    println!("|---|---|---|---|---|---|");
    let mut bars = Vec::new();
    for shape in SHAPES {
        let chunks = chunks(shape, rng);
        for limit in LIMITS {
            let fewest = limited(&mut Exact(limit), &chunks, CHUNKS, limit);
            let cell = |tally: &Tally| {
                let requests = tally.requests as f64 / fewest.requests as f64;
                format!("{:.2} / {:.2} / {requests:.2}", tally.upload_ratio(), tally.format_ratio())
            };
            let tallies = each(|sender| limited(sender, &chunks, CHUNKS, limit));
            let case = format!("{shape:?}, {} KB", limit / 1000);
            row(
                &case,
                "uploaded / formatted / requests",
                tallies.each_ref().map(cell),
                &cell(&fewest),
            );
            if shape == Shape::Line {
                bars.push((
                    format!("{} KB limit", limit / 1000),
                    tallies.map(|tally| tally.upload_ratio()),
                ));
            }
        }
        print_cpu(shape, &chunks, LIMITS[1]);
    }
    print_faults(rng);
    for case in Awkward::all(LIMITS[1], rng) {
        let tallies = each(|sender| case.run(sender, rng));
        assert_eq!(tallies[0].lost, case.undeliverable);
        row(
            &format!("256 KB, {}", case.name),
            "uploaded",
            ratios(&tallies, Tally::upload_ratio),
            "",
        );
    }
    if let Some(path) = std::env::var_os("CHART") {
        std::fs::write(path, chart::svg(&bars)).expect("CHART can be written");
    }
}

/// Each method's CPU time with real JSON formatting, over that of formatting each chunk once.
fn print_cpu(shape: Shape, chunks: &[Chunk], limit: usize) {
    const ROUNDS: usize = 5;
    let mut senders: [(&mut dyn Sender, usize); 4] = [
        (&mut Ours::default(), limit),
        (&mut Halving, limit),
        (&mut RememberedCount(usize::MAX), limit),
        (&mut Halving, usize::MAX),
    ];
    let mut least = [f64::MAX; 4];
    for _ in 0..ROUNDS {
        for ((sender, limit), least) in senders.iter_mut().zip(&mut least) {
            let run = || {
                _ = scenarios::run(
                    *sender,
                    chunks,
                    chunks.len(),
                    &mut |request| unless(request.body > *limit),
                    format,
                )
            };
            *least = least.min(cpu_seconds(run));
        }
    }
    let [ours, halving, remembered, unlimited] = least;
    let cells = ratios(&[ours, halving, remembered], |seconds| seconds / unlimited);
    row(&format!("{shape:?}, {} KB", limit / 1000), "CPU over no limit", cells, "");
}

fn format(mut records: &[u8]) {
    fn write(value: &ValueRef, out: &mut Vec<u8>) {
        match value {
            ValueRef::String(text) => serde_json::to_writer(out, &text.as_str()).unwrap(),
            ValueRef::Array(items) => items.iter().for_each(|item| write(item, out)),
            ValueRef::Map(fields) => fields
                .iter()
                .flat_map(|(key, value)| [key, value])
                .for_each(|item| write(item, out)),
            other => serde_json::to_writer(out, &other.as_u64()).unwrap(),
        }
    }
    let mut json = Vec::with_capacity(2 * records.len());
    while !records.is_empty() {
        write(&rmpv::decode::read_value_ref(&mut records).unwrap(), &mut json);
    }
    black_box(json);
}

fn print_faults(rng: &mut Rng) {
    let positions = (0..4553).step_by(50);
    let most = positions.fold([0; 3], |most, position| {
        let requests = each(|sender| scenarios::one_huge_record(sender, position, rng).requests);
        [0, 1, 2].map(|method| most[method].max(requests[method]))
    });
    row(
        "One 900 KB record among 4,553, 750 KB",
        "most requests",
        most.map(|requests| requests.to_string()),
        "",
    );

    let chunk = Chunk::new(Shape::Line, CHUNK, rng);
    let whole = chunk.request(0..chunk.len()).body as f64;
    let cells = each(|sender| {
        let (refused, _) = scenarios::refusing(sender, &chunk);
        let dropped = if refused.unfinished > 0 { 0 } else { refused.lost };
        format!("{} / {:.2} / {dropped}", refused.requests, refused.uploaded as f64 / whole)
    });
    row("Everything is refused", "requests / uploaded / dropped", cells, "");

    let chunks = chunks(Shape::Line, rng);
    let duplicates =
        each(|sender| scenarios::flaky(sender, &chunks, LIMITS[0], rng).duplicates.to_string());
    row("One request in ten fails, 1048 KB", "duplicates", duplicates, "");

    let fewest = limited(&mut Exact(LIMITS[0]), &chunks, chunks.len(), LIMITS[0]).requests as f64;
    let cells = each(|sender| {
        let (uploaded, requests) = scenarios::moving(sender, &chunks, LIMITS[0]);
        format!("{uploaded:.2} / {:.2}", requests as f64 / fewest)
    });
    row("1048 KB falls eightfold and rises again", "uploaded / requests afterwards", cells, "");
}
