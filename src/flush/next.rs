//! Chooses the next request, or decides that a key has no more to send.

use super::blame::{Finding, Suspect};
use super::queue::{Piece, Role};
use super::report::Report;
use super::truncate::{Offence, Shortening};
use super::{Fate, Flush, Next, Observer, Request};
use crate::Event;
use crate::alloc::{NoMemory, TryGrow};
use crate::plan::Cut;
use crate::size::Size;
use crate::units::Units;
use crate::verdict::Cause;

/// After this many attempts in a row without progress, waiting for evidence is in vain.
const ATTEMPTS_WITHOUT_NEWS: u32 = 3;
/// After this many fruitless requests the next key is a distant one, as neighbours fail together.
const FAILURES_TO_SKIP: usize = 3;

/// Whether a held unit can wait for another attempt.
#[derive(Clone, Copy, PartialEq)]
enum Patience {
    Ample,
    /// There is no state, so a retry would send everything again and know no more.
    Forgetful,
    /// Several attempts have brought no news.
    Thin,
    /// There will be no other attempt, or the host cannot wait for one.
    Spent,
}

impl<U: Units> Flush<'_, U> {
    /// What to do next.
    #[inline(never)]
    pub fn next(&mut self, observer: &mut dyn Observer) -> Next {
        while let Some(queue) = self.prepare(observer) {
            if let Some(next) = self.or_stop(observer, |flush, _| flush.request(queue)).flatten() {
                return next;
            }
        }
        if self.in_flight > 0 && !self.marks.ended { Next::Wait } else { Next::Done }
    }

    /// Takes steps until a key has a request to make.
    #[inline(never)]
    fn prepare(&mut self, observer: &mut dyn Observer) -> Option<usize> {
        loop {
            let turn = self.turn()?;
            let queue = self.turns[turn];
            if self.or_stop(observer, |flush, observer| flush.step(turn, observer))? {
                return Some(queue);
            }
        }
    }

    /// The place among the turns of the first key that can go on now.
    fn turn(&self) -> Option<usize> {
        // A key that has had no request would lose its units for another's failures.
        let is_unbounded = self.has_no_retries() || self.options.closing || self.marks.sweeping;
        let may_request = is_unbounded || self.budget.allows_request(self.in_flight);
        let has_room = self.in_flight == 0
            || (self.budget.fruitless() == 0 || self.marks.sweeping)
                && self.state.endpoint().window.has_room(self.options.max_in_flight);
        if self.marks.stopped || !has_room {
            return None;
        }
        self.turns.iter().position(|&queue| {
            let queue = &self.queues[queue];
            let is_routine = queue.front().is_some_and(Piece::is_routine)
                && !queue.is_inquiring
                && queue.closed.is_none()
                && !queue.check.is_open()
                && !queue.check.has_missed();
            match queue.in_flight {
                0 => may_request || queue.closed.is_some(),
                _ => may_request && is_routine && !self.options.ordered,
            }
        })
    }

    /// Takes one step for a key. Returns whether it has a request to make.
    fn step(&mut self, turn: usize, observer: &mut dyn Observer) -> Result<bool, NoMemory> {
        let queue = self.turns[turn];
        let is_idle = self.queues[queue].in_flight == 0;
        if let Some(fate) = self.queues[queue].closed {
            self.wind_up(turn, fate, observer)?;
            return Ok(false);
        }
        if is_idle && self.queues[queue].check.is_open() && self.prepare_control(queue)? {
            return Ok(true);
        }
        if is_idle && self.hear_held(queue, observer)? {
            return Ok(false);
        }
        if is_idle && !self.marks.has_sought_giant && !self.options.keeps_order() {
            self.put_giant_first(queue)?;
        }
        if self.queues[queue].front().is_some() {
            return Ok(true);
        }

        let own = &mut self.queues[queue];
        if own.held.is_empty() || self.turns.len() == 1 || own.has_waited {
            self.wind_up(turn, Fate::Pending, observer)?;
        } else {
            own.has_waited = true;
            self.turns.remove(turn);
            self.turns.push_back(queue);
        }
        Ok(false)
    }

    /// A unit above the learned limit goes before the others, so that there are still requests to
    /// be accepted after its refusal.
    #[inline(never)]
    fn put_giant_first(&mut self, queue: usize) -> Result<(), NoMemory> {
        let room = self.cutter.safe_room(&self.state.endpoint());
        let queue = &mut self.queues[queue];
        let Some(front) = queue.front().filter(|piece| piece.is_routine() && room < usize::MAX)
        else {
            return Ok(());
        };
        self.marks.has_sought_giant = true;
        if let Some(giant) = self.lineup.first_larger(front.slots.clone(), room) {
            queue.take_out(giant)?;
            queue.insert_first(Piece::lone(giant, Role::Half))?;
        }
        Ok(())
    }

    /// Puts a control at the front, if there is a unit to make one of.
    #[inline(never)]
    fn prepare_control(&mut self, queue: usize) -> Result<bool, NoMemory> {
        let queue = &mut self.queues[queue];
        let (round, options) = (self.tally.attempts, &self.options);
        let Some(slot) = queue.check.choose(&self.lineup, queue.untried(), round, options) else {
            return Ok(false);
        };
        // A lone unit that comes first is as good a control, and keeps the order.
        let will_do = queue.front().is_some_and(|piece| match piece.role {
            Role::Suspect => piece.slots.start < slot && !queue.check.has_missed(),
            _ => matches!(piece.role, Role::Control | Role::Shortened(_)),
        });
        if !will_do {
            queue.take_out(slot)?;
            queue.insert_first(Piece::lone(slot, Role::Control))?;
        }
        Ok(true)
    }

    /// Acts on the smallest held unit about which there is something to do. Once that is found
    /// oversized, the larger ones need less evidence.
    #[inline(never)]
    fn hear_held(&mut self, queue: usize, observer: &mut dyn Observer) -> Result<bool, NoMemory> {
        let is_last = self.is_last() || self.has_had_no_news();
        let (held, endpoint) = (&self.queues[queue].held, self.state.endpoint());
        let findings =
            held.iter().map(|suspect| suspect.judge(&endpoint.history, self.precedents, is_last));
        let due = findings.enumerate().filter(|(_, finding)| *finding != Finding::Wait);
        let due = due.min_by_key(|(at, _)| held[*at].bytes);
        drop(endpoint);

        let is_busy = self.queues[queue].front().is_some_and(|piece| piece.role == Role::Suspect);
        let Some((at, finding)) =
            due.filter(|(_, finding)| !is_busy || *finding != Finding::OfferAgain)
        else {
            return Ok(false);
        };
        let suspect = self.queues[queue].held.swap_remove(at);
        match finding {
            Finding::Guilty(fate) => self.convict(queue, &suspect, fate, observer)?,
            _ => {
                self.queues[queue].insert_first(Piece::lone(suspect.slot, Role::Suspect))?;
                self.suspects.try_push(suspect)?;
            }
        }
        Ok(true)
    }

    #[inline(never)]
    pub(super) fn convict(
        &mut self,
        queue: usize,
        suspect: &Suspect,
        fate: Fate,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        self.queues[queue].check.on_explained();
        self.budget.on_explained();
        let is_too_large = suspect.fault.cause == Cause::TooLarge;
        self.precedents.too_large |= is_too_large;
        self.precedents.refused |= !is_too_large;
        if fate == Fate::Rejected {
            self.marks.invalid += 1;
            self.set_fate(suspect.slot..suspect.slot + 1, fate);
            return Ok(());
        }
        // A refusal that did not say so may have been for what the unit holds, and binds no other.
        let precedent = is_too_large.then_some(suspect.size);
        self.state.endpoint().history.on_oversized(precedent, suspect.bytes);
        let offence = Offence { size: suspect.size, fault: suspect.fault, is_proved: true };
        self.shorten_or_condemn(queue, suspect.slot, offence, observer)
    }

    #[inline(never)]
    pub(super) fn shorten_or_condemn(
        &mut self,
        queue: usize,
        slot: usize,
        offence: Offence,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let spare = match self.options.truncate_oversized_record {
            true => self.units().spare(self.lineup.unit(slot))?,
            false => 0,
        };
        let whole = Shortening::new(self.lineup.weight(&(slot..slot + 1)), spare, offence);
        self.shorten_further(queue, slot, &whole, offence.size, observer)
    }

    /// A body of `size` was too large with as much of the unit as `last` kept.
    #[inline(never)]
    pub(super) fn shorten_further(
        &mut self,
        queue: usize,
        slot: usize,
        last: &Shortening,
        size: Size,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let Offence { size: whole, fault, is_proved } = last.offence;
        let endpoint = self.state.endpoint();
        let own = Size { body: fault.limit.unwrap_or(usize::MAX), ..Size::UNLIMITED };
        let own = if whole.fits(own) { Size { raw: own.body, ..Size::UNLIMITED } } else { own };
        let (stated, learned) = (self.cutter.known().min(own), endpoint.learned());
        let accepted = endpoint.history.largest().body;
        drop(endpoint);
        if let Some(shorter) = last.shorter(size, stated.min(learned)) {
            return self.queues[queue].insert_first(Piece::lone(slot, Role::Shortened(shorter)));
        }

        let report = Report::new(observer, self.options.tag);
        let is_dropped = is_proved && self.options.drop_oversized_record;
        if !is_dropped && !fault.fatal {
            report.kept(whole, is_proved);
            self.set_fate(slot..slot + 1, Fate::Faulted);
        } else if is_proved {
            let limit =
                if whole.fits(self.options.ceiling) { stated } else { self.options.ceiling };
            report.oversized(whole, limit, accepted, is_dropped);
            self.set_fate(slot..slot + 1, Fate::Oversized);
            let (unit, mut buffer) = (self.lineup.unit(slot), Vec::new());
            let alone = unit..unit + 1;
            observer.event(Event::Oversized(self.units().render(&[alone], &mut buffer)?));
        } else {
            report.given_up(whole);
            self.set_fate(slot..slot + 1, Fate::Failed);
        }
        Ok(())
    }

    /// Ends a key's part in this attempt, and gives `fate` to what it has not sent.
    #[inline(never)]
    fn wind_up(
        &mut self,
        turn: usize,
        fate: Fate,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let queue = self.turns[turn];
        let mut others_wait = false;
        while let Some(piece) = self.queues[queue].pop() {
            others_wait |= !fate.is_final() && piece.role != Role::Suspect;
            if fate != Fate::Pending {
                self.set_fate(piece.slots, fate);
            }
        }
        self.queues[queue].closed = None;
        self.queues[queue].check.on_explained();

        let patience =
            if others_wait && !self.options.closing { Patience::Ample } else { self.patience() };
        while let Some(suspect) = self.queues[queue].held.pop() {
            self.release(queue, suspect, patience, observer)?;
        }
        // What was put back is a unit that is tried shortened.
        if self.queues[queue].front().is_none() {
            self.turns.remove(turn);
            if self.budget.fruitless() >= FAILURES_TO_SKIP {
                self.turns.rotate_left(self.turns.len() * 3 / 8);
            }
        }
        Ok(())
    }

    fn has_had_no_news(&self) -> bool {
        self.tally.stalls + 1 >= ATTEMPTS_WITHOUT_NEWS && !self.has_progressed()
    }

    /// For held units that are all that their key has left.
    fn patience(&self) -> Patience {
        if self.is_last() {
            Patience::Spent
        } else if self.options.state.is_none() {
            Patience::Forgetful
        } else if self.has_had_no_news() && !self.state.endpoint().history.is_refusing() {
            Patience::Thin
        } else {
            Patience::Ample
        }
    }

    /// Leaves a held unit for the retry, or gives it the plugin's verdict if waiting cannot help.
    fn release(
        &mut self,
        queue: usize,
        suspect: Suspect,
        patience: Patience,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let is_outsized = suspect.is_outsized(&self.state.endpoint().history);
        let wavers = self.state.endpoint().history.wavers();
        let is_too_large = suspect.fault.cause == Cause::TooLarge;
        let is_likely = self.units().count() == 1 || (is_outsized && self.budget.has_accepted());
        if patience == Patience::Forgetful && is_too_large && is_likely {
            return self.convict(queue, &suspect, Fate::Oversized, observer);
        }

        let is_in_vain = match patience {
            Patience::Ample => false,
            Patience::Forgetful => suspect.stands_out(),
            Patience::Thin => is_outsized || suspect.stands_out(),
            Patience::Spent => true,
        };
        let slots = suspect.slot..suspect.slot + 1;
        // The last unit of a chunk has no later acceptance to stand out against. It is lost either
        // way, and sets no precedent.
        let is_proved =
            suspect.is_remainder && suspect.fault.fatal && patience == Patience::Thin && !wavers;
        let offence = Offence { size: suspect.size, fault: suspect.fault, is_proved };
        if is_too_large && is_outsized && is_in_vain {
            self.shorten_or_condemn(queue, suspect.slot, offence, observer)?;
        } else if suspect.fault.fatal && is_too_large && is_in_vain {
            Report::new(observer, self.options.tag).given_up(suspect.size);
            self.set_fate(slots, Fate::Failed);
        } else if suspect.fault.fatal && !is_too_large {
            self.marks.invalid += usize::from(!self.marks.refused_all);
            self.set_fate(slots, Fate::Failed);
        } else if is_too_large && !self.marks.refused_all {
            Report::new(observer, self.options.tag).kept(suspect.size, false);
        }
        self.suspects.try_push(suspect)
    }

    /// Cuts a request from the front of a queue.
    #[inline(never)]
    fn request(&mut self, queue: usize) -> Result<Option<Next>, NoMemory> {
        let Some(front) = self.queues[queue].front().cloned() else {
            return Ok(None);
        };
        let cut = self.cut(&front);
        if cut.untried && self.in_flight > 0 {
            return Ok(Some(Next::Wait));
        }
        if cut.premature && !self.marks.hurried {
            return Ok(Some(Next::Pause));
        }

        let weight = self.lineup.weight(&cut.slots);
        let is_hopeless =
            self.marks.too_heavy.is_some_and(|refused| weight >= refused - refused / 10);
        if is_hopeless && cut.slots.len() > 1 && front.depth < self.options.max_depth {
            self.queues[queue].advance(cut.slots.end);
            self.halve(queue, &front.with(cut.slots), 1)?;
            return Ok(None);
        }

        let mut runs = Vec::new();
        self.lineup.runs(cut.slots.clone()).try_for_each(|run| runs.try_push(run))?;
        let repeat = runs.iter().any(|run| self.ledger.has_faulted(run.clone()));
        self.set_fate(cut.slots.clone(), Fate::InFlight);
        let own = &mut self.queues[queue];
        own.advance(cut.slots.end);
        own.in_flight += 1;
        own.is_inquiring = !front.is_routine();
        self.stats.splits += usize::from(own.front().is_some() && front.role != Role::Suspect);

        let (crowded, explores) = (self.in_flight > 0, cut.probe || cut.untried);
        self.in_flight += 1;
        self.in_flight_weight += weight;
        self.exploring += usize::from(explores);
        let mut endpoint = self.state.endpoint();
        endpoint.window.on_started(weight);
        Ok(Some(Next::Send(Request {
            queue,
            piece: front.with(cut.slots),
            runs,
            weight,
            max: cut.max,
            ticket: endpoint.history.start_request(),
            repeat,
            crowded,
            probe: cut.probe,
            explores,
        })))
    }

    fn cut(&mut self, piece: &Piece) -> Cut {
        let mut endpoint = self.state.endpoint();
        let searching = !piece.is_routine() || self.refusals.least_weight().is_some();
        if !searching && self.exploring == 0 {
            self.cutter.on_explored(&mut endpoint);
        }
        self.cutter.cut(&mut endpoint, &self.lineup, piece.slots.clone(), searching)
    }

    /// Queues two or more slots as halves, which lie `cost` deeper.
    #[inline(never)]
    pub(super) fn halve(&mut self, queue: usize, piece: &Piece, cost: u32) -> Result<(), NoMemory> {
        let depth = piece.depth + cost;
        let halves = self.lineup.halve(&piece.slots, depth < self.options.max_depth || cost == 0);
        let is_two_cuts = halves.parts.iter().all(|part| !part.is_empty());
        let depth = depth + if is_two_cuts { cost } else { 0 };
        let [before, middle, after] =
            halves.parts.map(|slots| Piece { slots, depth, role: Role::Half, again: false });

        // A giant that goes first has the acceptance of the others to stand out against.
        let queue = &mut self.queues[queue];
        if halves.has_giant && after.slots.is_empty() && !self.options.keeps_order() {
            queue.insert_first(middle)?;
        } else {
            queue.insert(middle)?;
        }
        queue.insert(before)?;
        queue.insert(after)
    }
}
