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
    /// Every byte from `start` to `at` has been written, and there is room from there to `end`.
    start: NonNull<u8>,
    at: NonNull<u8>,
    end: NonNull<u8>,
    storage: &'a mut dyn Storage,
}

impl<'a> Out<'a> {
    /// Keeps all that `write` appends to `storage`, or none of it.
    #[inline(always)]
    pub fn append<T>(
        storage: &'a mut impl Storage,
        write: impl FnOnce(&mut Out) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let [start, at, end] = bounds(storage);
        let mut out = Out { start, at, end, storage };
        let before = out.len();
        let result = write(&mut out);
        let len = if result.is_ok() { out.len() } else { before.min(out.len()) };
        // SAFETY: every byte before `out.len()` has been written.
        unsafe { storage.set_written(len) };
        result
    }

    /// Has `write` append through a copy of this. The compiler keeps an `Out` in registers only
    /// while no real call is given its address, so a loop works on a copy, and lends a copy of
    /// that to each function that is not inline.
    #[inline(always)]
    pub fn by_copy<T>(&mut self, write: impl FnOnce(&mut Out) -> T) -> T {
        let mut copy = Out { storage: self.storage, ..*self };
        let result = write(&mut copy);
        (self.start, self.at, self.end) = (copy.start, copy.at, copy.end);
        result
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.at.addr().get() - self.start.addr().get()
    }

    #[inline(always)]
    pub fn room(&self) -> usize {
        self.end.addr().get() - self.at.addr().get()
    }

    #[inline(always)]
    pub fn reserve(&mut self, more: usize) -> Result<(), NoMemory> {
        if self.room() < more { self.by_copy(|out| out.grow(more)) } else { Ok(()) }
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, more: usize) -> Result<(), NoMemory> {
        // SAFETY: that many bytes have been written.
        unsafe { self.storage.set_written(self.len()) };
        let grown = self.storage.grow(more);
        [self.start, self.at, self.end] = bounds(self.storage);
        if self.room() < more { Err(NoMemory) } else { grown }
    }

    /// Appends the first `used` of `bytes`, in one store of them all.
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N], used: usize) -> Result<(), NoMemory> {
        self.reserve(N)?;
        // SAFETY: there is room for them.
        unsafe {
            self.at.cast().write_unaligned(bytes);
            self.at = self.at.add(used.min(N));
        }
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
            ptr::copy_nonoverlapping(bytes.as_ptr(), self.at.as_ptr(), bytes.len());
            self.at = self.at.add(bytes.len());
        }
        Ok(())
    }

    /// Appends what `fill` writes in `room` bytes.
    ///
    /// # Safety
    /// `fill` must return the count of bytes that it wrote, from the first.
    #[inline(always)]
    pub unsafe fn fill(
        &mut self,
        room: usize,
        fill: impl FnOnce(&mut [MaybeUninit<u8>]) -> usize,
    ) -> Result<(), NoMemory> {
        self.reserve(room)?;
        // SAFETY: there is that much room.
        unsafe {
            let spare = NonNull::slice_from_raw_parts(self.at.cast(), room).as_mut();
            self.at = self.at.add(fill(spare).min(room));
        }
        Ok(())
    }

    /// Appends what `write` puts in `N` bytes, for one check of the room instead of one each time.
    #[inline(always)]
    pub fn within<const N: usize>(
        &mut self,
        write: impl FnOnce(Room<N>) -> Room<N>,
    ) -> Result<(), NoMemory> {
        self.reserve(N)?;
        // SAFETY: there is that much room, and a `Room` counts only what it has written.
        unsafe {
            let room = write(Room { bytes: self.at.cast().as_mut(), used: 0 });
            self.at = self.at.add(room.used);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn written(&mut self) -> &mut [u8] {
        // SAFETY: every byte before `at` has been written.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len()).as_mut() }
    }

    #[inline(always)]
    pub fn truncate(&mut self, len: usize) {
        // SAFETY: that is no further than `at`.
        self.at = unsafe { self.start.add(self.len().min(len)) };
    }

    /// Takes back the comma that follows every value, after the last one.
    #[inline(always)]
    pub fn drop_comma(&mut self) {
        if let [kept @ .., b','] = self.written() {
            let len = kept.len();
            self.truncate(len);
        }
    }
}

/// A few bytes that have been reserved.
pub struct Room<'a, const N: usize> {
    bytes: &'a mut [MaybeUninit<u8>; N],
    used: usize,
}

impl<const N: usize> Room<'_, N> {
    /// As [`Out::put`]. All of `bytes` must fit, which the compiler can usually see.
    #[inline(always)]
    pub fn put<const M: usize>(&mut self, bytes: [u8; M], used: usize) {
        self.bytes[self.used..][..M].copy_from_slice(&bytes.map(MaybeUninit::new));
        self.used += used.min(M);
    }
}

/// Where a storage starts, where what is written there ends, and where its room does.
#[inline(always)]
fn bounds(storage: &mut (impl Storage + ?Sized)) -> [NonNull<u8>; 3] {
    let (start, len, capacity) = storage.parts();
    // SAFETY: the trait's promise.
    unsafe { [start, start.add(len), start.add(capacity)] }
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
