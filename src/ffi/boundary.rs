//! What every export needs: a guard against panics, and C's pointers as Rust's types.

use std::alloc::{Layout, alloc};
use std::ffi::CStr;
use std::ptr::NonNull;

use libc::c_char;

pub use crate::guard::guard;

/// `None` if no buffer can have this pointer and size.
///
/// # Safety
/// Otherwise `data` must point to `size` bytes that do not change for `'a`.
pub unsafe fn slice<'a>(data: *const c_char, size: usize) -> Option<&'a [u8]> {
    match size {
        0 => Some(&[]),
        _ if data.is_null() || isize::try_from(size).is_err() => None,
        // SAFETY: the caller's promise.
        _ => Some(unsafe { std::slice::from_raw_parts(data.cast(), size) }),
    }
}

/// # Safety
/// `string` must be null, or a C string that does not change for `'a`.
pub unsafe fn string<'a>(string: *const c_char) -> Option<&'a CStr> {
    // SAFETY: the caller's promise.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) })
}

/// Moves `value` to the heap for [`destroy`] to free. Null if there is no memory.
pub fn create<T>(value: T) -> *mut T {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the layout is not empty.
    let Some(object) = NonNull::new(unsafe { alloc(Layout::new::<T>()) }.cast::<T>()) else {
        return std::ptr::null_mut();
    };
    // SAFETY: it was just allocated for a `T`.
    unsafe { object.write(value) };
    object.as_ptr()
}

/// # Safety
/// `object` must be null, or come from [`create`] and not be used again.
pub unsafe fn destroy<T>(object: *mut T) {
    if !object.is_null() {
        // SAFETY: `create` allocates as `Box` does.
        guard((), || drop(unsafe { Box::from_raw(object) }));
    }
}
