//! Gzip, by libdeflate.

use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use libdeflate_sys::{
    libdeflate_alloc_compressor, libdeflate_compressor, libdeflate_free_compressor,
    libdeflate_gzip_compress, libdeflate_gzip_compress_bound,
};

use super::out::{Error, Out};
use crate::alloc::{NoMemory, TryGrow};

/// The lowest levels whose bodies are no larger than Fluent Bit's. Text that is full of `\u`
/// escapes has few different runs of bytes, and so needs a deeper search for a long match.
const LEVELS: [i32; 2] = [6, 7];
/// A body is full of them if it has one in every so many bytes, in some samples of this size.
const BYTES_PER_ESCAPE: usize = 64;
const SAMPLES: usize = 16;
const SAMPLE_SIZE: usize = 1024;

/// Compresses bodies, from any number of threads. It keeps the state that this takes, about 850 KB
/// for each level and each body that it has had to compress at the same time.
#[derive(Default)]
pub struct Gzip {
    idle: [Mutex<Vec<Compressor>>; LEVELS.len()],
}

impl Gzip {
    /// Allocates nothing until it is first used.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends `data` as one gzip member.
    pub fn compress(&self, data: &[u8], buffer: &mut Vec<u8>) -> Result<(), Error> {
        Out::append(buffer, |out| self.write(out, data))
    }

    pub(crate) fn write(&self, out: &mut Out, data: &[u8]) -> Result<(), Error> {
        let effort = usize::from(is_full_of_escapes(data));
        let idle = || self.idle[effort].lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut compressor = kept.map_or_else(|| Compressor::new(LEVELS[effort]), Ok)?;
        let result = compressor.write(out, data);
        // If it cannot be kept, the next body gets a new one.
        let _ = idle().try_push(compressor);
        Ok(result?)
    }
}

fn is_full_of_escapes(data: &[u8]) -> bool {
    let step = (data.len() / SAMPLE_SIZE / SAMPLES).max(1);
    let samples = data.chunks(SAMPLE_SIZE).step_by(step);
    let finder = memchr::memmem::Finder::new(b"\\u");
    let escapes: usize = samples.clone().map(|sample| finder.find_iter(sample).count()).sum();
    escapes * BYTES_PER_ESCAPE > samples.map(<[u8]>::len).sum()
}

/// The `libdeflater` crate has such a type, but it panics when there is no memory.
struct Compressor(NonNull<libdeflate_compressor>);

// SAFETY: libdeflate lets any one thread at a time use a compressor.
unsafe impl Send for Compressor {}

impl Compressor {
    fn new(level: i32) -> Result<Self, NoMemory> {
        // SAFETY: it takes any level.
        NonNull::new(unsafe { libdeflate_alloc_compressor(level) }).map(Self).ok_or(NoMemory)
    }

    fn write(&mut self, out: &mut Out, data: &[u8]) -> Result<(), NoMemory> {
        let this = self.0.as_ptr();
        // SAFETY: each pointer comes with its own length, and libdeflate returns what it wrote.
        // It cannot fail when it has the room that it asked for.
        unsafe {
            out.fill(libdeflate_gzip_compress_bound(this, data.len()), |room| {
                let (from, to) = (data.as_ptr().cast(), room.as_mut_ptr().cast());
                libdeflate_gzip_compress(this, from, data.len(), to, room.len())
            })
        }
    }
}

impl Drop for Compressor {
    fn drop(&mut self) {
        // SAFETY: it came from libdeflate, and is not used again.
        unsafe { libdeflate_free_compressor(self.0.as_ptr()) }
    }
}

#[cfg(test)]
mod tests {
    use super::is_full_of_escapes;

    #[test]
    fn escapes_are_noticed_wherever_they_are() {
        let (plain, escaped) = (r#"say \"hi\" "#.repeat(20_000), r"\u65e5\u672c ".repeat(5_000));
        assert!(!is_full_of_escapes(b""));
        assert!(!is_full_of_escapes(format!(r"caf\u00e9 {plain}").as_bytes()));
        assert!(is_full_of_escapes(&escaped.as_bytes()[..100]));
        assert!(is_full_of_escapes(format!("{plain}{escaped}").as_bytes()));
    }
}
