//! Finds the records and groups in a chunk, and makes any range of them a chunk again.

mod entry;
mod index;
mod records;
mod truncate;

pub use entry::{Header, Kind, Time, as_long_long, next_record};
pub use index::Records;

use crate::Options;
pub(crate) use entry::Entries;

/// The number of well-formed records in `chunk`, as [`send`](crate::send) reads it with `options`.
/// Group markers are not records.
pub fn count_records(chunk: &[u8], options: &Options) -> usize {
    Entries::new(chunk, options.signed_seconds).filter(|entry| entry.kind == Kind::Record).count()
}

/// The same, if `chunk` has nothing but records, so that every way to count them agrees.
pub fn count_plain_records(chunk: &[u8], signed_seconds: bool) -> Option<usize> {
    Entries::new(chunk, signed_seconds)
        .try_fold(0, |count, entry| (entry.kind == Kind::Record).then_some(count + 1))
}
