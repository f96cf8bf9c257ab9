//! A request that a flush asks for.

use std::ops::Range;

use super::ledger::Fate;
use super::queue::Piece;
use crate::plan::Ticket;
use crate::size::Size;

/// What to do next.
#[derive(Debug)]
pub enum Next {
    /// Send this, and ask again. There is no need to wait for its answer first.
    Send(Request),
    /// Ask again once one of the outstanding requests has been answered.
    Wait,
    /// Another flush is finding out what the destination takes. Ask again in a moment, or call
    /// [`Flush::hurry`](super::Flush::hurry) to go on without that knowledge.
    Pause,
    /// Nothing is outstanding, and nothing more is to be sent in this attempt.
    Done,
}

/// Some records to format and send. Give it back to the flush with its answer.
#[derive(Debug)]
#[must_use]
pub struct Request {
    pub(super) queue: usize,
    pub(super) piece: Piece,
    pub(super) runs: Vec<Range<usize>>,
    pub(super) weight: usize,
    pub(super) max: Size,
    pub(super) ticket: Ticket,
    /// Whether any of its units has met a passing fault before.
    pub(super) repeat: bool,
    /// Whether it went beside another of this flush.
    pub(super) crowded: bool,
    pub(super) probe: bool,
    /// Whether it holds the right to try a size that may be refused.
    pub(super) explores: bool,
}

impl Request {
    /// The number of records in it.
    pub fn records(&self) -> usize {
        self.piece.slots.len()
    }

    /// Those records, by their positions in the chunk.
    pub fn runs(&self) -> &[Range<usize>] {
        &self.runs
    }

    /// A body that turns out larger than this is not to be sent, and its verdict is
    /// [`Withheld`](crate::Verdict::Withheld).
    pub fn max(&self) -> Size {
        self.max
    }

    /// Whether it is meant to explain an earlier failure. Such a request does best on a new
    /// connection, and its own failure is nothing to log.
    pub fn is_inquiry(&self) -> bool {
        !self.piece.is_routine()
    }

    /// What its units go back to if it settles nothing.
    pub(super) fn former_fate(&self) -> Fate {
        if self.repeat { Fate::Faulted } else { Fate::Pending }
    }
}
