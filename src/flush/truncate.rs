//! Chooses how much to keep of a unit that is too large whole.

use crate::size::Size;
use crate::verdict::Fault;

/// After this many cuts by prediction, each one halves what is kept.
const PREDICTED_CUTS: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Shortening {
    /// Of the unit's spare bytes.
    pub keep: usize,
    /// The unit's other bytes.
    fixed: usize,
    cuts: u32,
    pub offence: Offence,
}

/// What is known against a whole unit.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Offence {
    pub size: Size,
    pub fault: Fault,
    /// Whether it is shown to be oversized. If not, waiting for evidence has been in vain.
    pub is_proved: bool,
}

impl Shortening {
    /// A unit of `weight` bytes with none of its `spare` ones cut yet.
    pub fn new(weight: usize, spare: usize, offence: Offence) -> Self {
        Self { keep: spare, fixed: weight.saturating_sub(spare), cuts: 0, offence }
    }

    /// The next try, now that a body of `size` was too large. `None` if nothing is left to cut.
    pub fn shorter(&self, size: Size, limit: Size) -> Option<Self> {
        let share = (limit.body as f64 / size.body as f64).min(limit.raw as f64 / size.raw as f64);
        let keep = if share < 1.0 && self.cuts < PREDICTED_CUTS {
            let excess = (self.fixed + self.keep) as f64 * (1.0 - share * 0.99);
            self.keep.saturating_sub(excess.ceil() as usize)
        } else {
            self.keep / 2
        };
        (self.keep > 0).then_some(Self { keep, cuts: self.cuts + 1, ..*self })
    }
}
