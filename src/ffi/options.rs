//! `struct flb_output_split_options`.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use libc::{c_char, c_int, c_void};

use super::callbacks::Hooks;
use super::logging::HostLogger;
use super::{
    boundary, flb_output_split_event_cb, flb_output_split_partition_cb, flb_output_split_state,
    flb_output_split_wait_cb,
};
use crate::size::{unlimited_as_zero, zero_as_unlimited};
use crate::store::attempt::Attempt;
use crate::{Options, Size};

/// Flag: a failure that no rule explains gets the plugin's verdict, and is not tried again with
/// fewer records.
pub const FLB_OUTPUT_SPLIT_NO_NARROWING: usize = 1;
/// Flag: no record may be stored before an earlier one of its key that is still to be sent.
pub const FLB_OUTPUT_SPLIT_ORDERED: usize = 2;
/// Flag: the host is stopping and waits for this chunk, so no record waits for evidence against it.
pub const FLB_OUTPUT_SPLIT_CLOSING: usize = 4;
/// Flag: without a `chunk_id`, a retried chunk is known by its tag and bytes.
pub const FLB_OUTPUT_SPLIT_RESUME_UNNAMED: usize = 8;
/// Flag: a reply that denies access, such as a 401, 403 or 404, is always a passing fault. This
/// suits records that their source keeps until they are delivered.
pub const FLB_OUTPUT_SPLIT_RETRY_DENIALS: usize = 16;

/// The settings of one flush. Start from `flb_output_split_options_init`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct flb_output_split_options {
    /// One for each output instance. Without it nothing is learned or resumed.
    pub state: *mut flb_output_split_state,
    /// Names the chunk across attempts, so that a retry resumes where the last attempt stopped.
    /// In Fluent Bit, `flb_input_chunk_get_name(out_flush->task->ic)`.
    pub chunk_id: *const c_char,
    /// For log lines, and because chunks with one tag are expected to format and compress alike.
    pub tag: *const c_char,
    /// The most halvings that refusals can force on a planned request: 16 by default. When they
    /// run out, nothing is dropped and the result is a retry.
    pub max_depth: c_int,
    /// On by default. If 0, an oversized record fails the chunk once the rest is sent.
    pub drop_oversized_record: c_int,
    /// If not 0, an oversized record is first offered with its longest string shortened and with
    /// the field `"split_truncated": true`.
    pub truncate_oversized_record: c_int,
    /// Set for a host that reads a timestamp's seconds as signed: Fluent Bit before v5.1.
    pub signed_seconds: c_int,
    /// A ceiling on a body's `size`, or 0. Nothing larger is sent, and a record that exceeds it
    /// alone is oversized.
    pub max_body_size: usize,
    /// A ceiling on a body's `raw_size`, or 0.
    pub max_raw_size: usize,
    /// A ceiling on a body's `records`, or 0.
    pub max_records: usize,
    /// The destination's documented limit on `size`, or 0. It only places cuts: a record that
    /// exceeds it alone is still offered.
    pub cut_body_size: usize,
    /// The same for `raw_size`.
    pub cut_raw_size: usize,
    /// The same for `records`.
    pub cut_records: usize,
    /// Optional.
    pub partition_cb: flb_output_split_partition_cb,
    /// Optional.
    pub event_cb: flb_output_split_event_cb,
    /// Optional.
    pub wait_cb: flb_output_split_wait_cb,
    /// Passed to `event_cb` and `wait_cb`.
    pub event_ctx: *mut c_void,
    /// For `flb_output_split_flush_next`: the most requests that the flushes of one `state` have out
    /// at once, though each may have one. 0 stands for 64. With 1, records go in order.
    pub max_in_flight: usize,
    /// After how many attempts in a row without progress the host gives a chunk up, or 0 if it never
    /// does or that is not known. With 1 there is no retry at all.
    pub max_attempts: usize,
    /// Any of the flags above, joined with `|`.
    pub flags: usize,
    /// Leave as it is. Inside Fluent Bit, it leads to the journal and dead letters.
    pub keeper: *mut c_void,
    /// Leave as it is.
    pub reserved: [usize; 3],
}

/// Fills `opts` with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_options_init(opts: *mut flb_output_split_options) {
    if !opts.is_null() {
        // SAFETY: the header's rules.
        unsafe { opts.write(flb_output_split_options::DEFAULT) };
    }
}

impl flb_output_split_options {
    pub(super) fn hooks(&self, plugin_ctx: *mut c_void, logger: HostLogger) -> Hooks {
        let (partition, event, wait) = (self.partition_cb, self.event_cb, self.wait_cb);
        Hooks { partition, event, wait, plugin_ctx, event_ctx: self.event_ctx, logger }
    }

    /// cbindgen:ignore
    pub(super) const DEFAULT: Self = Self::new(&Options::DEFAULT);

    /// The settings in `options`, with no state, names or callbacks.
    pub(super) const fn new(options: &Options) -> Self {
        Self {
            state: null_mut(),
            chunk_id: null(),
            tag: null(),
            max_depth: options.max_depth as c_int,
            drop_oversized_record: options.drop_oversized_record as c_int,
            truncate_oversized_record: options.truncate_oversized_record as c_int,
            signed_seconds: options.signed_seconds as c_int,
            max_body_size: unlimited_as_zero(options.ceiling.body),
            max_raw_size: unlimited_as_zero(options.ceiling.raw),
            max_records: unlimited_as_zero(options.ceiling.records),
            cut_body_size: unlimited_as_zero(options.cut.body),
            cut_raw_size: unlimited_as_zero(options.cut.raw),
            cut_records: unlimited_as_zero(options.cut.records),
            partition_cb: None,
            event_cb: None,
            wait_cb: None,
            event_ctx: null_mut(),
            max_in_flight: if options.max_in_flight == Options::DEFAULT.max_in_flight {
                0
            } else {
                options.max_in_flight
            },
            max_attempts: options.max_attempts as usize,
            flags: (!options.narrow as usize * FLB_OUTPUT_SPLIT_NO_NARROWING)
                | (options.ordered as usize * FLB_OUTPUT_SPLIT_ORDERED)
                | (options.closing as usize * FLB_OUTPUT_SPLIT_CLOSING)
                | (options.resume_unnamed as usize * FLB_OUTPUT_SPLIT_RESUME_UNNAMED)
                | (options.retry_denials as usize * FLB_OUTPUT_SPLIT_RETRY_DENIALS),
            keeper: null_mut(),
            reserved: [0; 3],
        }
    }

    /// `None` if `max_depth` is negative.
    ///
    /// # Safety
    /// The pointers must be null, or valid for `'a`.
    pub(super) unsafe fn borrow<'a>(&self) -> Option<Options<'a>> {
        let limit = |body, raw, records| Size {
            body: zero_as_unlimited(body),
            raw: zero_as_unlimited(raw),
            records: zero_as_unlimited(records),
        };
        // SAFETY: the caller's promise.
        let (state, chunk_id, tag) = unsafe {
            (self.state.as_ref(), boundary::string(self.chunk_id), boundary::string(self.tag))
        };
        Some(Options {
            state: state.map(|state| &state.0),
            chunk_id: chunk_id.map(CStr::to_bytes),
            tag: tag.map_or(b"", CStr::to_bytes),
            max_depth: self.max_depth.try_into().ok()?,
            drop_oversized_record: self.drop_oversized_record != 0,
            truncate_oversized_record: self.truncate_oversized_record != 0,
            ceiling: limit(self.max_body_size, self.max_raw_size, self.max_records),
            cut: limit(self.cut_body_size, self.cut_raw_size, self.cut_records),
            partition: self.partition_cb.is_some(),
            signed_seconds: self.signed_seconds != 0,
            narrow: self.flags & FLB_OUTPUT_SPLIT_NO_NARROWING == 0,
            max_in_flight: if self.max_in_flight == 0 {
                Options::DEFAULT.max_in_flight
            } else {
                self.max_in_flight
            },
            ordered: self.flags & FLB_OUTPUT_SPLIT_ORDERED != 0,
            max_attempts: self.max_attempts.try_into().unwrap_or(0),
            closing: self.flags & FLB_OUTPUT_SPLIT_CLOSING != 0,
            resume_unnamed: self.flags & FLB_OUTPUT_SPLIT_RESUME_UNNAMED != 0,
            retry_denials: self.flags & FLB_OUTPUT_SPLIT_RETRY_DENIALS != 0,
            // SAFETY: the caller's promise. Only `flb_output_split_glue_attempt_create` makes one.
            keeper: unsafe { self.keeper.cast::<Attempt>().as_ref() }.map(|it| it as _),
        })
    }
}
