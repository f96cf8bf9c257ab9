//! From waiting messages into the buffer, within the bound on what is outstanding.

use std::time::Instant;

use super::custody::CHUNK_COST;
use super::pace::Pace;
use super::{Parcel, Parcels, Parser, State, Subscriber};
use crate::google::failure::printable;
use crate::host::{Host, Level, Metric};
use crate::lock;

/// The bytes that one call of `deliver` handles before it lets the host do other work.
const STEP: usize = 2_000_000;
/// What an append counts for beside its bytes, as the host goes through all its chunks for each.
const APPEND_WORK: usize = 4096;
/// And what a message does, even an empty one.
const MESSAGE_WORK: usize = 64;

/// Where records go. Its methods may call [`Subscriber::observe`].
pub trait Buffer: Parser {
    /// Whether it wants no records for now.
    fn is_paused(&self) -> bool;

    /// Stores the records, and returns false if it could not.
    fn append(&self, parcel: &Parcel) -> bool;

    /// Hands what it holds to the outputs, without waiting for the next flush.
    fn flush(&self);
}

impl Subscriber {
    /// Moves a bounded share of the waiting messages into `buffer`. Returns whether to call again
    /// at once.
    pub fn deliver(&self, host: &dyn Host, buffer: &dyn Buffer) -> bool {
        let mut work = 0;
        while work < STEP {
            let paused = buffer.is_paused();
            let mut state = lock(&self.state);
            state.paused = paused;
            if paused || !state.appends.is_due(Instant::now()) {
                return false;
            }
            if state.parcels.is_empty() && !state.waiting.is_empty() {
                work += self.decode(host, buffer, &mut state);
            }
            let Some(mut parcel) = self.next_parcel(&mut state) else {
                return state.parcels.is_empty() && !state.waiting.is_empty();
            };
            state.custody.begin_append(&mut parcel);
            drop(state);

            work += parcel.data.len() + APPEND_WORK;
            let stored = buffer.append(&parcel);
            if !stored {
                host.log(Level::Error, "cannot buffer records; their messages are released");
                host.observe(Metric::RetryableError, 1.0);
            }
            if self.end_append(stored) {
                buffer.flush();
            }
        }
        true
    }

    /// Takes a parcel if the bound has room for it. One that exceeds the bound goes alone.
    fn next_parcel(&self, state: &mut State) -> Option<Parcel> {
        let (held, cost) = (state.custody.cost(), state.parcels.front()?.data.len() + CHUNK_COST);
        let fits = held == 0 || held + cost <= self.config.max_outstanding_bytes;
        fits.then(|| state.parcels.pop_front())?
    }

    /// Returns whether to flush. The bounds would otherwise limit each flush interval's messages.
    fn end_append(&self, stored: bool) -> bool {
        let config = &self.config;
        let State { custody, leases, appends, .. } = &mut *lock(&self.state);
        custody.end_append(!stored, leases);
        if !stored {
            appends.failed(Instant::now());
        } else if !config.await_delivery {
            *appends = Pace::default();
        }
        let (size, messages) = custody.unflushed;
        let due = size >= config.max_outstanding_bytes / 4
            || messages >= config.max_outstanding_messages / 4;
        if due {
            custody.unflushed = (0, 0);
        }
        due && config.await_delivery
    }

    /// Fills the empty `state.parcels`, and returns the work that this took.
    fn decode(&self, host: &dyn Host, parser: &dyn Parser, state: &mut State) -> usize {
        let mut decoder = lock(&self.decoder);
        let (mut parcels, mut work) = (Parcels::default(), 0);
        while work < STEP
            && let Some((id, message)) = state.waiting.pop()
        {
            parcels.begin(id);
            let verdict = decoder.decode(&message, parser, &mut parcels);
            work += verdict.work + MESSAGE_WORK;
            if let Some(fault) = verdict.fault {
                let (level, fate) = match verdict.acknowledge {
                    true => (Level::Warn, "skipped"),
                    false => (Level::Error, "left unacknowledged"),
                };
                let name = printable(&message.message_id);
                host.log(level, &format!("cannot read message {name}, {fate}: {fault}"));
                host.observe(Metric::PermanentError, 1.0);
            }
            if verdict.acknowledge {
                state.leases.divide(id, parcels.parts());
            } else {
                state.leases.forget(id);
            }
        }
        state.parcels = parcels.finish();
        work
    }
}
