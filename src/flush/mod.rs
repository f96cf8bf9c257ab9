//! One attempt at a chunk, as a state machine with no I/O and no clock.
//!
//! This file starts and ends the attempt, `next.rs` chooses each request, and `answer.rs` and
//! `failure.rs` act on each verdict. The other files are its parts, and know nothing of it.

mod answer;
mod blame;
mod failure;
mod keeper;
mod ledger;
mod narrow;
mod next;
mod progress;
mod queue;
mod report;
mod request;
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

use crate::alloc::{NoMemory, TryGrow, try_box};
use crate::plan::{Cutter, Lineup, Refusals, Tag};
use crate::units::Units;
use crate::{Event, FlushResult, Options, State};
use blame::{Precedents, Suspect};
use ledger::Ledger;
use narrow::{Budget, Noise};
use progress::{Saved, Tally};
use queue::{Piece, Queue, Role};

/// Attempts in a row without progress that use up no retry, where the destination named a time to
/// come back at, and where it did not.
const WAIVERS_ON_REQUEST: u32 = 64;
const WAIVERS: u32 = 8;
/// In an outage every control is refused. Some are remembered, so that the next are others.
const SUSPECTS_OF_AN_OUTAGE: usize = 16;
/// No destination is waited for longer than Fluent Bit's own back-off reaches by default.
const MAX_RETRY_AFTER: u32 = 2000;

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
    noise: Noise,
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

impl<'a, U: Units> Flush<'a, U> {
    /// Prepares an attempt at `units`, such as [`Records`](crate::Records). It is on the heap,
    /// as a coroutine's stack is small.
    #[inline(never)]
    pub fn new(
        units: U,
        options: &Options<'a>,
        observer: &mut dyn Observer,
    ) -> Result<Box<[Self; 1]>, NoMemory> {
        let state = match options.state {
            Some(state) => Shared::Callers(state),
            None => Shared::Own(try_box(State::new)?),
        };
        let ledger = Ledger::new(units.count())?;
        let mut flush = try_box(|| {
            let tag = Tag::new(options.tag);
            let cutter = Cutter::new(&state.endpoint(), tag, options.ceiling, options.cut);
            Self {
                options: *options,
                state,
                lineup: Lineup::new(units),
                ledger,
                news: Vec::new(),
                queues: Vec::new(),
                turns: VecDeque::new(),
                cutter,
                refusals: Refusals::default(),
                budget: Budget::default(),
                noise: Noise::default(),
                precedents: Precedents::default(),
                suspects: Vec::new(),
                in_flight: 0,
                in_flight_weight: 0,
                exploring: 0,
                tally: Tally::default(),
                marks: Marks::default(),
                stats: Stats::default(),
            }
        })?;
        flush[0].or_stop(observer, Self::start);
        Ok(flush)
    }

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

    /// Ends the attempt. The records of a request that has not been answered stay pending.
    #[inline(never)]
    pub fn finish(&mut self, observer: &mut dyn Observer) -> (FlushResult, Stats) {
        if let Some(keeper) = self.options.keeper.filter(|_| !self.marks.ended) {
            keeper.end(self.units(), &mut self.ledger.unsettled_runs());
        }
        let saved = self.end();
        let report = Report::new(observer, self.options.tag);
        if saved.is_err() {
            report.no_memory();
        }
        if self.marks.invalid > 0 {
            report.invalid(self.marks.invalid);
        }
        let news = self.options.state.and_then(|state| state.endpoint().news());
        if let Some((limit, moved)) = news {
            if moved {
                let bound = self.state.endpoint().bound();
                report.limit(limit, bound);
            }
            observer.event(Event::Limit(limit));
        }

        let result = match self.stats.records_pending {
            0 if self.tally.failed || self.stats.records_failed > 0 => FlushResult::Error,
            0 => FlushResult::Ok,
            _ => FlushResult::Retry,
        };
        (result, self.stats)
    }

    /// Ends the attempt without reading the chunk, which may be gone. Nothing of it is kept.
    pub(crate) fn abandon(&mut self) {
        self.options.state = None;
        let _ = self.end();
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

    /// Takes up what another process settled.
    #[inline(never)]
    fn recall(&mut self, keeper: &dyn Keeper, observer: &dyn Observer) {
        for (run, fate) in keeper.begin(self.units(), observer.logger()) {
            self.ledger.recall(run, fate);
        }
        self.stats.records_resumed = self.ledger.settled();
        self.stats.resumed = self.stats.records_resumed > 0;
    }

    #[inline(never)]
    fn start(&mut self, observer: &mut dyn Observer) -> Result<(), NoMemory> {
        let suspects = self.resume();
        if let Some(keeper) = self.options.keeper.filter(|_| !self.stats.resumed) {
            self.recall(keeper, observer);
        }
        if let Some((count, offset)) = self.units().malformed().filter(|_| !self.stats.resumed) {
            self.stats.records_failed = count;
            Report::new(observer, self.options.tag).malformed(count, offset);
        }

        let queues = match self.options.partition {
            true => queue::line_up_by_key(&mut self.lineup, &self.ledger, observer)?,
            false => Some(queue::line_up(&mut self.lineup, &self.ledger)?),
        };
        let Some(queues) = queues else {
            Report::new(observer, self.options.tag).no_key();
            return Ok(());
        };
        self.turns.try_reserve_exact(queues.len())?;
        self.turns.extend(0..queues.len());
        self.queues = queues;
        if self.tally.all_too_large {
            let now = self.state.endpoint().history.now();
            self.queues.iter_mut().take(1).for_each(|queue| queue.check.open(now));
        }
        if suspects.is_empty() { Ok(()) } else { self.set_apart(&suspects) }
    }

    /// Takes up what the last attempt left, and returns its suspects.
    #[inline(never)]
    fn resume(&mut self) -> Vec<(usize, Suspect)> {
        let id =
            self.options.state.filter(|state| !state.progress().is_empty()).and_then(|_| self.id());
        let Some(saved) = id.and_then(|id| self.state.progress().take(id)) else {
            return Vec::new();
        };
        if saved.fingerprint != self.units().fingerprint() {
            let settled = saved.fates.iter().filter(|(_, fate)| fate.is_final());
            self.stats.records_resent = settled.map(|(run, _)| run.len()).sum();
            self.tally = Tally { failed: false, ..saved.tally };
            self.marks.started_over = true;
            return Vec::new();
        }

        saved.fates.into_iter().for_each(|(run, fate)| self.ledger.set(run, fate));
        (self.stats.resumed, self.stats.records_resumed) = (true, self.ledger.settled());
        self.cutter.on_resumed(saved.reach);
        self.budget = Budget::new(saved.tally.halvings);
        self.tally = saved.tally;
        saved.suspects
    }

    /// Gives each of the last attempt's suspects, which are in order, a request of its own.
    #[cold]
    fn set_apart(&mut self, suspects: &[(usize, Suspect)]) -> Result<(), NoMemory> {
        for queue in &mut self.queues {
            for slot in queue.front().map_or(0..0, |piece| piece.slots.clone()) {
                let unit = self.lineup.unit(slot);
                if let Ok(at) = suspects.binary_search_by_key(&unit, |(unit, _)| *unit) {
                    self.suspects.try_push(suspects[at].1.clone().resumed(slot))?;
                    queue.take_out(slot)?;
                    queue.insert(Piece::lone(slot, Role::Suspect))?;
                }
            }
        }
        Ok(())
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

    /// Whether an attempt that made no progress is to use up no retry.
    fn is_waived(&self) -> bool {
        let has_untried_keys = || {
            let is_untried = |queue: &Queue| {
                let first = queue.front().map(|piece| self.lineup.unit(piece.slots.start));
                first.is_some_and(|unit| self.ledger.get(unit) == Fate::Pending)
            };
            self.queues.len() > 1
                && self.queues.iter().any(is_untried)
                && self.state.endpoint().history.acceptances() > 0
        };
        let waivers = match self.stats.retry_after {
            0 if self.marks.has_deferred || has_untried_keys() => WAIVERS,
            0 => 0,
            _ => WAIVERS_ON_REQUEST,
        };
        self.tally.waivers < waivers && !self.options.closing
    }

    /// Gives up what the flush holds of the state, and saves where it stops.
    #[inline(never)]
    fn end(&mut self) -> Result<(), NoMemory> {
        if std::mem::replace(&mut self.marks.ended, true) {
            return Ok(());
        }
        self.marks.stopped = true;
        let mut endpoint = self.state.endpoint();
        self.cutter.on_explored(&mut endpoint);
        endpoint.window.on_ended(self.in_flight, self.in_flight_weight);
        drop(endpoint);

        self.stats.records_pending = self.ledger.unsettled();
        self.stats.retry_after = self.stats.retry_after.min(MAX_RETRY_AFTER);
        let Some(id) = (self.stats.records_pending > 0).then(|| self.id()).flatten() else {
            return Ok(());
        };
        if let Some(weight) = self.refusals.least_weight() {
            self.cutter.on_interrupted(weight);
        }
        let progressed = self.has_progressed();
        let waived = !progressed && self.is_waived();
        let saved = Saved {
            fingerprint: self.units().fingerprint(),
            fates: self.ledger.summary()?,
            suspects: self.suspects_to_save()?,
            reach: self.cutter.reach(),
            tally: self.next_tally(progressed, waived),
        };
        self.state.progress().put(id, saved)?;
        (self.stats.progressed, self.stats.waived) = (progressed, waived);
        Ok(())
    }

    fn next_tally(&self, progressed: bool, waived: bool) -> Tally {
        let (tally, marks) = (self.tally, &self.marks);
        let was_throttled = marks.throttles > 0 && !marks.has_accepted_several;
        let count =
            |count: u32, add: bool| if progressed { 0 } else { count.saturating_add(add.into()) };
        Tally {
            attempts: tally.attempts.wrapping_add(1),
            stalls: count(tally.stalls, !waived).min(u32::MAX - 1),
            waivers: count(tally.waivers, waived),
            throttled: if was_throttled { tally.throttled.saturating_add(1) } else { 0 },
            halvings: self.budget.halvings_in_all(),
            failed: tally.failed || self.stats.records_failed > 0,
            refused_all: marks.refused_all,
            all_too_large: marks.all_too_large,
        }
    }

    fn suspects_to_save(&self) -> Result<Vec<(usize, Suspect)>, NoMemory> {
        let endpoint = self.state.endpoint();
        let mut saved = Vec::new();
        for suspect in self.suspects.iter().chain(self.queues.iter().flat_map(|queue| &queue.held))
        {
            let unit = self.lineup.unit(suspect.slot);
            let tells = !self.marks.refused_all
                || saved.len() < SUSPECTS_OF_AN_OUTAGE
                || suspect.is_outsized(&endpoint.history);
            if tells && !self.ledger.get(unit).is_final() {
                saved.try_push((unit, suspect.clone()))?;
            }
        }
        saved.sort_unstable_by_key(|(unit, _)| *unit);
        Ok(saved)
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

impl<U: Units> Drop for Flush<'_, U> {
    fn drop(&mut self) {
        // Without the memory to save it, the next attempt only starts over.
        let _ = self.end();
    }
}
