//! Remembers how far each retried chunk has got.
//!
//! Forgetting a chunk costs duplicates, never records: its next attempt starts over.

use std::collections::HashMap;
use std::ops::Range;

use super::blame::Suspect;
use super::ledger::Fate;
use crate::alloc::NoMemory;
use crate::plan::Reach;

/// As many chunks as Fluent Bit can have tasks for.
const CAPACITY: usize = 16_384;

/// What one attempt leaves for the next.
#[derive(Debug)]
pub struct Saved {
    pub fingerprint: (usize, u128),
    /// Of the units that are not simply pending.
    pub fates: Vec<(Range<usize>, Fate)>,
    /// By their positions in the chunk.
    pub suspects: Vec<(usize, Suspect)>,
    pub reach: Reach,
    pub tally: Tally,
}

/// What the attempts at one chunk have come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub attempts: u32,
    /// Attempts since the last that made progress: those that used up a retry, and those that did not.
    pub stalls: u32,
    pub waivers: u32,
    /// Attempts in a row that were throttled, with nothing but controls accepted.
    pub throttled: u32,
    pub halvings: u32,
    /// Whether any has failed units for good.
    pub failed: bool,
    /// Whether the last found that everything is refused, and whether as too large.
    pub refused_all: bool,
    pub all_too_large: bool,
}

#[derive(Debug, Default)]
pub struct ProgressTable {
    /// By the hash of the chunk's id, with the count of `puts` at which each was saved.
    chunks: HashMap<u128, (usize, Saved)>,
    puts: usize,
}

impl ProgressTable {
    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    pub fn take(&mut self, id: u128) -> Option<Saved> {
        self.chunks.remove(&id).map(|(_, saved)| saved)
    }

    /// The host never says that it has given up on a chunk, so the oldest make room.
    #[inline(never)]
    pub fn put(&mut self, id: u128, saved: Saved) -> Result<(), NoMemory> {
        if self.chunks.len() >= CAPACITY {
            let oldest = self.chunks.values().map(|(put, _)| *put).min().unwrap_or(0);
            self.chunks.retain(|_, (put, _)| *put >= oldest + CAPACITY / 16);
        }
        self.chunks.try_reserve(1)?;
        self.chunks.insert(id, (self.puts, saved));
        self.puts += 1;
        Ok(())
    }
}
