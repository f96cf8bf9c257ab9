//! What became of a request in a word, and the events that a host hears of.

use crate::size::Size;
use crate::verdict::{Cause, Exception, Fault, Verdict};

/// What became of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Accepted.
    Sent,
    /// Refused for its size.
    TooLarge,
    /// A passing fault: the flush stops and is retried.
    Retry,
    /// Refused for good: these records fail and the others are still sent.
    Error,
    /// Not sent, because it exceeds [`Body::max`](crate::Body::max) or a ceiling of the plugin's own.
    Withheld,
    /// Failed in a way that size may explain, such as a reset. Never causes a drop.
    TrySmaller,
    /// These records need a retry, but the destination is up: the others are still sent.
    RetryLater,
    /// Refused for good because of some record that the reply does not name. The range is halved
    /// until each such record stands alone, and only those fail.
    Invalid,
}

impl Outcome {
    /// The nearest to a verdict on a request of `records`.
    pub fn of(verdict: &Verdict, records: usize) -> Self {
        match verdict {
            Verdict::Stored(exceptions) if exceptions.count(Exception::Later) >= records.max(1) => {
                Self::RetryLater
            }
            Verdict::Stored(_) => Self::Sent,
            Verdict::Withheld { .. } => Self::Withheld,
            Verdict::Invalid => Self::Invalid,
            Verdict::Failed(Fault { cause: Cause::TooLarge, .. }) => Self::TooLarge,
            Verdict::Failed(Fault { cause: Cause::Reset, .. }) => Self::TrySmaller,
            Verdict::Failed(Fault { fatal: true, .. }) => Self::Error,
            Verdict::Failed(_) | Verdict::Stop => Self::Retry,
        }
    }
}

/// Something that the host may want to count or keep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event<'a> {
    /// A request of `size` bytes was made.
    Request {
        /// What became of it.
        outcome: Outcome,
        /// Bytes on the wire.
        size: usize,
    },
    /// This record cannot be delivered. It comes as a chunk of its own, with its group.
    Oversized(&'a [u8]),
    /// The learned limit changed to this.
    Limit(Size),
}
