//! Finds out whether the size of a failed request was to blame.
//!
//! It was, once all its units have been accepted in smaller requests. If one of them fails alone,
//! that unit explains the failure instead, and in an outage neither happens.

use std::ops::Range;

use crate::alloc::{NoMemory, TryGrow};
use crate::size::Size;
use crate::verdict::Cause;

/// The failures of one attempt that are not explained yet.
#[derive(Default)]
pub struct Refusals(Vec<Refusal>);

#[derive(Clone)]
pub struct Refusal {
    slots: Range<usize>,
    unaccepted: usize,
    pub cause: Cause,
    pub size: Size,
    pub weight: usize,
    /// The largest request that its units were accepted in.
    pub pieces: Size,
}

impl Refusals {
    pub fn open(
        &mut self,
        slots: &Range<usize>,
        cause: Cause,
        size: Size,
        weight: usize,
    ) -> Result<(), NoMemory> {
        let (slots, unaccepted, pieces) = (slots.clone(), slots.len(), Size::default());
        self.0.try_push(Refusal { slots, unaccepted, cause, size, weight, pieces })
    }

    /// The weight of the lightest request whose failure is not explained.
    pub fn least_weight(&self) -> Option<usize> {
        self.0.iter().map(|refusal| refusal.weight).min()
    }

    /// Whether `slot` is all that has not been accepted of some failed request.
    pub fn is_remainder(&self, slot: usize) -> bool {
        self.0.iter().any(|refusal| refusal.unaccepted == 1 && refusal.slots.contains(&slot))
    }

    /// Returns the smallest failure that size is now to blame for.
    pub fn on_accepted(&mut self, slots: &Range<usize>, size: Size) -> Option<Refusal> {
        let mut blamed: Option<Refusal> = None;
        self.0.retain_mut(|refusal| {
            let shared = overlap(&refusal.slots, slots);
            if shared > 0 {
                refusal.unaccepted = refusal.unaccepted.saturating_sub(shared);
                refusal.pieces = refusal.pieces.max(size);
            }
            if refusal.unaccepted == 0 && blamed.as_ref().is_none_or(|b| refusal.weight < b.weight)
            {
                blamed = Some(refusal.clone());
            }
            refusal.unaccepted > 0
        });
        blamed
    }

    /// These slots will not be accepted in this attempt, which explains any failure with them.
    pub fn on_set_aside(&mut self, slots: &Range<usize>) {
        self.0.retain(|refusal| overlap(&refusal.slots, slots) == 0);
    }

    /// A limit has been learned, which explains the failures of requests at least this heavy.
    pub fn on_learned(&mut self, weight: usize) {
        self.0.retain(|refusal| refusal.weight < weight);
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> usize {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}
