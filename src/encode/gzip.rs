//! Gzip, by libdeflate.

use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, PoisonError};

use libdeflate_sys::{
    libdeflate_alloc_compressor, libdeflate_compressor, libdeflate_free_compressor,
    libdeflate_gzip_compress, libdeflate_gzip_compress_bound,
};

use super::out::{Error, Out};
use crate::alloc::{NoMemory, TryGrow};

/// The lowest level whose bodies are no larger than Fluent Bit's on text beyond ASCII too.
const LEVEL: i32 = 7;

/// Compresses bodies, from any number of threads. It keeps the state that this takes, about 850 KB
/// for each body that it has had to compress at the same time.
#[derive(Default)]
pub struct Gzip {
    idle: Mutex<Vec<Compressor>>,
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
        let idle = self.idle().pop();
        let mut compressor = idle.map_or_else(Compressor::new, Ok)?;
        let result = compressor.write(out, data);
        // If it cannot be kept, the next body gets a new one.
        let _ = self.idle().try_push(compressor);
        Ok(result?)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Compressor>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The `libdeflater` crate has such a type, but it panics when there is no memory.
struct Compressor(NonNull<libdeflate_compressor>);

// SAFETY: libdeflate lets any one thread at a time use a compressor.
unsafe impl Send for Compressor {}

impl Compressor {
    fn new() -> Result<Self, NoMemory> {
        // SAFETY: it takes any level.
        NonNull::new(unsafe { libdeflate_alloc_compressor(LEVEL) }).map(Self).ok_or(NoMemory)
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
