//! When a pull starts, and how many messages it asks for.
//!
//! Unless the user fixes their number, each reply that suggests a backlog allows one more pull in
//! flight and each other reply one fewer, so that an idle subscription ends with one.

use std::time::{Duration, Instant};

use super::pace::Pace;
use crate::config::input::Config;

/// The most pulls in flight, unless `pull_threads` is set.
pub const MAX_PULLS: usize = 16;

/// A reply with this many messages, or bytes, suggests a backlog. The service often gives far
/// fewer than it has and was asked for.
const BUSY_MESSAGES: usize = 10;
const BUSY_SIZE: usize = 100_000;

/// The least wait after an empty pull, so that no setting makes a busy loop.
const SHORTEST_WAIT: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Demand {
    pace: Pace,
    in_flight: usize,
    /// The messages that those pulls ask for.
    asked: usize,
    /// How many may be in flight beside the first.
    extra: usize,
    last_size: usize,
    /// The replies in a row that were empty.
    empty: u32,
}

/// What is held already.
pub struct Stock {
    pub messages: usize,
    /// The messages, and their bytes, that wait to be decoded.
    pub waiting: (usize, usize),
}

impl Demand {
    /// Returns how many messages a pull is to ask for, if one may start.
    pub fn start(&mut self, config: &Config, stock: Stock, now: Instant) -> Option<usize> {
        let pulls = config.pull_threads.unwrap_or(1 + self.extra);
        let room = config.max_outstanding_messages.saturating_sub(stock.messages + self.asked);
        let (waiting, waiting_size) = stock.waiting;
        // A round of pulls may wait, so that the network and the decoder work at the same time.
        let wanted = self.in_flight < pulls
            && room >= if self.in_flight == 0 { 1 } else { config.max_messages }
            && waiting <= pulls * config.max_messages
            && waiting_size + self.in_flight * self.last_size <= config.max_outstanding_bytes / 4;
        (wanted && self.pace.is_due(now)).then(|| {
            let count = room.min(config.max_messages);
            self.in_flight += 1;
            self.asked += count;
            count
        })
    }

    /// Ends a pull that asked for `asked` messages and got this many, of `size` bytes.
    pub fn answered(
        &mut self,
        config: &Config,
        asked: usize,
        (count, size): (usize, usize),
        started: Instant,
        now: Instant,
    ) {
        self.end(asked, count >= BUSY_MESSAGES.min(asked) || size >= BUSY_SIZE);
        self.last_size = size;
        self.empty = if count == 0 { self.empty.saturating_add(1) } else { 0 };
        let wait = match count {
            0 if config.return_immediately => config.pull_interval.max(SHORTEST_WAIT),
            // The service may answer at once with nothing, even when it has messages.
            0 => (SHORTEST_WAIT * (1 << self.empty.min(16)))
                .min(config.pull_interval)
                .saturating_sub(now - started)
                .max(SHORTEST_WAIT),
            _ => Duration::ZERO,
        };
        self.pace.succeeded(now, wait);
    }

    pub fn failed(&mut self, asked: usize, now: Instant) {
        self.end(asked, false);
        self.pace.failed(now);
    }

    fn end(&mut self, asked: usize, busy: bool) {
        self.in_flight -= 1;
        self.asked -= asked;
        self.extra = if busy { self.extra + 1 } else { self.extra.saturating_sub(1) };
        self.extra = self.extra.min(MAX_PULLS - 1);
    }

    /// Lets the next pull start without a wait.
    pub fn hurry(&mut self) {
        self.pace = Pace::default();
    }
}
