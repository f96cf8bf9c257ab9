//! Appends to a buffer that may be Rust's or C's, in whole registers rather than byte by byte.

use std::fmt;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use crate::alloc::NoMemory;

/// Why an encoder stopped. It leaves the buffer as long as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// The input is not msgpack, is cut off, or is nested too deep.
    Malformed,
    /// An allocation failed.
    NoMemory,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Malformed => "the input is not msgpack, is cut off, or is nested too deep",
            Self::NoMemory => "out of memory",
        })
    }
}

impl std::error::Error for Error {}

impl From<NoMemory> for Error {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

/// A buffer that can grow.
///
/// # Safety
/// `parts` must give a start that is not null, the count of bytes written there, and a capacity no
/// less than that, all of which hold until the next `grow`.
pub unsafe trait Storage {
    fn parts(&mut self) -> (NonNull<u8>, usize, usize);

    /// Makes room for `more` bytes after those written, at least doubling the capacity.
    fn grow(&mut self, more: usize) -> Result<(), NoMemory>;

    /// # Safety
    /// That many bytes must have been written.
    unsafe fn set_written(&mut self, count: usize);
}

// SAFETY: these are `Vec`'s own guarantees.
unsafe impl Storage for Vec<u8> {
    #[inline(always)]
    fn parts(&mut self) -> (NonNull<u8>, usize, usize) {
        let start = NonNull::new(self.as_mut_ptr()).unwrap_or(NonNull::dangling());
        (start, self.len(), self.capacity())
    }

    fn grow(&mut self, more: usize) -> Result<(), NoMemory> {
        Ok(self.try_reserve(more)?)
    }

    #[inline(always)]
    unsafe fn set_written(&mut self, count: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.set_len(count) }
    }
}

/// The end of a [`Storage`], while it is being written.
pub struct Out<'a> {
    start: NonNull<u8>,
    len: usize,
    capacity: usize,
    storage: &'a mut dyn Storage,
}

impl<'a> Out<'a> {
    /// Keeps all that `write` appends to `storage`, or none of it.
    #[inline(always)]
    pub fn append<T>(
        storage: &'a mut impl Storage,
        write: impl FnOnce(&mut Out) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (start, before, capacity) = storage.parts();
        let mut out = Out { start, len: before, capacity, storage };
        let result = write(&mut out);
        let len = if result.is_ok() { out.len } else { before.min(out.len) };
        // SAFETY: every byte before `out.len` has been written.
        unsafe { storage.set_written(len) };
        result
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<(), NoMemory> {
        if self.capacity - self.len < more { self.grow(more) } else { Ok(()) }
    }

    #[cold]
    fn grow(&mut self, more: usize) -> Result<(), NoMemory> {
        // SAFETY: every byte before `len` has been written.
        unsafe { self.storage.set_written(self.len) };
        let grown = self.storage.grow(more);
        (self.start, self.len, self.capacity) = self.storage.parts();
        if self.capacity - self.len < more { Err(NoMemory) } else { grown }
    }

    /// Appends the first `used` of `bytes`, in one store of them all.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N], used: usize) -> Result<(), NoMemory> {
        self.reserve(N)?;
        // SAFETY: there is room for them.
        unsafe { self.start.add(self.len).cast().write_unaligned(bytes) };
        self.len += used.min(N);
        Ok(())
    }

    #[inline(always)]
    pub fn push(&mut self, byte: u8) -> Result<(), NoMemory> {
        self.put([byte], 1)
    }

    #[inline(always)]
    pub fn extend(&mut self, bytes: &[u8]) -> Result<(), NoMemory> {
        self.reserve(bytes.len())?;
        // SAFETY: there is room for them, and nothing else borrows the storage.
        unsafe {
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.start.add(self.len).as_ptr(), bytes.len())
        };
        self.len += bytes.len();
        Ok(())
    }

    /// Appends what `fill` writes in `room` bytes.
    ///
    /// # Safety
    /// `fill` must return the count of bytes that it wrote, from the first.
    pub unsafe fn fill(
        &mut self,
        room: usize,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> usize,
    ) -> Result<(), NoMemory> {
        self.reserve(room)?;
        // SAFETY: there is that much room.
        let spare = unsafe {
            NonNull::slice_from_raw_parts(self.start.add(self.len).cast(), room).as_mut()
        };
        self.len += fill(spare).min(room);
        Ok(())
    }

    #[inline(always)]
    pub fn written(&mut self) -> &mut [u8] {
        // SAFETY: every byte before `len` has been written.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).as_mut() }
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Takes back the comma that follows every value, after the last one.
    #[inline(always)]
    pub fn drop_comma(&mut self) {
        self.len -= usize::from(self.written().last() == Some(&b','));
    }
}

impl io::Write for Out<'_> {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.extend(bytes).map_err(|NoMemory| io::ErrorKind::OutOfMemory.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
