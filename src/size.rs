//! The three ways in which a destination can measure a request.

use std::ops::{Index, IndexMut};

/// The size of a request, or a limit on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Bytes on the wire.
    pub body: usize,
    /// Bytes before compression.
    pub raw: usize,
    /// Records.
    pub records: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Body,
    Raw,
    Records,
}

impl Measure {
    /// The likeliest cause of a refusal comes first.
    pub const ALL: [Self; 3] = [Self::Body, Self::Raw, Self::Records];

    /// The configuration key that sets a ceiling on this measure.
    pub fn key(self) -> &'static str {
        match self {
            Self::Body => "split_max_body_size",
            Self::Raw => "split_max_raw_size",
            Self::Records => "split_max_records",
        }
    }

    pub fn unit(self) -> &'static str {
        match self {
            Self::Body => "bytes",
            Self::Raw => "uncompressed bytes",
            Self::Records => "records",
        }
    }
}

impl Size {
    /// No limit on any measure.
    pub const UNLIMITED: Self = Self { body: usize::MAX, raw: usize::MAX, records: usize::MAX };

    pub(crate) fn from_fn(mut f: impl FnMut(Measure) -> usize) -> Self {
        Self { body: f(Measure::Body), raw: f(Measure::Raw), records: f(Measure::Records) }
    }

    pub(crate) fn min(self, other: Self) -> Self {
        Self::from_fn(|measure| self[measure].min(other[measure]))
    }

    pub(crate) fn max(self, other: Self) -> Self {
        Self::from_fn(|measure| self[measure].max(other[measure]))
    }

    /// The first measure by which this is larger than `limit`.
    pub(crate) fn excess(self, limit: Self) -> Option<Measure> {
        Measure::ALL.into_iter().find(|&measure| self[measure] > limit[measure])
    }

    pub(crate) fn fits(self, limit: Self) -> bool {
        self.excess(limit).is_none()
    }
}

impl Index<Measure> for Size {
    type Output = usize;

    fn index(&self, measure: Measure) -> &usize {
        match measure {
            Measure::Body => &self.body,
            Measure::Raw => &self.raw,
            Measure::Records => &self.records,
        }
    }
}

impl IndexMut<Measure> for Size {
    fn index_mut(&mut self, measure: Measure) -> &mut usize {
        match measure {
            Measure::Body => &mut self.body,
            Measure::Raw => &mut self.raw,
            Measure::Records => &mut self.records,
        }
    }
}

/// Reads a limit as users and C callers write it, where 0 is none.
pub fn zero_as_unlimited(limit: usize) -> usize {
    if limit == 0 { usize::MAX } else { limit }
}

/// The inverse of [`zero_as_unlimited`].
pub const fn unlimited_as_zero(limit: usize) -> usize {
    if limit == usize::MAX { 0 } else { limit }
}

/// Reads a number of bytes, with or without a unit. K, M and G are powers of 1,000, as everywhere
/// in Fluent Bit. A fraction of a byte is refused as a unit left out, and so is a size that only
/// rounds to 0, which often means no limit.
pub fn parse_size(text: &str) -> Option<usize> {
    let size = parse_size::parse_size(text).ok()?;
    let in_bytes = text.trim_end_matches(['b', 'B', ' ']).parse::<f64>();
    let is_fraction = in_bytes.is_ok_and(|bytes| bytes.fract() != 0.0);
    let is_rounded_to_zero = size == 0 && text.contains(|digit| matches!(digit, '1'..='9'));
    (!is_fraction && !is_rounded_to_zero).then_some(size)?.try_into().ok()
}
