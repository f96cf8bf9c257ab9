//! What a destination has lately taken and refused: the evidence that blame rests on.

use crate::size::Size;

/// "Lately" is between one and two times this many accepted requests.
const LATELY: u64 = 256;
/// For how many accepted requests a destination is remembered to have changed its mind.
const WAVERING_LASTS: u64 = 1024;
/// No working destination refuses every request of less than this for its size.
const SMALL_BODY: usize = 1024;

/// A request's number, and that of the latest known to be accepted when it started.
#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub number: u64,
    pub accepted_before: u64,
}

/// The largest request by each measure, and the largest unit.
#[derive(Clone, Copy, Debug)]
struct Peak {
    size: Size,
    unit: usize,
}

impl Peak {
    const NONE: Self = Self { size: Size { body: 0, raw: 0, records: 0 }, unit: 0 };
}

#[derive(Debug)]
pub struct History {
    /// Requests are numbered from 1 as they start, since replies can overtake each other.
    started: u64,
    /// The latest to start of the requests accepted.
    accepted: u64,
    acceptances: u64,
    /// Of the acceptances in this period and in the last.
    peaks: [Peak; 2],
    /// The value of `started` when the destination last seemed to refuse everything.
    refusing_at: Option<u64>,
    /// The smallest request of one unit that has been found oversized.
    oversized: Option<Peak>,
    /// Units larger than this go alone, since one has been oversized.
    isolate_above: usize,
    wavers_until: u64,
}

impl History {
    pub const fn new() -> Self {
        Self {
            started: 0,
            accepted: 0,
            acceptances: 0,
            peaks: [Peak::NONE; 2],
            refusing_at: None,
            oversized: None,
            isolate_above: usize::MAX,
            wavers_until: 0,
        }
    }

    pub fn start_request(&mut self) -> Ticket {
        self.started += 1;
        Ticket { number: self.started, accepted_before: self.accepted }
    }

    /// The number of the latest request.
    pub fn now(&self) -> u64 {
        self.started
    }

    pub fn acceptances(&self) -> u64 {
        self.acceptances
    }

    /// Whether a request that started after `then` has been accepted.
    pub fn has_accepted_since(&self, then: u64) -> bool {
        self.accepted > then
    }

    pub fn is_refusing(&self) -> bool {
        self.refusing_at.is_some_and(|then| !self.has_accepted_since(then))
    }

    /// Whether it has lately refused and then accepted the same thing.
    pub fn wavers(&self) -> bool {
        self.acceptances < self.wavers_until
    }

    /// The largest size lately accepted, by each measure.
    pub fn largest(&self) -> Size {
        self.peaks[0].size.max(self.peaks[1].size)
    }

    /// An accepted unit that is no larger than this is no news.
    pub fn familiar_unit(&self) -> usize {
        self.peaks[0].unit.min(self.isolate_above)
    }

    pub fn isolate_above(&self) -> usize {
        self.isolate_above
    }

    /// Whether size could explain the refusal of one unit of `unit` bytes, in a body of `size`.
    pub fn is_outsized(&self, size: Size, unit: usize) -> bool {
        let (largest, largest_unit) = (self.largest(), self.peaks[0].unit.max(self.peaks[1].unit));
        if size.raw.max(size.body) < SMALL_BODY {
            return largest_unit > 0 && unit / 2 >= largest_unit;
        }
        unit > largest_unit || size.body > largest.body || size.raw > largest.raw
    }

    /// Whether a unit whose body was no larger has been found oversized.
    pub fn has_precedent(&self, size: Size) -> bool {
        self.oversized.is_some_and(|oversized| oversized.size.fits(size))
    }

    /// The same, for a unit that was at most a little larger.
    pub fn has_near_precedent(&self, size: Size) -> bool {
        self.has_precedent(Size::from_fn(|measure| {
            size[measure].saturating_add(size[measure] / 64)
        }))
    }

    /// `unit` is the size of the request's largest, or any size up to [`Self::familiar_unit`].
    pub(super) fn on_accepted(&mut self, ticket: Ticket, size: Size, unit: usize) {
        self.accepted = self.accepted.max(ticket.number);
        self.acceptances += 1;
        if self.acceptances.is_multiple_of(LATELY) {
            self.peaks = [Peak::NONE, self.peaks[0]];
        }
        let peak = &mut self.peaks[0];
        *peak = Peak { size: peak.size.max(size), unit: peak.unit.max(unit) };
        self.isolate_above = self.isolate_above.max(unit);
        self.oversized.take_if(|oversized| oversized.unit <= unit);
    }

    /// The limit has fallen, and `size` is the most that is known to fit.
    pub(super) fn on_lowered(&mut self, size: Size) {
        self.peaks = [Peak { size, unit: 0 }, Peak::NONE];
    }

    pub fn on_refusing_everything(&mut self) {
        self.refusing_at = Some(self.started);
    }

    pub fn on_wavered(&mut self) {
        self.wavers_until = self.acceptances + WAVERING_LASTS;
        self.oversized = None;
    }

    /// A unit of `unit` bytes is oversized, and so is any other whose body reaches `precedent`.
    pub fn on_oversized(&mut self, precedent: Option<Size>, unit: usize) {
        if let Some(size) = precedent.filter(|&size| !self.has_precedent(size)) {
            self.oversized = Some(Peak { size, unit });
        }
        if unit <= self.isolate_above {
            self.isolate_above = unit / 2;
        }
    }
}
