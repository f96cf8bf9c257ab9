//! Which output and which chunk a journal's entry is about.
//!
//! A key that changes costs duplicates, and one that wrongly stays costs records. So every setting
//! of an output is part of its key, unless it is known not to choose the destination.

use std::ffi::OsStr;

use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

/// The starts of the keys that say how records are sent, and not where.
const TUNING: [&str; 9] = [
    "split_",
    "compress",
    "buffer_size",
    "batch_size",
    "max_message_size",
    "http.response_timeout",
    "http.read_idle_timeout",
    "log_response_payload",
    "trace_",
];

/// A hash of an output's settings, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OutputKey(pub(super) u128);

impl OutputKey {
    /// Adds one setting.
    pub fn with(self, name: &[u8], value: &[u8]) -> Self {
        let name = name.to_ascii_lowercase();
        if TUNING.iter().any(|start| name.starts_with(start.as_bytes())) {
            return self;
        }
        Self(self.0.wrapping_add(xxh3_128_with_seed(value, xxh3_64(&name))))
    }

    /// The key of the next output that has the same settings.
    pub(super) fn twin(self) -> Self {
        Self(xxh3_128(&self.0.to_be_bytes()))
    }
}

/// Changes when a chunk's bytes do, or the numbering of its units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Content {
    /// In bytes.
    pub size: usize,
    /// Of all its bytes.
    pub hash: u128,
}

impl Content {
    /// For a chunk as a whole, whose units need no numbers.
    pub fn of(data: &[u8]) -> Self {
        Self { size: data.len(), hash: twox_hash::XxHash3_128::oneshot(data) }
    }
}

/// One chunk on its way to one output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key(pub(super) u128);

impl Key {
    /// Two chunks may hold the same bytes, so the name counts too.
    pub fn new(output: OutputKey, name: &OsStr, content: Content) -> Self {
        let parts = [output.0, content.size as u128, content.hash].map(u128::to_be_bytes);
        Self(xxh3_128_with_seed(parts.as_flattened(), xxh3_64(name.as_encoded_bytes())))
    }

    /// A key for a part of the same chunk.
    pub fn part(self, number: usize) -> Self {
        Self(xxh3_128_with_seed(&self.0.to_be_bytes(), number as u64))
    }
}
