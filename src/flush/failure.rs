//! Acts on a request that failed as a whole: tries it again, narrows it, or gives it up.

use super::blame::Suspect;
use super::queue::{Piece, Role};
use super::report::Report;
use super::{Fate, Flush, Observer, Request};
use crate::alloc::{NoMemory, TryGrow};
use crate::size::Size;
use crate::units::Units;
use crate::verdict::{Cause, Fault};

/// Requests in a row that a key gives up before the rest follow untried: one, and four more.
const FAILURES_IN_A_ROW: u32 = 5;
/// An attempt ends at this many throttled requests.
const THROTTLES: u32 = 3;
/// After this many throttled attempts, a size that was taken before is suspected all the same.
const THROTTLED_ATTEMPTS: u32 = 2;

impl<U: Units> Flush<'_, U> {
    #[inline(never)]
    pub(super) fn on_failed(
        &mut self,
        request: &Request,
        size: Size,
        fault: Fault,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        if !(fault.cause == Cause::Unknown && fault.fatal) {
            self.budget.on_failed();
        }
        let fatal = fault.fatal && !(self.options.retry_denials && fault.is_denial());
        let fault = self.softened(Fault { fatal, ..fault });
        let mut endpoint = self.state.endpoint();
        if !fault.cause.is_refusal() && !request.probe {
            endpoint.window.on_strained();
        }
        let is_familiar = size.fits(endpoint.history.largest());
        let met_limit = request.probe && endpoint.is_symptom(fault.cause);
        let is_noise = fault.cause.is_refusal() && is_familiar && endpoint.is_noisy();
        drop(endpoint);

        let (queue, piece) = (request.queue, &request.piece);
        let may_resend =
            !(self.marks.sweeping || fault.cause.may_have_stored() && self.has_no_retries());
        let deserves_second_try = fault.reused
            || (is_noise && request.records() > 1)
            || (fault.cause == Cause::Reset && is_familiar && piece.role == Role::Fresh)
            || (request.crowded
                && self.has_no_retries()
                && !fault.cause.is_refusal()
                && !fault.fatal);
        let narrows = match fault.cause {
            Cause::TooLarge | Cause::Reset => true,
            Cause::Refused => self.options.narrow,
            Cause::Unanswered | Cause::Unavailable | Cause::Throttled => {
                let is_due = request.repeat || fault.fatal || met_limit || self.is_last();
                self.options.narrow && may_resend && (is_due || piece.role == Role::Control)
            }
            Cause::Denied | Cause::Unknown => false,
        };
        let is_unexplained =
            fault.cause == Cause::Refused || (fault.cause == Cause::Unavailable && narrows);
        let status = fault
            .status
            .filter(|&status| is_unexplained && self.state.endpoint().on_unexplained(status));
        if let Some(status) = status {
            Report::new(observer, self.options.tag).unexplained(status, size);
        }
        if let Some(seconds) = fault.retry_after {
            self.stats.retry_after = self.stats.retry_after.max(seconds.max(1));
        }
        if !fault.cause.is_refusal() && fault.cause != Cause::Reset {
            self.set_fate(piece.slots.clone(), Fate::Faulted);
        }

        if deserves_second_try && may_resend && !piece.again && fault.retry_after.is_none() {
            self.set_fate(piece.slots.clone(), request.former_fate());
            self.queues[queue].insert_first(Piece { again: true, ..piece.clone() })
        } else if let (Role::Shortened(last), true) = (&piece.role, fault.cause.is_refusal()) {
            self.shorten_further(queue, piece.slots.start, last, size, observer)
        } else if fault.cause == Cause::Throttled && narrows && request.records() > 1 {
            self.on_throttled(request, size, fault)
        } else if !narrows
            || (fault.retry_after.is_some() && !fault.fatal && !self.has_no_retries())
        {
            self.give_up(request, fault);
            Ok(())
        } else if request.records() == 1 {
            self.on_failed_alone(request, size, fault, observer)
        } else {
            self.narrow(request, size, fault, observer)
        }
    }

    /// Stock would have left the chunk for a retry at the first passing fault, and so would not
    /// have met a fatal one that follows it.
    fn softened(&mut self, fault: Fault) -> Fault {
        if fault.cause == Cause::Unknown || fault.cause == Cause::TooLarge {
            return fault;
        }
        self.marks.has_met_passing_fault |= !fault.fatal;
        let can_wait = self.marks.has_met_passing_fault && self.options.state.is_some();
        Fault { fatal: fault.fatal && (!can_wait || self.is_last()), ..fault }
    }

    /// The units of `request` get `fate`, and are not offered again in this attempt.
    pub(super) fn set_aside(&mut self, request: &Request, fate: Fate) {
        self.refusals.on_set_aside(&request.piece.slots);
        self.set_fate(request.piece.slots.clone(), fate);
    }

    /// Gives a request the plugin's verdict. The rest of its key waits for the retry with it, or
    /// is still offered if that would lose it.
    fn give_up(&mut self, request: &Request, fault: Fault) {
        let fate = if fault.fatal { Fate::Failed } else { Fate::Faulted };
        if fault.fatal {
            self.refusals.on_set_aside(&request.piece.slots);
        }
        self.set_fate(request.piece.slots.clone(), fate);

        let would_lose = fault.fatal || (self.is_last() && !self.options.ordered);
        let waits = fault.retry_after.is_some() && !self.has_no_retries();
        let queue = &mut self.queues[request.queue];
        queue.check.failures += 1;
        let goes_on = match fault.cause {
            Cause::Unknown => fault.fatal,
            Cause::Denied if !self.budget.has_accepted() => false,
            // Stock's one request would have been stored, so each piece gets its one.
            Cause::Unanswered => would_lose,
            _ => would_lose && !waits && queue.check.failures < FAILURES_IN_A_ROW,
        };
        if !goes_on {
            queue.closed = Some(if fault.fatal { Fate::Failed } else { Fate::Pending });
        }
    }

    /// Two or more units failed in a way that fewer might not.
    #[inline(never)]
    fn narrow(
        &mut self,
        request: &Request,
        size: Size,
        fault: Fault,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let (queue, piece) = (request.queue, &request.piece);
        let is_about_size = matches!(fault.cause, Cause::TooLarge | Cause::Reset);
        let mut endpoint = self.state.endpoint();
        let is_named = fault.limit.is_some_and(|limit| endpoint.on_named(size, limit));
        let met_limit = request.probe && endpoint.is_symptom(fault.cause);
        let is_surprise = size.fits(endpoint.history.largest()) && !endpoint.is_noisy();
        let now = endpoint.history.now();
        drop(endpoint);

        if is_named && !self.cutter.has_recut_enough() {
            self.cutter.on_too_long(request.weight);
            return self.queues[queue].insert(piece.clone());
        }
        if met_limit {
            self.refusals.open(&piece.slots, fault.cause, size, request.weight)?;
            self.set_fate(piece.slots.clone(), request.former_fate());
            return self.queues[queue].insert(Piece::fresh(piece.slots.clone()));
        }
        if is_about_size && piece.depth >= self.options.max_depth {
            Report::new(observer, self.options.tag).depth(size, self.options.max_depth);
            let fatal = fault.fatal && self.options.closing;
            self.give_up(request, Fault { fatal, ..fault });
            return Ok(());
        }
        if !is_about_size && !self.budget.allows_halving() {
            let waits =
                self.budget.allows_halving_later() && !self.is_last() && self.id().is_some();
            self.set_aside(
                request,
                if fault.fatal && !waits { Fate::Failed } else { Fate::Faulted },
            );
            return Ok(());
        }

        self.refusals.open(&piece.slots, fault.cause, size, request.weight)?;
        self.halve(queue, piece, is_about_size.into())?;
        if !is_about_size {
            self.budget.on_halved();
        }
        let is_first = piece.role != Role::Half;
        let needs_check = match fault.cause {
            Cause::TooLarge => is_first && is_surprise,
            Cause::Reset => false,
            _ => is_first,
        };
        let check = &mut self.queues[queue].check;
        if needs_check || check.suggests_outage && !self.budget.has_accepted() {
            check.open(now);
            self.yield_turn(queue);
        }
        Ok(())
    }

    /// Lets the other keys go first, as this one's check may take several requests.
    fn yield_turn(&mut self, queue: usize) {
        if !std::mem::replace(&mut self.queues[queue].has_yielded, true)
            && let Some(turn) = self.turns.iter().position(|&other| other == queue)
        {
            self.turns.remove(turn);
            self.turns.push_back(queue);
        }
    }

    /// Throttling is not a limit, but a request above a rate limiter's burst never passes.
    #[inline(never)]
    fn on_throttled(
        &mut self,
        request: &Request,
        size: Size,
        fault: Fault,
    ) -> Result<(), NoMemory> {
        self.marks.throttles += 1;
        let endpoint = self.state.endpoint();
        let is_familiar = size.raw - size.raw / 5 <= endpoint.history.largest().raw;
        let now = endpoint.history.now();
        drop(endpoint);
        let is_stuck =
            self.tally.throttled >= THROTTLED_ATTEMPTS && !self.marks.has_accepted_several;
        let may_be_size = !is_familiar || is_stuck;
        if may_be_size {
            self.cutter.on_over_burst(request.weight);
        }

        let waits = fault.retry_after.is_some() && !self.has_no_retries();
        if waits || self.marks.throttles >= THROTTLES || !(may_be_size || self.is_last()) {
            self.give_up(request, fault);
            return Ok(());
        }
        let queue = &mut self.queues[request.queue];
        if !self.budget.has_accepted() {
            queue.check.open(now);
        }
        queue.insert(Piece::fresh(request.piece.slots.clone()))
    }

    #[inline(never)]
    fn on_failed_alone(
        &mut self,
        request: &Request,
        size: Size,
        fault: Fault,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let (queue, slot) = (request.queue, request.piece.slots.start);
        let is_remainder = self.refusals.is_remainder(slot);
        self.refusals.on_set_aside(&request.piece.slots);
        let known = self.suspects.iter().position(|suspect| suspect.slot == slot);
        let known = known.map(|at| self.suspects.swap_remove(at));
        let mut suspect =
            known.unwrap_or_else(|| Suspect::new(slot, self.lineup.size(slot), size, fault));

        suspect.is_remainder |= is_remainder;

        let mut endpoint = self.state.endpoint();
        let is_named = fault.limit.is_some_and(|limit| endpoint.on_named(size, limit));
        let history = &endpoint.history;
        let is_news = !suspect.is_refused_in_this_attempt();
        suspect.on_refused(
            request.ticket,
            size,
            Fault { limit: fault.limit.filter(|_| is_named), ..fault },
            history,
        );
        let (is_outsized, is_known) = (suspect.is_outsized(history), history.is_refusing());
        let now = history.now();
        drop(endpoint);
        if is_named {
            return self.convict(queue, &suspect, Fate::Oversized, observer);
        }

        let own = &mut self.queues[queue];
        if is_news {
            own.check.on_missed(
                suspect.bytes,
                request.piece.role == Role::Control,
                is_outsized,
                now,
            );
        }
        if fault.cause.is_refusal() {
            own.held.try_push(suspect)?;
        } else {
            self.set_fate(slot..slot + 1, if fault.fatal { Fate::Failed } else { Fate::Faulted });
            if self.options.ordered && !fault.fatal {
                self.queues[queue].closed = Some(Fate::Pending);
            }
        }

        let would_lose = self.is_last() || (fault.fatal && fault.cause != Cause::TooLarge);
        let is_known = is_known && !self.tally.refused_all;
        let own = &self.queues[queue];
        if is_news && own.check.has_failed(would_lose, is_known) && own.untried().next().is_some() {
            self.on_refused_everything(queue, size, fault, observer);
        }
        Ok(())
    }

    /// The controls have failed too, so the plugin's verdict stands for all of a key.
    #[cold]
    fn on_refused_everything(
        &mut self,
        queue: usize,
        size: Size,
        fault: Fault,
        observer: &mut dyn Observer,
    ) {
        let is_too_large = fault.cause == Cause::TooLarge;
        if is_too_large && !self.marks.refused_all {
            Report::new(observer, self.options.tag).refusing(size);
        }
        (self.marks.refused_all, self.marks.all_too_large) = (true, is_too_large);
        self.cutter.on_outage();
        self.refusals.on_set_aside(&(0..self.lineup.len()));
        let is_last = self.is_last();
        let own = &mut self.queues[queue];
        if own.check.suggests_outage {
            self.state.endpoint().history.on_refusing_everything();
        }

        if fault.cause == Cause::Unanswered && is_last && !self.options.ordered {
            self.marks.sweeping = true;
            own.check.on_explained();
            own.retain(|piece| {
                self.ledger.get(self.lineup.unit(piece.slots.start)) == Fate::Pending
            });
        } else if fault.fatal && (!is_too_large || self.options.closing) {
            own.closed = Some(Fate::Failed);
        } else {
            own.closed = Some(if self.options.partition { Fate::Faulted } else { Fate::Pending });
        }
    }
}
