//! An endpoint with a random mix of limits and faults.

use std::ops::Range;

use fastrand::Rng;
use flb_output_split::Reply;

use crate::engine::Chunk;

/// How a request fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    Status(u16),
    /// 413, with the limit in its text.
    Named,
    ResetWhileUploading,
    ResetBeforeStoring,
    ResetAfterStoring,
}

#[derive(Clone, Copy, Debug)]
pub enum Luck {
    Random,
    /// Whatever fails at random or by timing does.
    Worst,
    /// None of that does.
    Best,
}

#[derive(Clone, Debug)]
pub struct Endpoint {
    limit: Option<(usize, Failure)>,
    /// Whether a request with a bad record gets a bare 400.
    is_picky: bool,
    /// By the clock, in milliseconds.
    outages: Vec<(Range<u64>, Failure)>,
    /// One request in this many fails.
    flapping: Option<(usize, Failure)>,
    /// A connection that has been idle for this long is reset when it is next used.
    stale_after: Option<u64>,
    last_used: Option<u64>,
    luck: Luck,
    rng: Rng,
}

/// What the endpoint did with a request.
pub struct Response {
    pub stored: bool,
    reply: Reply<'static>,
    text: String,
}

impl Response {
    pub fn reply(&self) -> Reply<'_> {
        Reply { text: self.text.as_bytes(), ..self.reply }
    }
}

impl Endpoint {
    pub fn random(rng: &mut Rng) -> Self {
        use Failure::*;
        let refusals = [
            Status(413),
            Status(413),
            Named,
            Status(403),
            Status(502),
            ResetWhileUploading,
            ResetBeforeStoring,
        ];
        let faults = [
            Status(413),
            Status(400),
            Status(401),
            Status(429),
            Status(503),
            ResetBeforeStoring,
            ResetAfterStoring,
        ];
        let mut end = 0;
        let mut outage = |rng: &mut Rng| {
            let start = end + rng.u64(..20_000) * u64::from(end > 0 || rng.bool());
            end = start + 1 + (100 << rng.u32(..9));
            (start..end, faults[rng.usize(..faults.len())])
        };
        Self {
            limit: rng
                .bool()
                .then(|| (20_000 << rng.u32(..5), refusals[rng.usize(..refusals.len())])),
            is_picky: rng.usize(..5) == 0,
            outages: (0..rng.usize(..3)).map(|_| outage(rng)).collect(),
            flapping: (rng.usize(..3) == 0)
                .then(|| (rng.usize(3..10), faults[rng.usize(..faults.len())])),
            stale_after: (rng.usize(..5) == 0).then(|| rng.u64(500..4000)),
            last_used: None,
            luck: Luck::Random,
            rng: rng.fork(),
        }
    }

    /// The same endpoint, with each outage wider by `margin` on both sides.
    pub fn with(&self, luck: Luck, margin: u64) -> Self {
        let wider = |(time, failure): &(Range<u64>, Failure)| {
            (time.start.saturating_sub(margin)..time.end + margin, *failure)
        };
        Self { luck, outages: self.outages.iter().map(wider).collect(), ..self.clone() }
    }

    pub fn takes(&self, chunk: &Chunk, record: usize) -> bool {
        self.limit.is_none_or(|(limit, _)| chunk.sizes[record] <= limit)
            && !(self.is_picky && chunk.bad.contains(&record))
    }

    pub fn is_unlimited(&self) -> bool {
        self.limit.is_none()
    }

    /// Whether it always gives the same request the same answer.
    pub fn is_steady(&self) -> bool {
        self.outages.is_empty() && self.flapping.is_none()
    }

    pub fn statuses(&self) -> impl Iterator<Item = u16> {
        self.faults().filter_map(|fault| {
            if let Failure::Status(status) = fault { Some(status) } else { None }
        })
    }

    pub fn loses_replies(&self) -> bool {
        self.faults().any(|fault| fault == Failure::ResetAfterStoring)
    }

    fn faults(&self) -> impl Iterator<Item = Failure> {
        self.outages.iter().map(|(_, fault)| *fault).chain(self.flapping.map(|(_, fault)| fault))
    }

    pub fn respond(&mut self, now: u64, size: usize, has_bad: bool) -> Response {
        let idle = self.last_used.map(|then| now - then);
        let mut happens = |by_chance: &mut dyn FnMut(&mut Rng) -> bool| match self.luck {
            Luck::Random => by_chance(&mut self.rng),
            Luck::Worst => true,
            Luck::Best => false,
        };
        let is_stale = self.stale_after.is_some_and(|stale| happens(&mut |_| idle > Some(stale)));
        let flap =
            self.flapping.filter(|(period, _)| happens(&mut |rng| rng.usize(..*period) == 0));
        let refusal = self.limit.filter(|(limit, _)| size > *limit).map(|(_, failure)| failure);
        let refusal = refusal.or((self.is_picky && has_bad).then_some(Failure::Status(400)));
        // Where widened outages overlap, the one that a plugin may give up for counts.
        let outages = self.outages.iter().filter(|(time, _)| time.contains(&now));
        let outage = outages.max_by_key(|(_, failure)| {
            (*failure == Failure::Status(400), matches!(failure, Failure::Status(..429)))
        });
        let fault = outage.map(|(_, failure)| *failure).or(flap.map(|(_, failure)| failure));
        let failure = match fault {
            _ if is_stale => Some(Failure::ResetBeforeStoring),
            Some(Failure::ResetAfterStoring) => refusal.or(fault),
            _ => fault.or(refusal),
        };

        let broken =
            |uploaded| Reply { reset: true, uploaded, reused: idle.is_some(), ..Reply::default() };
        let reply = match failure {
            None => Reply { status: 200, ..Reply::default() },
            Some(Failure::Status(status)) => Reply { status, ..Reply::default() },
            Some(Failure::Named) => Reply { status: 413, ..Reply::default() },
            Some(Failure::ResetWhileUploading) => broken(false),
            Some(Failure::ResetBeforeStoring | Failure::ResetAfterStoring) => broken(true),
        };
        self.last_used = (!reply.reset).then_some(now);
        let named = self.limit.filter(|_| failure == Some(Failure::Named));
        let text = named.map(|(limit, _)| format!("Request size exceeded {limit} bytes"));
        // Luck that stores a request is not the worst.
        let is_lucky =
            matches!(self.luck, Luck::Random) && failure == Some(Failure::ResetAfterStoring);
        Response { stored: failure.is_none() || is_lucky, reply, text: text.unwrap_or_default() }
    }
}
