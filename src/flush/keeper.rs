//! What a flush tells to whoever keeps its ledger past the end of the process.

use std::fmt::Debug;
use std::ops::Range;

use log::Log;

use super::Fate;
use crate::units::Units;

/// Keeps one attempt's journal and dead letters. None of its calls may suspend the flush.
pub trait Keeper: Debug + Sync {
    /// The flush knows of no earlier attempt. Returns the runs that another process settled, which
    /// may overlap.
    fn begin(&self, units: &dyn Units, logger: &dyn Log) -> Vec<(Range<usize>, Fate)>;

    /// `runs`, which ascend, have just got final fates. No further request starts before this
    /// returns. With `is_all`, no unit is left without one.
    fn settle(
        &self,
        units: &dyn Units,
        runs: &[(Range<usize>, Fate)],
        is_all: bool,
        logger: &dyn Log,
    );

    /// The attempt is over, with these ascending runs still to be sent.
    fn end(&self, units: &dyn Units, pending: &mut dyn Iterator<Item = Range<usize>>);
}
