//! How many requests one output may have in flight.
//!
//! A flush may always have one, as in stock Fluent Bit. The window is for those beyond. It opens
//! only where waiting dominates, since on a near destination more connections only cost CPU.

/// Each request that waited makes room for this many more, so 64 are reached in three round trips.
const GROWTH: usize = 3;
/// No request goes beside another while the bodies in flight add up to this.
const MAX_WEIGHT: usize = 32 * 1024 * 1024;

#[derive(Debug)]
pub struct Window {
    size: usize,
    /// Past this size it grows by one, as the destination has had trouble with more.
    threshold: usize,
    in_flight: usize,
    weight: usize,
}

impl Window {
    pub const fn new() -> Self {
        Self { size: 1, threshold: usize::MAX, in_flight: 0, weight: 0 }
    }

    pub fn has_room(&self, max: usize) -> bool {
        self.in_flight < self.size.min(max) && self.weight < MAX_WEIGHT
    }

    pub fn on_started(&mut self, weight: usize) {
        self.in_flight += 1;
        self.weight += weight;
    }

    pub fn on_ended(&mut self, requests: usize, weight: usize) {
        self.in_flight -= requests;
        self.weight -= weight;
    }

    pub fn on_accepted(&mut self, waited: bool, max: usize) {
        self.size = match waited {
            true if self.size < self.threshold => self.size + GROWTH,
            true => self.size + 1,
            false => self.size - 1,
        }
        .clamp(1, max.max(1));
    }

    /// The destination throttled a request, or failed under it.
    pub fn on_strained(&mut self) {
        self.size = self.size.div_ceil(2);
        self.threshold = self.size;
    }
}
