//! What one key, such as a tenant or topic, has still to send in this attempt.

use std::collections::HashMap;
use std::ops::Range;

use super::Observer;
use super::blame::Suspect;
use super::ledger::{Fate, Ledger};
use super::narrow::Check;
use super::truncate::Shortening;
use crate::alloc::{NoMemory, TryGrow};
use crate::plan::Lineup;
use crate::units::Units;

/// Slots that are to be sent, in as many requests as the limits ask for.
#[derive(Clone, Debug)]
pub struct Piece {
    pub slots: Range<usize>,
    /// How many halvings refusals have forced on it.
    pub depth: u32,
    pub role: Role,
    /// Whether it failed in a way that may be no fault of its own, and is tried again as it is.
    pub again: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// Nothing is known against it.
    Fresh,
    /// A part of a request that failed.
    Half,
    /// One unit, to see if the destination takes anything.
    Control,
    /// One unit that has been refused alone.
    Suspect,
    /// One unit that is too large whole.
    Shortened(Shortening),
}

#[derive(Default)]
pub struct Queue {
    pub key: Vec<u8>,
    /// The last is the first to go.
    pieces: Vec<Piece>,
    /// Goes before all of those.
    urgent: Option<Piece>,
    /// Refused alone, and waiting for evidence.
    pub held: Vec<Suspect>,
    pub check: Check,
    pub in_flight: usize,
    /// Whether the latest request is to explain a failure, so that none goes beside it.
    pub is_inquiring: bool,
    /// Whether it has let the other keys go before its check.
    pub has_yielded: bool,
    /// Whether it has waited for the other keys, as their acceptances are evidence too.
    pub has_waited: bool,
    /// Once nothing more is to be sent, the fate of what is left. `Pending` leaves it as it is.
    pub closed: Option<Fate>,
}

impl Piece {
    pub fn fresh(slots: Range<usize>) -> Self {
        Self { slots, depth: 0, role: Role::Fresh, again: false }
    }

    pub fn lone(slot: usize, role: Role) -> Self {
        Self { slots: slot..slot + 1, depth: 0, role, again: false }
    }

    pub fn is_routine(&self) -> bool {
        self.role == Role::Fresh && !self.again
    }

    pub fn with(&self, slots: Range<usize>) -> Self {
        Self { slots, ..self.clone() }
    }
}

impl Queue {
    pub fn front(&self) -> Option<&Piece> {
        self.urgent.as_ref().or(self.pieces.last())
    }

    pub fn pop(&mut self) -> Option<Piece> {
        self.urgent.take().or_else(|| self.pieces.pop())
    }

    /// Takes the slots before `end` off the front piece.
    pub fn advance(&mut self, end: usize) {
        match self.urgent.as_mut().or(self.pieces.last_mut()) {
            Some(piece) if end < piece.slots.end => piece.slots.start = end,
            _ => drop(self.pop()),
        }
    }

    /// Puts a piece in its place by order, and joins fresh neighbours.
    pub fn insert(&mut self, piece: Piece) -> Result<(), NoMemory> {
        if !piece.slots.is_empty() {
            let at = self.pieces.partition_point(|other| other.slots.start > piece.slots.start);
            self.pieces.try_reserve(1)?;
            self.pieces.insert(at, piece);
            self.join();
        }
        Ok(())
    }

    pub fn insert_first(&mut self, piece: Piece) -> Result<(), NoMemory> {
        self.urgent.replace(piece).map_or(Ok(()), |other| self.insert(other))
    }

    /// Forgets the cuts that `unneeded` picks, so that what is left is planned afresh.
    pub fn refresh(&mut self, unneeded: impl Fn(&Piece) -> bool) {
        for piece in self.pieces.iter_mut().filter(|piece| unneeded(piece)) {
            *piece = Piece::fresh(piece.slots.clone());
        }
        self.join();
    }

    pub fn retain(&mut self, keep: impl Fn(&Piece) -> bool) {
        self.pieces.retain(keep);
    }

    /// The slots that a control may be taken from, in order.
    pub fn untried(&self) -> impl DoubleEndedIterator<Item = Range<usize>> + Clone {
        let is_plain = |piece: &&Piece| matches!(piece.role, Role::Fresh | Role::Half);
        self.pieces.iter().rev().filter(is_plain).map(|piece| piece.slots.clone())
    }

    /// Takes one slot out of the piece that holds it.
    pub fn take_out(&mut self, slot: usize) -> Result<(), NoMemory> {
        let Some(at) = self.pieces.iter().position(|piece| piece.slots.contains(&slot)) else {
            return Ok(());
        };
        let piece = self.pieces.remove(at);
        self.insert(piece.with(piece.slots.start..slot))?;
        self.insert(piece.with(slot + 1..piece.slots.end))
    }

    fn join(&mut self) {
        self.pieces.dedup_by(|earlier, later| {
            let joins = earlier.slots.end == later.slots.start
                && earlier.is_routine()
                && later.is_routine();
            later.slots.start = if joins { earlier.slots.start } else { later.slots.start };
            joins
        });
    }
}

/// Lines up the unsettled units as one queue with no key.
pub fn line_up(lineup: &mut Lineup<impl Units>, ledger: &Ledger) -> Result<Vec<Queue>, NoMemory> {
    let mut queues = Vec::new();
    queues.try_push(queue(lineup, Vec::new(), ledger.unsettled_runs())?)?;
    Ok(queues)
}

/// Lines up the unsettled units by the keys that `observer` gives, or is `None` if it fails to.
/// Keys keep the order in which they first appear, but those that have failed go last.
#[inline(never)]
pub fn line_up_by_key(
    lineup: &mut Lineup<impl Units>,
    ledger: &Ledger,
    observer: &mut dyn Observer,
) -> Result<Option<Vec<Queue>>, NoMemory> {
    let mut numbers: HashMap<Vec<u8>, usize> = HashMap::new();
    let mut members: Vec<(Vec<u8>, Vec<Range<usize>>)> = Vec::new();
    let mut current = 0;
    for unit in ledger.unsettled_runs().flatten() {
        let Some(key) = observer.key(lineup.units.unit(unit)) else {
            return Ok(None);
        };
        if members.get(current).is_none_or(|(last, _)| last != key) {
            current = numbers.get(key).copied().unwrap_or(members.len());
        }
        if current == members.len() {
            numbers.try_reserve(1)?;
            numbers.insert(copy(key)?, current);
            members.try_push((copy(key)?, Vec::new()))?;
        }
        match members[current].1.last_mut() {
            Some(run) if run.end == unit => run.end += 1,
            _ => members[current].1.try_push(unit..unit + 1)?,
        }
    }

    let mut queues = Vec::new();
    queues.try_reserve_exact(members.len())?;
    for has_failed in [false, true] {
        for (key, runs) in &mut members {
            if (ledger.get(runs[0].start) == Fate::Faulted) == has_failed {
                queues.push(queue(lineup, std::mem::take(key), runs.iter().cloned())?);
            }
        }
    }
    Ok(Some(queues))
}

#[inline(never)]
fn queue(
    lineup: &mut Lineup<impl Units>,
    key: Vec<u8>,
    mut runs: impl Iterator<Item = Range<usize>>,
) -> Result<Queue, NoMemory> {
    let start = lineup.len();
    runs.try_for_each(|run| lineup.push(run))?;
    let mut queue = Queue { key, ..Queue::default() };
    queue.insert(Piece::fresh(start..lineup.len()))?;
    Ok(queue)
}

fn copy(key: &[u8]) -> Result<Vec<u8>, NoMemory> {
    let mut copy = Vec::new();
    copy.try_extend(key)?;
    Ok(copy)
}
