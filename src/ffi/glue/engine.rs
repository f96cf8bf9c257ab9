//! [`crate::host`]'s decisions about the engine.

use std::time::Duration;

use libc::c_int;

use crate::Options;
use crate::ffi::{codes, flb_output_split_options, flb_output_split_stats};
use crate::host::{self, Awaited, Counts, Situation};

/// The circumstances of one attempt.
#[repr(C)]
pub struct flb_output_split_glue_situation {
    /// The instance's own: negative for no limit, and 0 for no retries.
    pub retry_limit: c_int,
    /// 0 for no limit.
    pub max_worker_connections: c_int,
    pub is_shutting_down: bool,
    pub is_on_disk: bool,
    pub is_redeliverable: bool,
    pub is_synchronous: bool,
}

/// The records that a result is about, for the engine to count, and the others.
#[repr(C)]
pub struct flb_output_split_glue_counts {
    pub of_result: usize,
    pub sent: usize,
    pub dropped: usize,
}

/// Fits an attempt's options to its circumstances.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_situate(
    opts: &mut flb_output_split_options,
    situation: &flb_output_split_glue_situation,
) {
    // SAFETY: the header's rules.
    let mut options: Options = unsafe { opts.borrow() }.unwrap_or_default();
    let situation = Situation {
        retries: situation.retry_limit.try_into().ok(),
        is_shutting_down: situation.is_shutting_down,
        is_on_disk: situation.is_on_disk,
        is_redeliverable: situation.is_redeliverable,
        is_synchronous: situation.is_synchronous,
        connections: situation.max_worker_connections.try_into().ok().filter(|&most| most > 0),
    };
    situation.apply(&mut options);
    let flb_output_split_options { max_in_flight, max_attempts, flags, .. } =
        flb_output_split_options::new(&options);
    (opts.max_in_flight, opts.max_attempts, opts.flags) = (max_in_flight, max_attempts, flags);
}

/// Divides an attempt's records between the engine's counting and ours.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_account(
    result: c_int,
    stats: &flb_output_split_stats,
) -> flb_output_split_glue_counts {
    let Counts { of_result, sent, dropped } = Counts::new(codes::result(result), &stats.into());
    flb_output_split_glue_counts { of_result, sent, dropped }
}

/// What the engine's count of a chunk's attempts is to be after a retry, or -1 to let it count this
/// one. `before` is -1 if the chunk has had no retry.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_attempts_after(
    stats: &flb_output_split_stats,
    before: c_int,
    can_be_left: bool,
) -> c_int {
    host::attempts_after(&stats.into(), before.try_into().ok(), can_be_left)
        .map_or(-1, |attempts| attempts as c_int)
}

/// The result for a user who wants a whole chunk retried if only some of its tenants fail.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_retry_all(
    result: c_int,
    stats: &mut flb_output_split_stats,
) -> c_int {
    let mut own = (&*stats).into();
    let result = host::retry_all(codes::result(result), &mut own);
    *stats = own.into();
    codes::result_code(result)
}

/// Whether a request that took these nanoseconds, and as many of its thread's CPU, was `near`.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_is_near(elapsed: u64, cpu: u64) -> bool {
    !host::is_waiting(Duration::from_nanos(elapsed), Duration::from_nanos(cpu))
}

/// Awaited: that another flush finds out what the destination takes.
pub const FLB_OUTPUT_SPLIT_GLUE_AWAIT_LIMIT: c_int = 0;
/// Awaited: that a connection is free.
pub const FLB_OUTPUT_SPLIT_GLUE_AWAIT_CONNECTION: c_int = 1;

/// Returns the milliseconds to sleep next and adds them to `slept_ms`, or 0 to wait no longer.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_nap(awaited: c_int, slept_ms: &mut u32) -> c_int {
    let awaited = match awaited {
        FLB_OUTPUT_SPLIT_GLUE_AWAIT_LIMIT => Awaited::Limit,
        FLB_OUTPUT_SPLIT_GLUE_AWAIT_CONNECTION => Awaited::Connection,
        _ => return 0,
    };
    let nap = awaited.nap(Duration::from_millis((*slept_ms).into())).unwrap_or_default();
    *slept_ms += nap.as_millis() as u32;
    nap.as_millis() as c_int
}
