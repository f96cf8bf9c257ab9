//! Reads a reply that is about a whole request, by a destination's rules and by its status.

use std::time::SystemTime;

use super::text::{after, byte_limit, number, number_after};
use crate::verdict::{Cause, Fault, Status};

/// Only this much of a reply is searched for a phrase.
const MAX_TEXT: usize = 1024 * 1024;
/// A smaller request is in the socket's buffer at once, so its size cannot explain a reset.
const MIN_RESET_SIZE: usize = 16 * 1024;

/// What comes just before the number, in the refusals that name a limit.
const NAMES_LIMIT: &[&str] = &[
    "maximum allowed content length: ",
    "request size exceeded ",
    "exceeds the limit: ",
    "exceeds maximum size ",
    "the limit is: ",
    "the allowed limit of ",
    "maxInsertRequestSize=",
    " vs. ",
];

/// What came back for a request.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reply<'a> {
    /// The HTTP status, or 0 if none came.
    pub status: u16,
    /// The gRPC status, or 0 if none came.
    pub grpc_status: u16,
    /// The body or the gRPC message, or as much of it as was read.
    pub text: &'a [u8],
    /// Whether the connection was reset.
    pub reset: bool,
    /// Whether the whole request was written. Without a status, the reply may then have been lost.
    pub uploaded: bool,
    /// Whether time ran out, while sending or while waiting.
    pub timed_out: bool,
    /// Whether the connection had been used for an earlier request.
    pub reused: bool,
    /// Whether there was more of the reply than was read.
    pub incomplete: bool,
    /// The seconds that its `Retry-After` header asks for.
    pub retry_after: Option<u32>,
}

/// A reply with this status that contains this text has this meaning.
pub struct Rule {
    pub status: Status,
    pub text: &'static str,
    pub meaning: Meaning,
}

pub enum Meaning {
    TooLarge,
    /// Too large if the number after the text is above the one after any of these.
    TooLargeIfAbove(&'static [&'static str]),
}

impl Reply<'_> {
    /// Reads the value of a `Retry-After` header, which is seconds or a date.
    pub fn seconds_to_wait(value: &[u8], now: SystemTime) -> Option<u32> {
        let value = str::from_utf8(value).ok()?.trim();
        let seconds = value.parse().ok().or_else(|| {
            let then = httpdate::parse_http_date(value).ok()?;
            Some(then.duration_since(now).map_or(0, |wait| wait.as_secs() + 1))
        })?;
        Some(seconds.try_into().unwrap_or(u32::MAX))
    }

    pub(super) fn searched(&self) -> &[u8] {
        &self.text[..self.text.len().min(MAX_TEXT)]
    }

    pub(super) fn own_status(&self) -> Status {
        if self.grpc_status == 0 {
            Status::Http(self.status)
        } else {
            Status::Grpc(self.grpc_status)
        }
    }

    pub(super) fn is_success(&self) -> bool {
        matches!(self.own_status(), Status::Http(200..=299))
    }

    /// What follows `text`, if this has the status and contains it.
    pub(super) fn matching(&self, status: Status, text: &str) -> Option<&[u8]> {
        if self.own_status() == status { after(self.searched(), text) } else { None }
    }

    /// This reply as a fault. Whether that is fatal is a guess, which the plugin's verdict replaces.
    pub(super) fn fault(&self, cause: Cause) -> Fault {
        let is_answered = self.own_status() != Status::Http(0);
        Fault {
            retry_after: self
                .retry_after
                .filter(|_| matches!(cause, Cause::Throttled | Cause::Unavailable)),
            reused: self.reused && !is_answered && !self.timed_out,
            status: is_answered.then(|| self.own_status()),
            ..Fault::new(cause, cause.is_refusal() || cause == Cause::Denied)
        }
    }

    pub(super) fn too_large(&self) -> Fault {
        let named = |prefix: &&str| byte_limit(after(self.searched(), prefix)?);
        Fault { limit: NAMES_LIMIT.iter().find_map(named), ..self.fault(Cause::TooLarge) }
    }

    /// Why a body of `size` bytes failed, when no rule applies.
    pub(super) fn cause(&self, size: usize) -> Cause {
        match self.own_status() {
            Status::Http(0) if self.timed_out => Cause::Unavailable,
            Status::Http(0) if self.uploaded => Cause::Unanswered,
            Status::Http(0) if self.reset && size >= MIN_RESET_SIZE => Cause::Reset,
            Status::Http(429) | Status::Grpc(8) => Cause::Throttled,
            Status::Http(300..=399 | 401 | 404 | 405 | 407) | Status::Grpc(5 | 12 | 16) => {
                Cause::Denied
            }
            Status::Http(408 | 500..) => Cause::Unavailable,
            Status::Http(400..=499) | Status::Grpc(3 | 7 | 9 | 11) => Cause::Refused,
            Status::Http(_) => Cause::Unknown,
            Status::Grpc(_) => Cause::Unavailable,
        }
    }
}

impl Rule {
    pub fn apply(&self, reply: &Reply) -> Option<Fault> {
        let rest = reply.matching(self.status, self.text)?;
        match self.meaning {
            Meaning::TooLarge => Some(reply.too_large()),
            Meaning::TooLargeIfAbove(maxima) => {
                let maximum =
                    maxima.iter().find_map(|prefix| number_after(reply.searched(), prefix))?;
                (number(rest)? > maximum).then(|| reply.fault(Cause::TooLarge))
            }
        }
    }
}
