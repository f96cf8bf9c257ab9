//! The allocator of the libraries that C programs link.
//!
//! Rust takes it that `malloc` aligns to 16 bytes. The jemalloc of Fluent Bit's image and packages
//! is built to align to 8, and a hash table at such an address crashes the process.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;

/// What every `malloc` gives, to a block of at least as many bytes.
const MALLOC_ALIGNMENT: usize = size_of::<usize>();

struct Malloc;

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

// SAFETY: each block is `malloc`'s, with the size and the alignment that were asked for.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (size, mut block) = (layout.size().max(layout.align()), null_mut());
        // SAFETY: an alignment above that of a pointer is a multiple of it.
        unsafe {
            if layout.align() <= MALLOC_ALIGNMENT {
                block = libc::malloc(size);
            } else if libc::posix_memalign(&raw mut block, layout.align(), size) != 0 {
                block = null_mut();
            }
        }
        block.cast()
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: it came from `alloc`.
        unsafe { libc::free(block.cast()) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: it came from `alloc` with `layout`, and the caller vouches for `size`.
        unsafe {
            if layout.align() <= MALLOC_ALIGNMENT {
                return libc::realloc(block.cast(), size.max(layout.align())).cast();
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
