//! The fate of each unit of a chunk, by its position there. Requests, retries and counters are
//! all views of this.

use std::ops::Range;

use crate::alloc::{NoMemory, TryGrow};

/// Where one unit stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It is still to be sent.
    Pending,
    /// It is still to be sent, and has been in a request that met a passing fault.
    Faulted,
    /// It is in a request that has not been answered.
    InFlight,
    /// The destination has it.
    Stored,
    /// The destination refused it for good, and took others.
    Rejected,
    /// It is too large by itself.
    Oversized,
    /// It was given up on the plugin's verdict.
    Failed,
}

impl Fate {
    /// Whether nothing more is to be done for the unit.
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Pending | Self::Faulted | Self::InFlight)
    }
}

pub struct Ledger {
    fates: Vec<Fate>,
    settled: usize,
}

impl Ledger {
    pub fn new(units: usize) -> Result<Self, NoMemory> {
        let mut fates = Vec::new();
        fates.try_reserve_exact(units)?;
        fates.resize(units, Fate::Pending);
        Ok(Self { fates, settled: 0 })
    }

    /// The number of units whose fate is final.
    pub fn settled(&self) -> usize {
        self.settled
    }

    pub fn unsettled(&self) -> usize {
        self.fates.len() - self.settled
    }

    pub fn get(&self, unit: usize) -> Fate {
        self.fates[unit]
    }

    pub fn has_faulted(&self, run: Range<usize>) -> bool {
        // Without an early exit, this is done many units at a time.
        self.fates[run].iter().fold(false, |any, &fate| any | (fate == Fate::Faulted))
    }

    /// None of `run` may have a final fate yet.
    pub fn set(&mut self, run: Range<usize>, fate: Fate) {
        debug_assert!(!self.fates[run.clone()].iter().any(|fate| fate.is_final()));
        self.settled += if fate.is_final() { run.len() } else { 0 };
        self.fates[run].fill(fate);
    }

    /// Gives a final fate from a file, which may repeat itself or name units that are not there.
    pub fn recall(&mut self, run: Range<usize>, fate: Fate) {
        for known in self.fates.get_mut(run).unwrap_or_default() {
            self.settled += usize::from(!known.is_final());
            *known = fate;
        }
    }

    /// The runs of units whose fates are not final.
    pub fn unsettled_runs(&self) -> impl Iterator<Item = Range<usize>> {
        let all = (self.settled == 0 && !self.fates.is_empty()).then_some(0..self.fates.len());
        let fates = if all.is_some() { &[] } else { &self.fates[..] };
        let runs = runs_by(fates, |a, b| a.is_final() == b.is_final());
        all.into_iter().chain(runs.filter(|(_, fate)| !fate.is_final()).map(|(run, _)| run))
    }

    /// What a later attempt has to know. A request that is still out may yet be lost.
    pub fn summary(&self) -> Result<Vec<(Range<usize>, Fate)>, NoMemory> {
        let mut summary = Vec::new();
        runs_by(&self.fates, Fate::eq)
            .filter(|(_, fate)| !matches!(fate, Fate::Pending | Fate::InFlight))
            .try_for_each(|run| summary.try_push(run))?;
        Ok(summary)
    }
}

fn runs_by(
    fates: &[Fate],
    alike: impl FnMut(&Fate, &Fate) -> bool,
) -> impl Iterator<Item = (Range<usize>, Fate)> {
    fates.chunk_by(alike).scan(0, |at, run| {
        *at += run.len();
        Some((*at - run.len()..*at, run[0]))
    })
}
