//! What a failed attempt at a chunk on disk leads to while Fluent Bit is stopping.
//!
//! The engine then retries every second, and deletes the chunk when its retries are used up. We
//! let it try as often, but leave the chunk for the next start instead of deleting it.

/// Whether the chunk is left for the next start, after `failures` fruitless attempts in a row.
///
/// A hot reload waits for every chunk, and its next start is a moment away and may be the very
/// thing that mends the output. So it leaves a chunk at the first failure.
pub fn leaves_chunk(failures: u32, retry_limit: Option<u32>, is_reload: bool) -> bool {
    let retries = if is_reload { Some(0) } else { retry_limit };
    retries.is_some_and(|retries| failures > retries)
}
