//! The chunks that an output has begun and not finished: whose turn it is for each ordering key,
//! and how long each is retried.
//!
//! Chunks line up for a key in the order of their first attempts. A chunk waits a moment for one
//! ahead that is being sent. If that has failed instead, the chunk sends its other keys and leaves
//! this one for a retry, which is brought forward when its turn comes.
//!
//! This does no I/O and reads no clock.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

/// How long a chunk is retried without `retry_limit`: past an hour's outage, with room to spare.
const PATIENCE: Duration = Duration::from_secs(65 * 60);
/// And how long once a hot reload waits for it, which may be what mends the output.
const RELOAD_PATIENCE: Duration = Duration::from_secs(30);
/// A chunk ahead that has had nothing accepted for this long is not waited for. Nor does a key
/// whose turn it is wait longer for the other keys of its chunk.
const STALL: Duration = Duration::from_secs(2);
/// The time between looks for each chunk ahead, so that a long line costs little, and its most.
const POLL: Duration = Duration::from_millis(4);
const MAX_POLLS: usize = 250;
/// The retries that one successful retry brings forward, so that recovery gathers pace.
const RECOVERY_FAN: usize = 2;

/// Names a chunk for as long as that exists.
pub type Place = u64;
/// The hash of a topic and an ordering key. Two that collide only wait for each other.
pub type Key = u64;
/// A chunk's place in every line.
type Turn = u64;

/// The key of a route, if its records are to stay in order.
pub fn key_of(route: &str) -> Option<Key> {
    let (_, ordering_key) = route.split_once('/')?;
    (!ordering_key.is_empty()).then(|| xxh3_64(route.as_bytes()))
}

/// The circumstances of a failed attempt.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Setback {
    /// Whether the user has set `retry_limit`.
    pub has_limit: bool,
    /// Whether a hot reload waits for the chunk.
    pub is_reloading: bool,
}

/// What a failed attempt leads to.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// It counts against the user's limit.
    Counted,
    /// It does not, as the chunk has only been waiting for its turn.
    Free,
    /// There is no limit yet.
    Persist,
    /// The chunk is given up.
    GiveUp,
}

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// With the time since which one of its keys could go.
    Waiting(Option<Instant>),
    /// With the time of its start, or of its last accepted request.
    Sending(Instant),
    /// The attempt has ended, and the host has yet to schedule another.
    Ended,
    Scheduled,
}

struct Chunk {
    /// The host's name for its retry.
    task: usize,
    /// The keys that it has unsent records of, and those that its last attempt left to others.
    keys: HashSet<Key>,
    behind: HashSet<Key>,
    phase: Phase,
    failing_since: Option<Instant>,
    is_delivered: bool,
}

#[derive(Default)]
pub struct Backlog {
    chunks: BTreeMap<Turn, Chunk>,
    turns: HashMap<Place, Turn>,
    lines: BTreeSet<(Key, Turn)>,
    next: Turn,
    /// The chunks whose retries are to be brought forward.
    ready: BTreeSet<Turn>,
    reloading_since: Option<Instant>,
}

impl Backlog {
    /// Notes the start of an attempt. Returns false if the chunk has yet to [`join`](Self::join).
    pub fn resume(&mut self, place: Place) -> bool {
        let Some((turn, chunk)) = self.find(place) else {
            return false;
        };
        chunk.phase = Phase::Waiting(None);
        self.ready.remove(&turn);
        true
    }

    pub fn join(&mut self, place: Place, task: usize, keys: HashSet<Key>) {
        self.next += 1;
        self.lines.extend(keys.iter().map(|key| (*key, self.next)));
        self.turns.insert(place, self.next);
        let (behind, phase) = (HashSet::new(), Phase::Waiting(None));
        let chunk = Chunk { task, keys, behind, phase, failing_since: None, is_delivered: false };
        self.chunks.insert(self.next, chunk);
    }

    /// Starts sending and returns the keys to leave out, or says how long to wait. A chunk that
    /// `must_wait` will have no retry to leave them for.
    pub fn start(
        &mut self,
        place: Place,
        must_wait: bool,
        now: Instant,
    ) -> Result<HashSet<Key>, Duration> {
        let Some(&turn) = self.turns.get(&place) else {
            return Ok(HashSet::new());
        };
        let (mut behind, mut wait) = (HashSet::new(), None);
        for &key in &self.chunks[&turn].keys {
            let ahead = self.lines.range((key, 0)..(key, turn));
            let is_moving = match ahead.clone().next().map(|(_, first)| self.chunks[first].phase) {
                None => continue,
                Some(Phase::Waiting(_)) => true,
                Some(Phase::Sending(since)) => now < since + STALL,
                Some(Phase::Ended | Phase::Scheduled) => false,
            };
            behind.insert(key);
            if wait.is_none() && (is_moving || must_wait) {
                wait = Some(POLL * ahead.take(MAX_POLLS).count() as u32);
            }
        }
        if let Some((_, chunk)) = self.find(place) {
            if let (Some(wait), Phase::Waiting(since)) = (wait, &mut chunk.phase) {
                let has_free_key = behind.len() < chunk.keys.len();
                if must_wait || !has_free_key || now < *since.get_or_insert(now) + STALL {
                    return Err(wait);
                }
            }
            (chunk.phase, chunk.behind) = (Phase::Sending(now), behind.clone());
        }
        self.ready.remove(&turn);
        Ok(behind)
    }

    /// Notes an accepted request, and the key whose last records it held, if it did.
    pub fn accepted(&mut self, place: Place, finished: Option<Key>, now: Instant) {
        if let Some((turn, chunk)) = self.find(place) {
            (chunk.phase, chunk.failing_since) =
                (Phase::Sending(now), chunk.failing_since.map(|_| now));
            finished.into_iter().for_each(|key| self.leave(key, turn));
        }
    }

    /// Ends an attempt, which leaves the line of each key that is not `unsent`.
    pub fn end(&mut self, place: Place, is_delivered: bool, unsent: impl Fn(Key) -> bool) {
        if let Some((turn, chunk)) = self.find(place) {
            (chunk.phase, chunk.is_delivered) = (Phase::Ended, is_delivered);
            let sent = Vec::from_iter(chunk.keys.iter().copied().filter(|key| !unsent(*key)));
            sent.into_iter().for_each(|key| self.leave(key, turn));
        }
    }

    /// Decides on the retry of a chunk, which the host then schedules.
    pub fn retry(&mut self, place: Place, setback: Setback, now: Instant) -> Retry {
        let delays_reload = setback.is_reloading
            && now >= *self.reloading_since.get_or_insert(now) + RELOAD_PATIENCE;
        let (mut is_behind, mut is_overdue) = (false, false);
        if let Some((_, chunk)) = self.find(place) {
            chunk.phase = Phase::Scheduled;
            is_behind = !chunk.behind.is_empty();
            is_overdue = now >= *chunk.failing_since.get_or_insert(now) + PATIENCE;
        }
        match setback.has_limit {
            true if is_behind && !delays_reload => Retry::Free,
            true => Retry::Counted,
            false if delays_reload || (is_overdue && !is_behind) => Retry::GiveUp,
            false => Retry::Persist,
        }
    }

    /// Forgets a chunk that has been delivered, given up or evicted. With a `retry_limit`, no
    /// retry is brought forward on a guess, as that could use it up.
    pub fn remove(&mut self, place: Place, has_limit: bool) {
        let Some((turn, chunk)) =
            self.turns.remove(&place).and_then(|turn| self.chunks.remove_entry(&turn))
        else {
            return;
        };
        self.ready.remove(&turn);
        chunk.keys.iter().for_each(|key| self.leave(*key, turn));
        if chunk.is_delivered && chunk.failing_since.is_some() && !has_limit {
            let failed = self
                .chunks
                .iter()
                .filter(|(_, other)| other.phase == Phase::Scheduled && other.behind.is_empty());
            self.ready.extend(failed.map(|(turn, _)| *turn).take(RECOVERY_FAN));
        }
    }

    /// Takes a task whose scheduled retry is to run now.
    pub fn next_due(&mut self) -> Option<usize> {
        let is_scheduled = |turn: &&Turn| self.chunks[turn].phase == Phase::Scheduled;
        let turn = *self.ready.iter().find(is_scheduled)?;
        self.ready.remove(&turn);
        let chunk = self.chunks.get_mut(&turn)?;
        chunk.phase = Phase::Ended;
        Some(chunk.task)
    }

    fn find(&mut self, place: Place) -> Option<(Turn, &mut Chunk)> {
        let turn = *self.turns.get(&place)?;
        Some((turn, self.chunks.get_mut(&turn)?))
    }

    fn leave(&mut self, key: Key, turn: Turn) {
        self.lines.remove(&(key, turn));
        self.chunks.entry(turn).and_modify(|chunk| _ = chunk.keys.remove(&key));
        if let Some((_, first)) = self.lines.range((key, 0)..=(key, Turn::MAX)).next()
            && *first > turn
            && self.chunks[first].behind.contains(&key)
        {
            self.ready.insert(*first);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);
    const LIMITED: Setback = Setback { has_limit: true, is_reloading: false };

    /// Chunks whose places and tasks count from 0.
    fn backlog(chunks: &[&[Key]]) -> Backlog {
        let mut backlog = Backlog::default();
        for (number, keys) in chunks.iter().enumerate() {
            backlog.join(number as Place, number, keys.iter().copied().collect());
        }
        backlog
    }

    fn fail(backlog: &mut Backlog, place: Place, setback: Setback, now: Instant) -> Retry {
        backlog.resume(place);
        backlog.start(place, false, now).unwrap();
        backlog.end(place, false, |_| true);
        backlog.retry(place, setback, now)
    }

    #[test]
    fn a_chunk_is_retried_through_an_hour_and_not_for_ever() {
        let (mut backlog, start) = (backlog(&[&[7], &[7]]), Instant::now());
        let mut fail = |place, minutes| {
            fail(&mut backlog, place, Setback::default(), start + MINUTE * minutes)
        };
        for minutes in 0..=64 {
            assert_eq!([fail(0, minutes), fail(1, minutes)], [Retry::Persist; 2]);
        }
        assert_eq!([fail(0, 65), fail(1, 65)], [Retry::GiveUp, Retry::Persist]);
    }

    #[test]
    fn a_reload_ends_the_retries_soon() {
        let (mut backlog, start) = (backlog(&[&[]]), Instant::now());
        let reloading = Setback { has_limit: false, is_reloading: true };
        assert_eq!(fail(&mut backlog, 0, reloading, start), Retry::Persist);
        assert_eq!(fail(&mut backlog, 0, reloading, start + MINUTE), Retry::GiveUp);
    }

    #[test]
    fn a_chunk_waits_only_for_one_that_shares_a_key_and_is_moving() {
        let (mut backlog, now) = (backlog(&[&[1], &[1, 2], &[3], &[1]]), Instant::now());
        assert!(backlog.start(1, false, now).is_err());
        assert_eq!(backlog.start(0, false, now), Ok([].into()));
        assert_eq!(backlog.start(2, false, now), Ok([].into()));
        assert!(backlog.start(1, false, now).is_err());
        assert!(backlog.start(1, true, now + STALL).is_err());
        assert_eq!(backlog.start(3, false, now + STALL), Ok([1].into()));
        backlog.accepted(0, None, now + STALL);
        assert_eq!(backlog.start(1, false, now + STALL), Ok([1].into()));
    }

    #[test]
    fn waiting_for_a_turn_uses_up_no_retry_and_ends_when_it_comes() {
        let (mut backlog, now) = (backlog(&[&[1], &[1], &[1]]), Instant::now());
        let retries = [0, 1, 2].map(|place| fail(&mut backlog, place, LIMITED, now));
        assert_eq!(retries, [Retry::Counted, Retry::Free, Retry::Free]);
        assert_eq!(backlog.next_due(), None);
        backlog.remove(0, true);
        assert_eq!([backlog.next_due(), backlog.next_due()], [Some(1), None]);
        backlog.accepted(1, Some(1), now);
        assert_eq!(backlog.next_due(), Some(2));
    }

    #[test]
    fn a_retry_that_succeeds_brings_others_forward_unless_they_are_counted() {
        for (setback, due) in [(Setback::default(), vec![0, 1]), (LIMITED, vec![])] {
            let (mut backlog, now) = (backlog(&[&[], &[], &[], &[]]), Instant::now());
            (0..4).for_each(|place| _ = fail(&mut backlog, place, setback, now));
            backlog.end(3, true, |_| false);
            backlog.remove(3, setback.has_limit);
            assert_eq!(Vec::from_iter(std::iter::from_fn(|| backlog.next_due())), due);
        }
    }
}
