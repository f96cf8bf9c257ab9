//! What became of a request, and of a chunk.

use std::ops::Range;

use crate::alloc::{NoMemory, TryGrow};
use crate::size::Size;

/// The kinds of error that one reply is logged with.
const MAX_REASONS: usize = 4;

/// What the host should do with the chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushResult {
    /// Every record was sent, or dropped for a fault of its own.
    Ok,
    /// Some records failed for good. All others were sent.
    Error,
    /// Some records are still to be sent.
    Retry,
}

/// What a [`Flush`](crate::Flush) is told about a request that it asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Answer {
    /// What became of it.
    pub verdict: Verdict,
    /// The size of its body. If that ended early, the records after it are offered again.
    pub size: Size,
    /// Whether anything went to the destination.
    pub requested: bool,
    /// Whether it spent most of its time waiting, so that sending side by side would pay.
    pub waited: bool,
}

/// What became of a request's records.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The destination took the request, and stored its records but for these.
    Stored(Exceptions),
    /// It was not sent, because it exceeds [`Request::max`](crate::Request::max) or a ceiling of
    /// the plugin's own.
    Withheld {
        /// The plugin's own ceiling on one record.
        limit: Option<usize>,
    },
    /// Nothing was stored, because of some record that the reply does not name.
    Invalid,
    /// It failed as a whole.
    Failed(Fault),
    /// It was not sent, and no other is to be: the host is stopping, or has no memory.
    Stop,
}

/// The failure of a whole request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What is known of the reason.
    pub cause: Cause,
    /// Whether the plugin, left to itself, would give the records up instead of retrying them.
    pub fatal: bool,
    /// The limit in bytes that the reply named.
    pub limit: Option<usize>,
    /// The seconds that the reply asked us to wait.
    pub retry_after: Option<u32>,
    /// Whether no reply came on a connection that had been used before, and may have gone stale.
    pub reused: bool,
    /// The reply's status, for the log.
    pub status: Option<Status>,
}

/// Why a request failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The reply says that it is too large.
    TooLarge,
    /// A 400, 403 or the like: it may be the size, one record, or everything.
    Refused,
    /// The connection broke before the upload ended.
    Reset,
    /// The connection closed after the upload, with no reply. The records may be stored.
    Unanswered,
    /// A 5xx, a 408 or a timeout. The records may be stored.
    Unavailable,
    /// A 429.
    Throttled,
    /// A 401, 404 or the like, which no other choice of records would change.
    Denied,
    /// Only the plugin's verdict is known, and it stands.
    Unknown,
}

/// The status of a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// HTTP's.
    Http(u16),
    /// gRPC's, which comes under HTTP's 200.
    Grpc(u16),
}

/// Why a record was not stored while others were.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exception {
    /// It is refused for good.
    Rejected,
    /// It may be taken later.
    Later,
}

/// The records of an accepted request that were not stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Exceptions {
    /// By position in the request. A record that is in several runs gets the first one's.
    pub(crate) runs: Vec<(Range<usize>, Exception)>,
    /// How many more were rejected, at positions that are not known.
    pub(crate) unplaced: usize,
    /// The kinds of error, which hold nothing of a record, and how often each came.
    pub(crate) reasons: Vec<(String, usize)>,
    /// Whether the reply itself says so, whatever the plugin makes of it.
    pub(crate) certain: bool,
    /// Whether those that may be taken later were only turned away for the sake of the rejected
    /// ones, so that there is nothing to wait for.
    pub(crate) spoiled: bool,
}

impl Verdict {
    /// A failure of which no more is known than this.
    pub const fn failed(cause: Cause, fatal: bool) -> Self {
        Self::Failed(Fault::new(cause, fatal))
    }

    /// All of `records` have this exception.
    pub(crate) fn all(records: usize, exception: Exception) -> Self {
        let mut exceptions = Exceptions::default();
        exceptions.add(0..records, exception).map_or(Self::Stop, |()| Self::Stored(exceptions))
    }

    /// What a reply said about `records`, together with what the plugin made of it. What the reply
    /// says of each record outranks the plugin, and so does a status that is no success.
    pub(crate) fn amended(self, own: FlushResult, records: usize) -> Self {
        match (self, own) {
            (Self::Stored(Exceptions { certain: false, .. }), FlushResult::Retry) => {
                Self::all(records, Exception::Later)
            }
            (Self::Stored(Exceptions { certain: false, .. }), FlushResult::Error) => {
                Self::failed(Cause::Unknown, true)
            }
            (Self::Failed(fault), FlushResult::Ok) if fault.cause == Cause::Unknown => {
                Self::Stored(Exceptions::default())
            }
            (Self::Failed(fault), FlushResult::Retry | FlushResult::Error) => {
                Self::Failed(Fault { fatal: own == FlushResult::Error, ..fault })
            }
            (verdict, _) => verdict,
        }
    }
}

impl Fault {
    /// A fault of which no more is known than this.
    pub const fn new(cause: Cause, fatal: bool) -> Self {
        Self { cause, fatal, limit: None, retry_after: None, reused: false, status: None }
    }

    /// Whether it may be about who is asking, or where.
    pub(crate) fn is_denial(&self) -> bool {
        self.cause == Cause::Denied
            || (self.cause == Cause::Refused
                && matches!(self.status, Some(Status::Http(403) | Status::Grpc(7))))
    }
}

impl Cause {
    pub(crate) fn may_have_stored(self) -> bool {
        matches!(self, Self::Unanswered | Self::Unavailable)
    }

    /// Whether the destination looked at the request and would not have it.
    pub(crate) fn is_refusal(self) -> bool {
        matches!(self, Self::TooLarge | Self::Refused)
    }
}

impl Exceptions {
    /// Adds the records at these positions in the request, which count from 0.
    pub fn add(&mut self, records: Range<usize>, exception: Exception) -> Result<(), NoMemory> {
        match self.runs.last_mut() {
            Some((last, same))
                if *same == exception && (last.start..=last.end).contains(&records.start) =>
            {
                last.end = last.end.max(records.end);
                Ok(())
            }
            _ => self.runs.try_push((records, exception)),
        }
    }

    /// Adds records that were rejected, at positions that are not known.
    pub fn add_unplaced(&mut self, count: usize) {
        self.unplaced = self.unplaced.saturating_add(count);
    }

    /// The records that have this exception, placed or not.
    pub fn count(&self, exception: Exception) -> usize {
        let placed = self.runs.iter().filter(|(_, other)| *other == exception);
        let unplaced = if exception == Exception::Rejected { self.unplaced } else { 0 };
        placed.fold(unplaced, |sum, (run, _)| sum.saturating_add(run.len()))
    }

    /// The placed exceptions.
    pub fn runs(&self) -> &[(Range<usize>, Exception)] {
        &self.runs
    }

    /// Notes why `count` records were rejected, for the log.
    pub(crate) fn explain(&mut self, reason: &str, count: usize) -> Result<(), NoMemory> {
        if let Some((_, sum)) = self.reasons.iter_mut().find(|(other, _)| other == reason) {
            *sum = sum.saturating_add(count);
        } else if self.reasons.len() < MAX_REASONS {
            let mut own = String::new();
            own.try_reserve(reason.len())?;
            self.reasons.try_push((own + reason, count))?;
        }
        Ok(())
    }
}
