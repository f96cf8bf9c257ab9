//! The settings of one flush.

use crate::flush::Keeper;
use crate::{Size, State};

/// The settings of one attempt at a chunk.
#[derive(Clone, Copy, Debug)]
pub struct Options<'a> {
    /// Shared by all flushes of one output. Without it nothing is learned or resumed.
    pub state: Option<&'a State>,
    /// Names the chunk across attempts, so that a retry resumes where the last attempt stopped.
    pub chunk_id: Option<&'a [u8]>,
    /// Chunks with the same tag are expected to format and compress alike.
    pub tag: &'a [u8],
    /// The most halvings that refusals can force on a planned request.
    pub max_depth: u32,
    /// Whether an oversized record is dropped. If not, it gets the plugin's own verdict.
    pub drop_oversized_record: bool,
    /// Whether an oversized record is first offered with its longest string shortened.
    pub truncate_oversized_record: bool,
    /// No request is larger. A record that exceeds it alone is oversized.
    pub ceiling: Size,
    /// Requests are cut to fit this, but a record that exceeds it alone is still offered.
    pub cut: Size,
    /// Whether requests are partitioned by [`Output::partition`](crate::Output::partition).
    pub partition: bool,
    /// Whether the host reads a timestamp's seconds as signed, as Fluent Bit did before v5.1.
    pub signed_seconds: bool,
    /// Whether a failure that no rule explains is tried again with fewer records.
    pub narrow: bool,
    /// The most requests that flushes sharing a state have out at once, though each may have one.
    /// With 1, as [`send`](crate::send) has it, a chunk's records are offered in order.
    pub max_in_flight: usize,
    /// Whether no record may be stored before an earlier one of its key that is still to be sent.
    /// Keys still go side by side.
    pub ordered: bool,
    /// After how many attempts in a row without progress the host gives a chunk up, or 0 if it
    /// never does or that is not known. With 1 there is no retry at all.
    pub max_attempts: u32,
    /// Whether the host is stopping and waits for this chunk, so that no record can wait for
    /// evidence against it.
    pub closing: bool,
    /// Whether a chunk with no `chunk_id` is known by its tag and bytes instead.
    pub resume_unnamed: bool,
    /// Whether a reply that denies access, such as a 401, 403 or 404, is always a passing fault. This
    /// suits records that their source keeps until they are delivered.
    pub retry_denials: bool,
    /// The journal and dead letters, which only this project's own glue has.
    #[doc(hidden)]
    pub keeper: Option<&'a dyn Keeper>,
}

impl Options<'_> {
    pub(crate) fn keeps_order(&self) -> bool {
        self.ordered || self.max_in_flight <= 1
    }

    pub(crate) const DEFAULT: Self = Self {
        state: None,
        chunk_id: None,
        tag: b"",
        max_depth: 16,
        drop_oversized_record: true,
        truncate_oversized_record: false,
        ceiling: Size::UNLIMITED,
        cut: Size::UNLIMITED,
        partition: false,
        signed_seconds: false,
        narrow: true,
        max_in_flight: 64,
        ordered: false,
        max_attempts: 0,
        closing: false,
        resume_unnamed: false,
        retry_denials: false,
        keeper: None,
    };
}

impl Default for Options<'_> {
    fn default() -> Self {
        Self::DEFAULT
    }
}
