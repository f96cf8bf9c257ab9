//! A log chunk as the units of a flush. Any of its records make a well-formed chunk again, with
//! the markers of each group that they touch.

use std::ops::Range;

use super::index::Records;
use super::truncate::LongestString;
use crate::alloc::{NoMemory, TryGrow};
use crate::units::Units;

/// An end marker as Fluent Bit writes it, for a group that the chunk leaves open.
const GROUP_END: &[u8] = b"\x92\x92\xd7\x00\xff\xff\xff\xfe\0\0\0\0\xdf\0\0\0\0\xdf\0\0\0\0";

/// Bytes of the original, and the records in them. No bytes stand for [`GROUP_END`].
struct Part {
    bytes: Range<usize>,
    records: Range<usize>,
}

impl Records<'_> {
    /// How many records end within the first `size` bytes of the chunk that `runs` render as.
    pub(crate) fn count_within(&self, runs: &[Range<usize>], mut size: usize) -> usize {
        let mut count = 0;
        let mut take = |part: Part| {
            let ends = &self.sums[part.records.start..=part.records.end];
            count += ends.partition_point(|end| end - ends[0] <= size) - 1;
            size = size.checked_sub(self.bytes(&part).len()).ok_or(())?;
            Ok(())
        };
        let _: Result<(), ()> = if self.is_whole(runs) {
            let mut at = 0;
            (0..self.runs.len()).try_for_each(|run| {
                let part = self.part(run, 0..self.count());
                if at < part.bytes.start {
                    take(Part { bytes: at..part.bytes.start, records: 0..0 })?;
                }
                at = part.bytes.end;
                take(part)
            })
        } else {
            self.for_each_part(runs, take)
        };
        count
    }

    fn is_whole(&self, runs: &[Range<usize>]) -> bool {
        self.verbatim && matches!(runs, [run] if run.len() == self.count())
    }

    fn bytes(&self, part: &Part) -> &[u8] {
        if part.bytes.is_empty() { GROUP_END } else { &self.data[part.bytes.clone()] }
    }

    /// Those of `records` that lie in one of the index's runs.
    fn part(&self, run: usize, records: Range<usize>) -> Part {
        let end = self.runs.get(run + 1).map_or(records.end, |next| next.first.min(records.end));
        let run = &self.runs[run];
        let records = run.first.max(records.start)..end;
        let offset = |record: usize| run.offset + self.sums[record] - self.sums[run.first];
        Part { bytes: offset(records.start)..offset(records.end), records }
    }

    /// Visits the parts of the original that make up the chunk of `runs`.
    fn for_each_part<E>(
        &self,
        runs: &[Range<usize>],
        mut visit: impl FnMut(Part) -> Result<(), E>,
    ) -> Result<(), E> {
        let marker = |bytes: &Range<usize>| Part { bytes: bytes.clone(), records: 0..0 };
        let mut open: Option<usize> = None;
        for records in runs {
            for run in self.runs_before(records.start + 1) - 1..self.runs_before(records.end) {
                if self.runs[run].group != open {
                    open.map_or(Ok(()), |group| visit(marker(&self.groups[group].end)))?;
                    open = self.runs[run].group;
                    open.map_or(Ok(()), |group| visit(marker(&self.groups[group].start)))?;
                }
                visit(self.part(run, records.clone()))?;
            }
        }
        open.map_or(Ok(()), |group| visit(marker(&self.groups[group].end)))
    }

    fn with_longest_string<T: Default>(
        &self,
        record: usize,
        apply: impl FnOnce(LongestString) -> Result<T, NoMemory>,
    ) -> Result<T, NoMemory> {
        let (records, mut buffer) = (record..record + 1, Vec::new());
        let chunk = self.render(&[records], &mut buffer)?;
        LongestString::find(chunk, self.signed_seconds).map_or(Ok(T::default()), apply)
    }
}

impl Units for Records<'_> {
    fn count(&self) -> usize {
        self.sums.len() - 1
    }

    fn weight(&self, run: Range<usize>) -> usize {
        self.position(run.end) - self.position(run.start)
    }

    fn unit(&self, record: usize) -> &[u8] {
        self.bytes(&self.part(self.runs_before(record + 1) - 1, record..record + 1))
    }

    fn largest(&self, run: Range<usize>) -> usize {
        if run.len() == self.count() {
            return self.largest;
        }
        self.sums[run.start..=run.end].windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(0)
    }

    fn render<'b>(
        &'b self,
        runs: &[Range<usize>],
        buffer: &'b mut Vec<u8>,
    ) -> Result<&'b [u8], NoMemory> {
        if self.is_whole(runs) {
            return Ok(self.data);
        }

        let mut span: Option<Range<usize>> = None;
        let (mut size, mut contiguous) = (0, true);
        self.for_each_part(runs, |part| {
            let span = span.get_or_insert(part.bytes.start..part.bytes.start);
            contiguous &= !part.bytes.is_empty() && span.end == part.bytes.start;
            span.end = part.bytes.end;
            size += self.bytes(&part).len();
            Ok::<_, NoMemory>(())
        })?;
        if let (Some(span), true) = (span, contiguous) {
            return Ok(&self.data[span]);
        }

        buffer.try_reserve(size)?;
        self.for_each_part(runs, |part| buffer.try_extend(self.bytes(&part)))?;
        Ok(buffer)
    }

    fn needs_copy(&self, runs: &[Range<usize>]) -> bool {
        !self.is_whole(runs) && (runs.len() > 1 || self.runs.len() > 1 || !self.groups.is_empty())
    }

    fn fingerprint(&self) -> (usize, u128) {
        use xxhash_rust::xxh3::xxh3_64_with_seed;
        let starts = self.runs.iter().flat_map(|run| [run.first, run.offset]).chain([self.count()]);
        let order = starts.fold(0, |seed, n| xxh3_64_with_seed(&(n as u64).to_le_bytes(), seed));
        (self.data.len(), twox_hash::XxHash3_128::oneshot_with_seed(order, self.data))
    }

    fn malformed(&self) -> Option<(usize, usize)> {
        self.malformed
    }

    #[inline(never)]
    fn spare(&self, record: usize) -> Result<usize, NoMemory> {
        self.with_longest_string(record, |string| Ok(string.len()))
    }

    #[inline(never)]
    fn shorten(&self, record: usize, keep: usize, buffer: &mut Vec<u8>) -> Result<(), NoMemory> {
        self.with_longest_string(record, |string| string.shortened(keep, buffer))
    }
}
