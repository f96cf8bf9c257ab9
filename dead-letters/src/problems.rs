//! Names each file that something went wrong with.

use std::fmt::Display;
use std::path::Path;

/// What went wrong with single files. The others are still seen to.
#[derive(Default)]
pub struct Problems(pub usize);

impl Problems {
    pub fn report(&mut self, path: &Path, cause: impl Display) {
        eprintln!("flb-dead-letters: {}: {cause}", path.display());
        self.0 += 1;
    }
}
