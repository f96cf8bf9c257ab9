//! How long the glue waits, in short sleeps that let the thread's other flushes run.

use std::time::Duration;

/// A request that waits for less than this is near, however little CPU it takes.
const LEAST_WAIT: Duration = Duration::from_millis(10);

/// What a flush or a request can wait for.
#[derive(Clone, Copy)]
pub enum Awaited {
    /// That another flush finds out what the destination takes.
    Limit,
    /// That one of `net.max_worker_connections` is free.
    Connection,
}

impl Awaited {
    /// How long to sleep after having slept this long, or `None` to go on without it.
    pub fn nap(self, slept: Duration) -> Option<Duration> {
        let (nap, most) = match self {
            Self::Limit => (Duration::from_millis(10), Duration::from_secs(5)),
            Self::Connection => (Duration::from_millis(5), Duration::from_secs(60)),
        };
        (slept < most).then_some(nap)
    }
}

/// Whether the thread was mostly idle during a request, so that more of them would be faster.
pub fn is_waiting(elapsed: Duration, cpu: Duration) -> bool {
    elapsed.saturating_sub(cpu) >= LEAST_WAIT.max(cpu)
}
