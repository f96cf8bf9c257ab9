//! What a flush tells its host, and every line that it logs. None holds record content.
//!
//! The lines are kept out of line, so that their frames are not on the stack during a request.

use std::fmt;

use log::{Log, error, info, warn};

use crate::Event;
use crate::size::{Measure, Size};
use crate::verdict::{Exceptions, Status};

/// The host of a [`Flush`](super::Flush). No lock is held while it is called.
pub trait Observer {
    /// The key, such as a tenant or topic, that `unit` belongs to, if the chunk is partitioned.
    /// `None` makes the flush a retry.
    fn key(&mut self, _unit: &[u8]) -> Option<&[u8]> {
        Some(b"")
    }

    /// Hears what happened, for metrics and dead letters.
    fn event(&mut self, _event: Event) {}

    /// Where this flush's log lines go.
    fn logger(&self) -> &dyn Log {
        log::logger()
    }
}

/// Hears nothing, and logs to the global logger.
impl Observer for () {}

pub struct Report<'a> {
    logger: &'a dyn Log,
    tag: &'a [u8],
}

impl<'a> Report<'a> {
    pub fn new(observer: &'a dyn Observer, tag: &'a [u8]) -> Self {
        Self { logger: observer.logger(), tag }
    }

    /// The tag with anything unprintable escaped, so that it cannot forge a line. It goes last,
    /// where a long one cannot push the rest off the line.
    fn tag(&self) -> impl fmt::Display {
        self.tag.escape_ascii()
    }

    #[cold]
    pub fn no_memory(&self) {
        error!(logger: self.logger, "out of memory; the chunk will be retried");
    }

    #[cold]
    pub fn no_key(&self) {
        error!(logger: self.logger, "the plugin failed to partition a record; the chunk will be retried");
    }

    #[cold]
    pub fn impossible_count(&self, records: usize, offered: usize) {
        error!(logger: self.logger, "the plugin set a body's records to {records}; it takes 1 to {offered}");
    }

    #[cold]
    pub fn malformed(&self, count: usize, offset: usize) {
        error!(
            logger: self.logger,
            "{count} malformed record(s) cannot be sent, the first at offset {offset}: tag={}",
            self.tag()
        );
    }

    #[cold]
    pub fn rejected(&self, count: usize, of: usize, exceptions: &Exceptions, requested: bool) {
        let cause = if requested { "were not stored" } else { "have nothing to send" };
        warn!(
            logger: self.logger,
            "{count} of {of} records {cause} and are dropped{}: tag={}",
            Reasons(&exceptions.reasons), self.tag()
        );
    }

    #[cold]
    pub fn invalid(&self, count: usize) {
        error!(
            logger: self.logger,
            "the destination refused {count} record(s) as invalid: tag={}",
            self.tag()
        );
    }

    #[cold]
    pub fn unexplained(&self, status: Status, size: Size) {
        let (protocol, status) = match status {
            Status::Http(status) => ("HTTP", status),
            Status::Grpc(status) => ("gRPC", status),
        };
        warn!(
            logger: self.logger,
            "{protocol} status {status} for {} records in {} bytes may be about their size, one of them, or all requests; it is not logged again",
            size.records, size.body
        );
    }

    #[cold]
    pub fn depth(&self, size: Size, max_depth: u32) {
        warn!(
            logger: self.logger,
            "{} records in {} bytes are still too large at split_max_depth {max_depth}; none is dropped, the chunk needs a retry",
            size.records, size.body
        );
    }

    #[cold]
    pub fn refusing(&self, size: Size) {
        warn!(
            logger: self.logger,
            "the destination refuses even single records ({} bytes); none is dropped, the chunk needs a retry",
            size.body
        );
    }

    #[cold]
    pub fn kept(&self, size: Size, is_proved: bool) {
        let what = if is_proved { "oversized record" } else { "record refused alone as too large" };
        warn!(logger: self.logger, "{what} waits for a retry: size={} (bytes) tag={}", size.body, self.tag());
    }

    #[cold]
    pub fn given_up(&self, size: Size) {
        warn!(
            logger: self.logger,
            "record refused alone as too large fails the chunk, as waiting cannot help: size={} (bytes) tag={}",
            size.body, self.tag()
        );
    }

    /// `limit` is one that was set or named. What was merely `accepted` is not called the limit.
    #[cold]
    pub fn oversized(&self, size: Size, limit: Size, accepted: usize, is_dropped: bool) {
        let (fate, tag) = (if is_dropped { "dropped" } else { "fails the chunk" }, self.tag());
        match size.excess(limit) {
            Some(measure) => warn!(
                logger: self.logger,
                "oversized record {fate}: size={} limit={} ({}) tag={tag}",
                size[measure], limit[measure], measure.unit()
            ),
            None => warn!(
                logger: self.logger,
                "oversized record {fate}: size={} limit=unknown (bytes; the most accepted is {accepted}) tag={tag}",
                size.body
            ),
        }
    }

    #[cold]
    pub fn truncated(&self, before: Size, after: Size) {
        warn!(
            logger: self.logger,
            "oversized record truncated: size={} sent={} (bytes) tag={}",
            before.body, after.body, self.tag()
        );
    }

    #[cold]
    pub fn limit(&self, taken: Size, bound: Size) {
        if taken == Size::UNLIMITED {
            info!(logger: self.logger, "the destination takes larger requests again; the learned limit is lifted");
        }
        for measure in Measure::ALL.into_iter().filter(|&measure| taken[measure] != usize::MAX) {
            info!(
                logger: self.logger,
                "learned a limit: the destination takes at least {} {} a request, but not {}",
                taken[measure], measure.unit(), bound[measure].saturating_add(1)
            );
        }
    }
}

struct Reasons<'a>(&'a [(String, usize)]);

impl fmt::Display for Reasons<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (at, (reason, count)) in self.0.iter().enumerate() {
            write!(f, "{}{reason}: {count}", if at == 0 { " (" } else { ", " })?;
        }
        f.write_str(if self.0.is_empty() { "" } else { ")" })
    }
}
