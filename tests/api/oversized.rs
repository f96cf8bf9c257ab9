//! Whose fault it is when a record is refused alone.

use std::cell::Cell;

use flb_output_split::{FlushResult, Options, Outcome, State};

use crate::chunks::{record, records, uniform, with_large};
use crate::recorder::{Recorder, bytes, remembering, unless};

fn refusing(ids: &[u32]) -> Recorder<'_> {
    Recorder::new(|records, _| unless(records.iter().any(|record| ids.contains(&record.id))))
}

#[test]
fn a_ceiling_drops_but_a_built_in_limit_still_offers() {
    let chunk = with_large(10, &[4], 5000);
    let mut output = Recorder::limited(usize::MAX);
    let (result, stats) = output
        .flush(&chunk, &Options { ceiling: bytes(1000), tag: b"app\n", ..Options::default() });
    assert_eq!((result, stats.records_dropped), (FlushResult::Ok, 1));
    output.assert_delivered(10, &[4]);
    assert_eq!(output.oversized[0].id, 4);
    let size = output.oversized[0].size;
    assert_eq!(
        output.lines(),
        [format!("oversized record dropped: size={size} limit=1000 (bytes) tag=app\\n")]
    );

    let mut output = Recorder::limited(usize::MAX);
    output.flush(&chunk, &Options { cut: bytes(1000), ..Options::default() });
    output.assert_delivered(10, &[]);
}

#[test]
fn a_record_that_the_plugin_sends_alone_is_still_offered_above_a_built_in_limit() {
    let mut output = Recorder::new(|records, body| {
        (body.records, body.size) = (1, records[0].size);
        if body.size > body.max.body { Outcome::Withheld } else { Outcome::Sent }
    });
    output.formats_in_send = true;
    output.flush(&with_large(3, &[0], 5000), &Options { cut: bytes(1000), ..Options::default() });
    output.assert_delivered(3, &[]);
}

#[test]
fn with_dropping_off_the_rest_is_sent_and_the_chunk_fails() {
    let mut output = Recorder::limited(1000);
    let options = Options { drop_oversized_record: false, ..Options::default() };
    let (result, stats) = output.flush(&with_large(10, &[4], 5000), &options);

    assert_eq!((result, stats.records_dropped, stats.records_failed), (FlushResult::Error, 0, 1));
    output.assert_delivered(10, &[4]);
}

/// Another chunk of the same output is delivered.
fn other_traffic(state: &State) {
    let other = Options { chunk_id: Some(b"other"), ..remembering(state) };
    assert_eq!(refusing(&[]).flush(&uniform(8, 100), &other).0, FlushResult::Ok);
}

#[test]
fn one_refusal_condemns_a_record_only_if_nothing_is_remembered() {
    for size in [1000, 3_000_000] {
        let stats = |options: &Options| Recorder::limited(0).flush(&record(0, size), options).1;
        assert_eq!(stats(&Options::default()).records_dropped, 1);
        assert_eq!(stats(&remembering(&State::new())).records_pending, 1);
    }
}

#[test]
fn a_record_is_oversized_once_it_is_refused_on_both_sides_of_an_acceptance() {
    for (size, offers) in [(40_000, 10), (400_000, 6), (900_000, 3)] {
        let state = State::new();
        let mut output = Recorder::limited(30_000);
        let (result, stats) = output.flush(&with_large(10, &[4], size), &remembering(&state));
        assert_eq!(
            (result, stats.records_dropped, stats.requests),
            (FlushResult::Ok, 1, 3 + offers)
        );
        output.assert_delivered(10, &[4]);

        // That is a precedent for any as large, wherever it lies.
        let (_, stats) = output.flush(&with_large(10, &[7, 8, 9], size), &remembering(&state));
        assert_eq!((stats.records_dropped, stats.requests), (3, 5));
    }
}

#[test]
fn a_named_limit_condemns_at_once_unless_an_acceptance_contradicts_it() {
    for (accepted, dropped) in [(20_000, 1), (40_000, 0)] {
        let state = State::new();
        Recorder::limited(usize::MAX).flush(&record(0, accepted), &remembering(&state));
        let mut output = Recorder::new(|_, body| {
            body.limit = Some(30_000);
            Outcome::TooLarge
        });
        let (_, stats) = output.flush(&record(0, 50_000), &remembering(&state));
        assert_eq!((stats.records_dropped, stats.requests), (dropped, 1));
    }
}

#[test]
fn a_destination_that_has_changed_its_mind_needs_more_evidence() {
    let (state, chunk) = (State::new(), with_large(10, &[4], 900_000));
    Recorder::limited(0).flush(&record(0, 5000), &remembering(&state));
    Recorder::limited(usize::MAX).flush(&record(0, 5000), &remembering(&state));

    let mut output = Recorder::limited(30_000);
    assert_eq!(output.flush(&chunk, &remembering(&state)).1.records_pending, 1);
}

#[test]
fn a_large_record_of_a_size_accepted_before_is_held() {
    let state = State::new();
    Recorder::limited(usize::MAX).flush(&record(0, 100_000), &remembering(&state));
    let (result, stats) = Recorder::limited(0).flush(&record(0, 100_000), &remembering(&state));
    assert_eq!((result, stats.records_pending), (FlushResult::Retry, 1));
}

#[test]
fn a_record_like_the_others_is_never_oversized() {
    for bad in [&[0][..], &[20], &[20, 21], &[3, 40], &[0, 1, 2, 3]] {
        let (state, chunk) = (State::new(), uniform(64, 100));
        let mut output = refusing(bad);
        let mut results = (0..6).map(|_| output.flush(&chunk, &remembering(&state)).0);
        let last = results.find(|&result| result != FlushResult::Retry);
        assert_eq!(last, Some(FlushResult::Error), "{bad:?}: {:?}", output.counts());

        let mut delivered = output.delivered();
        delivered.sort_unstable();
        assert_eq!(delivered, Vec::from_iter((0..64).filter(|id| !bad.contains(id))));
        assert_eq!(output.oversized, []);
    }
}

#[test]
fn a_record_held_at_the_end_waits_for_other_traffic() {
    let (state, chunk) = (State::new(), with_large(8, &[7], 900_000));
    let mut output = refusing(&[7]);
    let results = [(); 3].map(|()| {
        let result = output.flush(&chunk, &remembering(&state)).0;
        other_traffic(&state);
        result
    });

    assert_eq!(results, [FlushResult::Retry, FlushResult::Retry, FlushResult::Ok]);
    output.assert_delivered(8, &[7]);
    assert_eq!(output.oversized[0].id, 7);
}

#[test]
fn a_record_held_at_the_end_is_oversized_in_the_end_even_with_no_other_traffic() {
    let (state, chunk) = (State::new(), with_large(8, &[7], 900_000));
    let mut output = refusing(&[7]);
    let results = [(); 4].map(|()| output.flush(&chunk, &remembering(&state)).0);

    assert_eq!(results[2..], [FlushResult::Retry, FlushResult::Ok]);
    assert_eq!(output.oversized[0].id, 7);
}

#[test]
fn a_held_record_gets_the_plugin_s_verdict_when_waiting_cannot_help() {
    let attempts = |options: fn(Options) -> Options| {
        let state = State::new();
        let mut output = Recorder::limited(30_000);
        let mut results =
            (0..9).map(|_| output.flush(&record(0, 40_000), &options(remembering(&state))).0);
        let attempts = results.position(|result| result == FlushResult::Error).map(|last| last + 1);
        assert_eq!(output.oversized, []);
        attempts
    };
    assert_eq!(attempts(|options| options), Some(3));
    assert_eq!(attempts(|options| Options { max_attempts: 2, ..options }), Some(2));
    assert_eq!(attempts(|options| Options { closing: true, ..options }), Some(1));
}

#[test]
fn a_run_of_oversized_records_does_not_block_those_behind_it() {
    let (state, chunk) = (State::new(), records([vec![20_000; 30], vec![100; 500]].concat()));
    let mut output = Recorder::limited(10_000);
    let (result, stats) = output.flush(&chunk, &remembering(&state));

    assert_eq!((result, stats.records_dropped), (FlushResult::Ok, 30));
    output.assert_delivered(530, &(0..30).collect::<Vec<_>>());
}

#[test]
fn a_minute_of_refusing_everything_costs_few_requests_and_no_record() {
    let (state, chunk, down) = (State::new(), uniform(5000, 200), Cell::new(true));
    let mut output = Recorder::new(|_, _| unless(down.get()));
    for attempt in 0..10 {
        let (result, stats) = output.flush(&chunk, &remembering(&state));
        assert_eq!(
            (result, stats.records_pending, stats.progressed),
            (FlushResult::Retry, 5000, false)
        );
        assert!(stats.requests <= if attempt == 0 { 20 } else { 3 });
        assert!(output.lines()[attempt].contains("refuses even single records"));
    }
    // While small records are refused, the refusal of a large one proves nothing either.
    let other = Options { chunk_id: Some(b"other"), ..remembering(&state) };
    assert_eq!(output.flush(&record(0, 100_000), &other).0, FlushResult::Retry);

    down.set(false);
    assert_eq!(output.flush(&chunk, &remembering(&state)).1.requests, 2);
    output.assert_delivered(5000, &[]);
    assert_eq!(output.flush(&chunk, &remembering(&state)).1.requests, 1);
}

#[test]
fn a_slow_acceptance_from_before_an_outage_condemns_no_record() {
    let (state, chunk) = (State::new(), uniform(8, 100));
    let refused = || Recorder::limited(0).flush(&chunk, &remembering(&state)).1;
    let mut slow = Recorder::new(|_, _| {
        assert_eq!(refused().records_pending, 8);
        Outcome::Sent
    });
    slow.flush(&chunk, &Options { chunk_id: Some(b"other"), ..remembering(&state) });
    assert_eq!(refused().records_pending, 8);
}

#[test]
fn a_slow_refusal_from_before_a_recovery_condemns_no_record() {
    let (state, chunk) = (State::new(), record(0, 100));
    Recorder::limited(0).flush(&chunk, &remembering(&state));
    let mut slow = Recorder::new(|_, _| {
        let other = Options { chunk_id: Some(b"other"), ..remembering(&state) };
        Recorder::limited(usize::MAX).flush(&chunk, &other);
        Outcome::TooLarge
    });
    assert_eq!(slow.flush(&chunk, &remembering(&state)).1.records_pending, 1);
}

#[test]
fn a_reset_never_drops_a_record() {
    let state = State::new();
    let mut output =
        Recorder::new(
            |_, body| if body.size > 100_000 { Outcome::TrySmaller } else { Outcome::Sent },
        );
    let chunk = with_large(2000, &[700], 300_000);
    for _ in 0..3 {
        let (result, stats) = output.flush(&chunk, &remembering(&state));
        assert_eq!(
            (result, stats.records_dropped, stats.records_pending),
            (FlushResult::Retry, 0, 1)
        );
    }
    output.assert_delivered(2000, &[700]);
}
