//! Keeps each series in time order from one chunk to the next.
//!
//! Prometheus and its relatives refuse a sample that is older than their newest of its series. A
//! chunk of many requests is long under way and meets more faults, so the next one would overtake
//! it. Each chunk therefore takes a place in its output's queue when the engine dispatches it, and
//! keeps that through its retries. It waits only for earlier chunks with which it shares a series.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use crate::alloc::{NoMemory, TryGrow};

/// After this a chunk goes whatever is ahead. It covers several of the engine's first back-offs.
const MAX_WAIT: Duration = Duration::from_secs(120);
/// The same once Fluent Bit is stopping.
const MAX_WAIT_WHEN_STOPPING: Duration = Duration::from_secs(2);
/// The end of the grace period is left for sending. The engine may cut up to a second off that.
const GRACE_FOR_SENDING: Duration = Duration::from_secs(3);
/// Beyond this the oldest chunks go too, as one at a time evidently cannot keep up.
const MAX_PLACES: usize = 1024;
/// How long a chunk sleeps for each place between it and the front. Few requests take less.
const NAP: Duration = Duration::from_millis(2);
const MAX_NAP: Duration = Duration::from_millis(250);

/// What a chunk is to do now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Send.
    Go,
    /// Ask again after this long.
    Wait(Duration),
}

#[derive(Debug, Default)]
struct Place {
    /// Ascending, and never used twice.
    number: u64,
    chunk: u64,
    /// Unknown until the chunk has been encoded.
    series: Option<Vec<u64>>,
    /// The numbers of the places that it waits for.
    after: Vec<u64>,
}

/// The chunks of one output that are not finished, in the order of their first dispatch.
#[derive(Debug, Default)]
pub struct Queue {
    places: VecDeque<Place>,
    numbers: HashMap<u64, u64>,
    next: u64,
    /// This many places from the front are in `last_with`, and have their `after`.
    linked: usize,
    /// For each series, the number of the last place that has it.
    last_with: HashMap<u64, u64>,
}

impl Queue {
    /// Gives `chunk` the last place, unless it has one from an earlier attempt.
    pub fn join(&mut self, chunk: u64) -> Result<(), NoMemory> {
        if self.numbers.contains_key(&chunk) {
            return Ok(());
        }
        if self.places.len() == MAX_PLACES {
            self.remove(0);
        }
        self.numbers.try_reserve(1)?;
        self.places.try_reserve(1)?;
        self.numbers.insert(chunk, self.next);
        self.places.push_back(Place { number: self.next, chunk, ..Place::default() });
        self.next += 1;
        Ok(())
    }

    /// Notes which series `chunk` has.
    pub fn declare(&mut self, chunk: u64, series: &[u64]) -> Result<(), NoMemory> {
        if let Some(at) = self.position_of(chunk)
            && self.places[at].series.is_none()
        {
            let mut copy = Vec::new();
            copy.try_extend(series)?;
            self.places[at].series = Some(copy);
        }
        Ok(())
    }

    /// Whether `chunk` may be sent, after it has waited this long in this attempt. If Fluent Bit
    /// is stopping, `grace` is its time for that and `waited` counts from when it began.
    pub fn turn(
        &mut self,
        chunk: u64,
        waited: Duration,
        grace: Option<Duration>,
    ) -> Result<Turn, NoMemory> {
        let Some(own @ 1..) = self.position_of(chunk) else { return Ok(Turn::Go) };
        let Some(obstacle) = self.obstacle(own)? else { return Ok(Turn::Go) };
        let spare = grace.map(|grace| grace.saturating_sub(GRACE_FOR_SENDING));
        if waited >= spare.map_or(MAX_WAIT, |spare| spare.min(MAX_WAIT_WHEN_STOPPING)) {
            // The engine may have dropped that chunk without a word, so it holds up no other.
            self.remove(obstacle);
            return Ok(Turn::Go);
        }
        Ok(Turn::Wait((NAP * own as u32).min(MAX_NAP)))
    }

    /// Ends the wait for `chunk`, which is delivered or given up.
    pub fn leave(&mut self, chunk: u64) {
        if let Some(at) = self.position_of(chunk) {
            self.remove(at);
        }
    }

    fn position(&self, number: u64) -> Option<usize> {
        self.places.binary_search_by_key(&number, |place| place.number).ok()
    }

    fn position_of(&self, chunk: u64) -> Option<usize> {
        self.position(*self.numbers.get(&chunk)?)
    }

    fn remove(&mut self, at: usize) {
        let Some(place) = self.places.remove(at) else { return };
        self.numbers.remove(&place.chunk);
        if at < self.linked {
            self.linked -= 1;
            for series in place.series.iter().flatten() {
                if self.last_with.get(series) == Some(&place.number) {
                    self.last_with.remove(series);
                }
            }
        }
    }

    /// A position before `own` that shares a series with it, or whose series are not yet known.
    fn obstacle(&mut self, own: usize) -> Result<Option<usize>, NoMemory> {
        while self.linked <= own {
            let Place { number, series: Some(series), after, .. } = &mut self.places[self.linked]
            else {
                return Ok(Some(self.linked).filter(|unknown| *unknown < own));
            };
            self.last_with.try_reserve(series.len())?;
            for &series in &*series {
                if let Some(earlier) = self.last_with.insert(series, *number)
                    && earlier != *number
                    && !after.contains(&earlier)
                {
                    after.try_push(earlier)?;
                }
            }
            self.linked += 1;
        }
        Ok(self.places[own].after.iter().find_map(|&earlier| self.position(earlier)))
    }
}
