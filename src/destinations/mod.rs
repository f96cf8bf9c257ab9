//! What is known about each destination, with the user's `split_*` keys on top.

mod partial;
mod reply;
mod table;
mod text;
pub(crate) mod values;

pub(crate) use partial::ALL_STORED;
pub use reply::Reply;
pub use values::InvalidValue;

use crate::alloc::{NoMemory, TryGrow};
use crate::size::{Measure, Size, zero_as_unlimited};
use crate::verdict::{Cause, Exception, Exceptions, Status, Verdict};
use crate::{Body, FlushResult, Options, Outcome};
use partial::Partial;
use table::{EVERYWHERE, Row, Success, TABLE, Variant};

/// A destination's limits and replies, as one output is configured.
pub struct Destination {
    row: &'static Row,
    limits: Size,
    /// The ceilings that the user set, by measure. Each replaces the destination's own limit.
    ceilings: [Option<usize>; 3],
    too_large_replies: Vec<(Status, String)>,
    options: Options<'static>,
    enabled: bool,
    pass_through: bool,
}

impl Destination {
    /// The destination of the Fluent Bit output with this name. `http` suits any other service.
    pub fn new(name: &str) -> Option<Self> {
        let row = TABLE.iter().find(|row| row.name.eq_ignore_ascii_case(name))?;
        Some(Self {
            row,
            limits: row.limits,
            ceilings: [None; 3],
            too_large_replies: Vec::new(),
            options: Options::default(),
            enabled: true,
            pass_through: false,
        })
    }

    /// Takes one key of the output's configuration. Keys that do not bear on splitting are ignored.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), InvalidValue> {
        let (is, value) = (|name: &str| key.eq_ignore_ascii_case(name), value.trim());
        if is("split_on_payload_too_large") {
            self.enabled = values::switch(value)?;
        } else if is("split_max_depth") {
            self.options.max_depth = values::depth(value)?;
        } else if is("split_drop_oversized_record") {
            self.options.drop_oversized_record = values::switch(value)?;
        } else if is("split_truncate_oversized_record") {
            self.options.truncate_oversized_record = values::switch(value)?;
        } else if is("split_narrow_failures") {
            self.options.narrow = values::switch(value)?;
        } else if is("split_max_in_flight") {
            self.options.max_in_flight = values::in_flight(value)?;
        } else if is("split_too_large_reply") {
            let (status, text) = values::reply(value)?;
            self.add_too_large_reply(status, text)
                .map_err(|NoMemory| InvalidValue { takes: c"more memory than there is" })?;
        } else if let Some(measure) = Measure::ALL.into_iter().find(|measure| is(measure.key())) {
            let limit = if measure == Measure::Records {
                values::count(value)?
            } else {
                values::size(value)?
            };
            self.ceilings[measure as usize] = Some(zero_as_unlimited(limit));
        } else if let Some((_, variant)) = self.row.variant.as_ref().filter(|(key, _)| is(key)) {
            match variant {
                Variant::Limits(values, limits) if values::is_one_of(value, values) => {
                    self.limits = *limits
                }
                Variant::Limits(..) => self.limits = self.row.limits,
                Variant::PassThrough => self.pass_through = true,
            }
        }
        Ok(())
    }

    fn add_too_large_reply(&mut self, status: Status, text: &str) -> Result<(), NoMemory> {
        let mut own = String::new();
        own.try_reserve(text.len())?;
        self.too_large_replies.try_push((status, own + text))
    }

    /// Whether chunks are to go through [`send`](crate::send) at all.
    pub fn splits(&self) -> bool {
        self.enabled && !self.pass_through
    }

    /// The options that the keys and the destination's limits add up to. Where it does not
    /// [split](Self::splits), a request that fails is not tried again in parts.
    pub fn options(&self) -> Options<'static> {
        let ceiling = |measure: Measure| self.ceilings[measure as usize];
        let whole = Options { max_depth: 0, max_in_flight: 1, narrow: false, ..self.options };
        Options {
            ceiling: Size::from_fn(|measure| ceiling(measure).unwrap_or(usize::MAX)),
            cut: Size::from_fn(|measure| ceiling(measure).unwrap_or(self.limits[measure])),
            ..if self.splits() { self.options } else { whole }
        }
    }

    /// The verdict on the request for `body`, record by record where `reply` gives that, for
    /// [`Output::verdict`](crate::Output::verdict) or a [`Flush`](crate::Flush). `own` is what the
    /// plugin would make of the reply by itself, which stands where nothing better is known.
    ///
    /// It lowers `body.records` if the destination stopped reading there.
    pub fn judge(&self, reply: &Reply, body: &mut Body, own: FlushResult) -> Verdict {
        self.read(reply, body).verdict.amended(own, body.records)
    }

    /// What `reply` says about the request for `body`, whose `limit`, `records` and `rejected`
    /// it sets where the reply gives them. `None` leaves the verdict to the plugin, and so does
    /// [`Outcome::Sent`] for what a 2xx says of each record: [`judge`](Self::judge) reads more.
    pub fn classify(&self, reply: &Reply, body: &mut Body) -> Option<Outcome> {
        if reply.is_success() {
            return Some(Outcome::Sent);
        }
        let before = *body;
        let reading = self.read(reply, body);
        let outcome = reading.outcome().filter(|_| !reading.defers());
        if outcome.is_none() {
            *body = before;
        }
        outcome
    }

    /// What `reply` says by itself. It sets the fields of `body` as `classify` does.
    #[inline(never)]
    pub(crate) fn read(&self, reply: &Reply, body: &mut Body) -> Reading {
        let mut own = self.too_large_replies.iter();
        let mut rules = self.row.replies.iter().chain(EVERYWHERE);
        let too_large = match own.any(|(status, text)| reply.matching(*status, text).is_some()) {
            true => Some(reply.too_large()),
            false => rules.find_map(|rule| rule.apply(reply)),
        };
        if let Some(fault) = too_large {
            body.limit = fault.limit;
            return Reading { verdict: Verdict::Failed(fault), is_flawless: false };
        }

        let partial = partial::read(reply, self.row.success, body.records);
        let is_flawless = matches!(partial, Ok(Some(Partial::Flawless)));
        let verdict = match partial {
            Ok(Some(Partial::Stored(records, exceptions))) => {
                (body.records, body.rejected) = (records, exceptions.count(Exception::Rejected));
                Verdict::Stored(exceptions)
            }
            Ok(Some(Partial::Flawless)) => {
                Verdict::Stored(Exceptions { certain: true, ..Exceptions::default() })
            }
            Ok(Some(Partial::Untold)) => Verdict::Failed(reply.fault(Cause::Unknown)),
            Ok(None) if reply.is_success() => {
                // The plugin takes a reply that it could not read to its end for a failure.
                let certain = reply.incomplete && self.row.success != Success::Bulk;
                Verdict::Stored(Exceptions { certain, ..Exceptions::default() })
            }
            Ok(None) => Verdict::Failed(reply.fault(reply.cause(body.size))),
            Err(NoMemory) => Verdict::Stop,
        };
        Reading { verdict, is_flawless }
    }
}

/// What a reply says, before the plugin has had its say.
pub(crate) struct Reading {
    pub verdict: Verdict,
    /// Whether it is a bulk reply with no error, for which [`ALL_STORED`] can stand.
    pub is_flawless: bool,
}

impl Reading {
    /// The outcome, if the reply settles it.
    pub fn outcome(&self) -> Option<Outcome> {
        match &self.verdict {
            Verdict::Failed(fault) => match fault.cause {
                Cause::TooLarge => Some(Outcome::TooLarge),
                Cause::Reset => Some(Outcome::TrySmaller),
                Cause::Throttled => Some(Outcome::Retry),
                _ => None,
            },
            Verdict::Stored(_) => Some(Outcome::Sent),
            _ => Some(Outcome::Retry),
        }
    }

    fn defers(&self) -> bool {
        matches!(&self.verdict, Verdict::Stored(exceptions) if exceptions.count(Exception::Later) > 0)
    }
}
