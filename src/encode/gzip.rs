//! Gzip, by libdeflate.

use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use libdeflate_sys::{
    libdeflate_alloc_compressor, libdeflate_compressor, libdeflate_free_compressor,
    libdeflate_gzip_compress, libdeflate_gzip_compress_bound,
};

use super::out::{Error, Out};
use crate::alloc::{NoMemory, TryGrow};

/// The lowest levels that match Fluent Bit's size on usual records. Where the same few bytes recur
/// all the time, a long match lies further down the search, so such a body gets the second.
const LEVELS: [i32; 2] = [6, 7];
/// They do in text beyond ASCII, and in tiny records: if one of these comes every so many bytes.
const RECURRING: [[u8; 2]; 2] = [*b"\\u", *b"{\""];
const DENSE: usize = 64;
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
        let effort = usize::from(is_repetitive(data));
        let idle = || self.idle[effort].lock().unwrap_or_else(PoisonError::into_inner);
        let kept = idle().pop();
        let mut compressor = kept.map_or_else(|| Compressor::new(LEVELS[effort]), Ok)?;
        let result = compressor.write(out, data);
        // If it cannot be kept, the next body gets a new one.
        let _ = idle().try_push(compressor);
        Ok(result?)
    }
}

fn is_repetitive(data: &[u8]) -> bool {
    let step = (data.len() / SAMPLE_SIZE / SAMPLES).max(1);
    let samples = data.chunks(SAMPLE_SIZE).step_by(step);
    let size: usize = samples.clone().map(<[u8]>::len).sum();
    RECURRING.iter().any(|&pair| {
        samples.clone().map(|sample| occurrences(sample, pair)).sum::<usize>() * DENSE > size
    })
}

/// The compiler makes vector instructions of this. A search would stop at each one that it found.
fn occurrences(sample: &[u8], [first, second]: [u8; 2]) -> usize {
    let pairs = sample.iter().zip(sample.get(1..).unwrap_or_default());
    pairs.map(|(&a, &b)| u16::from((a == first) & (b == second))).sum::<u16>().into()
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
    use super::is_repetitive;

    #[test]
    fn escapes_and_tiny_records_are_noticed_wherever_they_are() {
        let (plain, escaped) = (r#"say \"hi\" "#.repeat(20_000), r"\u65e5\u672c ".repeat(5_000));
        assert!(!is_repetitive(b""));
        assert!(!is_repetitive(br#"\"u{"#));
        assert!(!is_repetitive(format!(r"caf\u00e9 {plain}").as_bytes()));
        assert!(is_repetitive(&escaped.as_bytes()[..100]));
        assert!(is_repetitive(format!("{plain}{escaped}").as_bytes()));
        assert!(is_repetitive(r#"{"date":1.0,"log":"a"},"#.repeat(100).as_bytes()));
    }
}
