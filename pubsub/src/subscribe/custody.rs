//! Follows parcels through Fluent Bit, until they have left it or it has given up on them.
//!
//! A parcel's records are kept in places: chunks, the queues of filters that emit records under a
//! new tag, and the lines that a filter has yet to join. It is done when the last of those is gone.
//! A chunk counts as delivered only if each of its outputs gave a final answer, so every other way
//! to lose one (retries that run out, an eviction, a shutdown) releases its messages without having
//! to be known here. Only an eviction before the chunk is routed must be told, as that output would
//! never be counted.
//!
//! This does no I/O and reads no clock.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::leases::{Id, Leases};
use super::parcels::Parcel;

/// The memory that a chunk takes beyond its records, with the task and the flush that send it.
/// Each tag needs a chunk of its own, so this is what bounds a batch of many tags.
pub const CHUNK_COST: usize = 64 * 1024;

/// How long a chunk is retried past the default limit to avoid duplicates.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Names a chunk, a queue or a filter's buffer, for as long as that exists.
pub type Place = u64;

/// What happened to records in Fluent Bit.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Some of the records that are being appended went into the place.
    Stored,
    /// Some of them found no room.
    Refused,
    /// A filter keeps some of them in the place, to join them with later ones.
    Held,
    /// The place's records are being appended, perhaps in the midst of another append.
    Forwarding,
    /// That append has ended.
    Forwarded,
    /// The place's records go on with those that are being appended.
    Rejoined,
    /// The chunk is no longer meant for one of its outputs. Before it is routed, that is an eviction.
    Withdrawn,
    /// The chunk is being handed to its outputs. If it is closed meanwhile, it has none.
    Routing,
    /// One more output has it.
    Routed,
    /// It could not be handed on, and stays where it is.
    Kept,
    /// An output has delivered it, or refused it for good.
    Concluded,
    /// It is gone.
    Closed,
}

struct Held {
    messages: Vec<Id>,
    size: usize,
    /// The places that have its records, and any append that is moving them.
    holds: usize,
    lost: bool,
    /// Its messages have records elsewhere too.
    divided: bool,
}

struct Keeper {
    parcels: BTreeSet<u64>,
    since: Instant,
    /// Its outputs, once it has been routed.
    routes: Option<usize>,
    concluded: usize,
    /// An output lost it before `routes` could count that one.
    evicted: bool,
}

#[derive(Default)]
pub struct Custody {
    parcels: HashMap<u64, Held>,
    places: HashMap<Place, Keeper>,
    next: u64,
    /// The parcels whose records are being appended.
    moving: Vec<u64>,
    /// Where each append that is under way starts in `moving`.
    appends: Vec<usize>,
    /// The place that has last been given those, so that a run of records is looked up once.
    latest: Option<Place>,
    size: usize,
    /// The bytes and the messages that have come in since chunks were last routed.
    pub unflushed: (usize, usize),
}

impl Custody {
    /// The memory that the held records take.
    pub fn cost(&self) -> usize {
        self.size + self.places.len() * CHUNK_COST
    }

    /// Starts the append of a parcel, which [`end_append`](Self::end_append) ends.
    pub fn begin_append(&mut self, parcel: &mut Parcel) {
        let (messages, size) = (std::mem::take(&mut parcel.messages), parcel.data.len());
        self.size += size;
        self.unflushed = (self.unflushed.0 + size, self.unflushed.1 + messages.len());
        self.next += 1;
        let held = Held { messages, size, holds: 1, lost: false, divided: parcel.divided };
        self.parcels.insert(self.next, held);
        self.appends.push(self.moving.len());
        self.moving.push(self.next);
    }

    pub fn end_append(&mut self, lost: bool, leases: &mut Leases) {
        self.latest = None;
        let moved = self.moving.split_off(self.appends.pop().unwrap_or(0));
        self.let_go(moved, lost, leases);
    }

    /// Returns whether a chunk was lost, if this was the end of one.
    pub fn observe(
        &mut self,
        event: Event,
        place: Place,
        leases: &mut Leases,
        now: impl FnOnce() -> Instant,
    ) -> Option<bool> {
        match event {
            Event::Stored => self.store(place, CHUNK_COST, now),
            Event::Held => self.store(place, 0, now),
            Event::Refused => {
                for parcel in &self.moving {
                    self.parcels.entry(*parcel).and_modify(|held| held.lost = true);
                }
            }
            Event::Forwarding | Event::Rejoined => {
                if event == Event::Forwarding {
                    self.appends.push(self.moving.len());
                }
                self.latest = None;
                self.moving.extend(self.places.remove(&place)?.parcels);
            }
            Event::Forwarded => self.end_append(false, leases),
            Event::Withdrawn => {
                let keeper = self.places.get_mut(&place)?;
                keeper.evicted |= keeper.routes.is_none();
            }
            Event::Routing => {
                self.places.get_mut(&place)?.routes = Some(0);
                self.unflushed = (0, 0);
            }
            Event::Routed => *self.places.get_mut(&place)?.routes.as_mut()? += 1,
            Event::Kept => self.places.get_mut(&place)?.routes = None,
            Event::Concluded => self.places.get_mut(&place)?.concluded += 1,
            Event::Closed => {
                let keeper = self.places.remove(&place)?;
                // Another chunk may be given the same name.
                self.latest = None;
                let lost =
                    keeper.evicted || keeper.routes.is_none_or(|routes| keeper.concluded < routes);
                self.let_go(keeper.parcels, lost, leases);
                return Some(lost);
            }
        }
        None
    }

    /// `unflushed` is what a new place adds to the reasons to flush.
    fn store(&mut self, place: Place, unflushed: usize, now: impl FnOnce() -> Instant) {
        if self.moving.is_empty() || self.latest.replace(place) == Some(place) {
            return;
        }
        let keeper = self.places.entry(place).or_insert_with(|| {
            self.unflushed.0 += unflushed;
            Keeper {
                parcels: BTreeSet::new(),
                since: now(),
                routes: None,
                concluded: 0,
                evicted: false,
            }
        });
        for parcel in self.moving.iter().filter(|parcel| keeper.parcels.insert(**parcel)) {
            self.parcels.entry(*parcel).and_modify(|held| {
                held.divided |= held.holds > 1;
                held.holds += 1;
            });
        }
    }

    fn let_go(&mut self, parcels: impl IntoIterator<Item = u64>, lost: bool, leases: &mut Leases) {
        for parcel in parcels {
            let Some(held) = self.parcels.get_mut(&parcel) else {
                continue;
            };
            held.lost |= lost;
            held.holds -= 1;
            if held.holds == 0 {
                self.size -= held.size;
                held.messages.iter().for_each(|id| leases.end_part(*id, held.lost));
                self.parcels.remove(&parcel);
            }
        }
    }

    pub fn has(&self, place: Place) -> bool {
        self.places.contains_key(&place)
    }

    /// Whether a chunk had better be retried than given up, because the redelivery of its messages
    /// could repeat records that another output has taken.
    pub fn is_worth_retrying(&self, place: Place, now: Instant) -> bool {
        self.places.get(&place).is_some_and(|keeper| {
            let divided = |parcel| self.parcels.get(parcel).is_some_and(|held| held.divided);
            now < keeper.since + PATIENCE
                && (keeper.routes > Some(1) || keeper.parcels.iter().any(divided))
        })
    }
}
