//! Finds out whether a destination refuses everything, and bounds what finding out may cost.
//!
//! A failure that no rule explains may be the request's size, one unit, or everything. So single
//! units go first, as controls. If they fail too, the plugin's verdict stands. If one passes, the
//! request is halved: its size teaches a limit, or a bad unit ends up alone.

use std::ops::Range;

use crate::Options;
use crate::plan::Lineup;
use crate::units::Units;

/// Controls in one check. There are more when the units would otherwise be lost, and half as many
/// when another chunk has just found that everything is refused.
const CONTROLS: u32 = 2;
const CONTROLS_BEFORE_LOSS: u32 = 4;
/// Any unit of up to this size is as good a control as the smallest.
const VERY_SMALL: usize = 1024;
/// Requests that one attempt may make before any is accepted, whatever the number of keys.
const FRUITLESS_REQUESTS: usize = 20;
/// The same in a row, once the destination has taken something.
const FRUITLESS_REQUESTS_WHEN_UP: usize = 64;
/// Halvings in one attempt. Finding 20 bad units among 10,000 takes about 200.
const HALVINGS: u32 = 512;
/// Halvings for one chunk in all its attempts, after which the plugin's verdict stands.
const HALVINGS_IN_ALL: u32 = 8 * HALVINGS;

/// What one key's requests have met since one was last accepted.
#[derive(Default)]
pub struct Check {
    /// While controls are to be sent, the number of the latest request before the first of them.
    since: Option<u64>,
    /// Units that failed alone, and the size of the last.
    misses: u32,
    missed_size: usize,
    /// Controls that failed. A unit that failed alone before the check counts as one.
    controls: u32,
    /// Whether one of those was too small for its size to explain that.
    pub suggests_outage: bool,
    /// Requests that were given up without narrowing.
    pub failures: u32,
}

impl Check {
    pub fn is_open(&self) -> bool {
        self.since.is_some()
    }

    pub fn has_missed(&self) -> bool {
        self.misses > 0
    }

    pub fn open(&mut self, now: u64) {
        self.since.get_or_insert(now);
    }

    /// Request `number` was accepted. One from before the check says nothing about it.
    pub fn on_accepted(&mut self, number: u64) {
        if self.since.is_none_or(|since| number > since) {
            *self = Self::default();
        }
    }

    /// A unit of `size` bytes failed alone. Two in a row look like the destination's fault.
    pub fn on_missed(&mut self, size: usize, is_control: bool, is_outsized: bool, now: u64) {
        self.misses += 1;
        self.missed_size = size;
        self.controls = if is_control { self.controls + 1 } else { self.controls.max(1) };
        self.suggests_outage |= !is_outsized;
        if self.misses > 1 {
            self.open(now);
        }
    }

    /// The last unit to fail alone was at fault itself.
    pub fn on_explained(&mut self) {
        *self = Self::default();
    }

    pub fn has_failed(&self, would_lose: bool, is_known: bool) -> bool {
        let controls = if would_lose { CONTROLS_BEFORE_LOSS } else { CONTROLS };
        self.is_open() && self.controls >= controls >> u32::from(is_known)
    }

    /// Chooses the next control: the first of `untried`, and then very small ones from elsewhere.
    /// Another `round` chooses others.
    pub fn choose(
        &self,
        lineup: &Lineup<impl Units>,
        untried: impl Iterator<Item = Range<usize>> + Clone,
        round: u32,
        options: &Options,
    ) -> Option<usize> {
        let slots = untried.flatten();
        let first = slots.clone().next()?;
        if options.ordered || (self.controls == 0 && options.keeps_order()) {
            return Some(first);
        }

        let smallest = slots.clone().map(|slot| lineup.size(slot)).min()?;
        let small = VERY_SMALL.max(smallest + smallest / 16);
        let mut slots = slots.filter(|&slot| lineup.size(slot) <= small);
        // Where size may explain all so far, any small one will tell, and the first keeps order.
        if self.controls == 0 || (!self.suggests_outage && small <= self.missed_size / 2) {
            return slots.next();
        }
        // From the end, reversed bits visit the middle, the quarters, the eighths and so on.
        let count = slots.clone().count();
        let share = u128::from((self.controls - 1).wrapping_add(round).reverse_bits());
        slots.nth(count - 1 - ((count as u128 * share) >> u32::BITS) as usize)
    }
}

/// One attempt's allowance of requests that deliver nothing.
#[derive(Default)]
pub struct Budget {
    fruitless: usize,
    has_accepted: bool,
    halvings: u32,
    earlier_halvings: u32,
}

impl Budget {
    pub fn new(earlier_halvings: u32) -> Self {
        Self { earlier_halvings, ..Self::default() }
    }

    pub fn fruitless(&self) -> usize {
        self.fruitless
    }

    pub fn has_accepted(&self) -> bool {
        self.has_accepted
    }

    /// Whether another request may be made while `in_flight` may still fail.
    pub fn allows_request(&self, in_flight: usize) -> bool {
        match self.has_accepted {
            true => self.fruitless < FRUITLESS_REQUESTS_WHEN_UP,
            false => self.fruitless + in_flight < FRUITLESS_REQUESTS,
        }
    }

    pub fn allows_halving(&self) -> bool {
        self.halvings < HALVINGS && self.allows_halving_later()
    }

    pub fn allows_halving_later(&self) -> bool {
        self.halvings_in_all() < HALVINGS_IN_ALL
    }

    pub fn halvings_in_all(&self) -> u32 {
        self.earlier_halvings + self.halvings
    }

    pub fn on_halved(&mut self) {
        self.halvings += 1;
    }

    pub fn on_failed(&mut self) {
        self.fruitless += 1;
    }

    /// The failures so far were a unit's own fault.
    pub fn on_explained(&mut self) {
        self.fruitless = 0;
    }

    pub fn on_accepted(&mut self) {
        (self.fruitless, self.has_accepted) = (0, true);
    }
}
