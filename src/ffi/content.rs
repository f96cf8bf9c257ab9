//! The units of a flush that C holds.

use std::ops::Range;

use crate::Records;
use crate::alloc::NoMemory;
use crate::signals::Payload;
use crate::units::Units;

/// cbindgen:ignore
pub(super) enum Content {
    Logs(Records<'static>),
    Signal(Payload),
}

impl Content {
    fn inner(&self) -> &dyn Units {
        match self {
            Self::Logs(records) => records,
            Self::Signal(payload) => payload,
        }
    }
}

impl Units for Content {
    fn count(&self) -> usize {
        self.inner().count()
    }

    fn weight(&self, run: Range<usize>) -> usize {
        self.inner().weight(run)
    }

    fn unit(&self, unit: usize) -> &[u8] {
        self.inner().unit(unit)
    }

    fn largest(&self, run: Range<usize>) -> usize {
        self.inner().largest(run)
    }

    fn render<'b>(
        &'b self,
        runs: &[Range<usize>],
        buffer: &'b mut Vec<u8>,
    ) -> Result<&'b [u8], NoMemory> {
        self.inner().render(runs, buffer)
    }

    fn needs_copy(&self, runs: &[Range<usize>]) -> bool {
        self.inner().needs_copy(runs)
    }

    fn fingerprint(&self) -> (usize, u128) {
        self.inner().fingerprint()
    }

    fn malformed(&self) -> Option<(usize, usize)> {
        self.inner().malformed()
    }

    fn spare(&self, unit: usize) -> Result<usize, NoMemory> {
        self.inner().spare(unit)
    }

    fn shorten(&self, unit: usize, keep: usize, buffer: &mut Vec<u8>) -> Result<(), NoMemory> {
        self.inner().shorten(unit, keep, buffer)
    }
}
