//! Files that are as private and as durable as Fluent Bit's chunks.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// Ends the name of a file that is still being written.
pub(super) const UNFINISHED: &str = ".unfinished";

/// The value of `storage.sync`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// A write outlives the process.
    Normal,
    /// A write outlives a power cut.
    Full,
}

impl Durability {
    pub(super) fn sync(self, file: &File) -> io::Result<()> {
        if self == Self::Full { file.sync_data() } else { Ok(()) }
    }

    /// Makes the name `path` last.
    pub fn sync_name(self, path: &Path) -> io::Result<()> {
        match path.parent() {
            Some(folder) if self == Self::Full => File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
    }
}

pub(super) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).mode(0o600);
    options
}

/// `parts` end to end, or an error if there is no memory.
pub(super) fn concat(parts: &[&OsStr]) -> io::Result<PathBuf> {
    let mut path = OsString::new();
    path.try_reserve_exact(parts.iter().map(|part| part.len()).sum())?;
    parts.iter().for_each(|part| path.push(part));
    Ok(path.into())
}

/// A file that gets its name only once it is whole. Until then chunkio does not see it.
pub struct Draft {
    path: PathBuf,
    file: File,
}

impl Draft {
    /// Writes `parts` beside `target`.
    pub fn write(target: &Path, parts: &[&[u8]]) -> io::Result<Self> {
        let (folder, name) = target.parent().zip(target.file_name()).ok_or(io::ErrorKind::Other)?;
        let path = concat(&[folder.as_ref(), "/.".as_ref(), name, UNFINISHED.as_ref()])?;
        let mut draft = Self { file: private().write(true).truncate(true).open(&path)?, path };
        parts.iter().try_for_each(|part| draft.file.write_all(part))?;
        Ok(draft)
    }

    /// The open file.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// Puts it in the place of whatever `target` was.
    pub fn publish(mut self, target: &Path, durability: Durability) -> io::Result<()> {
        durability.sync(&self.file)?;
        fs::rename(&self.path, target)?;
        self.path.clear();
        durability.sync_name(target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if !self.path.as_os_str().is_empty() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// What is in `folder`, as far as it can be read.
pub(super) fn listing(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().map_while(Result::ok)
}
