//! Threads share one state while the limit moves and faults come and go. `FLUSHES=n` runs longer.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use fastrand::Rng;
use flb_output_split::{FlushResult, Options, Outcome, Size, State};

use crate::properties::any_chunk;
use crate::recorder::{Recorder, unless};

const THREADS: u64 = 4;
/// Chunks that each thread has on the go, as a worker has with retries.
const IN_FLIGHT: usize = 5;

struct Weather {
    limit: Size,
    faults_in_ten: usize,
    refuses_everything: bool,
}

impl Weather {
    /// No record that [`any_chunk`] makes is over any of these limits.
    fn new(rng: &mut Rng) -> Self {
        let mut one = |least: usize| if rng.bool() { least << rng.u32(..4) } else { usize::MAX };
        let limit = Size { body: one(5200), raw: one(10_400), records: one(20) };
        Self { limit, faults_in_ten: rng.usize(..3), refuses_everything: rng.usize(..10) == 0 }
    }

    fn answer(&self, size: Size, rng: &mut Rng) -> Outcome {
        let too_large = size.body > self.limit.body
            || size.raw > self.limit.raw
            || size.records > self.limit.records;
        match rng.usize(..10) < self.faults_in_ten {
            true => [Outcome::Retry, Outcome::RetryLater, Outcome::TrySmaller][rng.usize(..3)],
            false => unless(too_large || self.refuses_everything),
        }
    }
}

#[test]
fn nothing_is_lost_or_duplicated() {
    let goal = std::env::var("FLUSHES").map_or(5000, |flushes| flushes.parse().unwrap());
    let (state, flushes, chunks) = (State::new(), AtomicUsize::new(0), AtomicUsize::new(0));
    let weather = Mutex::new((Rng::with_seed(0), Weather::new(&mut Rng::with_seed(0))));

    // A record that is refused in two outages, with acceptances between, is rightly dropped. So
    // an outage starts only once the chunks that met the last one are done.
    let (open, met_outage) = (Mutex::new(BTreeSet::new()), AtomicUsize::new(0));

    let lost = AtomicUsize::new(0);
    let worker = |seed| {
        let mut rng = Rng::with_seed(seed);
        let mut in_flight = Vec::new();
        loop {
            while in_flight.len() < IN_FLIGHT && flushes.load(Relaxed) < goal {
                in_flight.push((
                    chunks.fetch_add(1, Relaxed),
                    any_chunk(&mut rng, 400),
                    Vec::new(),
                    0,
                ));
            }
            let Some(pick) = rng.choice(0..in_flight.len()) else { break };
            if flushes.fetch_add(1, Relaxed) % 200 == 199 {
                let (rng, weather) = &mut *weather.lock().unwrap();
                let open = open.lock().unwrap();
                if weather.refuses_everything {
                    met_outage.store(chunks.load(Relaxed), Relaxed);
                }
                *weather = Weather::new(rng);
                weather.refuses_everything &=
                    open.first().is_none_or(|&oldest| oldest >= met_outage.load(Relaxed));
            }

            let (id, (chunk, expected, _), arrived, missing) = &mut in_flight[pick];
            open.lock().unwrap().insert(*id);
            let mut output = Recorder::new(|_, body| {
                body.raw_size = body.size * (1 + *id % 2);
                let size = Size { body: body.size, raw: body.raw_size, records: body.records };
                weather.lock().unwrap().1.answer(size, &mut rng)
            });
            let options = Options {
                state: Some(&state),
                chunk_id: Some(&id.to_le_bytes()),
                ..Options::default()
            };
            let (result, stats) = output.flush(chunk, &options);
            assert_eq!(stats.records_dropped, 0, "chunk {id}: {:?}", output.lines());
            arrived.extend(output.with(Outcome::Sent).flat_map(|request| request.records.clone()));
            // A lone record that an outage refuses three times running gets the plugin's verdict.
            let given_up =
                output.lines().iter().filter(|line| line.contains("cannot help")).count();
            *missing += given_up;
            lost.fetch_add(given_up, Relaxed);
            drop(output);
            if result != FlushResult::Retry {
                arrived.sort_unstable();
                assert!(arrived.is_sorted_by(|a, b| a < b), "chunk {id} has duplicates");
                assert_eq!(arrived.len() + *missing, expected.len(), "chunk {id}");
                assert!(*missing > 0 || arrived == expected, "chunk {id}");
                open.lock().unwrap().remove(id);
                in_flight.swap_remove(pick);
            }
        }
    };
    std::thread::scope(|scope| {
        (1..=THREADS).for_each(|seed| drop(scope.spawn(move || worker(seed))))
    });
    assert!(flushes.into_inner() >= goal);
    assert!(lost.into_inner() <= 1 + goal / 50_000);
}
