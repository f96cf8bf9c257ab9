//! The check of a template before Fluent Bit expands its variables, for C.

use std::ffi::{CStr, c_char, c_void};

use super::{c_string, guard};
use crate::config::variables;

/// Checks a key of the output as it was written. Returns false after a call of `refuse`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_check_variables(
    key: *const c_char,
    value: *const c_char,
    is_set: unsafe extern "C" fn(ctx: *mut c_void, name: *const c_char) -> bool,
    refuse: unsafe extern "C" fn(ctx: *mut c_void, why: *const c_char),
    ctx: *mut c_void,
) -> bool {
    let [key, value] = [key, value].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
    guard(false, || {
        variables::check(&key, &value, |name| unsafe { is_set(ctx, c_string(name).as_ptr()) })
            .inspect_err(|why| unsafe { refuse(ctx, c_string(why).as_ptr()) })
            .is_ok()
    })
}
