//! `flb_output_split_send` and its statistics.

use libc::{c_char, c_int, c_void};

use super::boundary::{self, guard};
use super::callbacks::Callbacks;
use super::logging::HostLogger;
use super::{
    FLB_OUTPUT_SPLIT_FLUSH_ERROR, FLB_OUTPUT_SPLIT_FLUSH_RETRY, codes, flb_output_instance,
    flb_output_split_body, flb_output_split_format_cb, flb_output_split_free_cb,
    flb_output_split_options, flb_output_split_send_cb,
};
use crate::{Body, Options, Stats};

/// What one call did. Each record of the chunk is sent, dropped, failed, pending or resumed.
#[repr(C)]
pub struct flb_output_split_stats {
    /// Requests made, refused ones included.
    pub requests: usize,
    /// Records that the destination stored, truncated ones included.
    pub records_sent: usize,
    /// Records that were oversized or `rejected`.
    pub records_dropped: usize,
    /// Records that were malformed, in a request that failed for good, or oversized while
    /// `drop_oversized_record` is off.
    pub records_failed: usize,
    /// Records left for the next attempt.
    pub records_pending: usize,
    /// Records skipped because an earlier attempt settled them.
    pub records_resumed: usize,
    /// Records sent with a string shortened.
    pub records_truncated: usize,
    /// Records that an earlier attempt had settled, but the chunk changed and was started over.
    pub records_resent: usize,
    /// Cuts made in the chunk.
    pub splits: usize,
    /// Whether an earlier attempt at these same bytes was remembered.
    pub resumed: c_int,
    /// Whether the result is a retry whose next attempt starts further on than this one did.
    pub progressed: c_int,
    /// Whether the result is a retry that made no progress, but should not count against the chunk.
    pub waived: usize,
    /// The seconds that the destination asked us to wait before the retry, or 0.
    pub retry_after: usize,
    /// Unused.
    pub reserved: [usize; 4],
}

impl From<Stats> for flb_output_split_stats {
    fn from(stats: Stats) -> Self {
        Self {
            requests: stats.requests,
            records_sent: stats.records_sent,
            records_dropped: stats.records_dropped,
            records_failed: stats.records_failed,
            records_pending: stats.records_pending,
            records_resumed: stats.records_resumed,
            records_truncated: stats.records_truncated,
            records_resent: stats.records_resent,
            splits: stats.splits,
            resumed: stats.resumed.into(),
            progressed: stats.progressed.into(),
            waived: stats.waived.into(),
            retry_after: stats.retry_after as usize,
            reserved: [0; 4],
        }
    }
}

impl From<&flb_output_split_stats> for Stats {
    fn from(stats: &flb_output_split_stats) -> Self {
        Self {
            requests: stats.requests,
            records_sent: stats.records_sent,
            records_dropped: stats.records_dropped,
            records_failed: stats.records_failed,
            records_pending: stats.records_pending,
            records_resumed: stats.records_resumed,
            records_truncated: stats.records_truncated,
            records_resent: stats.records_resent,
            splits: stats.splits,
            resumed: stats.resumed != 0,
            progressed: stats.progressed != 0,
            waived: stats.waived != 0,
            retry_after: stats.retry_after.try_into().unwrap_or(u32::MAX),
        }
    }
}

/// Sends the log chunk in `data` as requests that fit.
///
/// Returns Fluent Bit's own `FLB_OK` (1), `FLB_RETRY` (2) or `FLB_ERROR` (0), ready for
/// `FLB_OUTPUT_RETURN`. These are results, not outcomes: the numbers overlap but differ in meaning.
///
/// A chunk that fits costs one scan, one `format_cb` on `data` itself, and one request. One with no
/// records costs no callback. Otherwise records are offered in order, each request with the markers of the
/// groups that it touches, and one body is alive at a time.
///
/// `ins`, `opts`, `free_cb` and `stats` may be NULL; `stats` needs no initialising. Invalid arguments
/// give `FLB_ERROR` and a log line, and a lack of memory gives `FLB_RETRY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_send(
    ins: *mut flb_output_instance,
    data: *const c_char,
    size: usize,
    opts: *mut flb_output_split_options,
    format_cb: flb_output_split_format_cb,
    send_cb: flb_output_split_send_cb,
    free_cb: flb_output_split_free_cb,
    plugin_ctx: *mut c_void,
    stats: *mut flb_output_split_stats,
) -> c_int {
    let mut done = Stats::default();
    let result = guard(FLB_OUTPUT_SPLIT_FLUSH_RETRY, || {
        let logger = HostLogger::new(ins);
        // A copy, since a callback may let another flush fill in the same struct for its own chunk.
        // SAFETY: the header's rules.
        let opts = unsafe { opts.as_ref() }.copied().unwrap_or(flb_output_split_options::DEFAULT);
        // SAFETY: the header's rules.
        let cause =
            match unsafe { (boundary::slice(data, size), opts.borrow(), format_cb.zip(send_cb)) } {
                (None, ..) => "data is NULL, or size is impossible",
                (_, None, _) => "max_depth is negative",
                (.., None) => "format_cb or send_cb is NULL",
                (Some(chunk), Some(options), Some((format, send))) => {
                    let body = flb_output_split_body::new(&Body::default());
                    let hooks = opts.hooks(plugin_ctx, logger);
                    let mut output =
                        Callbacks { format, send, free: free_cb, hooks, body, verdict: None };
                    let result;
                    (result, done) = crate::send(chunk, &options, &mut output);
                    return codes::result_code(result);
                }
            };
        logger.invalid(cause);
        FLB_OUTPUT_SPLIT_FLUSH_ERROR
    });
    if !stats.is_null() {
        // SAFETY: the header's rules.
        unsafe { stats.write(done.into()) };
    }
    result
}

/// The number of well-formed records in a chunk, as `flb_output_split_send` reads it with `opts`,
/// which may be NULL. Group markers are not records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_count_records(
    data: *const c_char,
    size: usize,
    opts: *const flb_output_split_options,
) -> usize {
    // SAFETY: the header's rules.
    let (chunk, opts) = unsafe { (boundary::slice(data, size), opts.as_ref()) };
    let signed_seconds = opts.is_some_and(|opts| opts.signed_seconds != 0);
    guard(0, || {
        crate::count_records(
            chunk.unwrap_or_default(),
            &Options { signed_seconds, ..Options::DEFAULT },
        )
    })
}
