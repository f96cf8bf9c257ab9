//! `struct flb_output_split_body`.

use std::ptr::{null, null_mut};

use libc::{c_char, c_int, c_void};

use super::{FLB_OUTPUT_SPLIT_ERROR, FLB_OUTPUT_SPLIT_RETRY_LATER};
use crate::size::{unlimited_as_zero, zero_as_unlimited};
use crate::{Body, Exception, Exceptions, Size, Verdict};

/// One request. It reaches `format_cb` zeroed, but for the fields that the library sets.
#[repr(C)]
pub struct flb_output_split_body {
    /// The plugin's own: the library never reads it.
    pub data: *mut c_void,
    /// Bytes on the wire. Set by `format_cb`, and corrected by a `send_cb` that compresses. Such a
    /// plugin does best to leave it 0 until then, since `max_body_size` is checked before `send_cb`.
    pub size: usize,
    /// Bytes before compression, or 0 if the same.
    pub raw_size: usize,
    /// Set by the library. Either callback may lower it, to no less than 1, to end the request at
    /// that record; the rest are offered again.
    pub records: usize,
    /// How many of `records` were left out or refused for good while the others were stored.
    /// They count as dropped. If `format_cb` leaves out all of them, `send_cb` is not called.
    ///
    /// For "the first N were stored and the next is bad", set `records` to N + 1 and this to 1,
    /// and return `FLB_OUTPUT_SPLIT_SENT`.
    pub rejected: usize,
    /// The limit in bytes, if a refusal names it. It is used at once. With
    /// `FLB_OUTPUT_SPLIT_WITHHELD` it is the plugin's own ceiling on this one record.
    pub limit: usize,
    /// Set by the library, 0 for none. A `send_cb` that corrects `size` to more than this returns
    /// `FLB_OUTPUT_SPLIT_WITHHELD` instead of sending.
    pub max_size: usize,
    /// The same for `raw_size`.
    pub max_raw_size: usize,
    /// Set by the library: the key that `partition_cb` gave these records. Not NUL-terminated.
    pub key: *const c_char,
    /// The bytes in `key`.
    pub key_size: usize,
    /// The library's own.
    pub verdict: *mut c_void,
    /// Leave as it is.
    pub reserved: [usize; 3],
}

/// Says that `count` records of an accepted request, from the one at position `first`, were not
/// stored: for good if `outcome` is `FLB_OUTPUT_SPLIT_ERROR`, and for now if it is
/// `FLB_OUTPUT_SPLIT_RETRY_LATER`. Call it in the order of the records, and then return
/// `FLB_OUTPUT_SPLIT_SENT`. Returns 0, or -1 for an invalid argument or a lack of memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_body_except(
    body: *mut flb_output_split_body,
    first: usize,
    count: usize,
    outcome: c_int,
) -> c_int {
    let exception = match outcome {
        FLB_OUTPUT_SPLIT_ERROR => Exception::Rejected,
        FLB_OUTPUT_SPLIT_RETRY_LATER => Exception::Later,
        _ => return -1,
    };
    // SAFETY: the header's rules.
    let Some((records, Some(slot))) =
        (unsafe { body.as_mut().map(|body| (body.records, body.slot())) })
    else {
        return -1;
    };
    let mut exceptions = match slot.take() {
        Some(Verdict::Stored(exceptions)) => exceptions,
        _ => Exceptions { certain: true, ..Exceptions::default() },
    };
    let is_in_order = exceptions.runs().last().is_none_or(|(last, _)| last.end <= first);
    let end = first.checked_add(count).filter(|&end| is_in_order && end <= records);
    let added = end.is_some_and(|end| exceptions.add(first..end, exception).is_ok());
    *slot = Some(Verdict::Stored(exceptions));
    if added { 0 } else { -1 }
}

impl flb_output_split_body {
    pub(super) fn new(body: &Body) -> Self {
        let mut this = Self {
            data: null_mut(),
            size: 0,
            raw_size: 0,
            records: 0,
            rejected: 0,
            limit: 0,
            max_size: unlimited_as_zero(body.max.body),
            max_raw_size: unlimited_as_zero(body.max.raw),
            key: if body.key.is_empty() { null() } else { body.key.as_ptr().cast() },
            key_size: body.key.len(),
            verdict: null_mut(),
            reserved: [0; 3],
        };
        this.copy_from(body);
        this
    }

    /// Where the verdict on this body is kept, if the library made the body.
    ///
    /// # Safety
    /// `verdict` must be as the library left it.
    pub(super) unsafe fn slot(&mut self) -> Option<&mut Option<Verdict>> {
        // SAFETY: the caller's promise.
        unsafe { self.verdict.cast::<Option<Verdict>>().as_mut() }
    }

    /// The body as a plugin has filled it in.
    pub(super) fn read(&self) -> Body<'static> {
        let [body, raw] = [self.max_size, self.max_raw_size].map(zero_as_unlimited);
        let mut own = Body { max: Size { body, raw, ..Size::UNLIMITED }, ..Body::default() };
        self.copy_to(&mut own);
        own
    }

    /// Copies the fields that a plugin may set.
    pub(super) fn copy_from(&mut self, body: &Body) {
        (self.size, self.raw_size) = (body.size, body.raw_size);
        (self.records, self.rejected) = (body.records, body.rejected);
        self.limit = body.limit.unwrap_or(0);
    }

    /// The inverse of [`Self::copy_from`].
    pub(super) fn copy_to(&self, body: &mut Body) {
        (body.size, body.raw_size) = (self.size, self.raw_size);
        (body.records, body.rejected) = (self.records, self.rejected);
        body.limit = (self.limit > 0).then_some(self.limit);
    }
}
