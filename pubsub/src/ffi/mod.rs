//! The C interface, and the only unsafe code.
//!
//! # Safety
//!
//! These rules hold for every function, and `cbindgen.toml` repeats them for the header. A pointer
//! is valid for the length of the call and is not NULL, except that `_destroy` takes NULL and that
//! a pointer with a size of zero is not read. A `const char *` without a size ends in NUL.

#![allow(clippy::missing_safety_doc)]

mod boundary;
mod host;
mod publisher;
mod subscriber;
mod variables;

use std::ffi::CStr;

use flb_output_split::internal::guard;

use self::boundary::{Pair, c_string, slice};
use self::host::CHost;
use crate::config::{Error, Settings};
use crate::host::{Host, Level};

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
