//! Which units of a chunk each output has settled.
//!
//! A journal is a hidden file beside its chunk, so chunkio passes over it. All outputs append to
//! it, and nothing in it is ever rewritten. Each entry stands alone, with its version, its key and
//! its checksum, so damage costs only the entries that it touches.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::disk::{Durability, concat, listing, private};
use super::key::Key;

const SUFFIX: &str = ".journal";
/// Two bytes that mark an entry, and the format's version.
const MAGIC: [u8; 3] = [0xf1, b'J', 1];
const ENTRY_SIZE: usize = 32;
const CHECKED: usize = ENTRY_SIZE - 4;

/// A chunk file, `<storage.path>/<stream>/<name>`.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// The folder of its input.
    pub stream: &'a OsStr,
    /// The name of the file.
    pub name: &'a OsStr,
}

/// What became of a run of units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The destination has them.
    Stored = 1,
    /// The destination will not have them.
    Rejected = 2,
    /// Each is too large by itself.
    Oversized = 3,
    /// The output is done with the whole chunk. The run is empty.
    Finished = 4,
}

/// One line of a journal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The chunk and the output.
    pub key: Key,
    /// The units' positions in the chunk.
    pub run: Range<usize>,
    /// Their fate.
    pub mark: Mark,
}

impl Entry {
    /// `None` for positions that no chunk file has.
    pub fn encode(&self) -> Option<[u8; ENTRY_SIZE]> {
        let mut bytes = [0; ENTRY_SIZE];
        bytes[..3].copy_from_slice(&MAGIC);
        bytes[3] = self.mark as u8;
        bytes[4..8].copy_from_slice(&u32::try_from(self.run.start).ok()?.to_be_bytes());
        bytes[8..12].copy_from_slice(&u32::try_from(self.run.end).ok()?.to_be_bytes());
        bytes[12..CHECKED].copy_from_slice(&self.key.0.to_be_bytes());
        let checksum = crc32fast::hash(&bytes[..CHECKED]);
        bytes[CHECKED..].copy_from_slice(&checksum.to_be_bytes());
        Some(bytes)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let (checked, checksum) = bytes.split_last_chunk()?;
        let (mark, rest) = checked.strip_prefix(&MAGIC)?.split_first()?;
        let (start, rest) = rest.split_first_chunk()?;
        let (end, key) = rest.split_first_chunk()?;
        let marks = [Mark::Stored, Mark::Rejected, Mark::Oversized, Mark::Finished];
        let entry = Self {
            key: Key(u128::from_be_bytes(key.try_into().ok()?)),
            run: u32::from_be_bytes(*start) as usize..u32::from_be_bytes(*end) as usize,
            mark: marks.into_iter().find(|known| *known as u8 == *mark)?,
        };
        let is_whole = crc32fast::hash(checked) == u32::from_be_bytes(*checksum);
        (is_whole && entry.run.start <= entry.run.end).then_some(entry)
    }
}

/// The whole entries in `bytes`, wherever they start: more may follow a write that was cut short.
pub fn entries(bytes: &[u8]) -> impl Iterator<Item = Entry> {
    bytes.windows(ENTRY_SIZE).filter_map(Entry::decode)
}

/// The file is made by the first write.
pub struct Journal {
    path: PathBuf,
    durability: Durability,
    file: Option<File>,
    /// Entries on their way to the file.
    buffer: Vec<u8>,
}

impl Journal {
    pub(super) fn new(path: PathBuf, durability: Durability) -> Self {
        Self { path, durability, file: None, buffer: Vec::new() }
    }

    /// Its bytes, for [`entries`]. There are none if it cannot be read.
    pub fn read(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap_or_default()
    }

    /// Adds `runs` in one write, which no other output's can get into the middle of.
    pub fn append(
        &mut self,
        key: Key,
        runs: impl IntoIterator<Item = (Range<usize>, Mark)>,
    ) -> io::Result<()> {
        self.buffer.clear();
        for entry in runs.into_iter().filter_map(|(run, mark)| Entry { key, run, mark }.encode()) {
            self.buffer.try_reserve(ENTRY_SIZE)?;
            self.buffer.extend_from_slice(&entry);
        }
        let file = match &mut self.file {
            Some(file) => file,
            closed => {
                let file = private().append(true).open(&self.path)?;
                self.durability.sync_name(&self.path)?;
                closed.insert(file)
            }
        };
        file.write_all(&self.buffer)?;
        self.durability.sync(file)
    }
}

pub(super) fn path(root: &Path, Place { stream, name }: Place) -> io::Result<PathBuf> {
    concat(&[root.as_ref(), "/".as_ref(), stream, "/.".as_ref(), name, SUFFIX.as_ref()])
}

/// Call once the chunk itself is gone. If this fails, the next start sweeps the journal away.
pub fn remove(root: &Path, chunk: Place) {
    let _ = path(root, chunk).and_then(fs::remove_file);
}

/// Removes the journals that have no chunk.
pub(super) fn sweep(root: &Path) {
    for stream in listing(root).map(|entry| entry.path()) {
        for file in listing(&stream) {
            let name = file.file_name();
            let hidden = name.as_bytes().strip_prefix(b".");
            if let Some(chunk) = hidden.and_then(|name| name.strip_suffix(SUFFIX.as_bytes()))
                && matches!(stream.join(OsStr::from_bytes(chunk)).try_exists(), Ok(false))
            {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}
