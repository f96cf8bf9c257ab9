//! Acts on the units that were refused alone: offers them again, shortens them, gives them up, or
//! leaves them for the retry. `blame.rs` weighs the evidence.

use super::blame::{Finding, Suspect};
use super::queue::{Piece, Role};
use super::truncate::{Offence, Shortening};
use super::{Fate, Flush, Observer, Report};
use crate::Event;
use crate::alloc::{NoMemory, TryGrow};
use crate::size::Size;
use crate::units::Units;
use crate::verdict::Cause;

/// After this many attempts in a row without progress, waiting for evidence is in vain.
const ATTEMPTS_WITHOUT_NEWS: u32 = 3;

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
    /// Acts on the smallest held unit about which there is something to do. Once that is found
    /// oversized, the larger ones need less evidence.
    #[inline(never)]
    pub(super) fn hear_held(
        &mut self,
        queue: usize,
        observer: &mut dyn Observer,
    ) -> Result<bool, NoMemory> {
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

    /// Ends the wait of a key's held units. `others_wait` if the key needs a retry anyway.
    pub(super) fn release_held(
        &mut self,
        queue: usize,
        others_wait: bool,
        observer: &mut dyn Observer,
    ) -> Result<(), NoMemory> {
        let patience =
            if others_wait && !self.options.closing { Patience::Ample } else { self.patience() };
        while let Some(suspect) = self.queues[queue].held.pop() {
            self.release(queue, suspect, patience, observer)?;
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
}
