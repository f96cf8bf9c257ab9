//! All that the flushes of one output know about their destination.

use super::history::{History, Ticket};
use super::limit::Limit;
use super::noise::Noise;
use super::ratio::Ratios;
use super::refusals::Refusal;
use super::window::Window;
use crate::size::{Measure, Size};
use crate::verdict::{Cause, Status};

/// For how many accepted requests refusals are distrusted, once they have come at random.
const NOISE_LASTS: u64 = 256;
/// Failures in a row that lower the limit, where they did not say "too large".
const FAILURES_TO_LOWER: u32 = 3;
/// Refusals in a row that teach anything, where they come at random.
const REFUSALS_THROUGH_NOISE: u32 = 6;

#[derive(Debug)]
pub struct Endpoint {
    pub history: History,
    pub window: Window,
    pub noise: Noise,
    pub(super) limit: Limit,
    pub(super) ratios: Ratios,
    /// Whether a flush is trying a size that may be refused. One at a time is enough.
    pub(super) exploring: bool,
    /// Whether the output has ended a request early, so that what it is offered is not what it sends.
    pub(super) ends_early: bool,
    /// How a request over the learned limit fails.
    symptom: Cause,
    /// The smallest of the failures that were not believed since one as large was accepted, and
    /// their number.
    doubted: Option<(Size, u32)>,
    noisy_until: u64,
    /// Whether the output compresses when it sends, so that a formatted body is not yet its size.
    compresses_late: bool,
    /// The learned limit as last logged, and as last reported to the host.
    logged: Size,
    reported: Size,
    /// The latest statuses that were logged as unexplained.
    unexplained: [Option<Status>; 8],
}

/// What came of blaming a failure on its size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lesson {
    Doubted,
    Learned,
    /// As much was accepted before, so the limit has fallen.
    Lowered,
}

impl Endpoint {
    pub const fn new() -> Self {
        Self {
            history: History::new(),
            window: Window::new(),
            noise: Noise::new(),
            limit: Limit::new(),
            ratios: Ratios::new(),
            exploring: false,
            ends_early: false,
            symptom: Cause::TooLarge,
            doubted: None,
            noisy_until: 0,
            compresses_late: false,
            logged: Size::UNLIMITED,
            reported: Size::UNLIMITED,
            unexplained: [None; 8],
        }
    }

    /// The largest size not known to be refused.
    pub fn bound(&self) -> Size {
        self.limit.safe().bound
    }

    /// The largest size known to fit, for the measures that are limited.
    pub fn learned(&self) -> Size {
        self.limit.learned()
    }

    /// Whether a probe that fails in this way has met the limit.
    pub fn is_symptom(&self, cause: Cause) -> bool {
        cause == self.symptom || cause == Cause::TooLarge
    }

    /// Whether requests have lately been refused whatever their size.
    pub fn is_noisy(&self) -> bool {
        self.history.acceptances() < self.noisy_until
    }

    pub fn compresses_late(&self) -> bool {
        self.compresses_late
    }

    pub fn on_ended_early(&mut self) {
        self.ends_early = true;
    }

    pub fn on_compressed_late(&mut self) {
        self.compresses_late = true;
    }

    /// `unit` is as [`History::on_accepted`] takes it.
    pub fn on_accepted(&mut self, ticket: Ticket, size: Size, unit: usize) {
        let was_doubted = self.doubted.take_if(|(doubted, _)| doubted.raw <= size.raw).is_some();
        if self.limit.on_accepted(size) || was_doubted {
            self.history.on_wavered();
        }
        self.history.on_accepted(ticket, size, unit);
    }

    /// All the units of a failed request have been accepted in smaller ones.
    pub fn on_blamed(&mut self, refusal: &Refusal) -> Lesson {
        let contradicts = self.limit.has_accepted(refusal.size);
        let needed = match refusal.cause {
            _ if self.is_noisy() => REFUSALS_THROUGH_NOISE,
            cause if cause != Cause::TooLarge && contradicts => FAILURES_TO_LOWER,
            _ => 1,
        };
        let (least, count) = self.doubted.take().unwrap_or((refusal.size, 0));
        if refusal.size.fits(refusal.pieces) {
            self.history.on_wavered();
            return Lesson::Doubted;
        }
        if count + 1 < needed {
            self.doubted = Some((least.min(refusal.size), count + 1));
            return Lesson::Doubted;
        }

        self.limit.on_refused(refusal.size, refusal.pieces);
        self.symptom = refusal.cause;
        if contradicts {
            self.history.on_lowered(refusal.pieces);
        }
        if contradicts { Lesson::Lowered } else { Lesson::Learned }
    }

    /// Refusals have come that no limit explains, so what earlier ones taught is void.
    pub fn on_noise(&mut self) {
        if !self.is_noisy() {
            self.limit = Limit::new();
        }
        self.noisy_until = self.history.acceptances() + NOISE_LASTS;
        self.history.on_wavered();
    }

    /// The refusal of a body of `size` named this limit. Returns whether that is believed: the
    /// body must exceed it, on a measure by which nothing lately accepted does.
    pub fn on_named(&mut self, size: Size, limit: usize) -> bool {
        let largest = self.history.largest();
        let explains = |&measure: &Measure| size[measure] > limit && largest[measure] <= limit;
        let measure = [Measure::Body, Measure::Raw].into_iter().find(explains);
        measure.inspect(|&measure| self.limit.on_named(measure, limit)).is_some()
    }

    /// Whether this status is new among those that no rule explains.
    pub fn on_unexplained(&mut self, status: Status) -> bool {
        let is_new = !self.unexplained.contains(&Some(status));
        if is_new {
            self.unexplained.rotate_right(1);
            self.unexplained[0] = Some(status);
        }
        is_new
    }

    /// The learned limit if it is new to the host, and whether it moved enough to be logged.
    pub fn news(&mut self) -> Option<(Size, bool)> {
        let learned = self.limit.learned();
        let moved = Measure::ALL.into_iter().any(|measure| {
            learned[measure].abs_diff(self.logged[measure])
                > learned[measure].min(self.logged[measure]) / 4
        });
        if self.exploring || learned == self.reported {
            return None;
        }
        self.reported = learned;
        if moved {
            self.logged = learned;
        }
        Some((learned, moved))
    }
}
