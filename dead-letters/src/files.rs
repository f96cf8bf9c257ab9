//! Finds dead letters of either format, and reads them.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use flb_output_split::store::letter::{Letter, QUEUE, SUFFIX};
use flb_output_split::store::released;
use walkdir::{DirEntry, WalkDir};

use crate::problems::Problems;

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// `root` if it is a file, or else the letters under it that are not in the queue, oldest first.
pub fn find(root: &Path, problems: &mut Problems) -> Vec<PathBuf> {
    let is_passed_over = |entry: &DirEntry| {
        let name = name(entry.path());
        name.starts_with(b".") || name == QUEUE.as_bytes() || name == b"lost+found"
    };
    let mut found = Vec::new();
    let walk = WalkDir::new(root).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_passed_over(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) if entry.depth() == 0 || is_named_as_letter(entry.path()) => {
                let modified = entry.metadata().ok().and_then(|file| file.modified().ok());
                found.push((modified, entry.into_path()));
            }
            Ok(_) => {}
            Err(error) => {
                let cause = error.io_error().map_or(error.to_string(), io::Error::to_string);
                problems.report(error.path().unwrap_or(root), cause);
            }
        }
    }
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

pub fn name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_encoded_bytes()
}

fn is_named_as_letter(path: &Path) -> bool {
    name(path).ends_with(SUFFIX.as_bytes()) || released::note(name(path), Duration::ZERO).is_some()
}

/// A file in memory.
pub struct File<'a> {
    pub path: &'a Path,
    pub bytes: Vec<u8>,
    pub metadata: fs::Metadata,
}

impl<'a> File<'a> {
    pub fn read(path: &'a Path) -> io::Result<Self> {
        Ok(Self { path, metadata: fs::metadata(path)?, bytes: fs::read(path)? })
    }

    /// Its name tells which format it has.
    pub fn letter(&self) -> Result<Letter<'_>> {
        let modified = self.metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH);
        let letter = match released::note(name(self.path), modified.unwrap_or_default()) {
            Some(note) => released::parse(note, &self.bytes)?,
            None => Letter::parse(&self.bytes)?,
        };
        Ok(letter)
    }
}
