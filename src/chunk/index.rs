//! Where each record of a chunk is, from one scan.
//!
//! Records are numbered from 0, and a range of them has a *weight*: its bytes of msgpack, with
//! the markers of the groups that start in it.

use std::ops::Range;

use super::entry::{Entries, Kind};
use crate::alloc::{NoMemory, TryGrow};

/// Fluent Bit's decoder recurses for each marker in a row, and gives up at this many.
const MAX_MARKERS_IN_A_ROW: usize = 1000;
/// Room for this many records spares a small chunk's index from being moved as it grows.
const FIRST_CAPACITY: usize = 128;
/// The bytes of `[0, {}]`.
const LEAST_RECORD: usize = 3;

/// The records of a log chunk.
pub struct Records<'a> {
    pub(super) data: &'a [u8],
    /// `sums[i]` is the bytes in the records before `i`; there is one more than there are records.
    pub(super) sums: Vec<usize>,
    pub(super) runs: Vec<Run>,
    pub(super) groups: Vec<Group>,
    /// Whether `data` itself can stand for the range of all records.
    pub(super) verbatim: bool,
    pub(super) signed_seconds: bool,
    pub(super) largest: usize,
    /// How many entries are malformed, and the offset of the first.
    pub(super) malformed: Option<(usize, usize)>,
}

/// Records that lie next to each other in the chunk, under one group.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub first: usize,
    pub offset: usize,
    pub group: Option<usize>,
    /// The bytes of start markers up to and including this run's.
    markers: usize,
}

/// Where a group's markers are. `end` is empty if the chunk has none for it.
#[derive(Clone)]
pub(super) struct Group {
    pub start: Range<usize>,
    pub end: Range<usize>,
}

impl<'a> Records<'a> {
    /// Reads a chunk. See [`Options::signed_seconds`](crate::Options::signed_seconds).
    #[inline(never)]
    pub fn scan(data: &'a [u8], signed_seconds: bool) -> Result<Self, NoMemory> {
        let mut index = Self::empty(data, signed_seconds)?;
        let mut group: Option<usize> = None;
        let mut in_run = false;
        let mut markers_in_a_row = 0;
        for entry in Entries::new(data, signed_seconds) {
            match entry.kind {
                Kind::Record => {
                    if !in_run {
                        index.start_run(entry.bytes.start, group)?;
                        (in_run, markers_in_a_row) = (true, 0);
                    }
                    index.push_record(entry.bytes.len())?;
                    continue;
                }
                Kind::GroupStart => {
                    group = Some(index.groups.len());
                    index.groups.try_push(Group { start: entry.bytes, end: 0..0 })?;
                }
                Kind::GroupEnd => {
                    if let Some(open) = group.take() {
                        index.groups[open].end = entry.bytes;
                    }
                }
                Kind::Malformed => index.malformed.get_or_insert((0, entry.bytes.start)).0 += 1,
            }
            in_run = false;
            markers_in_a_row += 1;
            index.verbatim &= markers_in_a_row < MAX_MARKERS_IN_A_ROW;
        }
        index.verbatim &= index.malformed.is_none();
        Ok(index)
    }

    fn empty(data: &'a [u8], signed_seconds: bool) -> Result<Self, NoMemory> {
        let mut sums = Vec::new();
        sums.try_reserve_exact(FIRST_CAPACITY.min(data.len() / LEAST_RECORD + 1))?;
        sums.push(0);
        Ok(Self {
            data,
            sums,
            runs: Vec::new(),
            groups: Vec::new(),
            verbatim: true,
            signed_seconds,
            largest: 0,
            malformed: None,
        })
    }

    fn start_run(&mut self, offset: usize, group: Option<usize>) -> Result<(), NoMemory> {
        let previous = self.runs.last();
        let opened = group.filter(|_| previous.is_none_or(|run| run.group != group));
        let markers = previous.map_or(0, |run| run.markers)
            + opened.map_or(0, |group| self.groups[group].start.len());
        self.runs.try_push(Run { first: self.sums.len() - 1, offset, group, markers })
    }

    #[inline(always)]
    fn push_record(&mut self, size: usize) -> Result<(), NoMemory> {
        self.largest = self.largest.max(size);
        self.sums.try_push(self.sums[self.sums.len() - 1] + size)
    }

    /// The number of runs that start before `record`.
    pub(super) fn runs_before(&self, record: usize) -> usize {
        self.runs.partition_point(|run| run.first < record)
    }

    /// The weight of the records before `record`.
    pub(super) fn position(&self, record: usize) -> usize {
        let last_run = self.runs[..self.runs_before(record)].last();
        self.sums[record] + last_run.map_or(0, |run| run.markers)
    }
}
