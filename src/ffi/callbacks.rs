//! The callbacks, and the [`Output`] that calls them.

use std::ptr::{null, null_mut};

use libc::{c_char, c_int, c_void};

use super::logging::HostLogger;
use super::{FLB_OUTPUT_SPLIT_RETRY, boundary, codes, flb_output_split_body};
use crate::size::unlimited_as_zero;
use crate::{Body, Event, Failure, Observer, Outcome, Output, Verdict};

/// Builds the request for `data`, a well-formed chunk that holds only this request's records and
/// stays valid until `free_cb` returns. Returns 0, or else `FLB_OUTPUT_SPLIT_RETRY` or
/// `FLB_OUTPUT_SPLIT_ERROR`, after which neither other callback is called for this body.
pub type flb_output_split_format_cb = Option<
    unsafe extern "C" fn(
        plugin_ctx: *mut c_void,
        data: *const c_char,
        size: usize,
        body: *mut flb_output_split_body,
    ) -> c_int,
>;

/// Sends the body, and returns an outcome.
pub type flb_output_split_send_cb = Option<
    unsafe extern "C" fn(plugin_ctx: *mut c_void, body: *mut flb_output_split_body) -> c_int,
>;

/// Frees the body. Called once for each that was formatted, sent or not, before the next is.
pub type flb_output_split_free_cb =
    Option<unsafe extern "C" fn(plugin_ctx: *mut c_void, body: *mut flb_output_split_body)>;

/// Gives the key, such as a tenant or topic, of one msgpack record. The key need only stay valid
/// until the next callback. Returns 0, or anything else to make the flush a retry.
///
/// A request then holds records of one key, in their order, and `FLB_OUTPUT_SPLIT_RETRY` from
/// `send_cb` stops only that key's records.
pub type flb_output_split_partition_cb = Option<
    unsafe extern "C" fn(
        plugin_ctx: *mut c_void,
        record: *const c_char,
        size: usize,
        key: *mut *const c_char,
        key_size: *mut usize,
    ) -> c_int,
>;

/// Called while another flush finds out what the destination takes, so that a backlog of chunks
/// need not all be refused. Yields for a moment and returns 1, or returns 0 to go ahead now.
/// It must return 0 in the end.
pub type flb_output_split_wait_cb = Option<unsafe extern "C" fn(event_ctx: *mut c_void) -> c_int>;

/// Hears of an event, which is valid for the call.
pub type flb_output_split_event_cb =
    Option<unsafe extern "C" fn(event_ctx: *mut c_void, event: *const flb_output_split_event)>;

/// Event: a request of `size` bytes was made, with this `outcome`.
pub const FLB_OUTPUT_SPLIT_EVENT_REQUEST: c_int = 0;
/// Event: a record is oversized. `data` and `size` are a chunk of it alone, with its group.
pub const FLB_OUTPUT_SPLIT_EVENT_OVERSIZED: c_int = 1;
/// Event: the learned limit is now `size`, `raw_size` and `records`, each 0 for none.
pub const FLB_OUTPUT_SPLIT_EVENT_LIMIT: c_int = 2;

/// Something that the host may want to count or keep. Fields that its type does not name are 0.
#[repr(C)]
pub struct flb_output_split_event {
    /// One of `FLB_OUTPUT_SPLIT_EVENT_*`. Ignore any other.
    pub kind: c_int,
    /// An outcome.
    pub outcome: c_int,
    /// A chunk.
    pub data: *const c_char,
    /// Bytes.
    pub size: usize,
    /// Bytes before compression.
    pub raw_size: usize,
    /// Records.
    pub records: usize,
    /// Unused.
    pub reserved: [usize; 3],
}

/// The callbacks in a flush's options. Whoever builds one vouches that they are safe to call with
/// their contexts.
pub(super) struct Hooks {
    pub partition: flb_output_split_partition_cb,
    pub event: flb_output_split_event_cb,
    pub wait: flb_output_split_wait_cb,
    pub plugin_ctx: *mut c_void,
    pub event_ctx: *mut c_void,
    pub logger: HostLogger,
}

/// A C plugin, vouched for likewise.
pub(super) struct Callbacks {
    pub format: unsafe extern "C" fn(
        *mut c_void,
        *const c_char,
        usize,
        *mut flb_output_split_body,
    ) -> c_int,
    pub send: unsafe extern "C" fn(*mut c_void, *mut flb_output_split_body) -> c_int,
    pub free: flb_output_split_free_cb,
    pub hooks: Hooks,
    pub body: flb_output_split_body,
    pub verdict: Option<Verdict>,
}

impl Hooks {
    pub fn wait(&self) -> bool {
        // SAFETY: see the struct.
        self.wait.is_some_and(|wait| unsafe { wait(self.event_ctx) } != 0)
    }

    pub fn outcome(&self, code: c_int) -> Outcome {
        codes::outcome(code).unwrap_or_else(|| {
            self.logger.invalid("send_cb returned a value that is not an outcome");
            Outcome::Error
        })
    }
}

impl Output for Callbacks {
    fn format(&mut self, records: &[u8], body: &mut Body) -> Result<(), Failure> {
        self.body = flb_output_split_body::new(body);
        // SAFETY: see the struct.
        match unsafe {
            (self.format)(
                self.hooks.plugin_ctx,
                records.as_ptr().cast(),
                records.len(),
                &raw mut self.body,
            )
        } {
            0 => self.body.copy_to(body),
            FLB_OUTPUT_SPLIT_RETRY => return Err(Failure::Retry),
            _ => return Err(Failure::Error),
        }
        Ok(())
    }

    fn send(&mut self, body: &mut Body) -> Outcome {
        self.verdict = None;
        self.body.verdict = (&raw mut self.verdict).cast();
        // SAFETY: see the struct.
        let code = unsafe { (self.send)(self.hooks.plugin_ctx, &raw mut self.body) };
        self.body.verdict = null_mut();
        self.body.copy_to(body);
        self.hooks.outcome(code)
    }

    fn verdict(&mut self) -> Option<Verdict> {
        self.verdict.take()
    }

    fn release(&mut self) {
        if let Some(free) = self.free {
            // SAFETY: see the struct.
            unsafe { free(self.hooks.plugin_ctx, &raw mut self.body) };
        }
    }

    fn partition(&mut self, record: &[u8]) -> Option<&[u8]> {
        self.hooks.key(record)
    }

    fn wait(&mut self) -> bool {
        self.hooks.wait()
    }

    fn event(&mut self, event: Event) {
        self.hooks.event(event);
    }

    fn logger(&self) -> &dyn log::Log {
        &self.hooks.logger
    }
}

impl Observer for Hooks {
    fn key(&mut self, record: &[u8]) -> Option<&[u8]> {
        let (mut key, mut size) = (null(), 0);
        let partition = self.partition?;
        // SAFETY: see the struct. The key is borrowed only until the next call on `self`.
        unsafe {
            let code = partition(
                self.plugin_ctx,
                record.as_ptr().cast(),
                record.len(),
                &raw mut key,
                &raw mut size,
            );
            if code == 0 { boundary::slice(key, size) } else { None }
        }
    }

    fn event(&mut self, event: Event) {
        let Some(event_cb) = self.event else {
            return;
        };
        let new = |kind, size| flb_output_split_event {
            kind,
            outcome: 0,
            data: null(),
            size,
            raw_size: 0,
            records: 0,
            reserved: [0; 3],
        };
        let event = match event {
            Event::Request { outcome, size } => flb_output_split_event {
                outcome: codes::outcome_code(Some(outcome)),
                ..new(FLB_OUTPUT_SPLIT_EVENT_REQUEST, size)
            },
            Event::Oversized(chunk) => flb_output_split_event {
                data: chunk.as_ptr().cast(),
                ..new(FLB_OUTPUT_SPLIT_EVENT_OVERSIZED, chunk.len())
            },
            Event::Limit(limit) => flb_output_split_event {
                raw_size: unlimited_as_zero(limit.raw),
                records: unlimited_as_zero(limit.records),
                ..new(FLB_OUTPUT_SPLIT_EVENT_LIMIT, unlimited_as_zero(limit.body))
            },
        };
        // SAFETY: see the struct.
        unsafe { event_cb(self.event_ctx, &raw const event) };
    }

    fn logger(&self) -> &dyn log::Log {
        &self.logger
    }
}
