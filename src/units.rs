//! What a flush needs to know of a chunk, whatever that holds.

use std::ops::Range;

use crate::alloc::NoMemory;

/// A chunk as a sequence of units, such as log records or spans, which are numbered from 0.
pub trait Units {
    /// The number of units.
    fn count(&self) -> usize;

    /// The bytes of a run of units, with whatever has to be sent along with them. It takes no more
    /// than a binary search, and the weights of neighbouring runs add up.
    fn weight(&self, run: Range<usize>) -> usize;

    /// The bytes of one unit by itself, which its key is read from.
    fn unit(&self, unit: usize) -> &[u8];

    /// The size of the largest unit in a run.
    fn largest(&self, run: Range<usize>) -> usize {
        run.map(|unit| self.unit(unit).len()).max().unwrap_or(0)
    }

    /// Ascending `runs`, none of them empty, as a chunk: a part of the original where one will do,
    /// or else a copy in `buffer`, which is empty.
    fn render<'b>(
        &'b self,
        runs: &[Range<usize>],
        buffer: &'b mut Vec<u8>,
    ) -> Result<&'b [u8], NoMemory>;

    /// Whether rendering `runs` copies them.
    fn needs_copy(&self, _runs: &[Range<usize>]) -> bool {
        true
    }

    /// A size and a hash that change when the chunk's bytes or the numbering of its units do.
    fn fingerprint(&self) -> (usize, u128);

    /// How many entries of the chunk are not units because they are malformed, and the offset of
    /// the first.
    fn malformed(&self) -> Option<(usize, usize)> {
        None
    }

    /// The bytes of a unit that may be cut out to make it fit.
    fn spare(&self, _unit: usize) -> Result<usize, NoMemory> {
        Ok(0)
    }

    /// Writes a chunk of one unit to `buffer`, keeping fewer than all of its spare bytes.
    fn shorten(&self, _unit: usize, _keep: usize, _buffer: &mut Vec<u8>) -> Result<(), NoMemory> {
        Ok(())
    }
}
