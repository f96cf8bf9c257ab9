//! Decides whether a unit that was refused alone is at fault, or the destination is.
//!
//! An outage refuses everything for a while, and a flapping backend refuses at random. So one
//! refusal proves nothing. To rule out the first, the unit must be refused both before and after
//! another request is accepted. To rule out the second, it must be refused many times running, and
//! a destination that has been seen to change its mind needs more of both.
//!
//! A unit is oversized only if its size could explain the refusals. Until there is evidence it is
//! held, and keeps no other from being sent.

use super::ledger::Fate;
use crate::plan::{History, Ticket};
use crate::size::Size;
use crate::verdict::{Cause, Fault};

/// A backend that refuses one request in three does so ten times running once in 59,000.
const REFUSALS: u32 = 10;
/// A large unit is offered fewer times, so that its uploads add up to about this.
const UPLOAD_FOR_PROOF: usize = 2_500_000;
const LEAST_REFUSALS: u32 = 3;
const REFUSALS_IF_WAVERING: u32 = 16;
/// Where another unit has shown that the destination does refuse such units for good.
const REFUSALS_WITH_PRECEDENT: u32 = 2;
/// An acceptance between two refusals scores 2 within one attempt. Between attempts, where a
/// whole outage may have ended and another begun, it scores 1.
const CONTRAST: u32 = 2;
const CONTRAST_IF_WAVERING: u32 = 6;
/// How often one attempt offers a unit against which it can gain no evidence.
const OFFERS_IN_HOPE: u32 = 5;

/// A unit that has been refused alone.
#[derive(Clone, Debug)]
pub struct Suspect {
    pub slot: usize,
    /// The unit's own bytes, and the size of the body that was refused.
    pub bytes: usize,
    pub size: Size,
    pub fault: Fault,
    /// Whether it is what was left of a refused request, once the rest had been accepted.
    pub is_remainder: bool,
    refusals: u32,
    /// Those of this attempt.
    recent_refusals: u32,
    contrast: u32,
    /// The number of the latest request to have started when it was last refused.
    refused_at: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Guilty(Fate),
    OfferAgain,
    Wait,
}

/// The kinds of refusal that this attempt has already proved to be a unit's own fault.
#[derive(Clone, Copy, Default)]
pub struct Precedents {
    pub too_large: bool,
    pub refused: bool,
}

impl Suspect {
    pub fn new(slot: usize, bytes: usize, size: Size, fault: Fault) -> Self {
        let (refusals, recent_refusals, contrast, refused_at) = (0, 0, 0, u64::MAX);
        let is_remainder = false;
        Self {
            slot,
            bytes,
            size,
            fault,
            is_remainder,
            refusals,
            recent_refusals,
            contrast,
            refused_at,
        }
    }

    /// The same unit, in a later attempt.
    pub fn resumed(self, slot: usize) -> Self {
        Self { slot, recent_refusals: 0, ..self }
    }

    pub fn on_refused(&mut self, ticket: Ticket, size: Size, fault: Fault, history: &History) {
        if ticket.accepted_before > self.refused_at {
            self.contrast += if self.recent_refusals > 0 { 2 } else { 1 };
        }
        self.refusals = self.refusals.saturating_add(1);
        self.recent_refusals += 1;
        (self.size, self.fault, self.refused_at) = (size, fault, history.now());
    }

    /// Whether size could explain its refusals. One that did not say "too large" is about size
    /// only if no request as large has been taken.
    pub fn is_outsized(&self, history: &History) -> bool {
        history.is_outsized(self.size, self.bytes)
            && (self.fault.cause == Cause::TooLarge || self.size.raw > history.largest().raw)
    }

    pub fn is_refused_in_this_attempt(&self) -> bool {
        self.recent_refusals > 0
    }

    /// Whether it has been refused both before and after an acceptance.
    pub fn stands_out(&self) -> bool {
        self.contrast > 0
    }

    /// When the unit can wait no longer, any contrast will do.
    pub fn judge(&self, history: &History, precedents: Precedents, is_last: bool) -> Finding {
        if history.is_refusing() {
            return Finding::Wait;
        }
        let (wavers, outsized) = (history.wavers(), self.is_outsized(history));
        let after = |refusals, needed, fate| {
            if refusals >= needed { Finding::Guilty(fate) } else { Finding::OfferAgain }
        };
        if outsized && self.fault.cause == Cause::TooLarge && history.has_precedent(self.size) {
            let needed = if precedents.too_large { 1 } else { REFUSALS_WITH_PRECEDENT };
            return after(self.recent_refusals, needed << u32::from(wavers), Fate::Oversized);
        }

        if outsized && self.fault.cause == Cause::TooLarge && history.has_near_precedent(self.size)
        {
            return after(self.recent_refusals, REFUSALS_IF_WAVERING, Fate::Oversized);
        }

        let can_be_guilty = outsized || self.fault.cause == Cause::Refused;
        let contrast = if wavers { CONTRAST_IF_WAVERING } else { CONTRAST - u32::from(is_last) };
        if !can_be_guilty || self.contrast < contrast {
            let has_news = history.has_accepted_since(self.refused_at);
            let has_hope = (has_news || wavers) && self.recent_refusals < OFFERS_IN_HOPE;
            let offer = has_hope || (has_news && can_be_guilty);
            return if offer { Finding::OfferAgain } else { Finding::Wait };
        }

        let needed = match (wavers, outsized) {
            (true, _) => REFUSALS_IF_WAVERING,
            (false, _) if precedents.refused && self.fault.cause == Cause::Refused => {
                2 * REFUSALS_WITH_PRECEDENT
            }
            _ => {
                ((UPLOAD_FOR_PROOF / self.size.body.max(1)) as u32).clamp(LEAST_REFUSALS, REFUSALS)
            }
        };
        after(self.refusals, needed, if outsized { Fate::Oversized } else { Fate::Rejected })
    }
}
