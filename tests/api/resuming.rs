//! A retried chunk goes on where it stopped.

use flb_output_split::{FlushResult, Options, Outcome, Size, State};

use crate::chunks::{record, records, uniform};
use crate::recorder::{Recorder, remembering, unless};

/// Answers with each of `outcomes`, and then accepts.
fn scripted(outcomes: &[Outcome]) -> Recorder<'_> {
    let mut outcomes = outcomes.iter().copied();
    Recorder::new(move |_, _| outcomes.next().unwrap_or(Outcome::Sent))
}

fn in_tens(state: &State) -> Options<'_> {
    Options { ceiling: Size { records: 10, ..Size::UNLIMITED }, ..remembering(state) }
}

#[test]
fn a_retry_starts_at_the_request_that_failed() {
    let (state, chunk) = (State::new(), uniform(50, 10));
    let mut output = scripted(&[Outcome::Sent, Outcome::Sent, Outcome::Retry, Outcome::Retry]);
    let attempts = [(); 3].map(|()| {
        let (result, stats) = output.flush(&chunk, &in_tens(&state));
        (result, stats.records_resumed, stats.records_pending, stats.resumed, stats.progressed)
    });

    let retry = FlushResult::Retry;
    assert_eq!(
        attempts,
        [
            (retry, 0, 30, false, true),
            (retry, 20, 30, true, false),
            (FlushResult::Ok, 20, 0, true, false)
        ]
    );
    output.assert_delivered(50, &[]);
    assert_eq!(output.flush(&chunk, &in_tens(&state)).1.records_sent, 50);
}

#[test]
fn an_error_in_an_earlier_attempt_still_fails_the_chunk() {
    let (state, chunk) = (State::new(), [uniform(30, 10), vec![0xc0]].concat());
    let mut output = scripted(&[Outcome::Error, Outcome::Retry]);
    let attempts = [(); 2].map(|()| output.flush(&chunk, &in_tens(&state)));

    assert_eq!(
        attempts.map(|(result, stats)| (result, stats.records_failed)),
        [(FlushResult::Retry, 11), (FlushResult::Error, 0)]
    );
    assert_eq!(output.delivered(), Vec::from_iter(10..30));
}

#[test]
fn a_range_to_retry_later_holds_up_no_other() {
    let (state, chunk) = (State::new(), uniform(30, 10));
    let mut output = scripted(&[Outcome::Sent, Outcome::RetryLater]);
    assert_eq!(output.flush(&chunk, &in_tens(&state)).1.records_pending, 10);
    assert_eq!(output.flush(&chunk, &in_tens(&state)).0, FlushResult::Ok);
    assert_eq!(output.delivered(), Vec::from_iter((0..10).chain(20..30).chain(10..20)));
}

#[test]
fn other_bytes_under_the_same_id_start_over_and_are_no_progress() {
    let state = State::new();
    let mut output =
        scripted(&[Outcome::Sent, Outcome::Retry, Outcome::Sent, Outcome::Sent, Outcome::Retry]);
    output.flush(&records([vec![11, 9], vec![10; 48]].concat()), &in_tens(&state));
    let (_, stats) = output.flush(&uniform(50, 10), &in_tens(&state));

    assert_eq!(
        (stats.records_sent, stats.records_resent, stats.resumed, stats.progressed),
        (20, 10, false, false)
    );
}

#[test]
fn progress_holds_when_the_same_bytes_get_other_keys() {
    let (state, chunk) = (State::new(), uniform(20, 10));
    let options = Options { partition: true, ..remembering(&state) };
    let mut output = scripted(&[Outcome::Sent, Outcome::Retry]);
    output.key_of = |id| Some(if id % 2 == 0 { b"a" } else { b"b" });
    output.flush(&chunk, &options);
    output.key_of = |id| Some(if id % 4 == 0 { b"a" } else { b"b" });
    assert_eq!(output.flush(&chunk, &options).1.records_sent, 10);
    assert_eq!(output.delivered(), Vec::from_iter((0..20).step_by(2).chain((1..20).step_by(2))));
}

#[test]
fn keys_are_read_anew_on_each_attempt() {
    let (state, chunk) = (State::new(), uniform(20, 10));
    let options = Options { partition: true, ..remembering(&state) };
    scripted(&[Outcome::Retry]).flush(&chunk, &options);
    let mut output = scripted(&[]);
    output.key_of = |id| Some(if id < 5 { b"a" } else { b"b" });
    output.flush(&chunk, &options);
    assert_eq!(output.counts(), [5, 15]);
}

#[test]
fn another_reading_of_the_same_bytes_starts_over() {
    let (state, chunk) = (State::new(), [record(0, 1), record(0x8000_0000, 1)].concat());
    scripted(&[Outcome::Retry]).flush(&chunk, &remembering(&state));
    let (_, stats) =
        scripted(&[]).flush(&chunk, &Options { signed_seconds: true, ..remembering(&state) });
    assert_eq!((stats.resumed, stats.records_sent, stats.records_failed), (false, 1, 1));
}

#[test]
fn without_a_state_or_an_id_a_retry_is_no_progress() {
    let state = State::new();
    for options in
        [Options { state: None, ..in_tens(&state) }, Options { chunk_id: None, ..in_tens(&state) }]
    {
        let mut output = scripted(&[Outcome::Sent, Outcome::Retry]);
        assert!(!output.flush(&uniform(30, 10), &options).1.progressed);
        assert_eq!(output.flush(&uniform(30, 10), &options).1.records_sent, 30);
    }
}

#[test]
fn a_fault_in_mid_search_does_not_undo_it() {
    let (state, chunk, mut count) = (State::new(), uniform(4096, 100), 0);
    let mut output = Recorder::new(|_, body| {
        count += 1;
        if count % 4 == 0 { Outcome::Retry } else { unless(body.size > 10_000) }
    });
    let first_to_deliver =
        (0..10).position(|_| output.flush(&chunk, &remembering(&state)).1.records_sent > 0);
    assert_eq!(first_to_deliver, Some(2));

    let seen = output.requests.len();
    (0..3).for_each(|_| _ = output.flush(&chunk, &remembering(&state)));
    assert!(
        output.counts()[seen - 4..].iter().all(|&records| records <= 256),
        "{:?}",
        output.counts()
    );
}

#[test]
fn the_oldest_chunks_are_forgotten() {
    let (state, chunk) = (State::new(), record(0, 1));
    let resumed = |id: u32| {
        let options = Options { chunk_id: Some(&id.to_be_bytes()), ..remembering(&state) };
        scripted(&[Outcome::Retry]).flush(&chunk, &options).1.resumed
    };
    assert!(!(0..=16_384).any(resumed));
    assert_eq!([0, 1023, 1024, 16_384].map(resumed), [false, false, true, true]);
}
