//! Learns a destination's limit, as path MTU discovery does (RFC 8899).
//!
//! The limit lies between the largest size accepted and the smallest refused. A refused probe is an
//! upload in vain and an accepted one is free, so probes climb that bracket from below, and only
//! when they would save a request. Now and then, ever more rarely, one looks above the bracket in
//! case the limit has risen. A refusal of what was accepted before starts the search over.
//!
//! A refusal does not say what was measured: bytes on the wire, inflated bytes or records. So
//! recent refusals are kept whole and blamed on the fewest measures that explain them all, and
//! the blame moves when a later request clears a measure.

use crate::size::{Measure, Size};

const KEPT_REFUSALS: usize = 6;
/// Sizes within this fraction of each other count as the same.
const SLACK: usize = 256;
/// Accepted requests between looks upward: at first, and at most.
const FIRST_LOOK_INTERVAL: u64 = 64;
const MAX_LOOK_INTERVAL: u64 = 400;

#[derive(Debug)]
pub struct Limit {
    accepted: Size,
    /// Newest first.
    refusals: [Option<Size>; KEPT_REFUSALS],
    /// The largest size not known to be refused, for the blamed measures.
    bound: Size,
    accepted_requests: u64,
    next_look: u64,
    look_interval: u64,
}

/// What the next request should be cut to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Aim {
    pub size: Size,
    /// A body that turns out larger than this is not worth sending.
    pub bound: Size,
}

impl Limit {
    pub const fn new() -> Self {
        Self {
            accepted: Size { body: 0, raw: 0, records: 0 },
            refusals: [None; KEPT_REFUSALS],
            bound: Size::UNLIMITED,
            accepted_requests: 0,
            next_look: 0,
            look_interval: FIRST_LOOK_INTERVAL,
        }
    }

    /// The largest size known to fit, for the measures that are limited.
    pub fn learned(&self) -> Size {
        self.for_blamed(|_, accepted, _| accepted)
    }

    pub fn is_known(&self) -> bool {
        self.bound != Size::UNLIMITED
    }

    /// The aim of an ordinary request.
    pub fn safe(&self) -> Aim {
        Aim {
            size: self.for_blamed(|_, accepted, bound| with_slack(accepted, bound)),
            bound: self.bound,
        }
    }

    /// The aim of a probe, if one is worth making with `available` left to send.
    pub fn probe(&mut self, available: Size) -> Option<Aim> {
        if !available.fits(self.bound) && self.accepted_requests >= self.next_look {
            self.next_look = self.accepted_requests + self.look_interval;
            self.look_interval = (self.look_interval * 4).min(MAX_LOOK_INTERVAL);
            let size = self.for_blamed(|_, _, bound| bound.saturating_add(bound / 8 + 1));
            return Some(Aim { size, bound: Size::UNLIMITED });
        }
        let size = self.for_blamed(|measure, accepted, bound| {
            with_slack(climb(available[measure], accepted, bound).unwrap_or(accepted), bound)
        });
        (size != self.safe().size).then_some(Aim { size, bound: self.bound })
    }

    pub fn has_accepted(&self, size: Size) -> bool {
        size.fits(self.accepted)
    }

    /// Returns whether as much had been refused.
    pub fn on_accepted(&mut self, size: Size) -> bool {
        self.accepted_requests += 1;
        if self.has_accepted(size) {
            return false;
        }
        let repeats = self.refusals().any(|refused| refused.fits(size));
        self.accepted = self.accepted.max(size);
        if self.refusals().any(|refused| refused.fits(self.accepted)) {
            self.refusals = [None; KEPT_REFUSALS];
        }
        self.blame();
        repeats
    }

    /// A request of size `refused` was refused, and then its records were accepted in requests
    /// no larger than `pieces`, which is smaller.
    pub fn on_refused(&mut self, refused: Size, pieces: Size) {
        if self.has_accepted(refused) {
            self.accepted = pieces;
            self.refusals = [None; KEPT_REFUSALS];
        }
        self.remember(refused);
    }

    /// The destination said that its limit on `measure` is `limit`.
    pub fn on_named(&mut self, measure: Measure, limit: usize) {
        self.accepted[measure] = limit;
        self.next_look = self.accepted_requests + MAX_LOOK_INTERVAL;
        let accepted = self.accepted;
        for slot in &mut self.refusals {
            slot.take_if(|refused| refused.fits(accepted));
        }
        self.remember(Size::from_fn(|other| if other == measure { limit + 1 } else { 0 }));
    }

    fn remember(&mut self, refused: Size) {
        let mut kept = [None; KEPT_REFUSALS];
        let telling = self.refusals().filter(|&older| !refused.fits(older));
        for (slot, size) in kept.iter_mut().zip([refused].into_iter().chain(telling)) {
            *slot = Some(size);
        }
        self.refusals = kept;
        self.blame();
    }

    fn blame(&mut self) {
        let explains = |measure: Measure, refused: Size| refused[measure] > self.accepted[measure];
        let sole = Measure::ALL
            .into_iter()
            .find(|&measure| self.refusals().all(|refused| explains(measure, refused)));
        let mut bound = Size::UNLIMITED;
        for refused in self.refusals() {
            if let Some(measure) = sole.or(refused.excess(self.accepted)) {
                bound[measure] = bound[measure].min(refused[measure] - 1);
            }
        }
        self.bound = bound;
    }

    fn refusals(&self) -> impl Iterator<Item = Size> {
        self.refusals.iter().flatten().copied()
    }

    /// `f(measure, accepted, bound)` for each blamed measure, and no limit on the others.
    fn for_blamed(&self, f: impl Fn(Measure, usize, usize) -> usize) -> Size {
        Size::from_fn(|measure| match self.bound[measure] {
            usize::MAX => usize::MAX,
            bound => f(measure, self.accepted[measure], bound),
        })
    }
}

/// A size to probe at that sends `available` in fewer requests than `accepted` does, unless it
/// is so near `bound` that a refusal would teach little.
fn climb(available: usize, accepted: usize, bound: usize) -> Option<usize> {
    let gap = bound - accepted;
    let fewer =
        available.div_ceil(accepted.max(1)).checked_sub(1).filter(|&requests| requests > 0)?;
    let size = available.div_ceil(fewer).max(accepted + gap / 3);
    (size <= bound - gap / 4 && gap > accepted / SLACK).then_some(size)
}

/// Keeps rounding from leaving out a record that fitted before.
fn with_slack(size: usize, bound: usize) -> usize {
    size + (size / SLACK).min((bound - size) / 4)
}
