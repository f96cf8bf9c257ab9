//! Ends an attempt, and saves what the next one has to know.

use super::blame::Suspect;
use super::progress::{Saved, Tally};
use super::queue::Queue;
use super::{Fate, Flush, Observer, Report, Stats};
use crate::alloc::{NoMemory, TryGrow};
use crate::units::Units;
use crate::{Event, FlushResult};

/// Attempts in a row without progress that use up no retry, where the destination named a time to
/// come back at, and where it did not.
const WAIVERS_ON_REQUEST: u32 = 64;
const WAIVERS: u32 = 8;
/// In an outage every control is refused. Some are remembered, so that the next are others.
const SUSPECTS_OF_AN_OUTAGE: usize = 16;
/// No destination is waited for longer than Fluent Bit's own back-off reaches by default.
const MAX_RETRY_AFTER: u32 = 2000;

impl<U: Units> Flush<'_, U> {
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
}

impl<U: Units> Drop for Flush<'_, U> {
    fn drop(&mut self) {
        // Without the memory to save it, the next attempt only starts over.
        let _ = self.end();
    }
}
