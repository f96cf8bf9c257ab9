//! Starts an attempt, from where the last one or another process left the chunk.

use std::collections::VecDeque;

use super::blame::{Precedents, Suspect};
use super::ledger::Ledger;
use super::narrow::Budget;
use super::progress::Tally;
use super::queue::{self, Piece, Role};
use super::{Flush, Keeper, Marks, Observer, Report, Shared, Stats};
use crate::alloc::{NoMemory, TryGrow, try_box};
use crate::plan::{Cutter, Lineup, Refusals, Tag};
use crate::units::Units;
use crate::{Options, State};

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

    /// Takes up what another process settled.
    #[inline(never)]
    fn recall(&mut self, keeper: &dyn Keeper, observer: &dyn Observer) {
        for (run, fate) in keeper.begin(self.units(), observer.logger()) {
            self.ledger.recall(run, fate);
        }
        self.stats.records_resumed = self.ledger.settled();
        self.stats.resumed = self.stats.records_resumed > 0;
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
}
