//! What Fluent Bit's engine is told of a flush, and what a flush is told of the engine.

use crate::{FlushResult, Options, Stats};

/// The circumstances of one attempt.
#[derive(Clone, Copy, Default)]
pub struct Situation {
    /// `retry_limit`, or `None` for no limit.
    pub retries: Option<u32>,
    pub is_shutting_down: bool,
    pub is_on_disk: bool,
    /// Whether the input acknowledges records to their source unless the chunk ends in a retry.
    pub is_redeliverable: bool,
    /// Whether the engine flushes one chunk at a time, to keep them in order.
    pub is_synchronous: bool,
    /// `net.max_worker_connections`, or `None` for no limit.
    pub connections: Option<usize>,
}

impl Situation {
    pub fn apply(&self, options: &mut Options) {
        // A chunk on disk is left for the next start when shutdown has used up its retries.
        let is_left = |retries| retries > 0 && self.is_shutting_down && self.is_on_disk;
        let retries = self.retries.filter(|&retries| !is_left(retries));
        options.max_attempts = retries.map_or(0, |retries| retries.saturating_add(1));
        options.closing = self.is_shutting_down && !self.is_on_disk;
        options.retry_denials = self.is_redeliverable;
        let most = if self.is_synchronous && !options.ordered { Some(1) } else { self.connections };
        options.max_in_flight = options.max_in_flight.min(most.unwrap_or(usize::MAX));
    }
}

/// The engine counts all of a chunk's records under its result. These make its counters true.
#[derive(Debug, PartialEq, Eq)]
pub struct Counts {
    /// The records that the result is about, for the engine to count.
    pub of_result: usize,
    /// The others, for us to count.
    pub sent: usize,
    pub dropped: usize,
}

impl Counts {
    pub fn new(result: FlushResult, stats: &Stats) -> Self {
        let (sent, dropped) = (stats.records_sent, stats.records_dropped + stats.records_failed);
        match result {
            FlushResult::Ok => Self { of_result: sent, sent: 0, dropped },
            FlushResult::Error => Self { of_result: dropped, sent, dropped: 0 },
            FlushResult::Retry => Self { of_result: stats.records_pending, sent, dropped },
        }
    }
}

/// What the engine's count of a chunk's attempts is to be after a retry, given what it was, or
/// `None` to let it count this one.
///
/// A chunk sent as twelve requests meets a passing fault twelve times as often, so `retry_limit`
/// counts only the attempts since the last that made progress. Where the chunk `can_be_left` for the
/// next start, no attempt is waived, since that would only hold up the shutdown.
pub fn attempts_after(stats: &Stats, before: Option<u32>, can_be_left: bool) -> Option<u32> {
    // A retry that was not resumed has only done the same work again.
    let is_remembered = before.is_none() || stats.resumed;
    match (stats.progressed, stats.waived) {
        (true, _) if is_remembered => Some(0),
        (_, true) if is_remembered && !can_be_left => Some(before.unwrap_or(0)),
        _ => None,
    }
}

/// For a user who wants a whole chunk retried if only some of its tenants fail.
pub fn retry_all(result: FlushResult, stats: &mut Stats) -> FlushResult {
    if result != FlushResult::Error || stats.records_sent == 0 {
        return result;
    }
    stats.records_pending = std::mem::take(&mut stats.records_failed);
    stats.records_resent += stats.records_sent;
    FlushResult::Retry
}
