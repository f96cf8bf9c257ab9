//! C's strings and arrays.

use std::ffi::{CString, c_char};

/// A name and its value: a key of the configuration, or an HTTP header.
#[repr(C)]
pub struct Pair {
    /// The name.
    pub name: *const c_char,
    /// The value.
    pub value: *const c_char,
}

pub unsafe fn slice<'a, T>(data: *const T, length: usize) -> &'a [T] {
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } }
}

/// Copies `text` for C, up to any NUL in it.
pub fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
