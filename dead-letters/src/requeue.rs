//! Moves dead letters to where Fluent Bit's backlog input finds them.
//!
//! Each step is one `rename`, so wherever this is interrupted, every letter is whole and in one
//! place. A letter of the first format is first replaced, where it lies, by one of today's.

use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::{fs, io};

use flb_output_split::store::disk::{Draft, Durability};
use flb_output_split::store::key::Content;
use flb_output_split::store::letter::{Letter, QUEUE, SUFFIX};
use flb_output_split::store::records::records;
use flb_output_split::store::rejected::FOLDER;

use crate::files::{self, File, Result};
use crate::problems::Problems;

pub fn run(storage: &Path, rejected: Option<&Path>, problems: &mut Problems) {
    let root = rejected.map_or(storage.to_owned(), |rejected| {
        storage.join(rejected.strip_prefix("/").unwrap_or(rejected))
    });
    let (mut letters, mut records) = (0, 0);
    for path in files::find(&root, problems) {
        let placed = if rejected.is_some() { Ok(()) } else { check_place(storage, &path) };
        match placed.and_then(|()| requeue(&storage.join(QUEUE), &path)) {
            Ok(count) => (letters, records) = (letters + 1, records + count),
            Err(cause) => problems.report(&path, cause),
        }
    }
    println!("Requeued {records} record(s) from {letters} dead letter(s).");
}

/// Under any other path than `storage.path`, Fluent Bit would never find the queue.
fn check_place(storage: &Path, letter: &Path) -> Result<()> {
    let folder = letter.strip_prefix(storage)?.parent().unwrap_or(Path::new(""));
    let is_ours = folder.ends_with(FOLDER) && files::name(letter).ends_with(SUFFIX.as_bytes());
    if folder.components().count() != 1 + usize::from(is_ours) {
        return Err(format!("{} does not seem to be its storage.path", storage.display()).into());
    }
    Ok(())
}

/// Returns the number of records.
fn requeue(queue: &Path, path: &Path) -> Result<usize> {
    let file = File::read(path)?;
    let letter = file.letter()?;
    // The backlog input would delete it, or what follows the damage.
    let count = records(&letter).try_fold(0, |count, record| record.map(|_| count + 1))?;

    // The backlog input reads a time after the last dash.
    let (hash, time) = (Content::of(files::name(path)).hash, letter.note.time);
    let name = format!("{hash:032x}-{}.{:09}{SUFFIX}", time.as_secs(), time.subsec_nanos());
    let target = queue.join(name);
    fs::create_dir_all(queue)?;
    give_to_owner_of(&file, &fs::File::open(queue)?)?;
    Durability::Full.sync_name(queue)?;

    if Letter::parse(&file.bytes).is_err() {
        write(&file, &letter, path)?;
    }
    match fs::rename(path, &target) {
        // Interrupted here, the next run writes the same file again.
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            write(&file, &letter, &target)?;
            fs::remove_file(path)?;
        }
        renamed => renamed?,
    }
    Ok(count)
}

fn write(original: &File, letter: &Letter, path: &Path) -> io::Result<()> {
    let draft = Draft::write(path, &[&letter.head()?, letter.content])?;
    give_to_owner_of(original, draft.file())?;
    draft.publish(path, Durability::Full)
}

/// A Fluent Bit that could not delete a letter that it had delivered would send it at every start.
fn give_to_owner_of(letter: &File, made: &fs::File) -> io::Result<()> {
    let (user, group) = (letter.metadata.uid(), letter.metadata.gid());
    // A letter that root has copied in says nothing of who runs Fluent Bit.
    if user == 0 || made.metadata()?.uid() == user {
        return Ok(());
    }
    fchown(made, Some(user), Some(group))
}
