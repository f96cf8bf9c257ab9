//! Finds an entry of one of the host's linked lists without walking it.
//!
//! Its encoders of metrics walk a list for each point, which is quadratic in an export.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::alloc::NoMemory;

/// Names that agree this far are alike. The host's are a hash and a time, in 37 bytes at most.
const TELLING_BYTES: usize = 64;

/// Entries by a number, such as the address of their list, and a name.
pub struct Index<T>(HashMap<u64, T>);

impl<T> Default for Index<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

/// The host ignores letter case.
fn key(number: u64, name: &[u8]) -> u64 {
    let mut folded = [0; TELLING_BYTES];
    folded.iter_mut().zip(name).for_each(|(to, byte)| *to = byte.to_ascii_lowercase());
    xxh3_64_with_seed(&folded, number)
}

impl<T: Copy> Index<T> {
    pub fn add(&mut self, number: u64, name: &[u8], entry: T) -> Result<(), NoMemory> {
        self.0.try_reserve(1)?;
        self.0.entry(key(number, name)).or_insert(entry);
        Ok(())
    }

    /// The first entry that may match, for the caller to compare. With `None`, none does.
    pub fn first(&self, number: u64, name: &[u8]) -> Option<T> {
        self.0.get(&key(number, name)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_finds_the_entry_at_which_a_walk_would_stop() {
        let mut index = Index::default();
        for (entry, (list, name)) in [(1, "a"), (1, "Bc"), (2, "a"), (1, "bC")].iter().enumerate() {
            index.add(*list, name.as_bytes(), entry).unwrap();
        }

        assert_eq!(index.first(1, b"bc"), Some(1));
        assert_eq!(index.first(2, b"A"), Some(2));
        assert_eq!(index.first(2, b"bc"), None);
        assert_eq!(index.first(1, b"b"), None);
    }
}
