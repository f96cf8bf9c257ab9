//! What holds for any chunk and any sequence of outcomes.

use fastrand::Rng;
use flb_output_split::{FlushResult, Options, Outcome, Size, State};

use crate::chunks::{Record, decode, group_end, group_start, record};
use crate::recorder::Recorder;

/// A chunk with stray markers and malformed entries, its records, and the count of those entries.
pub fn any_chunk(rng: &mut Rng, most: u32) -> (Vec<u8>, Vec<Record>, usize) {
    let (mut chunk, mut clean, mut malformed) = (Vec::new(), Vec::new(), 0);
    let odds = [usize::MAX, 60, 12][rng.usize(..3)];
    for id in 0..rng.u32(..most) {
        let entry = match rng.usize(..odds) {
            0 | 1 => group_start(id),
            2 => group_end(),
            3 => {
                chunk.extend(b"\x92\x01\x01");
                malformed += 1;
                continue;
            }
            _ => {
                record(id, if rng.usize(..50) == 0 { rng.usize(..5000) } else { rng.usize(..100) })
            }
        };
        chunk.extend(&entry);
        clean.extend(entry);
    }
    (chunk, decode(&clean).0, malformed)
}

fn any_limit(rng: &mut Rng) -> Size {
    let mut one = |most| if rng.usize(..4) == 0 { rng.usize(1..most) } else { usize::MAX };
    Size { body: one(4000), raw: one(4000), records: one(30) }
}

#[test]
fn each_record_has_one_fate_in_order_and_under_its_own_group() {
    use Outcome::*;
    for seed in 0..4000 {
        let mut rng = Rng::with_seed(seed);
        let (chunk, expected, malformed) = any_chunk(&mut rng, 120);
        let state = State::new();
        let options = Options {
            state: rng.bool().then_some(&state),
            chunk_id: Some(b"chunk"),
            max_depth: [0, 2, 16, 16][rng.usize(..4)],
            drop_oversized_record: rng.bool(),
            truncate_oversized_record: rng.usize(..4) == 0,
            ceiling: any_limit(&mut rng),
            cut: any_limit(&mut rng),
            partition: rng.usize(..4) == 0,
            ..Options::default()
        };
        let trouble = rng.usize(1..10);
        let mut output = Recorder::new(|_, body| {
            assert!(
                body.size <= options.ceiling.body.min(options.ceiling.raw)
                    && body.records <= options.ceiling.records
            );
            body.records =
                if rng.usize(..10) == 0 { rng.usize(1..=body.records) } else { body.records };
            body.limit = (rng.usize(..10) == 0).then(|| rng.usize(..3000));
            let troubles = [
                TooLarge, TooLarge, TooLarge, TooLarge, Retry, Error, Withheld, TrySmaller,
                RetryLater, Invalid,
            ];
            if rng.usize(..10) < trouble { troubles[rng.usize(..troubles.len())] } else { Sent }
        });
        output.key_of = |id| Some([b"a", b"b", b"c"][(id as usize / 2) % 3]);

        let (mut settled, mut failed, mut pending) = (0, 0, expected.len());
        for attempt in 0..if options.state.is_some() { 5 } else { 1 } {
            let (result, stats) = output.flush(&chunk, &options);
            assert_eq!(stats.records_resumed, settled, "seed {seed}");
            settled += stats.records_sent + stats.records_dropped + stats.records_failed;
            settled -= if attempt == 0 { malformed } else { 0 };
            failed += stats.records_failed;
            assert_eq!(
                stats.progressed,
                options.state.is_some() && (1..pending).contains(&stats.records_pending)
            );
            pending = stats.records_pending;
            assert_eq!(settled + pending, expected.len(), "seed {seed}");
            let by_counts = if pending > 0 {
                FlushResult::Retry
            } else if failed > 0 {
                FlushResult::Error
            } else {
                FlushResult::Ok
            };
            assert_eq!(result, by_counts, "seed {seed}");
            if result != FlushResult::Retry {
                break;
            }
        }

        let place = |record: &Record| (record.id, record.group);
        let mut fates: Vec<_> = output
            .with(Sent)
            .chain(output.with(Error))
            .chain(output.with(Invalid).filter(|request| request.records.len() == 1))
            .flat_map(|request| &request.records)
            .map(place)
            .collect();
        fates.extend(output.oversized.iter().map(place));
        fates.sort_unstable();
        // The others were given up after they were refused alone.
        let given_up =
            output.lines().iter().filter(|line| line.contains("waiting cannot help")).count();
        assert_eq!(fates.len() + given_up, settled, "seed {seed}");
        assert!(fates.is_sorted_by(|a, b| a < b), "seed {seed}: a record has two fates");
        assert!(
            fates.iter().all(|fate| expected.iter().any(|record| place(record) == *fate)),
            "seed {seed}"
        );

        for request in &output.requests {
            assert!(
                request.balanced || request.chunk == chunk || expected.len() == 1,
                "seed {seed}"
            );
            assert!(request.records.is_sorted(), "seed {seed}");
            assert!(
                !options.partition
                    || request
                        .records
                        .iter()
                        .all(|record| (output.key_of)(record.id) == Some(&request.key))
            );
        }
        // Only holding a record, or leaving a range for later, lets others overtake it.
        let overtaken = |request: &crate::recorder::Request| match request.outcome {
            TooLarge | TrySmaller => request.records.len() == 1,
            outcome => outcome == RetryLater,
        };
        if !options.partition && !output.requests.iter().any(overtaken) {
            let trace = output
                .requests
                .iter()
                .map(|request| (request.records[0].id, request.records.len(), request.outcome));
            assert!(output.delivered().is_sorted(), "seed {seed}: {:?}", Vec::from_iter(trace));
        }
    }
}
