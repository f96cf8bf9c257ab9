use std::time::Duration;

use super::*;
use crate::FlushResult::{Error, Ok, Retry};
use crate::{
    Body, Cause, Exception, Exceptions, FlushResult, Options, Reply, Size, Stats, Verdict,
};

fn seen(result: FlushResult, requests: usize) -> Seen {
    let (withheld, formatted, exhausted) = (false, requests > 0, false);
    Seen { result, requests, withheld, formatted, exhausted, stopped_after: None, entries: None }
}

fn stored(certain: bool) -> Verdict {
    Verdict::Stored(Exceptions { certain, ..Exceptions::default() })
}

/// The verdict on ten records, how many of them it is on, and how many will be sent again.
fn conclude(seen: Seen, last: Option<Verdict>) -> (Verdict, usize, usize) {
    let mut body = Body { records: 10, size: 1000, ..Body::default() };
    let Conclusion { verdict, resent } = seen.conclude(last, &mut body);
    (verdict, body.records, resent)
}

#[test]
fn a_reply_that_speaks_for_each_record_outranks_the_plugin() {
    let verdict = |result, certain| conclude(seen(result, 1), Some(stored(certain))).0;
    assert_eq!(
        [Ok, Retry, Error].map(|result| verdict(result, true)),
        [(); 3].map(|()| stored(true))
    );
    assert_eq!(
        [Ok, Retry, Error].map(|result| verdict(result, false)),
        [stored(false), Verdict::all(10, Exception::Later), Verdict::failed(Cause::Unknown, true)]
    );
}

#[test]
fn the_plugin_says_whether_a_failure_is_fatal_but_cannot_call_it_a_success() {
    for (cause, guess) in [(Cause::Refused, true), (Cause::Unavailable, false)] {
        let verdict = |result| conclude(seen(result, 1), Some(Verdict::failed(cause, guess))).0;
        assert_eq!(
            [Ok, Retry, Error].map(verdict),
            [guess, false, true].map(|fatal| Verdict::failed(cause, fatal))
        );
    }
}

#[test]
fn a_plugin_that_makes_no_request() {
    let verdict = |seen| conclude(seen, None).0;
    let nothing_to_send = Verdict::all(10, Exception::Rejected);
    assert_eq!(verdict(seen(Ok, 0)), nothing_to_send);
    assert_eq!(verdict(Seen { exhausted: true, ..seen(Retry, 0) }), nothing_to_send);
    assert_eq!(verdict(seen(Retry, 0)), Verdict::failed(Cause::Unknown, false));
    assert_eq!(
        verdict(Seen { stopped_after: Some(0), ..seen(Retry, 0) }),
        Verdict::Withheld { limit: None }
    );
}

#[test]
fn a_plugin_that_is_stopped_after_one_request_is_judged_on_that() {
    let stopped = Seen { stopped_after: Some(6), entries: Some(4), ..seen(Error, 1) };
    let left_out = Verdict::Stored(Exceptions { unplaced: 2, ..Exceptions::default() });
    assert_eq!(conclude(stopped, Some(stored(false))), (left_out, 6, 0));
}

#[test]
fn nothing_is_sent_after_a_failure_or_over_the_maximum() {
    let size = |body| Size { body, raw: body, records: 1 };
    let (mut seen, failed) = (seen(Retry, 0), Verdict::failed(Cause::Unavailable, false));
    assert!(seen.admit(None, size(10), size(10)));
    assert!(!seen.admit(Some(&failed), size(10), size(10)));
    assert!(seen.admit(Some(&stored(false)), size(10), size(10)));
    assert_eq!(conclude(seen, Some(failed.clone())), (failed, 10, 10));

    assert!(!seen.admit(Some(&stored(false)), size(11), size(10)));
    assert!(!seen.admit(Some(&stored(false)), size(10), size(10)));
    assert_eq!(conclude(seen, Some(stored(false))).0, Verdict::Withheld { limit: None });
}

#[test]
fn the_plugin_reports_the_first_failure_that_is_not_about_size() {
    let ours = |cause, is_inquiry| is_ours(&Verdict::failed(cause, true), is_inquiry);
    assert_eq!(
        [ours(Cause::TooLarge, false), ours(Cause::Refused, false), ours(Cause::Refused, true)],
        [true, false, true]
    );
}

#[test]
fn each_record_is_counted_once() {
    let stats = Stats {
        records_sent: 1,
        records_dropped: 20,
        records_failed: 300,
        records_pending: 4000,
        ..Stats::default()
    };
    let counts = [Ok, Error, Retry].map(|result| Counts::new(result, &stats));
    assert_eq!(
        counts.map(|counts| (counts.of_result, counts.sent, counts.dropped)),
        [(1, 0, 320), (320, 1, 0), (4000, 1, 320)]
    );

    let mut all = stats;
    assert_eq!(
        (retry_all(Error, &mut all), all.records_pending, all.records_resent),
        (Retry, 300, 1)
    );
    assert_eq!(retry_all(Error, &mut Stats { records_sent: 0, ..stats }), Error);
}

#[test]
fn progress_restores_the_retries_and_a_waiver_spends_none() {
    let after = |progressed, waived, resumed, before| {
        attempts_after(&Stats { progressed, waived, resumed, ..Stats::default() }, before, false)
    };
    assert_eq!([after(true, false, false, None), after(true, false, true, Some(3))], [Some(0); 2]);
    assert_eq!(
        [after(false, true, false, None), after(false, true, true, Some(3))],
        [Some(0), Some(3)]
    );
    assert_eq!([after(false, false, true, Some(3)), after(true, false, false, Some(3))], [None; 2]);
}

#[test]
fn the_situation_bounds_the_options() {
    let apply = |situation: Situation, ordered| {
        let mut options = Options { ordered, ..Options::default() };
        situation.apply(&mut options);
        (options.max_attempts, options.closing, options.max_in_flight)
    };
    let plain = Situation::default();
    assert_eq!(
        apply(Situation { retries: Some(1), connections: Some(3), ..plain }, false),
        (2, false, 3)
    );
    assert_eq!(
        [false, true].map(|ordered| apply(Situation { is_synchronous: true, ..plain }, ordered).2),
        [1, 64]
    );
    let stopping = |is_on_disk, retries| {
        let situation =
            Situation { is_shutting_down: true, is_on_disk, retries: Some(retries), ..plain };
        apply(situation, false)
    };
    assert_eq!(
        [stopping(false, 1), stopping(true, 1), stopping(true, 0)],
        [(2, true, 64), (0, false, 64), (1, false, 64)]
    );
}

#[test]
fn a_chunk_that_can_be_left_on_disk_gets_no_waiver() {
    let stats = Stats { waived: true, ..Stats::default() };
    assert_eq!([false, true].map(|left| attempts_after(&stats, None, left)), [Some(0), None]);
}

#[test]
fn waiting_dominates_when_the_thread_is_idle_for_long() {
    let waits =
        |elapsed, cpu| is_waiting(Duration::from_millis(elapsed), Duration::from_millis(cpu));
    assert_eq!(
        [waits(9, 0), waits(20, 2), waits(200, 101), waits(200, 100)],
        [false, true, false, true]
    );
}

#[test]
fn a_connection_is_kept_unless_something_may_be_left_on_it() {
    let whole = Reply { status: 400, ..Reply::default() };
    let failed = |cause| Verdict::failed(cause, true);
    assert!(!spoils_connection(&whole, &failed(Cause::Refused)));
    assert!(spoils_connection(&whole, &failed(Cause::TooLarge)));
    assert!(spoils_connection(&Reply { incomplete: true, ..whole }, &stored(true)));

    let is_stale = |status, reused| shows_staleness(&Reply { status, reused, ..whole });
    assert_eq!([is_stale(0, true), is_stale(0, false), is_stale(503, true)], [true, false, false]);
}

#[test]
fn every_wait_ends() {
    let total = |awaited: Awaited| {
        let more = |slept: &Duration| Some(*slept + awaited.nap(*slept)?);
        std::iter::successors(Some(Duration::ZERO), more).last().unwrap().as_secs_f64()
    };
    assert_eq!([Awaited::Limit, Awaited::Connection].map(total), [5.0, 60.0]);
}
