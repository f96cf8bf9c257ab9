//! `snprintf`, with its arguments left in C's `va_list`.

use std::ffi::CStr;

use libc::{c_char, c_int, c_void};

use crate::encode::print::{Arguments, print};
use crate::ffi::boundary::{guard, string};

/// Longer text is left to the C library.
const MOST: usize = 256;

/// Take the next of `arguments` as a string, and as an `unsigned long`.
#[repr(C)]
pub struct flb_output_split_glue_arguments {
    pub text: unsafe extern "C" fn(arguments: *mut c_void) -> *const c_char,
    pub number: unsafe extern "C" fn(arguments: *mut c_void) -> u64,
    pub arguments: *mut c_void,
}

impl Arguments for &flb_output_split_glue_arguments {
    fn text(&mut self) -> Option<&[u8]> {
        // SAFETY: the format says that a string is next.
        unsafe { string((self.text)(self.arguments)) }.map(CStr::to_bytes)
    }

    fn long(&mut self) -> u64 {
        // SAFETY: the format says that a long is next.
        unsafe { (self.number)(self.arguments) }
    }
}

/// As `vsnprintf`, or returns -1 and writes nothing if that has to do it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_print(
    text: *mut c_char,
    room: usize,
    format: *const c_char,
    mut arguments: &flb_output_split_glue_arguments,
) -> c_int {
    // SAFETY: the header's rules.
    let Some(format) = (unsafe { string(format) }) else { return -1 };
    let mut own = [0; MOST + 1];
    let size = guard(None, || print(&mut own[..MOST], format.to_bytes(), &mut arguments));
    let Some(size) = size.filter(|&size| size < room) else { return -1 };
    // SAFETY: there is room for it and the zero that follows it.
    unsafe { text.copy_from_nonoverlapping(own.as_ptr().cast(), size + 1) };
    size as c_int
}
