//! The learned limit. What learning costs is in `tests/targets.rs`.

use std::cell::Cell;

use flb_output_split::{Options, Outcome, Size, State};

use crate::chunks::{uniform, with_large};
use crate::recorder::{Recorder, bytes, remembering, unless};

#[test]
fn a_refusal_wins_over_a_higher_ceiling_and_is_logged_once() {
    let (state, chunk) = (State::new(), uniform(10_000, 200));
    let mut output = Recorder::limited(100_000);
    for _ in 0..5 {
        let (_, stats) =
            output.flush(&chunk, &Options { ceiling: bytes(500_000_000), ..remembering(&state) });
        assert_eq!(stats.records_sent, 10_000);
    }

    let learned = output.limits.last().unwrap();
    assert!((95_000..=100_000).contains(&learned.body) && *learned == bytes(learned.body));
    assert_eq!(output.lines().len(), 1);
    let line = &output.lines()[0];
    assert!(line.contains(&format!("takes at least {} bytes", output.limits[0].body)), "{line}");
    assert!(!line.contains("split_max"), "a lower bound is no ceiling to set");
}

#[test]
fn nothing_is_learned_without_a_state() {
    let mut output = Recorder::limited(10_000);
    output.flush(&uniform(1000, 200), &Options::default());
    assert!(output.limits.is_empty() && output.lines().is_empty());
}

#[test]
fn a_named_limit_is_used_at_once_and_costs_no_depth() {
    for with_state in [false, true] {
        let state = State::new();
        let options =
            Options { max_depth: 0, state: with_state.then_some(&state), ..Options::default() };
        let mut output = Recorder::new(|_, body| {
            body.limit = Some(100_000);
            unless(body.size > 100_000)
        });
        output.flush(&uniform(10_000, 200), &options);

        output.assert_delivered(10_000, &[]);
        assert_eq!(
            (output.with(Outcome::TooLarge).count(), output.with(Outcome::Sent).count()),
            (1, 23)
        );
        assert_eq!(output.limits, Vec::from_iter(with_state.then_some(bytes(100_000))));
    }
}

#[test]
fn a_named_limit_may_be_on_inflated_bytes() {
    let state = State::new();
    let mut output = Recorder::new(|_, body| {
        (body.raw_size, body.size, body.limit) = (body.size, body.size / 5, Some(100_000));
        unless(body.raw_size > 100_000)
    });
    output.flush(&uniform(10_000, 200), &remembering(&state));

    output.assert_delivered(10_000, &[]);
    assert_eq!((output.with(Outcome::TooLarge).count(), output.limits[0].raw), (2, 100_000));
}

#[test]
fn a_named_limit_that_is_wrong_is_not_believed_for_long() {
    let lies: [fn(usize) -> usize; 2] = [|size| size - 1, |size| size];
    for lie in lies {
        let state = State::new();
        let mut output = Recorder::new(|_, body| {
            body.limit = Some(lie(body.size));
            unless(body.size > 100_000)
        });
        output.flush(&uniform(10_000, 200), &remembering(&state));

        output.assert_delivered(10_000, &[]);
        assert!(output.with(Outcome::TooLarge).count() < 15);
    }
}

#[test]
fn a_limit_on_records_is_told_from_one_on_bytes() {
    let state = State::new();
    let mut output = Recorder::new(|records, _| unless(records.len() > 500));
    for text in [100, 10, 400, 10, 400] {
        output.flush(&uniform(5000, text), &remembering(&state));
    }
    let learned = output.limits.last().unwrap();
    assert!((450..=500).contains(&learned.records), "{learned:?}");
    assert_eq!(*learned, Size { records: learned.records, ..Size::UNLIMITED });
    assert!(output.lines().last().unwrap().contains(" records a request"));
}

#[test]
fn a_refusal_that_one_record_explains_teaches_no_limit() {
    let state = State::new();
    let mut output =
        Recorder::new(|records, _| unless(records.iter().any(|record| record.size > 30_000)));
    output.flush(&with_large(5000, &[1234], 40_000), &remembering(&state));
    assert_eq!(output.flush(&uniform(5000, 200), &remembering(&state)).1.requests, 1);
    assert!(output.limits.is_empty());

    // From now on such records go alone, until their size is seen to be taken.
    assert_eq!(output.flush(&with_large(5000, &[99], 45_000), &remembering(&state)).1.requests, 4);
    let fair = with_large(5000, &[99], 25_000);
    assert_eq!([(); 2].map(|()| output.flush(&fair, &remembering(&state)).1.requests), [3, 1]);
}

#[test]
fn one_stray_refusal_is_soon_forgotten() {
    let (state, chunk, strays) = (State::new(), uniform(2000, 200), Cell::new(0u32));
    let mut output =
        Recorder::new(|_, _| unless(strays.replace(strays.get().saturating_sub(1)) > 0));
    output.flush(&chunk, &remembering(&state));
    strays.set(1);
    let requests = [(); 3].map(|()| output.flush(&chunk, &remembering(&state)).1.requests);

    assert!(requests[0] <= 4 && requests[2] == 1, "{requests:?}");
}

#[test]
fn a_limit_that_is_lifted_is_reported() {
    let (state, chunk, limit) = (State::new(), uniform(1000, 200), Cell::new(20_000));
    let mut output = Recorder::new(|_, body| unless(body.size > limit.get()));
    output.flush(&chunk, &remembering(&state));
    limit.set(usize::MAX);
    let last = (0..10).map(|_| output.flush(&chunk, &remembering(&state)).1.requests).last();

    assert_eq!((last, output.limits.last()), (Some(1), Some(&Size::UNLIMITED)));
    assert!(output.lines().last().unwrap().contains("lifted"));
}

#[test]
fn a_reset_at_a_size_taken_before_is_just_tried_again() {
    let (state, chunk, resets) = (State::new(), uniform(1000, 200), Cell::new(0u32));
    let mut output = Recorder::new(|_, _| match resets.replace(resets.get().saturating_sub(1)) {
        0 => Outcome::Sent,
        _ => Outcome::TrySmaller,
    });
    for count in [0, 1, 2] {
        resets.set(count);
        output.flush(&chunk, &remembering(&state));
    }
    assert_eq!(output.counts(), [1000, 1000, 1000, 1000, 1000, 500, 500]);
}

#[test]
fn a_flush_waits_only_while_another_tries_an_unknown_size() {
    let (state, large, small) = (State::new(), uniform(2000, 200), uniform(1000, 200));
    let waited = |chunk: &[u8]| {
        let mut inner = Recorder::limited(0);
        inner.waits = 5;
        inner.flush(chunk, &Options { max_depth: 0, chunk_id: None, ..remembering(&state) });
        5 - inner.waits
    };
    for expected in [(5, 0), (0, 0)] {
        let mut outer = Recorder::new(|_, _| {
            assert_eq!((waited(&large), waited(&small)), expected);
            Outcome::Sent
        });
        assert_eq!(outer.flush(&large, &remembering(&state)).1.requests, 1);
    }
}

#[test]
fn an_output_that_ends_its_own_requests_keeps_no_other_flush_waiting() {
    let (state, chunk) = (State::new(), uniform(8000, 200));
    let mut waits = Vec::new();
    let mut outer = Recorder::new(|_, body| {
        let mut inner = Recorder::new(|_, _| Outcome::Retry);
        inner.waits = 1;
        inner.flush(&chunk, &Options { chunk_id: None, ..remembering(&state) });
        waits.push(1 - inner.waits);
        (body.records, body.size) = (body.records.min(1000), 230_000);
        Outcome::Sent
    });
    outer.flush(&chunk, &remembering(&state));
    drop(outer);
    assert_eq!(waits, [1, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn a_huge_record_does_not_skew_the_ratio_of_the_others() {
    let mut output = Recorder::new(|records, body| {
        body.size /= if records.len() == 1 { 100 } else { 1 };
        if body.size > body.max.body { Outcome::Withheld } else { Outcome::Sent }
    });
    output.formats_in_send = true;
    output.flush(
        &with_large(2000, &[1000], 200_000),
        &Options { cut: bytes(50_000), ..Options::default() },
    );
    assert_eq!(output.with(Outcome::Withheld).count(), 1);
}

#[test]
fn a_chunk_whose_ratio_is_unknown_is_tried_whole() {
    let mut output = Recorder::new(|_, body| {
        body.size /= 100;
        Outcome::Sent
    });
    output.formats_in_send = true;
    output.flush(&uniform(800, 5000), &Options { cut: bytes(50_000), ..Options::default() });
    assert_eq!(output.counts(), [800]);
}

#[test]
fn each_tag_keeps_its_own_ratio() {
    let (state, chunk) = (State::new(), uniform(2000, 200));
    let withheld = [(b"a", 1), (b"b", 10), (b"a", 1), (b"b", 10)].map(|(tag, shrinks)| {
        let mut output = Recorder::new(|_, body| {
            body.size /= shrinks;
            if body.size > body.max.body { Outcome::Withheld } else { Outcome::Sent }
        });
        output.formats_in_send = true;
        let (_, stats) =
            output.flush(&chunk, &Options { tag, cut: bytes(50_000), ..remembering(&state) });
        (output.with(Outcome::Withheld).count(), stats.requests)
    });
    assert_eq!(withheld[2..], [(0, 9), (0, 1)]);
}
