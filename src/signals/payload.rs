//! An encoded payload, where its units are, and the request for any choice of them.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_128;

use crate::alloc::{NoMemory, TryGrow};
use crate::protobuf::Header;
use crate::units::Units;

/// The most messages that lie around a unit: a resource, a scope, a metric and its data.
pub const MAX_DEPTH: usize = 4;

/// A protobuf message with units inside. Each request with one of them repeats its other fields.
#[derive(Clone, Debug)]
pub struct Envelope {
    /// Its field number in its parent.
    pub number: u32,
    pub parent: Option<usize>,
    /// Its own fields before the first unit.
    pub head: Range<usize>,
    /// Its own fields after the last unit.
    pub tail: Range<usize>,
}

/// Bytes of a unit that lie together.
#[derive(Clone, Debug)]
pub struct Part {
    pub bytes: Range<usize>,
    pub envelope: Option<usize>,
    /// Its bytes, and those of the envelopes between it and the part before it.
    pub weight: usize,
}

impl Part {
    /// One that no envelope lies around.
    pub fn bare(bytes: Range<usize>) -> Self {
        Self { weight: bytes.len(), bytes, envelope: None }
    }
}

/// What an indexer found.
#[derive(Debug, Default)]
pub struct Layout {
    pub envelopes: Vec<Envelope>,
    /// In the order of the units.
    pub parts: Vec<Part>,
    /// Where each unit's parts end. Empty if each part is a unit.
    pub unit_ends: Vec<usize>,
    /// The hash of each series that must arrive in time order, once for each unit that has it.
    pub series: Vec<u64>,
}

/// One chunk as its plugin encodes it.
#[derive(Debug)]
pub struct Payload {
    bytes: Vec<u8>,
    layout: Layout,
    /// `sums[i]` is the weight of the units before `i`; there is one more than there are units.
    sums: Vec<usize>,
    ordered: bool,
    /// Set if `bytes` are no longer what the plugin encoded.
    pub(super) original: Option<(usize, u128)>,
    /// How many exports of the chunk could not be encoded, and the offset of the first.
    pub lost: Option<(usize, usize)>,
}

pub fn fingerprint(bytes: &[u8]) -> (usize, u128) {
    (bytes.len(), xxh3_128(bytes))
}

impl Payload {
    pub(super) fn new(bytes: Vec<u8>, mut layout: Layout) -> Result<Self, NoMemory> {
        let occurrences = layout.series.len();
        layout.series.sort_unstable();
        layout.series.dedup();
        let ordered = layout.series.len() < occurrences;

        let count =
            if layout.unit_ends.is_empty() { layout.parts.len() } else { layout.unit_ends.len() };
        let (mut sums, mut sum) = (Vec::new(), 0);
        sums.try_reserve_exact(count + 1)?;
        sums.push(0);
        sums.extend((0..count).map(|unit| {
            sum += layout.parts_of(unit..unit + 1).iter().map(|part| part.weight).sum::<usize>();
            sum
        }));
        Ok(Self { bytes, layout, sums, ordered, original: None, lost: None })
    }

    /// Whether a series occurs in two units, so that no request may overtake an earlier one.
    pub fn is_ordered(&self) -> bool {
        self.ordered
    }

    /// A hash for each series that must arrive in time order.
    pub fn series(&self) -> &[u64] {
        &self.layout.series
    }

    /// How many units of `runs` have something to send. A stale series does not.
    pub fn entries(&self, runs: &[Range<usize>]) -> usize {
        let ends = runs.iter().flat_map(|run| self.sums[run.start..=run.end].windows(2));
        ends.filter(|ends| ends[0] < ends[1]).count()
    }

    fn is_whole(&self, runs: &[Range<usize>]) -> bool {
        runs.iter().map(Range::len).sum::<usize>() == self.count()
    }
}

impl Layout {
    fn parts_of(&self, units: Range<usize>) -> &[Part] {
        let start_of = |unit: usize| match unit.checked_sub(1) {
            Some(before) => self.unit_ends.get(before).copied().unwrap_or(unit),
            None => 0,
        };
        self.parts.get(start_of(units.start)..start_of(units.end)).unwrap_or_default()
    }
}

impl Units for Payload {
    fn count(&self) -> usize {
        self.sums.len() - 1
    }

    fn weight(&self, run: Range<usize>) -> usize {
        self.sums[run.end] - self.sums[run.start]
    }

    /// Of a histogram, this is its first series.
    fn unit(&self, unit: usize) -> &[u8] {
        let first = self.layout.parts_of(unit..unit + 1).first();
        first.map_or(&[], |part| &self.bytes[part.bytes.clone()])
    }

    fn largest(&self, run: Range<usize>) -> usize {
        let size =
            |unit| self.layout.parts_of(unit..unit + 1).iter().map(|part| part.bytes.len()).sum();
        run.map(size).max().unwrap_or(0)
    }

    /// The request for all units is the payload itself.
    fn render<'b>(
        &'b self,
        runs: &[Range<usize>],
        buffer: &'b mut Vec<u8>,
    ) -> Result<&'b [u8], NoMemory> {
        if self.is_whole(runs) {
            return Ok(&self.bytes);
        }

        let mut draft = Draft::new(&self.layout.envelopes);
        for part in runs.iter().flat_map(|run| self.layout.parts_of(run.clone())) {
            draft.enter(part.envelope)?;
            draft.copy(&part.bytes)?;
        }
        draft.enter(None)?;
        if let [Step::Copy(range)] = &draft.steps[..] {
            return Ok(&self.bytes[range.clone()]);
        }

        buffer.try_reserve_exact(draft.size)?;
        for step in &draft.steps {
            buffer.extend_from_slice(match step {
                Step::Copy(range) => &self.bytes[range.clone()],
                Step::Header(header) => header.as_bytes(),
            });
        }
        Ok(buffer)
    }

    fn fingerprint(&self) -> (usize, u128) {
        let (size, hash) = self.original.unwrap_or_else(|| fingerprint(&self.bytes));
        (size, hash.wrapping_add(self.count() as u128))
    }

    fn malformed(&self) -> Option<(usize, usize)> {
        self.lost
    }
}

enum Step {
    Copy(Range<usize>),
    Header(Header),
}

#[derive(Clone, Copy, Default)]
struct Open {
    envelope: usize,
    /// The step that is to hold its header.
    step: usize,
    /// The draft's size when it was opened.
    size: usize,
}

/// A request as a list of steps. A message's length precedes it, but is known only at its end.
struct Draft<'a> {
    envelopes: &'a [Envelope],
    steps: Vec<Step>,
    size: usize,
    open: [Open; MAX_DEPTH],
    depth: usize,
}

impl<'a> Draft<'a> {
    fn new(envelopes: &'a [Envelope]) -> Self {
        Self { envelopes, steps: Vec::new(), size: 0, open: Default::default(), depth: 0 }
    }

    fn copy(&mut self, range: &Range<usize>) -> Result<(), NoMemory> {
        self.size += range.len();
        match self.steps.last_mut() {
            Some(Step::Copy(last)) if last.end == range.start => last.end = range.end,
            _ => self.steps.try_push(Step::Copy(range.clone()))?,
        }
        Ok(())
    }

    fn innermost(&self) -> Option<Open> {
        self.open[..self.depth].last().copied()
    }

    /// Closes and opens envelopes until `target` is the innermost one.
    fn enter(&mut self, target: Option<usize>) -> Result<(), NoMemory> {
        if self.innermost().map(|open| open.envelope) == target {
            return Ok(());
        }
        let envelopes = self.envelopes;
        let path = || std::iter::successors(target, |&inner| envelopes[inner].parent);

        while let Some(open) = self.innermost()
            && !path().any(|envelope| envelope == open.envelope)
        {
            let envelope = &envelopes[open.envelope];
            self.copy(&envelope.tail)?;
            let header = Header::new(envelope.number, self.size - open.size);
            self.size += header.as_bytes().len();
            self.steps[open.step] = Step::Header(header);
            self.depth -= 1;
        }

        let missing = path().count() - self.depth;
        for envelope in (0..missing).rev().filter_map(|outward| path().nth(outward)) {
            self.open[self.depth] = Open { envelope, step: self.steps.len(), size: self.size };
            self.depth += 1;
            self.steps.try_push(Step::Header(Header::default()))?;
            self.copy(&envelopes[envelope].head)?;
        }
        Ok(())
    }
}
