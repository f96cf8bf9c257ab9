//! The units that one attempt has to send, in the order in which it sends them.
//!
//! Their places in that order are *slots*, numbered from 0. A request is a range of slots, so
//! units that lie scattered in the chunk, such as one tenant's, can share one.

use std::ops::Range;

use crate::alloc::{NoMemory, TryGrow};
use crate::units::Units;

pub struct Lineup<U> {
    pub units: U,
    runs: Vec<Run>,
    len: usize,
    total_weight: usize,
    largest: usize,
}

/// Neighbouring units that have neighbouring slots.
struct Run {
    slot: usize,
    unit: usize,
    weight_before: usize,
}

/// A failed range, cut up.
pub struct Halves {
    /// In order. Some may be empty.
    pub parts: [Range<usize>; 3],
    /// Whether the middle part is one unit that dwarfs the others.
    pub has_giant: bool,
}

impl<U: Units> Lineup<U> {
    pub fn new(units: U) -> Self {
        let largest = units.largest(0..units.count());
        Self { units, runs: Vec::new(), len: 0, total_weight: 0, largest }
    }

    pub fn push(&mut self, run: Range<usize>) -> Result<(), NoMemory> {
        let (slot, weight_before) = (self.len, self.total_weight);
        self.runs.try_push(Run { slot, unit: run.start, weight_before })?;
        self.len += run.len();
        self.total_weight += self.units.weight(run);
        Ok(())
    }

    /// Gives the units of `slots` further slots, at the end.
    pub fn push_again(&mut self, mut slots: Range<usize>) -> Result<(), NoMemory> {
        loop {
            let Some(run) = self.runs(slots.clone()).next() else { return Ok(()) };
            slots.start += run.len();
            self.push(run)?;
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn total_weight(&self) -> usize {
        self.total_weight
    }

    pub fn unit(&self, slot: usize) -> usize {
        let run = &self.runs[self.run_of(slot)];
        run.unit + slot - run.slot
    }

    /// The runs of units in `slots`.
    pub fn runs(&self, slots: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        (self.run_of(slots.start)..self.runs.len()).map_while(move |index| {
            let run = &self.runs[index];
            let end = self.runs.get(index + 1).map_or(self.len, |next| next.slot).min(slots.end);
            let start = run.slot.max(slots.start);
            (start < end).then(|| run.unit + start - run.slot..run.unit + end - run.slot)
        })
    }

    /// The bytes of one unit by itself.
    pub fn size(&self, slot: usize) -> usize {
        let unit = self.unit(slot);
        self.units.largest(unit..unit + 1)
    }

    pub fn weight(&self, slots: &Range<usize>) -> usize {
        self.position(slots.end) - self.position(slots.start)
    }

    /// The size of the largest unit in `slots`, if that is above `size`.
    pub fn largest_above(&self, slots: Range<usize>, size: usize) -> Option<usize> {
        if self.largest <= size {
            return None;
        }
        self.runs(slots).map(|run| self.units.largest(run)).max().filter(|&largest| largest > size)
    }

    /// The first of `slots` whose unit has more than `size` bytes.
    pub fn first_larger(&self, mut slots: Range<usize>, size: usize) -> Option<usize> {
        self.largest_above(slots.clone(), size)?;
        slots.find(|&slot| self.size(slot) > size)
    }

    /// The end of the longest start of `slots` that weighs at most `weight`. It may be empty.
    pub fn end_within(&self, slots: &Range<usize>, weight: usize) -> usize {
        let limit = self.position(slots.start).saturating_add(weight);
        if self.position(slots.end) <= limit {
            return slots.end;
        }
        let (mut low, mut high) = (slots.start, slots.end);
        while low < high {
            let middle = high - (high - low) / 2;
            if self.position(middle) <= limit {
                low = middle;
            } else {
                high = middle - 1;
            }
        }
        low
    }

    /// Cuts two or more slots in half by weight. If `isolate` allows, a unit that is a third of
    /// them is cut out on both sides instead, since it is the likeliest cause of a refusal.
    pub fn halve(&self, slots: &Range<usize>, isolate: bool) -> Halves {
        let (start, end, weight) = (slots.start, slots.end, self.weight(slots));
        let least = if slots.len() > 3 { weight / 3 } else { weight - weight / 3 };
        if isolate && let Some(giant) = self.first_larger(slots.clone(), least) {
            let parts = [start..giant, giant..giant + 1, giant + 1..end];
            return Halves { parts, has_giant: true };
        }
        let below = self.end_within(slots, weight / 2);
        let miss = |cut: usize| self.weight(&(start..cut)).abs_diff(weight / 2);
        let [low, high] = [below, below + 1].map(|cut| cut.clamp(start + 1, end - 1));
        let cut = if miss(high) < miss(low) { high } else { low };
        Halves { parts: [start..cut, cut..cut, cut..end], has_giant: false }
    }

    fn run_of(&self, slot: usize) -> usize {
        self.runs.partition_point(|run| run.slot <= slot).saturating_sub(1)
    }

    /// The weight of the slots before `slot`.
    fn position(&self, slot: usize) -> usize {
        if slot == self.len {
            return self.total_weight;
        }
        let run = &self.runs[self.run_of(slot)];
        run.weight_before + self.units.weight(run.unit..run.unit + slot - run.slot)
    }
}
