//! What the library asks of an output plugin.

use crate::verdict::{Answer, Cause, Exception, Exceptions, Fault, Verdict};
use crate::{Event, FlushResult, Outcome, Request, Size};

/// An output plugin, for the length of one flush.
///
/// Each request is a call to [`format`](Self::format) and, if that succeeded, at most one to
/// [`send`](Self::send) and exactly one to [`release`](Self::release).
pub trait Output {
    /// Builds the request for `records`, a well-formed chunk, and sets its sizes in `body`.
    fn format(&mut self, records: &[u8], body: &mut Body) -> Result<(), Failure>;

    /// Sends the request that was last formatted.
    fn send(&mut self, body: &mut Body) -> Outcome;

    /// A fuller verdict on the request that was last sent, as
    /// [`Destination::judge`](crate::Destination::judge) gives it. `send` then returns
    /// [`Outcome::of`] it.
    fn verdict(&mut self) -> Option<Verdict> {
        None
    }

    /// Frees the request that was last formatted.
    fn release(&mut self) {}

    /// The key of the partition, such as a tenant or topic, that `record` belongs to.
    /// `None` makes the flush a retry.
    fn partition(&mut self, _record: &[u8]) -> Option<&[u8]> {
        Some(b"")
    }

    /// Lets other flushes run for a moment, while one of them finds out what the destination
    /// takes. Returning `false` goes ahead without that knowledge.
    fn wait(&mut self) -> bool {
        false
    }

    /// Hears what happened, for metrics and dead letters.
    fn event(&mut self, _event: Event) {}

    /// Where this flush's log lines go.
    fn logger(&self) -> &dyn log::Log {
        log::logger()
    }
}

/// What the library and the output tell each other about one request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Body<'a> {
    /// Bytes on the wire.
    pub size: usize,
    /// Bytes before compression; 0 if the same.
    pub raw_size: usize,
    /// The records in the request. Lowering it ends the request there; the rest are offered again.
    pub records: usize,
    /// How many of those were left out or refused for good while the others were stored.
    /// When `format` leaves out all of them, nothing is sent.
    pub rejected: usize,
    /// The limit in bytes that a refusal named, or the plugin's own on a record that it withholds.
    pub limit: Option<usize>,
    /// A `send` that changes the sizes answers [`Outcome::Withheld`] if they exceed this.
    pub max: Size,
    /// The key that the records share, when the chunk is partitioned.
    pub key: &'a [u8],
}

impl<'a> Body<'a> {
    pub(crate) fn of(request: &Request, key: &'a [u8]) -> Self {
        Self { records: request.records(), max: request.max(), key, ..Self::default() }
    }

    /// What `outcome` and the fields of this body say together.
    pub(crate) fn verdict(&self, outcome: Outcome) -> Verdict {
        let limit = self.limit.filter(|&limit| limit > 0);
        let all = |exception| Verdict::all(self.records, exception);
        match outcome {
            Outcome::Sent if self.rejected >= self.records.max(1) => all(Exception::Rejected),
            Outcome::Sent => {
                Verdict::Stored(Exceptions { unplaced: self.rejected, ..Exceptions::default() })
            }
            Outcome::TooLarge => {
                Verdict::Failed(Fault { limit, ..Fault::new(Cause::TooLarge, true) })
            }
            Outcome::Retry => Verdict::failed(Cause::Unknown, false),
            Outcome::Error => Verdict::failed(Cause::Unknown, true),
            Outcome::Withheld => Verdict::Withheld { limit },
            Outcome::TrySmaller => Verdict::failed(Cause::Reset, false),
            Outcome::RetryLater => all(Exception::Later),
            Outcome::Invalid => Verdict::Invalid,
        }
    }

    /// The answer for a body that was given to the output to send. What was `judged` of its reply
    /// fills in the `outcome`, unless the output says something else altogether.
    pub(crate) fn answer(&self, outcome: Outcome, judged: Option<Verdict>) -> Answer {
        let verdict = match (judged, outcome) {
            (Some(Verdict::Stored(mut exceptions)), Outcome::Sent) => {
                exceptions.add_unplaced(
                    self.rejected.saturating_sub(exceptions.count(Exception::Rejected)),
                );
                Verdict::Stored(exceptions)
            }
            (Some(judged), _) if Outcome::of(&judged, self.records) == outcome => judged,
            (Some(judged), Outcome::Retry | Outcome::RetryLater) => {
                judged.amended(FlushResult::Retry, self.records)
            }
            (Some(judged), Outcome::Error) => judged.amended(FlushResult::Error, self.records),
            _ => self.verdict(outcome),
        };
        let was_empty = self.size == 0 && self.rejected >= self.records;
        let requested = !was_empty && !matches!(verdict, Verdict::Withheld { .. });
        Answer { verdict, size: self.measured(), requested, waited: true }
    }

    pub(crate) fn measured(&self) -> Size {
        Size {
            body: self.size,
            raw: if self.raw_size == 0 { self.size } else { self.raw_size },
            records: self.records,
        }
    }
}

/// Why a request could not be formatted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// For now, or the host is shutting down: the flush stops and is retried.
    Retry,
    /// For good: these records fail and the others are still sent.
    Error,
}
