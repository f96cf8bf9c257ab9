//! The input: pulling messages, handing their records to a buffer, and acknowledging them once
//! those have left it.
//!
//! The host calls three functions over and over, each of which does one step if one is due.
//! [`Subscriber::pull`] and [`Subscriber::settle`] wait for the network, so they run on coroutines,
//! several at a time. [`Subscriber::deliver`] never waits. The host tells
//! [`Subscriber::observe`] what becomes of the records.

mod custody;
mod decode;
mod deliver;
mod demand;
mod leases;
mod message;
mod pace;
mod pack;
mod parcels;
mod rpc;
mod waiting;

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use self::custody::Custody;
pub use self::custody::{Event, Place};
pub use self::decode::{Decoder, Parser, Verdict};
pub use self::deliver::Buffer;
use self::demand::{Demand, Stock};
use self::leases::{Leases, Notice};
pub use self::message::Message;
use self::message::{PullReply, PullRequest, Received};
use self::pace::Pace;
pub use self::parcels::{Parcel, Parcels};
use self::rpc::Rpc;
use self::waiting::Waiting;
use crate::config::input::Config;
use crate::config::{Error, Settings};
use crate::google::client::Client;
use crate::google::failure::Failure;
use crate::google::names;
use crate::host::{Host, Level, Method, Metric, Server};
use crate::lock;

/// How long before the end of the grace period the messages that are still held are released.
const LAST_CALL: Duration = Duration::from_secs(1);
/// How long a shutdown waits for a service that does not answer the last notices.
const LINGER: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Running,
    /// The host is shutting down, and the buffer has until this time, if any, to drain.
    Draining(Option<Instant>),
    /// Everything that was left has been released, at this time.
    Released(Instant),
}

#[derive(Default)]
struct State {
    leases: Leases,
    demand: Demand,
    waiting: Waiting,
    /// Records that are not in the buffer yet.
    parcels: VecDeque<Parcel>,
    custody: Custody,
    /// Slows down a buffer that keeps losing what it is given.
    appends: Pace,
    /// The buffer is full.
    paused: bool,
    /// The RPC has stopped pulling.
    stopped: bool,
    phase: Phase,
    grace_end: Option<Instant>,
}

/// One input instance.
pub struct Subscriber {
    pub(crate) config: Config,
    client: Client,
    state: Mutex<State>,
    decoder: Mutex<Decoder>,
    rpc: Option<Mutex<Rpc>>,
}

impl Subscriber {
    /// Checks the settings, prepares the host's connections and opens the RPC port.
    pub fn new(settings: &Settings, host: &dyn Host) -> Result<Self, Error> {
        let config = Config::new(settings)?;
        let decoder = Mutex::new(Decoder::new(settings)?);
        let client = Client::for_subscriber(settings, config.subscription_project.clone(), host)?;
        let rpc = config.rpc.as_ref().map(|(address, port)| {
            (Rpc::bind(address, *port).map(Mutex::new))
                .map_err(|error| format!("cannot listen for RPC on {address}:{port}: {error}"))
        });
        Ok(Self { rpc: rpc.transpose()?, config, client, state: Mutex::default(), decoder })
    }

    /// The most pulls that can be in flight.
    pub fn max_pulls(&self) -> usize {
        self.config.pull_threads.unwrap_or(demand::MAX_PULLS)
    }

    /// Makes one pull, unless it is time to wait. Returns whether it did.
    pub fn pull(&self, host: &dyn Host) -> bool {
        let (config, started) = (&self.config, Instant::now());
        let Some(asked) = lock(&self.state).start_pull(config, started) else {
            return false;
        };
        let request =
            PullRequest { max_messages: asked, return_immediately: config.return_immediately };
        let request = serde_json::to_vec(&request).unwrap_or_default();
        let result = self.call(host, Server::Api, "pull", &request).and_then(|body| {
            let PullReply { received_messages: messages } = jiter::serde::from_slice(&body)
                .map_err(|_| Failure::transport("the reply is malformed"))?;
            let size: usize = messages.iter().map(|received| received.message.size()).sum();
            host.observe(Metric::PulledMessages, messages.len() as f64);
            if !messages.is_empty() {
                host.observe(Metric::PulledBytes, size as f64);
            }
            let (mut state, now) = (lock(&self.state), Instant::now());
            state.demand.answered(config, asked, (messages.len(), size), started, now);
            state.receive(messages, now);
            Ok(())
        });
        if let Err(failure) = result {
            self.report(host, "pull from", &failure);
            lock(&self.state).demand.failed(asked, Instant::now());
        }
        true
    }

    /// Sends one request that acknowledges, extends or releases messages, if any is owed. Returns
    /// whether it did.
    pub fn settle(&self, host: &dyn Host) -> bool {
        let (mut state, now) = (lock(&self.state), Instant::now());
        if matches!(state.phase, Phase::Draining(Some(end)) if end <= now) {
            state.release_all(now);
        }
        let Some((notice, ids, ack_ids)) = state.leases.next_notice(now) else {
            return false;
        };
        let (action, method, ack_deadline_seconds) = match notice {
            Notice::Acknowledge => ("acknowledge messages of", "acknowledge", None),
            Notice::Extend => {
                ("extend deadlines of", "modifyAckDeadline", Some(leases::EXTENSION_SECONDS))
            }
            Notice::Release => ("release messages of", "modifyAckDeadline", Some(0)),
        };
        let body = message::notice_request(&ack_ids, ack_deadline_seconds);
        drop(state);

        let failure = self.call(host, Server::Acks, method, &body).err();
        // An exactly-once subscription refuses to extend what has just been acknowledged.
        let expected = |failure: &&Failure| notice == Notice::Extend && failure.names_ids();
        if let Some(failure) = failure.as_ref().filter(|failure| !expected(failure)) {
            self.report(host, action, failure);
        }
        let failed = |ack_id: &str| failure.as_ref().is_some_and(|each| each.may_pass_for(ack_id));
        lock(&self.state).leases.answered(notice, ids, failed, Instant::now());
        true
    }

    /// Notes what the host has done with records. Returns whether this was the end of a chunk that
    /// messages waited for.
    pub fn observe(&self, event: Event, place: Place) -> bool {
        if !self.config.await_delivery {
            return false;
        }
        let State { custody, leases, appends, .. } = &mut *lock(&self.state);
        let lost = custody.observe(event, place, leases, Instant::now);
        match lost {
            Some(true) => appends.failed(Instant::now()),
            Some(false) => *appends = Pace::default(),
            None => {}
        }
        lost.is_some()
    }

    /// Whether any message waits for this chunk.
    pub fn awaits(&self, place: Place) -> bool {
        lock(&self.state).custody.has(place)
    }

    /// Whether a chunk that has used up its default retries is to have another.
    pub fn wants_retry(&self, place: Place) -> bool {
        let state = lock(&self.state);
        state.phase == Phase::Running && state.custody.is_worth_retrying(place, Instant::now())
    }

    /// Answers the RPC requests that have arrived.
    pub fn serve_rpc(&self, host: &dyn Host) {
        let Some(rpc) = &self.rpc else {
            return;
        };
        let mut state = lock(&self.state);
        let before = state.stopped;
        lock(rpc).poll(&mut state.stopped, Instant::now());
        if state.stopped != before {
            state.demand.hurry();
            host.log(
                Level::Info,
                if before { "pulling started by RPC" } else { "pulling stopped by RPC" },
            );
        }
    }

    /// Ends pulling for good, and releases what is not in the buffer. What is in it is released
    /// too, shortly before any `grace` is over.
    pub fn close(&self, grace: Option<Duration>) {
        let mut state = lock(&self.state);
        if state.phase == Phase::Running {
            let now = Instant::now();
            state.grace_end = grace.map(|grace| now + grace);
            state.phase =
                Phase::Draining(grace.map(|grace| now + grace - LAST_CALL.min(grace / 2)));
            state.release_unbuffered();
        }
    }

    /// Whether messages are still held, and the grace period is not over.
    pub fn needs_grace(&self) -> bool {
        let state = lock(&self.state);
        state.leases.len() > 0 && state.grace_end.is_none_or(|end| Instant::now() < end)
    }

    /// Whether a host that has nothing left to flush is to wait for the last notices.
    pub fn delays_exit(&self) -> bool {
        let (mut state, now) = (lock(&self.state), Instant::now());
        state.release_all(now);
        state.leases.len() > 0 && matches!(state.phase, Phase::Released(at) if now < at + LINGER)
    }

    fn call(
        &self,
        host: &dyn Host,
        server: Server,
        method: &str,
        body: &[u8],
    ) -> Result<Vec<u8>, Failure> {
        let resource =
            format!("subscriptions/{}:{method}", names::escape(&self.config.subscription));
        self.client.call_at(host, server, Method::Post, &resource, body)
    }

    fn report(&self, host: &dyn Host, action: &str, failure: &Failure) {
        host.log(
            failure.level(),
            &format!("cannot {action} {}: {failure}", self.config.subscription_label),
        );
        host.observe(
            if failure.is_transient() { Metric::RetryableError } else { Metric::PermanentError },
            1.0,
        );
    }
}

impl State {
    fn start_pull(&mut self, config: &Config, now: Instant) -> Option<usize> {
        if self.paused || self.stopped || self.phase != Phase::Running {
            return None;
        }
        let waiting = (self.waiting.len(), self.waiting.size());
        self.demand.start(config, Stock { messages: self.leases.len(), waiting }, now)
    }

    fn receive(&mut self, received: Vec<Received>, now: Instant) {
        let (ack_ids, messages): (_, Vec<_>) =
            received.into_iter().map(|each| (each.ack_id, each.message)).unzip();
        let ids = self.leases.receive(ack_ids, now);
        // The pull was already waiting at the service.
        if self.stopped || self.phase != Phase::Running {
            return ids.for_each(|id| self.leases.end_part(id, true));
        }
        self.waiting.extend(ids, messages);
    }

    fn release_unbuffered(&mut self) {
        let waiting = self.waiting.clear();
        for id in self.parcels.drain(..).flat_map(|parcel| parcel.messages).chain(waiting) {
            self.leases.end_part(id, true);
        }
    }

    fn release_all(&mut self, now: Instant) {
        if !matches!(self.phase, Phase::Released(_)) {
            self.phase = Phase::Released(now);
            self.release_unbuffered();
            self.leases.release_all();
        }
    }
}
