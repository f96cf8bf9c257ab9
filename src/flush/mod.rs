//! One attempt at a chunk, as a state machine with no I/O and no clock.
//!
//! This file has the machine's state. `start.rs` and `end.rs` begin and end the attempt, `next.rs`
//! chooses each request, `answer.rs` and `failure.rs` act on each verdict, and `held.rs` on the units
//! that were refused alone. The other files are its parts, and know nothing of it.

mod answer;
mod blame;
mod end;
mod failure;
mod held;
mod keeper;
mod ledger;
mod narrow;
mod next;
mod progress;
mod queue;
mod report;
mod request;
mod start;
mod stats;
mod truncate;

pub use keeper::Keeper;
pub use ledger::Fate;
pub use progress::ProgressTable;
pub use report::{Observer, Report};
pub use request::{Next, Request};
pub use stats::Stats;

use std::collections::VecDeque;
use std::ops::{Deref, Range};

use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use crate::alloc::{NoMemory, TryGrow};
use crate::plan::{Cutter, Lineup, Refusals};
use crate::units::Units;
use crate::{Options, State};
use blame::{Precedents, Suspect};
use ledger::Ledger;
use narrow::Budget;
use progress::Tally;
use queue::{Queue, Role};

/// One attempt at a chunk, for a caller that sends several requests at once.
///
/// Ask it what to do with [`next`](Self::next), and give each request back with
/// [`answer`](Self::answer), in any order, until it is [`Next::Done`]. Then [`finish`](Self::finish)
/// it. A flush that is dropped instead keeps its progress all the same.
pub struct Flush<'a, U: Units> {
    options: Options<'a>,
    state: Shared<'a>,
    lineup: Lineup<U>,
    ledger: Ledger,
    /// The final fates that the keeper has not heard of yet.
    news: Vec<(Range<usize>, Fate)>,
    /// One for each key, and the order in which those with work get their turns.
    queues: Vec<Queue>,
    turns: VecDeque<usize>,
    cutter: Cutter,
    refusals: Refusals,
    budget: Budget,
    precedents: Precedents,
    /// Units that were refused alone and are not held: queued, in flight, or left for a retry.
    suspects: Vec<Suspect>,
    /// The requests that are out, their weight, and how many of them try a size.
    in_flight: usize,
    in_flight_weight: usize,
    exploring: usize,
    /// Of the earlier attempts.
    tally: Tally,
    marks: Marks,
    stats: Stats,
}

/// What has happened in this attempt, beyond what [`Stats`] counts.
#[derive(Default)]
struct Marks {
    /// With no state to learn a limit, the least weight that was refused for its size.
    too_heavy: Option<usize>,
    throttles: u32,
    /// Units that were refused alone for what they hold.
    invalid: usize,
    has_accepted_several: bool,
    has_met_passing_fault: bool,
    has_sought_giant: bool,
    /// Whether the destination asked for some units to come again later.
    has_deferred: bool,
    refused_all: bool,
    all_too_large: bool,
    /// Whether what has never been offered goes out once, with no narrowing.
    sweeping: bool,
    started_over: bool,
    hurried: bool,
    stopped: bool,
    ended: bool,
}

/// The caller's state, or else one that lasts for this attempt.
enum Shared<'a> {
    Callers(&'a State),
    Own(Box<[State; 1]>),
}

impl Deref for Shared<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        match self {
            Self::Callers(state) => state,
            Self::Own(state) => &state[0],
        }
    }
}

impl<U: Units> Flush<'_, U> {
    /// The chunk's units.
    pub fn units(&self) -> &U {
        &self.lineup.units
    }

    /// The records of `request` as a well-formed chunk: a part of the original where one will do,
    /// or else a copy in `buffer`.
    pub fn render<'b>(
        &'b self,
        request: &Request,
        buffer: &'b mut Vec<u8>,
    ) -> Result<&'b [u8], NoMemory> {
        buffer.clear();
        match &request.piece.role {
            Role::Shortened(shortening) => {
                self.units().shorten(request.runs[0].start, shortening.keep, buffer)?;
                Ok(buffer)
            }
            _ => self.units().render(&request.runs, buffer),
        }
    }

    /// The key that the records of `request` share. It is empty unless the chunk is partitioned.
    pub fn key(&self, request: &Request) -> &[u8] {
        &self.queues[request.queue].key
    }

    /// Stops waiting for other flushes: there will be no more of [`Next::Pause`].
    pub fn hurry(&mut self) {
        self.marks.hurried = true;
    }

    /// Whether the output compresses when it sends, so that a formatted body is not yet its size.
    pub(crate) fn compresses_late(&self) -> bool {
        self.state.endpoint().compresses_late()
    }

    pub(crate) fn on_compressed_late(&self) {
        self.state.endpoint().on_compressed_late();
    }

    /// Runs a step. Without the memory for it, the attempt ends with what the ledger says.
    fn or_stop<T>(
        &mut self,
        observer: &mut dyn Observer,
        step: impl FnOnce(&mut Self, &mut dyn Observer) -> Result<T, NoMemory>,
    ) -> Option<T> {
        let result = step(self, observer);
        if result.is_err() {
            self.marks.stopped = true;
            Report::new(observer, self.options.tag).no_memory();
        }
        if !self.news.is_empty() {
            self.tell_keeper(observer);
        }
        result.ok()
    }

    #[inline(never)]
    fn tell_keeper(&mut self, observer: &dyn Observer) {
        self.news.sort_unstable_by_key(|(run, _)| run.start);
        if let Some(keeper) = self.options.keeper {
            let is_all = self.ledger.unsettled() == 0;
            keeper.settle(self.units(), &self.news, is_all, observer.logger());
        }
        self.news.clear();
    }

    /// What the chunk's progress is saved under, if it is.
    fn id(&self) -> Option<u128> {
        self.options.state?;
        match self.options.chunk_id {
            Some(name) => Some(xxh3_128(name)),
            None if self.options.resume_unnamed => {
                Some(xxh3_128_with_seed(self.options.tag, 0) ^ self.units().fingerprint().1)
            }
            None => None,
        }
    }

    fn has_progressed(&self) -> bool {
        !self.marks.started_over && self.ledger.settled() > self.stats.records_resumed
    }

    fn has_no_retries(&self) -> bool {
        self.options.max_attempts == 1
    }

    /// Whether what this attempt leaves pending is lost.
    fn is_last(&self) -> bool {
        let is_spent = (1..=self.tally.stalls + 1).contains(&self.options.max_attempts);
        self.options.closing || self.has_no_retries() || (is_spent && !self.has_progressed())
    }

    /// Gives `slots` a fate in the ledger, and counts them if it is final.
    fn set_fate(&mut self, slots: Range<usize>, fate: Fate) {
        match fate {
            Fate::Stored => self.stats.records_sent += slots.len(),
            Fate::Rejected => self.stats.records_dropped += slots.len(),
            Fate::Oversized if self.options.drop_oversized_record => {
                self.stats.records_dropped += slots.len();
            }
            Fate::Oversized | Fate::Failed => self.stats.records_failed += slots.len(),
            Fate::Pending | Fate::Faulted | Fate::InFlight => {}
        }
        let is_news = fate.is_final() && self.options.keeper.is_some();
        for run in self.lineup.runs(slots) {
            self.ledger.set(run.clone(), fate);
            if is_news && !run.is_empty() && self.news.try_push((run, fate)).is_err() {
                self.marks.stopped = true;
            }
        }
    }
}
