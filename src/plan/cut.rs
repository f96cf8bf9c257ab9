//! Chooses where the next request ends, from the limits that are known or learned.

use std::ops::Range;

use super::endpoint::Endpoint;
use super::limit::Aim;
use super::lineup::Lineup;
use super::ratio::{Ratio, Tag};
use crate::size::Size;
use crate::units::Units;

/// While its ratio is unknown, a chunk of up to this weight is tried whole: it may compress.
const ORDINARY_CHUNK: usize = 4 * 1024 * 1024;
/// A request below this size costs too little in vain to be worth waiting for.
const WORTH_WAITING: usize = 256 * 1024;
/// After this many new cuts in a row by measurement, each one halves.
const MEASURED_RECUTS: u32 = 2;
/// What is offered beyond the end of requests that end early may add up to this many chunks.
const SPARE_CHUNKS: usize = 4;
/// No rate limiter's burst is smaller than this.
const LEAST_BURST: usize = 4 * 1024;

/// The next request.
pub struct Cut {
    pub slots: Range<usize>,
    /// If it turns out larger than this, it is cut again instead of being sent.
    pub max: Size,
    /// Whether it is larger than the learned limit, to see if more is taken.
    pub probe: bool,
    /// Whether no limit is known, and nothing near its size has been accepted.
    pub untried: bool,
    /// Whether another flush is finding out if such a size is taken.
    pub premature: bool,
}

/// The most weight that one chunk offers at once, whatever the limit. It outlasts an attempt.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// Set by a cut that was too long. It grows back fast.
    cut: usize,
    /// Set by throttling that size may explain. It grows back slowly.
    burst: usize,
}

impl Default for Reach {
    fn default() -> Self {
        Self { cut: usize::MAX, burst: usize::MAX }
    }
}

/// One flush's view of the limits.
pub struct Cutter {
    ceiling: Size,
    /// The ceilings and the destination's own limits.
    known: Size,
    reach: Reach,
    tag: Tag,
    ratio: Ratio,
    /// Whether no body of this chunk has been measured yet.
    first: bool,
    /// Whether this flush is the one that is exploring.
    exploring: bool,
    recuts: u32,
    offered_in_vain: usize,
}

impl Cutter {
    pub fn new(endpoint: &Endpoint, tag: Tag, ceiling: Size, cut: Size) -> Self {
        Self {
            ceiling,
            known: ceiling.min(cut),
            reach: Reach::default(),
            tag,
            ratio: endpoint.ratios.get(tag),
            first: true,
            exploring: false,
            recuts: 0,
            offered_in_vain: 0,
        }
    }

    pub fn known(&self) -> Size {
        self.known
    }

    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// The most weight that is known to fit the learned limit.
    pub fn safe_room(&self, endpoint: &Endpoint) -> usize {
        self.ratio.weight_for(endpoint.limit.learned()) as usize
    }

    /// Cuts a request from the start of `slots`. A flush that is `searching` does not probe.
    pub fn cut(
        &mut self,
        endpoint: &mut Endpoint,
        lineup: &Lineup<impl Units>,
        slots: Range<usize>,
        searching: bool,
    ) -> Cut {
        if self.first {
            self.ratio = endpoint.ratios.get(self.tag);
        }
        let mut slots = self.by_known_limits(lineup, slots);
        let available = self.ratio.predict(lineup.weight(&slots), slots.len());

        let may_explore = !searching && !endpoint.exploring && slots.len() > 1;
        let probe = if may_explore { endpoint.limit.probe(available) } else { None };
        let aim = probe.unwrap_or(endpoint.limit.safe());
        let untried = !endpoint.limit.is_known()
            && !endpoint.ends_early
            && available.raw > WORTH_WAITING.max(endpoint.history.largest().raw.saturating_mul(2));
        if may_explore && (probe.is_some() || untried) {
            (self.exploring, endpoint.exploring) = (true, true);
        }

        slots.end = self.by_learned_limit(lineup, &slots, aim);
        // A unit that may be oversized goes alone, so that its refusal costs no others.
        let alone_above = endpoint.history.isolate_above().min(self.safe_room(endpoint));
        if let Some(suspect) = lineup.first_larger(slots.clone(), alone_above) {
            slots.end = suspect.max(slots.start + 1);
        }
        Cut {
            max: if slots.len() == 1 { self.ceiling } else { self.known.min(aim.bound) },
            probe: probe.is_some(),
            untried,
            premature: untried && !searching && endpoint.exploring && !self.exploring,
            slots,
        }
    }

    /// This flush has nothing more to find out, and leaves that to others.
    pub fn on_explored(&mut self, endpoint: &mut Endpoint) {
        if self.exploring {
            (self.exploring, endpoint.exploring) = (false, false);
        }
    }

    pub fn on_resumed(&mut self, reach: Reach) {
        self.reach = reach;
    }

    /// `slots` were formatted to a body of this size.
    pub fn on_measured(
        &mut self,
        endpoint: &mut Endpoint,
        lineup: &Lineup<impl Units>,
        slots: &Range<usize>,
        size: Size,
    ) {
        let weight = lineup.weight(slots);
        let outlier = slots.len() == 1 && weight / 4 > lineup.total_weight() / lineup.len();
        if size.body > 0 && !outlier {
            endpoint.ratios.update(self.tag, &mut self.ratio, weight, size, self.first);
            self.first = false;
        }
    }

    /// A request of this weight was accepted.
    pub fn on_accepted(&mut self, weight: usize) {
        self.recuts = 0;
        self.reach.cut = self.reach.cut.saturating_mul(4).max(1);
        self.reach.burst = self.reach.burst.saturating_add(weight / 4);
    }

    /// A body of this weight was over a limit that is known. Its measurement places the next cut,
    /// and the reach makes sure that the cut moves.
    pub fn on_too_long(&mut self, weight: usize) {
        self.recuts += 1;
        self.reach.cut = if self.recuts > MEASURED_RECUTS { weight / 2 } else { weight - 1 };
    }

    /// Whether cutting by measurement has had its chance since a request was last accepted.
    pub fn has_recut_enough(&self) -> bool {
        self.recuts >= MEASURED_RECUTS
    }

    /// The attempt ends before the failure of this weight is explained.
    pub fn on_interrupted(&mut self, weight: usize) {
        self.reach.cut = weight / 2;
    }

    /// The output took only `taken` of a request, and `rest` was copied or uploaded for nothing.
    /// This keeps one that always does so from costing quadratic time.
    pub fn on_offered_in_vain(&mut self, taken: usize, rest: usize, total: usize) {
        self.offered_in_vain += rest;
        if self.offered_in_vain / SPARE_CHUNKS > total {
            self.reach.cut = 2 * taken;
        }
    }

    /// A request of this weight may be more than a rate limiter ever lets through at once.
    pub fn on_over_burst(&mut self, weight: usize) {
        self.reach.burst = (weight / 2).max(LEAST_BURST);
    }

    /// The smallest requests fail too, so no failure was a matter of size.
    pub fn on_outage(&mut self) {
        self.reach = Reach::default();
    }

    fn by_known_limits(&self, lineup: &Lineup<impl Units>, slots: Range<usize>) -> Range<usize> {
        let weight = lineup.weight(&slots);
        let room = self.ratio.weight_for(self.known);
        let margin = self.ratio.margin(self.first);
        // A chunk that fits must go out as it is, so it gets the benefit of the doubt.
        let may_fit_whole = self.first
            && slots.len() == lineup.len()
            && (weight as f64 <= room * (1.0 + margin)
                || (!self.ratio.holds_for(weight) && weight <= ORDINARY_CHUNK));
        let end =
            if may_fit_whole { slots.end } else { even_end(lineup, &slots, room * (1.0 - margin)) };
        let end = end.min(lineup.end_within(&slots, self.reach.cut.min(self.reach.burst)));
        slots.start..end.min(slots.start.saturating_add(self.known.records)).max(slots.start + 1)
    }

    fn by_learned_limit(
        &self,
        lineup: &Lineup<impl Units>,
        slots: &Range<usize>,
        aim: Aim,
    ) -> usize {
        let room = self.ratio.weight_for(aim.size);
        let end = if aim.bound == Size::UNLIMITED {
            lineup.end_within(slots, room as usize)
        } else {
            let clear_of_bound =
                self.ratio.weight_for(aim.bound) * (1.0 - self.ratio.margin(self.first));
            even_end(lineup, slots, room.min(clear_of_bound))
        };
        end.min(slots.start.saturating_add(aim.size.records)).max(slots.start + 1)
    }
}

/// The end of the first of the fewest equal pieces that weigh at most `room`. Equal pieces need
/// no more requests than full ones, and leave a prediction more room to be wrong.
fn even_end(lineup: &Lineup<impl Units>, slots: &Range<usize>, room: f64) -> usize {
    let (weight, room) = (lineup.weight(slots).max(1), (room as usize).max(1));
    let share = weight / weight.div_ceil(room);
    (lineup.end_within(slots, share) + 1).min(lineup.end_within(slots, room))
}
