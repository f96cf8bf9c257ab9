//! The numbers that stand for outcomes and results.

use libc::c_int;

use crate::{FlushResult, Outcome};

/// Outcome: the request was accepted.
pub const FLB_OUTPUT_SPLIT_SENT: c_int = 0;
/// Outcome: refused for its size, by a 413 or the vendor's equivalent.
pub const FLB_OUTPUT_SPLIT_TOO_LARGE: c_int = 1;
/// Outcome: a passing fault. The flush stops, and a retry resumes with these records.
/// From `format_cb` it is also the way to stop at shutdown, since no request follows.
pub const FLB_OUTPUT_SPLIT_RETRY: c_int = 2;
/// Outcome: these records failed for good. The others are still sent.
pub const FLB_OUTPUT_SPLIT_ERROR: c_int = 3;
/// Outcome: not sent, because the body exceeds its `max_size` or `max_raw_size`, or a ceiling of
/// the plugin's own. Several records are cut smaller; a single one is oversized.
pub const FLB_OUTPUT_SPLIT_WITHHELD: c_int = 4;
/// Outcome: a failure that size may explain, such as a reset in mid-upload. Smaller requests
/// are tried, but no record is ever dropped for it.
pub const FLB_OUTPUT_SPLIT_TRY_SMALLER: c_int = 5;
/// Outcome: these records need a retry, but the destination is up, so the others are still sent.
pub const FLB_OUTPUT_SPLIT_RETRY_LATER: c_int = 6;
/// Outcome: nothing was stored, because of some record that the reply does not name. The range is
/// halved until each such record stands alone, and only those fail.
pub const FLB_OUTPUT_SPLIT_INVALID: c_int = 7;
/// Not an outcome: the classifier does not know the reply, and the plugin must judge it.
pub const FLB_OUTPUT_SPLIT_UNKNOWN: c_int = -1;

/// Result, equal to Fluent Bit's `FLB_ERROR`: some records failed, and the others were sent.
pub const FLB_OUTPUT_SPLIT_FLUSH_ERROR: c_int = 0;
/// Result, equal to Fluent Bit's `FLB_OK`: each record was sent, or dropped for its own fault.
pub const FLB_OUTPUT_SPLIT_FLUSH_OK: c_int = 1;
/// Result, equal to Fluent Bit's `FLB_RETRY`: some records are still to be sent.
pub const FLB_OUTPUT_SPLIT_FLUSH_RETRY: c_int = 2;

/// cbindgen:ignore
const OUTCOMES: [(c_int, Outcome); 8] = [
    (FLB_OUTPUT_SPLIT_SENT, Outcome::Sent),
    (FLB_OUTPUT_SPLIT_TOO_LARGE, Outcome::TooLarge),
    (FLB_OUTPUT_SPLIT_RETRY, Outcome::Retry),
    (FLB_OUTPUT_SPLIT_ERROR, Outcome::Error),
    (FLB_OUTPUT_SPLIT_WITHHELD, Outcome::Withheld),
    (FLB_OUTPUT_SPLIT_TRY_SMALLER, Outcome::TrySmaller),
    (FLB_OUTPUT_SPLIT_RETRY_LATER, Outcome::RetryLater),
    (FLB_OUTPUT_SPLIT_INVALID, Outcome::Invalid),
];

pub(super) fn outcome(code: c_int) -> Option<Outcome> {
    OUTCOMES.iter().find(|(other, _)| *other == code).map(|(_, outcome)| *outcome)
}

pub(super) fn outcome_code(outcome: Option<Outcome>) -> c_int {
    let found = OUTCOMES.iter().find(|(_, other)| Some(*other) == outcome);
    found.map_or(FLB_OUTPUT_SPLIT_UNKNOWN, |(code, _)| *code)
}

/// A code that is no result is taken for an error, as the engine would.
pub(super) fn result(code: c_int) -> FlushResult {
    match code {
        FLB_OUTPUT_SPLIT_FLUSH_OK => FlushResult::Ok,
        FLB_OUTPUT_SPLIT_FLUSH_RETRY => FlushResult::Retry,
        _ => FlushResult::Error,
    }
}

pub(super) fn result_code(result: FlushResult) -> c_int {
    match result {
        FlushResult::Error => FLB_OUTPUT_SPLIT_FLUSH_ERROR,
        FlushResult::Ok => FLB_OUTPUT_SPLIT_FLUSH_OK,
        FlushResult::Retry => FLB_OUTPUT_SPLIT_FLUSH_RETRY,
    }
}

/// The outcome of a request, from what `flb_output_split_destination_classify` made of its reply
/// and from the `FLB_OK`, `FLB_RETRY` or `FLB_ERROR` that the plugin's own code made of it.
///
/// An unknown reply keeps the plugin's verdict. An acceptance stands only if the plugin agrees: if
/// it wants a retry, as for item errors under a 200, that is `FLB_OUTPUT_SPLIT_RETRY_LATER`.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_outcome(classified: c_int, flush_result: c_int) -> c_int {
    match (classified, flush_result) {
        (FLB_OUTPUT_SPLIT_SENT | FLB_OUTPUT_SPLIT_UNKNOWN, FLB_OUTPUT_SPLIT_FLUSH_OK) => {
            FLB_OUTPUT_SPLIT_SENT
        }
        (FLB_OUTPUT_SPLIT_SENT, FLB_OUTPUT_SPLIT_FLUSH_RETRY) => FLB_OUTPUT_SPLIT_RETRY_LATER,
        (FLB_OUTPUT_SPLIT_UNKNOWN, FLB_OUTPUT_SPLIT_FLUSH_RETRY) => FLB_OUTPUT_SPLIT_RETRY,
        (FLB_OUTPUT_SPLIT_SENT | FLB_OUTPUT_SPLIT_UNKNOWN, _) => FLB_OUTPUT_SPLIT_ERROR,
        _ => classified,
    }
}
