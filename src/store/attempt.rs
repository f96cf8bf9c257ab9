//! Writes down one attempt at a chunk as it goes: dead letters first, and then the journal, so
//! that a crash between the two loses nothing.

use std::ffi::OsStr;
use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{fmt, io};

use log::{Log, info, warn};

use super::journal::{self, Journal, Mark};
use super::key::{Content, Key};
use super::letter::{Letter, Note, Reason, Signal};
use super::{Output, Place, Store};
use crate::alloc::{NoMemory, TryGrow};
use crate::flush::{Fate, Keeper};
use crate::units::Units;

/// The chunk that an attempt is at.
#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    /// Its name, which is all that a chunk in memory has of a place.
    pub name: &'a OsStr,
    /// Its folder, if it is on disk.
    pub stream: Option<&'a OsStr>,
    /// What it holds.
    pub signal: Signal,
    /// For its dead letters.
    pub tag: &'a [u8],
    /// As it was before the output's processors. It is read only while the flush runs.
    pub data: &'a [u8],
    /// Whether the flush is of other bytes than these.
    pub is_processed: bool,
    /// Whether an earlier run left it.
    pub is_backlog: bool,
}

/// One output's attempt at one chunk, until the engine has heard its result.
pub struct Attempt<'a> {
    store: &'a Store,
    output: &'a Output,
    chunk: Chunk<'a>,
    keeps_letters: bool,
    can_run_out: bool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    journal: Option<Journal>,
    /// A chunk that goes in one request is never hashed.
    key: Option<Key>,
    has_kept_chunk: bool,
    has_ended: bool,
    has_journaled_all: bool,
    /// What becomes a letter if the engine gives up: its key, its reason and its content.
    pending: Option<(Key, Reason, Vec<u8>)>,
}

impl<'a> Attempt<'a> {
    /// `retries_for_ever` is for `retry_limit no_limits`.
    pub fn new(
        store: &'a Store,
        output: &'a Output,
        chunk: Chunk<'a>,
        retries_for_ever: bool,
    ) -> Self {
        let place = chunk.stream.map(|stream| Place { stream, name: chunk.name });
        let is_requeued = chunk.stream == Some(super::letter::QUEUE.as_ref());
        let keeps_letters = store.rejected.keeps(place.is_some(), retries_for_ever, is_requeued);
        let journal = place.and_then(|place| store.journal(place).ok());
        let state = Mutex::new(State { journal, ..State::default() });
        Self { store, output, chunk, keeps_letters, can_run_out: !retries_for_ever, state }
    }

    /// For an output whose retries send the settled units again.
    pub fn forgo_journal(&self) {
        self.state().journal = None;
    }

    /// Whether every undelivered record is seen to, so that the engine need not copy the chunk.
    pub fn keeps_all(&self) -> bool {
        self.keeps_letters && self.state().has_ended
    }

    /// Whether the journal shows that the output has finished, without [`Store::finish`].
    pub fn has_journaled_all(&self) -> bool {
        self.state().has_journaled_all
    }

    /// The engine will not retry the chunk.
    pub fn give_up(&self, logger: &dyn Log) {
        let pending = self.state().pending.take();
        if let Some((key, reason, content)) = pending {
            self.keep(key, reason, Ok(&content), logger);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn key(&self, units: &dyn Units) -> Key {
        *self.state().key.get_or_insert_with(|| {
            let (size, hash) = units.fingerprint();
            Key::new(self.output.key, self.chunk.name, Content { size, hash })
        })
    }

    /// Spans and data points are cut from what the plugin has encoded, which is no chunk any more.
    fn renders_chunks(&self) -> bool {
        self.chunk.signal == Signal::Logs
    }

    /// The name of the one letter that holds the whole chunk.
    fn key_of_chunk(&self) -> Key {
        Key::new(self.output.key, self.chunk.name, Content::of(self.chunk.data))
    }

    fn keep_chunk(&self, logger: &dyn Log) {
        if !std::mem::replace(&mut self.state().has_kept_chunk, true) {
            self.keep(self.key_of_chunk(), Reason::FailedChunk, Ok(self.chunk.data), logger);
        }
    }

    /// Keeps those of `runs` that were given up for `reason`.
    #[inline(never)]
    fn keep_runs(
        &self,
        units: &dyn Units,
        runs: &[(Range<usize>, Fate)],
        reason: Reason,
        logger: &dyn Log,
    ) {
        let lost = || runs.iter().filter(|(_, fate)| reason_for(*fate) == Some(reason));
        match lost().next() {
            None => {}
            Some(_) if !self.renders_chunks() => self.keep_chunk(logger),
            Some((first, _)) => {
                let content = render(units, &mut lost().map(|(run, _)| run.clone()));
                let key = self.key(units).part(first.start);
                self.keep(key, reason, content.as_deref().map_err(|_| NoMemory), logger);
            }
        }
    }

    #[inline(never)]
    fn keep(&self, key: Key, reason: Reason, content: Result<&[u8], NoMemory>, logger: &dyn Log) {
        let note = Note {
            signal: self.chunk.signal,
            tag: self.chunk.tag,
            output: &self.output.name,
            key: Some(self.output.key),
            reason,
            time: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
        };
        let content = content.map_err(|_| io::ErrorKind::OutOfMemory.into());
        let kept =
            content.and_then(|content| self.store.rejected.keep(key, &Letter { note, content }));
        let (reason, tag) = (reason.name(), self.chunk.tag.escape_ascii());
        match kept {
            Ok(()) => info!(logger: logger, "kept a dead letter: reason={reason} tag={tag}"),
            Err(error) if error.kind() == io::ErrorKind::QuotaExceeded => warn!(
                logger: logger,
                "storage.rejected.limit leaves no room for a dead letter: reason={reason} tag={tag}"
            ),
            Err(error) => {
                warn!(logger: logger, "cannot keep a dead letter: {error}: reason={reason} tag={tag}")
            }
        }
    }
}

impl Keeper for Attempt<'_> {
    fn begin(&self, units: &dyn Units, logger: &dyn Log) -> Vec<(Range<usize>, Fate)> {
        // What is malformed is no unit, and may have no end that could be found.
        if self.keeps_letters && units.malformed().is_some() {
            self.keep_chunk(logger);
        }
        let mut runs = Vec::new();
        let bytes =
            self.state().journal.as_ref().filter(|_| self.chunk.is_backlog).map(Journal::read);
        for entry in journal::entries(&bytes.unwrap_or_default()) {
            if let Some(fate) = fate_of(entry.mark).filter(|_| entry.key == self.key(units)) {
                // Without the memory, these are only sent again.
                let _ = runs.try_push((entry.run, fate));
            }
        }
        runs
    }

    fn settle(
        &self,
        units: &dyn Units,
        runs: &[(Range<usize>, Fate)],
        is_all: bool,
        logger: &dyn Log,
    ) {
        if self.keeps_letters {
            self.keep_runs(units, runs, Reason::Oversized, logger);
            self.keep_runs(units, runs, Reason::Rejected, logger);
        }
        // The engine is about to delete the chunk, or else to call `Store::finish`. That hashes the
        // chunk, which can be saved if we have done so, and the next run is sure of the same units.
        let is_repeatable = self.renders_chunks() && !self.chunk.is_processed;
        let is_worthwhile = !is_all || (is_repeatable && self.state().key.is_some());
        if !is_worthwhile || self.state().journal.is_none() {
            return;
        }
        let key = self.key(units);
        let marked = runs.iter().map(|(run, fate)| (run.clone(), mark_of(*fate)));
        let appended = self.state().journal.as_mut().map(|journal| journal.append(key, marked));
        self.state().has_journaled_all = is_all && matches!(appended, Some(Ok(())));
        if let Some(Err(error)) = appended
            && !self.store.has_warned.swap(true, Ordering::Relaxed)
        {
            warn!(
                logger: logger,
                "cannot write to a journal, so a restart may send records again: {error}"
            );
        }
    }

    fn end(&self, units: &dyn Units, pending: &mut dyn Iterator<Item = Range<usize>>) {
        let mut pending = pending.peekable();
        let first = pending.peek().map(|run| run.start);
        let letter = first.filter(|_| self.keeps_letters && self.can_run_out).map(|first| {
            if self.renders_chunks() {
                let content = render(units, &mut pending)?;
                return Ok((self.key(units).part(first), Reason::OutOfRetries, content));
            }
            let mut content = Vec::new();
            content.try_extend(self.chunk.data)?;
            Ok::<_, NoMemory>((self.key_of_chunk(), Reason::FailedChunk, content))
        });
        if let Ok(letter) = letter.transpose() {
            let mut state = self.state();
            (state.pending, state.has_ended, state.journal) = (letter, true, None);
        }
    }
}

impl fmt::Debug for Attempt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Attempt").field(&self.chunk.name).finish()
    }
}

/// A chunk of `runs` that outlasts `units`.
fn render(
    units: &dyn Units,
    runs: &mut dyn Iterator<Item = Range<usize>>,
) -> Result<Vec<u8>, NoMemory> {
    let (mut all, mut buffer, mut content) = (Vec::new(), Vec::new(), Vec::new());
    for run in runs {
        all.try_push(run)?;
    }
    content.try_extend(units.render(&all, &mut buffer)?)?;
    Ok(content)
}

fn reason_for(fate: Fate) -> Option<Reason> {
    match mark_of(fate) {
        Mark::Oversized => Some(Reason::Oversized),
        Mark::Rejected => Some(Reason::Rejected),
        Mark::Stored | Mark::Finished => None,
    }
}

/// `fate` is final.
fn mark_of(fate: Fate) -> Mark {
    match fate {
        Fate::Stored => Mark::Stored,
        Fate::Oversized => Mark::Oversized,
        _ => Mark::Rejected,
    }
}

fn fate_of(mark: Mark) -> Option<Fate> {
    match mark {
        Mark::Stored => Some(Fate::Stored),
        Mark::Rejected => Some(Fate::Rejected),
        Mark::Oversized => Some(Fate::Oversized),
        Mark::Finished => None,
    }
}
