//! [`crate::host`]'s decisions about a plugin's requests and replies.

use std::ptr::null;

use libc::{c_char, c_int};

use crate::destinations::ALL_STORED;
use crate::ffi::boundary::guard;
use crate::ffi::content::Content;
use crate::ffi::flush::Outstanding;
use crate::ffi::{
    FLB_OUTPUT_SPLIT_RETRY, codes, flb_output_split_body, flb_output_split_destination,
    flb_output_split_flush, flb_output_split_reply, flb_output_split_request,
};
use crate::host::{self, Conclusion, Seen};
use crate::{Outcome, Size};

/// What to do about a reply.
#[repr(C)]
pub struct flb_output_split_glue_heard {
    /// As `flb_output_split_destination_classify` returns it.
    pub classified: c_int,
    /// Whether a failure is ours to deal with, so that the plugin is not to report it.
    pub is_ours: bool,
    /// Whether its connection is not to be used again.
    pub closes: bool,
    /// Whether the idle connections are not to be used either.
    pub closes_idle: bool,
    /// A short reply that says the same to the plugin, or NULL.
    pub abridged: *const c_char,
}

/// What a stock plugin has done with one request's records. It starts zeroed.
#[repr(C)]
pub struct flb_output_split_glue_seen {
    /// What it returned.
    pub result: c_int,
    /// The HTTP requests that it made, or would have made had we let it.
    pub requests: usize,
    pub withheld: bool,
    /// Whether it has made a body, so that it is to decode no more records.
    pub formatted: bool,
    /// Whether its decoder has reached the end of the records.
    pub exhausted: bool,
    /// Whether it has gone back for more after making a body, and from where.
    pub stopped: bool,
    pub stop_offset: usize,
    /// The records in its body, or 0 if that is not known.
    pub entries: usize,
}

impl flb_output_split_glue_seen {
    fn read(&self, stopped_after: Option<usize>) -> Seen {
        Seen {
            result: codes::result(self.result),
            requests: self.requests,
            withheld: self.withheld,
            formatted: self.formatted,
            exhausted: self.exhausted,
            stopped_after,
            entries: (self.entries > 0).then_some(self.entries),
        }
    }
}

/// Reads the reply to the request for `body`, and leaves what it says there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_hear(
    destination: &flb_output_split_destination,
    reply: &flb_output_split_reply,
    body: &mut flb_output_split_body,
    inquiry: bool,
) -> flb_output_split_glue_heard {
    let unheard = flb_output_split_glue_heard {
        classified: FLB_OUTPUT_SPLIT_RETRY,
        is_ours: false,
        closes: true,
        closes_idle: false,
        abridged: null(),
    };
    guard(unheard, || {
        let mut own = body.read();
        // SAFETY: the header's rules.
        let reply = unsafe { reply.borrow() };
        let reading = destination.0.read(&reply, &mut own);
        body.copy_from(&own);
        let heard = flb_output_split_glue_heard {
            classified: codes::outcome_code(reading.outcome()),
            is_ours: host::is_ours(&reading.verdict, inquiry),
            closes: host::spoils_connection(&reply, &reading.verdict),
            closes_idle: host::shows_staleness(&reply),
            abridged: if reading.is_flawless { ALL_STORED.as_ptr() } else { null() },
        };
        // SAFETY: the header's rules.
        if let Some(slot) = unsafe { body.slot() } {
            *slot = Some(reading.verdict);
        }
        heard
    })
}

/// Whether the plugin may send a body of `size` bytes, which were `raw_size` or 0 before compression.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_admit(
    seen: &mut flb_output_split_glue_seen,
    body: &mut flb_output_split_body,
    size: usize,
    raw_size: usize,
) -> bool {
    let (mut own, max) = (seen.read(None), body.read().max);
    let measured =
        Size { body: size, raw: if raw_size == 0 { size } else { raw_size }, records: 0 };
    // SAFETY: the header's rules.
    let mut slot = unsafe { body.slot() };
    let is_admitted = own.admit(slot.as_deref().and_then(Option::as_ref), measured, max);
    if let (Some(slot), true) = (&mut slot, is_admitted) {
        **slot = None;
    }
    if own.requests > seen.requests {
        (body.size, body.raw_size) = (measured.body, measured.raw);
    }
    (seen.requests, seen.withheld, seen.formatted) = (own.requests, own.withheld, own.formatted);
    is_admitted
}

/// Returns the outcome of a request that a stock plugin has had, and adds to `resent` the records
/// that it stored and will send again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_conclude(
    flush: &flb_output_split_flush,
    request: *mut flb_output_split_request,
    seen: &flb_output_split_glue_seen,
    resent: &mut usize,
) -> c_int {
    guard(FLB_OUTPUT_SPLIT_RETRY, || {
        // SAFETY: every request that a flush hands out is the start of one of these.
        let own = unsafe { &mut *request.cast::<Outstanding>() };
        let runs = own.request.as_ref().map_or(&[][..], |request| request.runs());
        let passed = || match flush.flush[0].units() {
            Content::Logs(records) if own.public.body.records > 1 => {
                records.count_within(runs, seen.stop_offset)
            }
            _ => own.public.body.records,
        };
        let mut body = own.public.body.read();
        let Conclusion { verdict, resent: more } =
            seen.read(seen.stopped.then(passed)).conclude(own.verdict.take(), &mut body);
        let outcome = Outcome::of(&verdict, body.records);
        own.public.body.copy_from(&body);
        own.verdict = Some(verdict);
        *resent += more;
        codes::outcome_code(Some(outcome))
    })
}
