//! Several requests out at once, and a flush that ends before they do.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use flb_output_split::{Flush, FlushResult, Next, Options, Outcome, Records, Size, State, send};

use crate::chunks::{uniform, with_large};
use crate::driver::{Driver, status};
use crate::recorder::{Recorder, remembering};

fn in_tens(state: &State) -> Options<'_> {
    Options { ceiling: Size { records: 10, ..Size::UNLIMITED }, ..remembering(state) }
}

fn widths(driver: &Driver) -> Vec<usize> {
    driver.rounds.iter().map(Vec::len).collect()
}

#[test]
fn the_window_opens_only_where_requests_wait() {
    for (is_far, max_in_flight, start) in
        [(true, 64, [1, 4, 16, 64, 64]), (true, 5, [1, 4, 5, 5, 5]), (false, 64, [1; 5])]
    {
        let state = State::new();
        let mut driver = Driver::new(|_, _| status(200));
        driver.is_far = is_far;
        driver.attempt(&uniform(2000, 10), &Options { max_in_flight, ..in_tens(&state) });

        assert_eq!(widths(&driver)[..5], start);
        driver.assert_stored(2000, &[]);
    }
}

#[test]
fn an_outage_meets_a_bounded_burst_and_closes_the_window() {
    let (state, chunk, code) = (State::new(), uniform(2000, 10), Cell::new(200));
    let mut driver = Driver::new(|_, _| status(code.get()));
    driver.is_far = true;
    driver.attempt(&chunk, &in_tens(&state));
    code.set(429);
    driver.rounds.clear();
    driver.attempts(2, &chunk, &in_tens(&state));
    assert_eq!(widths(&driver), [20, 1]);
}

#[test]
fn ordered_keys_go_side_by_side_but_each_in_order_through_faults() {
    let (state, mut rng) = (State::new(), fastrand::Rng::with_seed(0));
    let mut driver = Driver::new(|_, _| status(if rng.usize(..10) == 0 { 503 } else { 200 }));
    (driver.is_far, driver.keys) = (true, 8);
    driver.attempts(200, &uniform(2000, 10), &Options { ordered: true, ..in_tens(&state) });

    assert_eq!(widths(&driver).into_iter().max(), Some(8));
    assert!((0..8).all(|key| driver.stored.iter().filter(|&id| id % 8 == key).is_sorted()));
    driver.assert_stored(2000, &[]);
}

#[test]
fn out_of_order_a_record_at_the_end_is_found_oversized_in_one_attempt() {
    for warm_up in [0, 1] {
        let state = State::new();
        let mut driver = Driver::new(|_, size| status(if size > 100_000 { 413 } else { 200 }));
        driver.is_far = true;
        driver.attempts(warm_up, &uniform(4000, 200), &remembering(&state));
        let (result, stats) =
            driver.attempt(&with_large(4000, &[3999], 900_000), &remembering(&state));
        assert_eq!((result, stats.records_dropped), (FlushResult::Ok, 1));
    }
}

#[test]
fn a_flush_that_is_dropped_gives_back_its_place_in_the_window() {
    let (state, chunk) = (State::new(), uniform(2000, 10));
    let mut driver = Driver::new(|_, _| status(200));
    driver.is_far = true;
    driver.attempt(&chunk, &in_tens(&state));
    let out = || {
        let mut flush =
            Flush::new(Records::scan(&chunk, false).unwrap(), &in_tens(&state), &mut ()).unwrap();
        (0..).take_while(|_| matches!(flush[0].next(&mut ()), Next::Send(_))).count()
    };
    assert_eq!([(); 5].map(|()| out()), [20; 5]);
}

#[test]
fn a_panic_frees_the_body_keeps_the_progress_and_leaves_probing_to_others() {
    let (state, chunk, mut count) = (State::new(), uniform(3000, 1000), 0);
    let options =
        Options { ceiling: Size { records: 1000, ..Size::UNLIMITED }, ..remembering(&state) };
    for (panics_at, resumed) in [(1, 0), (2, 1000)] {
        let mut output = Recorder::new(|_, _| {
            count += 1;
            assert!(count != panics_at, "a bug");
            Outcome::Sent
        });
        assert!(catch_unwind(AssertUnwindSafe(|| send(&chunk, &options, &mut output))).is_err());
        assert!(!output.has_body());
        drop(output);

        let mut retry = Recorder::limited(usize::MAX);
        retry.waits = 1;
        assert_eq!((retry.flush(&chunk, &options).1.records_resumed, retry.waits), (resumed, 1));
        count = 0;
    }
}
