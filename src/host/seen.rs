//! From what the hooks saw of a stock plugin's flush to the verdict on its request.

use crate::verdict::{Cause, Exception, FlushResult, Verdict};
use crate::{Body, Size};

/// What a stock plugin did with one request's records.
#[derive(Clone, Copy)]
pub struct Seen {
    /// What it returned.
    pub result: FlushResult,
    /// The HTTP requests that it made, or would have made had we let it.
    pub requests: usize,
    /// Whether the last of those was withheld for its size.
    pub withheld: bool,
    /// Whether it has made a body.
    pub formatted: bool,
    /// Whether it has read all of the records.
    pub exhausted: bool,
    /// If it went back for more after making a body, how many records it had passed.
    pub stopped_after: Option<usize>,
    /// The records in its body, if that is known.
    pub entries: Option<usize>,
}

pub struct Conclusion {
    pub verdict: Verdict,
    /// Records that were stored by an earlier request of the plugin's, and will be sent again.
    pub resent: usize,
}

impl Seen {
    /// Whether the plugin may send a body of `size`, after the reply that `last` is the reading of.
    pub fn admit(&mut self, last: Option<&Verdict>, size: Size, max: Size) -> bool {
        // Nothing follows a failure, as a success must not hide it.
        if self.requests > 0 && (self.withheld || !matches!(last, Some(Verdict::Stored(_)))) {
            return false;
        }
        self.requests += 1;
        self.formatted = true;
        self.withheld = !size.fits(max);
        !self.withheld
    }

    /// `last` is the reading of the last reply. Sets the records of `body` that the verdict is on.
    pub fn conclude(&self, last: Option<Verdict>, body: &mut Body) -> Conclusion {
        if self.requests == 0 {
            return Conclusion { verdict: self.without_request(body), resent: 0 };
        }
        if let Some(passed) = self.stopped_after {
            body.records = body.records.min(passed);
        }

        let mut verdict = match last {
            _ if self.withheld => Verdict::Withheld { limit: None },
            // A plugin that we stopped sees a failure.
            Some(stored @ Verdict::Stored(_)) if self.stopped_after.is_some() => stored,
            Some(reading) => reading.amended(self.result, body.records),
            None => Verdict::failed(Cause::Unknown, self.result == FlushResult::Error),
        };
        let is_settled = match &mut verdict {
            Verdict::Stored(exceptions) => {
                exceptions
                    .add_unplaced(body.records.saturating_sub(self.entries.unwrap_or(usize::MAX)));
                exceptions.count(Exception::Later) == 0
            }
            _ => false,
        };
        Conclusion {
            verdict,
            resent: if is_settled || self.requests == 1 { 0 } else { body.records },
        }
    }

    fn without_request(&self, body: &mut Body) -> Verdict {
        if self.stopped_after.is_some() {
            // It went back to format again, so the body is over a ceiling of its own.
            Verdict::Withheld { limit: None }
        } else if self.result == FlushResult::Ok || (self.exhausted && !self.formatted) {
            (body.size, body.rejected) = (0, body.records);
            Verdict::all(body.records, Exception::Rejected)
        } else {
            Verdict::failed(Cause::Unknown, self.result == FlushResult::Error)
        }
    }
}

/// Whether a failure is ours to deal with, so that the plugin is not to report records as lost.
pub fn is_ours(reading: &Verdict, is_inquiry: bool) -> bool {
    match reading {
        Verdict::Failed(fault) => {
            (is_inquiry && fault.cause == Cause::Refused)
                || fault.reused
                || matches!(fault.cause, Cause::TooLarge | Cause::Reset)
        }
        _ => false,
    }
}
