//! An index of the host's linked lists, for `fluent-bit/signals/search.c`.

use std::ptr::null_mut;

use libc::{c_char, c_void};

use crate::ffi::boundary::{create, destroy, slice};
use crate::signals::Index;

/// Entries by a number and a name, whose letter case does not count.
#[derive(Default)]
pub struct flb_output_split_glue_index(Index<*mut c_void>);

#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_index_create() -> *mut flb_output_split_glue_index {
    create(flb_output_split_glue_index::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_index_destroy(
    index: *mut flb_output_split_glue_index,
) {
    // SAFETY: the header's rules.
    unsafe { destroy(index) }
}

/// Returns false if there is no memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_index_add(
    index: &mut flb_output_split_glue_index,
    number: u64,
    name: *const c_char,
    size: usize,
    entry: *mut c_void,
) -> bool {
    // SAFETY: the header's rules.
    unsafe { slice(name, size) }.is_some_and(|name| index.0.add(number, name, entry).is_ok())
}

/// The first entry that may match, for the caller to compare. With NULL, none does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_index_first(
    index: &flb_output_split_glue_index,
    number: u64,
    name: *const c_char,
    size: usize,
) -> *mut c_void {
    // SAFETY: the header's rules.
    unsafe { slice(name, size) }.and_then(|name| index.0.first(number, name)).unwrap_or(null_mut())
}
