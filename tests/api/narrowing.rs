//! Failures that no rule explains.

use flb_output_split::{FlushResult, Options, Reply, State};

use crate::chunks::uniform;
use crate::driver::{Driver, status};
use crate::recorder::remembering;

fn with_attempts(state: &State, max_attempts: u32) -> Options<'_> {
    Options { max_attempts, ..remembering(state) }
}

#[test]
fn an_endpoint_that_refuses_everything_costs_at_most_four_controls() {
    for (code, requests) in
        [(400, vec![5]), (401, vec![1]), (503, vec![1, 3, 5]), (429, vec![1, 3, 5])]
    {
        let state = State::new();
        let mut driver = Driver::new(|_, _| status(code));
        assert_eq!(
            driver.attempts(3, &uniform(1000, 100), &with_attempts(&state, 3)),
            requests,
            "{code}"
        );
    }
}

#[test]
fn the_next_chunk_to_find_everything_refused_spends_fewer() {
    let state = State::new();
    let mut driver = Driver::new(|_, _| status(400));
    let requests =
        [(); 2].map(|()| driver.attempt(&uniform(1000, 100), &remembering(&state)).1.requests);
    assert_eq!(requests, [5, 3]);
}

#[test]
fn twenty_bad_records_among_ten_thousand_fail_alone_in_one_attempt() {
    let (state, mut rng) = (State::new(), fastrand::Rng::with_seed(0));
    let bad = Vec::from_iter((0..20).map(|n| n * 500 + rng.u32(..500) * u32::from(n > 0)));
    let mut driver =
        Driver::new(|ids, _| status(if ids.iter().any(|id| bad.contains(id)) { 400 } else { 200 }));
    let (result, stats) = driver.attempt(&uniform(10_000, 100), &remembering(&state));

    assert_ne!(result, FlushResult::Retry);
    assert!(stats.requests <= 500, "{}", stats.requests);
    driver.assert_stored(10_000, &bad);
}

#[test]
fn a_search_that_runs_out_of_budget_goes_on_in_the_next_attempt() {
    let state = State::new();
    let bad = Vec::from_iter((5..10_000).step_by(50));
    let mut driver =
        Driver::new(|ids, _| status(if ids.iter().any(|id| id % 50 == 5) { 400 } else { 200 }));
    let requests = driver.attempts(10, &uniform(10_000, 20), &with_attempts(&state, 2));

    assert!((2..10).contains(&requests.len()) && requests[0] < 1700, "{requests:?}");
    driver.assert_stored(10_000, &bad);
}

#[test]
fn a_limit_behind_any_failure_is_learned() {
    let closed = Reply { uploaded: true, ..Reply::default() };
    for (refusal, attempts) in [(status(403), 1), (status(502), 2), (status(408), 1), (closed, 2)] {
        let (state, chunk) = (State::new(), uniform(5000, 200));
        let mut driver = Driver::new(|_, size| if size > 100_000 { refusal } else { status(200) });
        assert_eq!(driver.attempts(9, &chunk, &remembering(&state)).len(), attempts, "{refusal:?}");
        driver.assert_stored(5000, &[]);
        let next = driver.attempts(9, &chunk, &remembering(&state));
        assert!(next.len() == 1 && next[0] <= 15, "{next:?}");
    }
}

#[test]
fn what_may_be_stored_is_not_sent_again_without_retries() {
    for (reply, requests) in [
        (status(503), 1),
        (Reply { uploaded: true, reused: true, ..Reply::default() }, 1),
        (status(400), 5),
    ] {
        let state = State::new();
        let mut driver = Driver::new(|_, _| reply);
        assert_eq!(
            driver.attempt(&uniform(100, 100), &with_attempts(&state, 1)).1.requests,
            requests
        );
    }
}

#[test]
fn narrowing_can_be_turned_off() {
    let options = Options { narrow: false, ..Options::default() };
    let (result, stats) = Driver::new(|_, _| status(400)).attempt(&uniform(100, 100), &options);
    assert_eq!((result, stats.requests, stats.records_failed), (FlushResult::Error, 1, 100));
}

#[test]
fn a_wait_that_is_asked_for_uses_up_no_retry_but_not_for_ever() {
    let (state, chunk) = (State::new(), uniform(100, 100));
    let mut driver = Driver::new(|_, _| Reply { retry_after: Some(30), ..status(429) });
    let stats =
        Vec::from_iter((0..65).map(|_| driver.attempt(&chunk, &with_attempts(&state, 2)).1));

    assert!(stats.iter().all(|stats| (stats.requests, stats.retry_after) == (1, 30)));
    assert_eq!(stats.iter().position(|stats| !stats.waived), Some(64));
}

#[test]
fn all_keys_share_one_budget_and_each_gets_its_turn() {
    for code in [503, 413, 400, 429] {
        let (state, chunk) = (State::new(), uniform(4000, 20));
        let mut driver = Driver::new(|_, _| status(code));
        driver.keys = 1000;
        let requests = driver.attempts(3, &chunk, &remembering(&state));
        assert!(
            requests.len() == 3 && requests.iter().all(|&count| count <= 20),
            "{code}: {requests:?}"
        );
    }

    let (state, chunk) = (State::new(), uniform(1000, 20));
    let mut driver = Driver::new(|ids, _| status(if ids[0] < 300 { 429 } else { 200 }));
    driver.keys = 1000;
    driver.attempts(6, &chunk, &remembering(&state));
    driver.assert_stored(1000, &Vec::from_iter(0..300));
}

#[test]
fn refusals_at_random_cost_few_requests() {
    for seed in 0..20 {
        let (state, chunk, mut rng) =
            (State::new(), uniform(2000, 100), fastrand::Rng::with_seed(seed));
        let mut driver = Driver::new(|_, _| status(if rng.usize(..3) == 0 { 413 } else { 200 }));
        let requests: usize =
            (0..50).flat_map(|_| driver.attempts(20, &chunk, &remembering(&state))).sum();

        // Sending each chunk whole until it passes takes 1.5 requests.
        assert!(requests <= 50 * 5, "seed {seed}: {requests}");
        assert_eq!(driver.stored.len(), 50 * 2000);
    }
}

#[test]
fn one_chunks_refusal_and_anothers_acceptance_prove_that_refusals_come_at_random() {
    let state = State::new();
    let requests = |records, refused: &[usize]| {
        let mut count = 0;
        let mut driver = Driver::new(|_, _| {
            count += 1;
            status(if refused.contains(&count) { 413 } else { 200 })
        });
        driver.attempts(1, &uniform(records, 100), &remembering(&state)).into_iter().sum::<usize>()
    };
    requests(100, &[1]);
    for _ in 0..4 {
        requests(1000, &[]);
    }

    // So a refusal is now tried again as it is, and not halved.
    assert_eq!(requests(1000, &[1]), 2);
}

#[test]
fn a_denial_can_be_made_a_passing_fault() {
    let attempt = |endpoint: &dyn Fn(&[u32]) -> u16| {
        let state = State::new();
        let options = Options { retry_denials: true, ..with_attempts(&state, 1) };
        let (result, stats) =
            Driver::new(|ids, _| status(endpoint(ids))).attempt(&uniform(100, 100), &options);
        (result, stats.records_pending)
    };
    for code in [401, 403, 404] {
        assert_eq!(attempt(&|_| code), (FlushResult::Retry, 100), "{code}");
    }
    assert_eq!(attempt(&|_| 400), (FlushResult::Error, 0));
    assert_eq!(attempt(&|ids| if ids.contains(&7) { 403 } else { 200 }), (FlushResult::Ok, 0));
}
