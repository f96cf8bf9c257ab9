//! What is known about each destination, with the user's `split_*` keys on top.

mod reply;
mod table;
mod text;
pub(crate) mod values;

pub use reply::Reply;
pub use values::InvalidValue;

use crate::alloc::{NoMemory, TryGrow};
use crate::size::{Measure, Size, zero_as_unlimited};
use crate::{Body, Options, Outcome};
use reply::Status;
use table::{EVERYWHERE, Row, TABLE, Variant};

/// A destination's limits and replies, as one output is configured.
pub struct Destination {
    row: &'static Row,
    limits: Size,
    /// The ceilings that the user set, by measure. Each replaces the destination's own limit.
    ceilings: [Option<usize>; 3],
    too_large_replies: Vec<(u16, String)>,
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

    fn add_too_large_reply(&mut self, status: u16, text: &str) -> Result<(), NoMemory> {
        let mut own = String::new();
        own.try_reserve(text.len())?;
        self.too_large_replies.try_push((status, own + text))
    }

    /// Whether chunks are to go through [`send`](crate::send) at all.
    pub fn splits(&self) -> bool {
        self.enabled && !self.pass_through
    }

    /// The options that the keys and the destination's limits add up to.
    pub fn options(&self) -> Options<'static> {
        let ceiling = |measure: Measure| self.ceilings[measure as usize];
        Options {
            ceiling: Size::from_fn(|measure| ceiling(measure).unwrap_or(usize::MAX)),
            cut: Size::from_fn(|measure| ceiling(measure).unwrap_or(self.limits[measure])),
            ..self.options
        }
    }

    /// What `reply` says about the request for `body`, whose `limit`, `records` and `rejected`
    /// it sets where the reply gives them. `None` leaves the verdict to the plugin.
    pub fn classify(&self, reply: &Reply, body: &mut Body) -> Option<Outcome> {
        let mut own = self.too_large_replies.iter();
        if own.any(|(status, text)| reply.matching(Status::Http(*status), text).is_some()) {
            return Some(reply.too_large(body));
        }
        let mut rules = self.row.replies.iter().chain(EVERYWHERE);
        rules.find_map(|rule| rule.apply(reply, body)).or_else(|| reply.by_status(body))
    }
}
