//! One attempt at a chunk, which keeps the [`Backlog`](super::backlog::Backlog) informed.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use flb_output_split::internal::{Reader, next_record};

use super::backlog::{Key, Place, key_of};
use super::{Formatted, Outcome, Publication, Publisher, Size};
use crate::host::Host;
use crate::lock;

/// The route of all records whose keys wait for an earlier chunk. No topic has this name.
const BEHIND: &str = "?";

/// One attempt at a chunk. Its requests may run side by side, on one thread.
pub struct Attempt<'a> {
    publisher: &'a Publisher,
    place: Place,
    tag: String,
    behind: HashSet<Key>,
    /// The records of each key that this attempt has yet to send.
    unsent: RefCell<HashMap<Key, usize>>,
    route: String,
}

impl<'a> Attempt<'a> {
    /// Chunks keep the order in which their first attempts are made. `task` is what
    /// [`Publisher::next_due`] gives back.
    pub fn new(
        publisher: &'a Publisher,
        place: Place,
        task: usize,
        tag: String,
        chunk: &[u8],
    ) -> Self {
        let (behind, unsent, route) = Default::default();
        let mut attempt = Self { publisher, place, tag, behind, unsent, route };
        if !lock(&publisher.backlog).resume(place) {
            let keys = attempt.keys(chunk);
            lock(&publisher.backlog).join(place, task, keys);
        }
        attempt
    }

    fn keys(&mut self, chunk: &[u8]) -> HashSet<Key> {
        let (publisher, mut rest, mut keys) = (self.publisher, Reader(chunk), HashSet::new());
        let (signed_seconds, mut last) = (publisher.config.signed_seconds, None);
        while publisher.config.ordering_key.is_some() && !rest.0.is_empty() {
            publisher.route(&self.tag, rest.0, &mut self.route);
            let key = key_of(&self.route);
            keys.extend(key.filter(|_| key != last));
            last = key;
            let next = next_record(&mut rest, signed_seconds).and_then(|_| rest.value());
            if next.is_none() || !publisher.routes_by_record() {
                break;
            }
        }
        keys
    }

    /// How long to wait for earlier chunks before asking again, or `None` to start. One that
    /// `must_wait` will have no retry.
    pub fn wait(&mut self, must_wait: bool) -> Option<Duration> {
        let started = lock(&self.publisher.backlog).start(self.place, must_wait, Instant::now());
        started.map(|behind| self.behind = behind).err()
    }

    /// The route of a record that is still to be sent. It is to be asked once for each.
    pub fn route(&mut self, record: &[u8]) -> &str {
        self.publisher.route(&self.tag, record, &mut self.route);
        let Some(key) = key_of(&self.route) else {
            return &self.route;
        };
        *self.unsent.get_mut().entry(key).or_default() += 1;
        if self.behind.contains(&key) { BEHIND } else { &self.route }
    }

    /// As [`Publisher::format`], for a range that has this `route`.
    pub fn format(&self, route: &[u8], range: &[u8], within: Size) -> Formatted {
        if route == BEHIND.as_bytes() {
            return Formatted::Behind;
        }
        self.publisher.format(&self.tag, range, within)
    }

    /// As [`Publisher::send`].
    pub fn send(&self, publication: &Publication, host: &dyn Host) -> Outcome {
        let outcome = self.publisher.send(publication, host);
        if outcome == Outcome::Sent {
            let finished = publication.key.filter(|key| {
                self.unsent.borrow_mut().get_mut(key).is_some_and(|unsent| {
                    *unsent = unsent.saturating_sub(publication.records);
                    *unsent == 0
                })
            });
            lock(&self.publisher.backlog).accepted(self.place, finished, Instant::now());
        }
        outcome
    }

    /// Ends the attempt. A key with a record that was dropped stays in line until the next.
    pub fn end(&self, will_retry: bool) {
        let unsent = self.unsent.borrow();
        // An attempt that never got to its records says nothing of them.
        let is_unsent = |key| unsent.is_empty() || unsent.get(&key).is_some_and(|count| *count > 0);
        lock(&self.publisher.backlog)
            .end(self.place, !will_retry, |key| will_retry && is_unsent(key));
    }
}
