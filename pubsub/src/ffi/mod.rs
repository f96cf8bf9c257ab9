//! The C interface, and the only unsafe code.
//!
//! # Safety
//!
//! These rules hold for every function, and `cbindgen.toml` repeats them for the header. A pointer
//! is valid for the length of the call and is not NULL, except that `_destroy` takes NULL and that
//! a pointer with a size of zero is not read. A `const char *` without a size ends in NUL.

#![allow(clippy::missing_safety_doc)]

mod host;
mod publisher;
mod subscriber;
mod variables;

use std::ffi::{CStr, CString, c_char};

use flb_output_split::internal::guard;

use self::host::CHost;
use crate::config::{Error, Settings};
use crate::host::{Host, Level};

/// A name and its value: a key of the configuration, or an HTTP header.
#[repr(C)]
pub struct Pair {
    /// The name.
    pub name: *const c_char,
    /// The value.
    pub value: *const c_char,
}

unsafe fn slice<'a, T>(data: *const T, length: usize) -> &'a [T] {
    if length == 0 { &[] } else { unsafe { std::slice::from_raw_parts(data, length) } }
}

/// Copies `text` for C, up to any NUL in it.
fn c_string(text: &str) -> CString {
    CString::new(text.split('\0').next().unwrap_or_default()).unwrap_or_default()
}

/// Builds a plugin instance from `keys` and the environment, or logs why it cannot be built.
unsafe fn create<T>(
    host: &CHost,
    keys: *const Pair,
    count: usize,
    new: impl FnOnce(&Settings) -> Result<T, Error>,
) -> Option<Box<T>> {
    guard(None, || {
        let text = |text| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned();
        let keys =
            unsafe { slice(keys, count) }.iter().map(|key| (text(key.name), text(key.value)));
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let mut settings = Settings::new(keys.collect(), environment.collect());
        settings.signed_seconds = host.signed_seconds;
        new(&settings).inspect_err(|why| host.log(Level::Error, why)).ok().map(Box::new)
    })
}
