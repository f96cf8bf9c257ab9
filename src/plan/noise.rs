//! Tells refusals that come at random from those that a limit explains.
//!
//! All the flushes of an output add to the evidence, since one may meet the refusal and another the
//! acceptance that no limit could give both of.

use crate::size::Size;

/// Backends that disagree about their limit seldom do so by more than this factor.
const SPREAD: usize = 4;
/// Evidence lapses after this many acceptances with no more of it, as limits do change.
const LASTS: u32 = 32;

#[derive(Debug)]
pub struct Noise {
    /// The smallest request that has been refused, although its units were then taken.
    least_mistaken: Option<Size>,
    /// The first request whose refusal lowered the limit.
    first_lowering: Option<Size>,
    has_collapsed: bool,
    age: u32,
}

impl Noise {
    pub const fn new() -> Self {
        Self { least_mistaken: None, first_lowering: None, has_collapsed: false, age: 0 }
    }

    pub fn on_mistaken(&mut self, size: Size) {
        self.least_mistaken = self.least_mistaken.filter(|it| it.raw < size.raw).or(Some(size));
        self.age = 0;
    }

    /// A limit that falls again and again is none.
    pub fn on_lowered(&mut self, refused: Size) {
        self.has_collapsed |= is_far_below(refused, *self.first_lowering.get_or_insert(refused));
    }

    /// Whether the acceptance of a request of `size` completes the proof that there is noise.
    pub fn on_accepted(&mut self, size: Size) -> bool {
        let is_noise = self.has_collapsed
            || self.least_mistaken.is_some_and(|least| is_far_below(least, size));
        self.age += 1;
        if is_noise || self.age > LASTS {
            *self = Self::new();
        }
        is_noise
    }
}

/// By every measure, since any of them may be the limited one.
fn is_far_below(small: Size, large: Size) -> bool {
    small.fits(Size::from_fn(|measure| large[measure] / SPREAD))
}
