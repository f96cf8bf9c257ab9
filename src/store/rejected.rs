//! The folder of dead letters: who gets to keep them, and how much of the disk they may take.

use std::fs::{self, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::disk::{Draft, Durability, UNFINISHED, concat, listing};
use super::key::Key;
use super::letter::{Letter, SUFFIX};

/// The bound on letters that are kept without having been asked for.
pub const DEFAULT_LIMIT: u64 = 100_000_000;

/// Ours are one level below the engine's. There chunkio does not load them at each start, and the
/// backlog input does not send them.
pub const FOLDER: &str = "letters";
/// The most that one more name adds to a folder, which is when ext4 begins to index it.
const FOLDER_GROWTH: u64 = 8192;
/// A folder's time is coarse and can hide a change, so a full one is measured again this often.
const MEASURE_AGAIN: Duration = Duration::from_secs(10);

/// The `storage.*` keys that concern dead letters, each `None` if it is not set.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    /// `storage.keep.rejected`.
    pub keep: Option<bool>,
    /// `storage.rejected.limit`.
    pub limit: Option<u64>,
}

/// `storage.rejected.path`.
pub struct Rejected {
    /// The engine's folder, and ours in it.
    folders: [PathBuf; 2],
    policy: Policy,
    durability: Durability,
    usage: Mutex<Option<Usage>>,
}

/// What the folders take on disk. It holds for as long as nobody else changes them.
struct Usage {
    bytes: u64,
    modified: [Option<SystemTime>; 2],
    measured: Instant,
}

impl Rejected {
    /// Nothing is made on disk before the first letter.
    pub fn new(folder: PathBuf, policy: Policy, durability: Durability) -> Self {
        let ours = folder.join(FOLDER);
        Self { folders: [folder, ours], policy, durability, usage: Mutex::new(None) }
    }

    /// Whether a chunk's undelivered records are kept. Whoever buffers on disk and retries for
    /// ever has asked to lose nothing, and so has whoever put a letter back.
    pub fn keeps(&self, is_on_disk: bool, retries_for_ever: bool, is_requeued: bool) -> bool {
        is_requeued || self.policy.keep.unwrap_or(is_on_disk && retries_for_ever)
    }

    fn limit(&self) -> Option<u64> {
        self.policy.limit.or((self.policy.keep != Some(true)).then_some(DEFAULT_LIMIT))
    }

    /// Writes `letter`, or fails with `QuotaExceeded` if the limit leaves no room.
    ///
    /// The file is named after `key`. If the process dies before the journal hears of these
    /// records, their next letter replaces this one.
    pub fn keep(&self, key: Key, letter: &Letter) -> io::Result<()> {
        let mut name = [0; 32];
        write!(&mut name[..], "{:032x}", key.0)?;
        let (folder, name) = (&self.folders[1], str::from_utf8(&name).unwrap_or_default());
        let path = concat(&[folder.as_ref(), "/".as_ref(), name.as_ref(), SUFFIX.as_ref()])?;
        let head = letter.head()?;
        let parts = [&head[..], letter.content];
        if !folder.is_dir() {
            fs::create_dir_all(folder)?;
            self.folders.iter().try_for_each(|folder| self.durability.sync_name(folder))?;
        }
        match self.limit() {
            Some(limit) => self.write_within(limit, &path, &parts),
            None => Draft::write(&path, &parts)?.publish(&path, self.durability),
        }
    }

    fn write_within(&self, limit: u64, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
        let fits = |usage: &Usage, size: u64| usage.bytes + size + FOLDER_GROWTH <= limit;
        let size = parts.iter().map(|part| part.len() as u64).sum();
        let mut known = self.usage.lock().unwrap_or_else(PoisonError::into_inner);
        let current = known.take().filter(|usage| {
            usage.modified == self.modified()
                && (fits(usage, size) || usage.measured.elapsed() < MEASURE_AGAIN)
        });
        let usage = known.insert(current.unwrap_or_else(|| self.measure()));
        if !fits(usage, size) {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }

        // Only the file system knows how many blocks a file takes.
        let touched = || size_of(&self.folders[1]) + size_of(path);
        let before = touched();
        let written = Draft::write(path, parts).and_then(|draft| {
            if !fits(usage, on_disk(&draft.file().metadata()?)) {
                return Err(io::ErrorKind::QuotaExceeded.into());
            }
            draft.publish(path, self.durability)
        });
        usage.bytes = (usage.bytes + touched()).saturating_sub(before);
        usage.modified = self.modified();
        written
    }

    fn modified(&self) -> [Option<SystemTime>; 2] {
        self.folders.each_ref().map(|folder| fs::metadata(folder).ok()?.modified().ok())
    }

    /// As `du` would, so the engine's copies count too.
    fn measure(&self) -> Usage {
        let modified = self.modified();
        let files = self.folders.iter().flat_map(|folder| listing(folder));
        let bytes: u64 = files.filter_map(|file| file.metadata().ok()).map(|it| on_disk(&it)).sum();
        Usage { bytes: bytes + size_of(&self.folders[0]), modified, measured: Instant::now() }
    }

    /// Removes the letters that a crash left half written. Their chunks are sent again.
    pub(super) fn sweep(&self) {
        for file in listing(&self.folders[1]) {
            if file.file_name().as_encoded_bytes().ends_with(UNFINISHED.as_bytes()) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

/// Some file systems allocate late, so a file counts as its length at least.
fn on_disk(file: &Metadata) -> u64 {
    (file.blocks() * 512).max(file.len())
}

fn size_of(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| on_disk(&file))
}
