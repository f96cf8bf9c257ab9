//! `struct flb_output_split_destination`.

use std::ptr::{null, null_mut};
use std::time::SystemTime;

use libc::{c_char, c_int};

use super::boundary::{self, create, destroy, guard};
use super::{
    FLB_OUTPUT_SPLIT_RETRY, FLB_OUTPUT_SPLIT_UNKNOWN, codes, flb_output_split_body,
    flb_output_split_options,
};
use crate::{Destination, Outcome, Reply};

/// A destination's limits and its ways to say "too large", with the user's `split_*` keys on top.
/// Once its keys are set, any thread may use it.
pub struct flb_output_split_destination(pub(super) Destination);

/// Reply flag: the whole request was written. Without a status, the reply may then have been lost.
pub const FLB_OUTPUT_SPLIT_REPLY_UPLOADED: usize = 1;
/// Reply flag: time ran out, while sending or while waiting.
pub const FLB_OUTPUT_SPLIT_REPLY_TIMED_OUT: usize = 2;
/// Reply flag: the connection had been used for an earlier request.
pub const FLB_OUTPUT_SPLIT_REPLY_REUSED: usize = 4;
/// Reply flag: there was more of the reply than was read.
pub const FLB_OUTPUT_SPLIT_REPLY_INCOMPLETE: usize = 8;

/// What came back for a request. Zero it first.
#[repr(C)]
pub struct flb_output_split_reply {
    /// The HTTP status, or 0 if none came.
    pub status: c_int,
    /// The gRPC status, or 0 if none came.
    pub grpc_status: c_int,
    /// The body or the gRPC message, or as much of it as was read.
    pub text: *const c_char,
    /// The bytes in `text`.
    pub text_size: usize,
    /// Whether the connection was reset.
    pub reset: c_int,
    /// Any of the reply flags, joined with `|`.
    pub flags: usize,
    /// The value of the `Retry-After` header, or NULL.
    pub retry_after: *const c_char,
    /// The bytes in `retry_after`.
    pub retry_after_size: usize,
    /// Leave as it is.
    pub reserved: [usize; 1],
}

impl flb_output_split_reply {
    /// # Safety
    /// The pointers must be null, or valid for as long as `self` is borrowed.
    pub(super) unsafe fn borrow(&self) -> Reply<'_> {
        // SAFETY: the caller's promise.
        let (text, retry_after) = unsafe {
            (
                boundary::slice(self.text, self.text_size),
                boundary::slice(self.retry_after, self.retry_after_size),
            )
        };
        Reply {
            status: self.status.try_into().unwrap_or(0),
            grpc_status: self.grpc_status.try_into().unwrap_or(u16::MAX),
            text: text.unwrap_or_default(),
            reset: self.reset != 0,
            uploaded: self.flags & FLB_OUTPUT_SPLIT_REPLY_UPLOADED != 0,
            timed_out: self.flags & FLB_OUTPUT_SPLIT_REPLY_TIMED_OUT != 0,
            reused: self.flags & FLB_OUTPUT_SPLIT_REPLY_REUSED != 0,
            incomplete: self.flags & FLB_OUTPUT_SPLIT_REPLY_INCOMPLETE != 0,
            retry_after: retry_after
                .filter(|value| !value.is_empty())
                .and_then(|value| Reply::seconds_to_wait(value, SystemTime::now())),
        }
    }
}

/// Returns the destination of the Fluent Bit output `name`, or NULL if there is none or no memory.
/// `"http"` suits any service that is not in the table.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_destination_create(
    name: *const c_char,
) -> *mut flb_output_split_destination {
    guard(null_mut(), || {
        // SAFETY: the header's rules.
        let name = unsafe { boundary::string(name) }.and_then(|name| name.to_str().ok());
        name.and_then(Destination::new)
            .map_or(null_mut(), |found| create(flb_output_split_destination(found)))
    })
}

/// Frees a destination.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_destination_destroy(
    destination: *mut flb_output_split_destination,
) {
    // SAFETY: the header's rules.
    unsafe { destroy(destination) }
}

/// Takes one key of the output's configuration; those that do not bear on splitting are ignored.
/// Returns NULL, or else a static text that says what the key takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_destination_set(
    destination: *mut flb_output_split_destination,
    key: *const c_char,
    value: *const c_char,
) -> *const c_char {
    let invalid = c"a value".as_ptr();
    guard(invalid, || {
        // SAFETY: the header's rules.
        match unsafe { (destination.as_mut(), boundary::string(key), boundary::string(value)) } {
            (Some(destination), Some(key), value) => {
                let result = destination
                    .0
                    .set(&key.to_string_lossy(), &value.unwrap_or_default().to_string_lossy());
                result.map_or_else(|error| error.takes.as_ptr(), |()| null())
            }
            _ => invalid,
        }
    })
}

/// Fills `opts` as `flb_output_split_options_init` does, and then from the destination and its
/// keys. Returns 1, or 0 if the keys turn splitting off, in which case `opts` halves nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_destination_options(
    destination: *const flb_output_split_destination,
    opts: *mut flb_output_split_options,
) -> c_int {
    // SAFETY: the header's rules.
    let Some(destination) = unsafe { destination.as_ref() }.filter(|_| !opts.is_null()) else {
        return 0;
    };
    // SAFETY: the header's rules.
    unsafe { opts.write(flb_output_split_options::new(&destination.0.options())) };
    destination.0.splits().into()
}

/// Returns the outcome that `reply` means for `body`, for `send_cb` to return, or else
/// `FLB_OUTPUT_SPLIT_UNKNOWN`. Sets `limit`, `records` and `rejected` where the reply gives them.
///
/// It tells apart a refusal for size (`TOO_LARGE`), one after which the rest was stored (`SENT`,
/// with `rejected`), and back-pressure that merely mentions size (`RETRY`).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_destination_classify(
    destination: *const flb_output_split_destination,
    reply: *const flb_output_split_reply,
    body: *mut flb_output_split_body,
) -> c_int {
    guard(FLB_OUTPUT_SPLIT_UNKNOWN, || {
        // SAFETY: the header's rules.
        let (Some(destination), Some(reply), Some(body)) =
            (unsafe { (destination.as_ref(), reply.as_ref(), body.as_mut()) })
        else {
            return FLB_OUTPUT_SPLIT_UNKNOWN;
        };
        let mut own = body.read();
        // SAFETY: the header's rules.
        let outcome = destination.0.classify(&unsafe { reply.borrow() }, &mut own);
        body.copy_from(&own);
        codes::outcome_code(outcome)
    })
}

/// Returns the outcome for `send_cb` to return, and leaves all else that `reply` says with `body`.
/// `flush_result` is the `FLB_OK`, `FLB_RETRY` or `FLB_ERROR` that the plugin would make of the
/// reply by itself, which stands where nothing better is known.
///
/// Beyond `flb_output_split_destination_classify`, it gives each record its own fate where the
/// reply does, honours `Retry-After`, and has a failure that no rule explains tried again with
/// fewer records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_destination_judge(
    destination: *const flb_output_split_destination,
    reply: *const flb_output_split_reply,
    body: *mut flb_output_split_body,
    flush_result: c_int,
) -> c_int {
    guard(FLB_OUTPUT_SPLIT_RETRY, || {
        // SAFETY: the header's rules.
        let (Some(destination), Some(reply), Some(body)) =
            (unsafe { (destination.as_ref(), reply.as_ref(), body.as_mut()) })
        else {
            return FLB_OUTPUT_SPLIT_RETRY;
        };
        let mut own = body.read();
        // SAFETY: the header's rules.
        let verdict =
            destination.0.judge(&unsafe { reply.borrow() }, &mut own, codes::result(flush_result));
        let outcome = Outcome::of(&verdict, own.records);
        body.copy_from(&own);
        // SAFETY: the header's rules.
        if let Some(slot) = unsafe { body.slot() } {
            *slot = Some(verdict);
        }
        codes::outcome_code(Some(outcome))
    })
}
