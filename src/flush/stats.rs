//! What an attempt came to.

/// What one attempt did. Each record is sent, dropped, failed, pending or resumed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Requests made, refused ones included.
    pub requests: usize,
    /// Cuts made in the chunk: the times that a request ended before the records did.
    pub splits: usize,
    /// Records that the destination stored, truncated ones included.
    pub records_sent: usize,
    /// Records that were oversized, or that were rejected while their neighbours were stored.
    pub records_dropped: usize,
    /// Records that were malformed, or that were given up on the plugin's verdict.
    pub records_failed: usize,
    /// Records left for the next attempt.
    pub records_pending: usize,
    /// Records skipped because an earlier attempt settled them.
    pub records_resumed: usize,
    /// Records sent with a string shortened.
    pub records_truncated: usize,
    /// Records that an earlier attempt had settled, but the chunk changed and was started over.
    pub records_resent: usize,
    /// Whether an earlier attempt at these same bytes was remembered.
    pub resumed: bool,
    /// Whether the result is a retry whose next attempt starts further on than this one did.
    pub progressed: bool,
    /// Whether the result is a retry that made no progress, but should not count against the
    /// chunk: the destination asked us to wait, or some keys have not had their turn.
    pub waived: bool,
    /// The seconds that the destination asked us to wait before the retry, or 0.
    pub retry_after: u32,
}
