//! `struct flb_output_split_flush`: the state machine, step by step.

use std::ptr::{NonNull, null_mut};

use libc::{c_char, c_int, c_void};

use super::boundary::{self, create, destroy, guard};
use super::callbacks::Hooks;
use super::content::Content;
use super::logging::HostLogger;
use super::{
    FLB_OUTPUT_SPLIT_FLUSH_RETRY, codes, flb_output_instance, flb_output_split_body,
    flb_output_split_options, flb_output_split_stats,
};
use crate::alloc::NoMemory;
use crate::flush::Report;
use crate::signals::Payload;
use crate::{Answer, Body, Flush, Next, Options, Records, Request, Stats, Verdict};

/// Step: send the request, and ask again. There is no need to wait for its answer first.
pub const FLB_OUTPUT_SPLIT_STEP_SEND: c_int = 1;
/// Step: ask again once one of the outstanding requests has been answered.
pub const FLB_OUTPUT_SPLIT_STEP_WAIT: c_int = 2;
/// Step: nothing is outstanding, and nothing more is to be sent in this attempt.
pub const FLB_OUTPUT_SPLIT_STEP_DONE: c_int = 0;

/// One attempt at a chunk, for a caller that sends several requests at once. Only one call on it
/// may run at a time, but requests may be worked on meanwhile, on any thread.
pub struct flb_output_split_flush {
    pub(super) flush: Box<[Flush<'static, Content>; 1]>,
    /// For `influxdb`, each record's line.
    pub(super) lines: Option<Payload>,
    hooks: Hooks,
    outstanding: Vec<NonNull<Outstanding>>,
}

/// Some records to format and send. It belongs to its flush, and lasts until it is answered.
#[repr(C)]
pub struct flb_output_split_request {
    /// A well-formed chunk that holds only this request's records.
    pub data: *const c_char,
    /// The bytes in `data`.
    pub size: usize,
    /// To be filled in as by `format_cb` and `send_cb`. The library does not see its sizes before
    /// it is sent, so compare them with `max_size` and `max_raw_size`.
    pub body: flb_output_split_body,
    /// Set by the library if the request is meant to explain an earlier failure. It does best on a
    /// new connection, and its own failure is nothing to log.
    pub inquiry: c_int,
    /// Set this if the request spent more time computing than waiting. Fewer then go side by side.
    pub near: c_int,
    /// Leave as it is.
    pub reserved: [usize; 4],
}

/// cbindgen:ignore
#[repr(C)]
pub(super) struct Outstanding {
    /// First, so that a pointer to it is one to this.
    pub public: flb_output_split_request,
    pub request: Option<Request>,
    pub verdict: Option<Verdict>,
    pub buffer: Vec<u8>,
}

/// Starts an attempt at the log chunk in `data`. That, and what `opts` points to, must stay as they
/// are until `flb_output_split_flush_finish`. `ins` and `opts` may be NULL, and `plugin_ctx` is
/// for `partition_cb`. Returns NULL, with a log line, for invalid arguments or a lack of memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_flush_create(
    ins: *mut flb_output_instance,
    data: *const c_char,
    size: usize,
    opts: *const flb_output_split_options,
    plugin_ctx: *mut c_void,
) -> *mut flb_output_split_flush {
    guard(null_mut(), || {
        // SAFETY: the header's rules.
        let opts = unsafe { opts.as_ref() }.unwrap_or(&flb_output_split_options::DEFAULT);
        let hooks = opts.hooks(plugin_ctx, HostLogger::new(ins));
        // SAFETY: the promise above.
        let (Some(chunk), Some(options)) =
            (unsafe { (boundary::slice(data, size), opts.borrow()) })
        else {
            hooks.logger.invalid("data is NULL, size is impossible, or max_depth is negative");
            return null_mut();
        };
        let records = Records::scan(chunk, options.signed_seconds);
        flb_output_split_flush::create(records.map(Content::Logs), &options, hooks)
    })
}

/// Returns the next step, and with `FLB_OUTPUT_SPLIT_STEP_SEND` sets `request`. It calls `wait_cb`
/// only while no request of this flush is outstanding. To stop early, just stop asking.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_flush_next(
    flush: *mut flb_output_split_flush,
    request: *mut *mut flb_output_split_request,
) -> c_int {
    // SAFETY: the header's rules.
    let (Some(this), Some(out)) = (unsafe { (flush.as_mut(), request.as_mut()) }) else {
        return FLB_OUTPUT_SPLIT_STEP_DONE;
    };
    let step = guard(None, || {
        loop {
            match this.flush[0].next(&mut this.hooks) {
                Next::Send(request) => break this.hand_out(request),
                Next::Pause if this.hooks.wait() => {}
                Next::Pause => this.flush[0].hurry(),
                Next::Wait | Next::Done => break None,
            }
        }
    });
    *out = step.map_or(null_mut(), |outstanding| outstanding.as_ptr().cast());
    match step {
        Some(_) => FLB_OUTPUT_SPLIT_STEP_SEND,
        None if this.outstanding.is_empty() => FLB_OUTPUT_SPLIT_STEP_DONE,
        None => FLB_OUTPUT_SPLIT_STEP_WAIT,
    }
}

/// Gives a request back with its outcome, and frees it. Requests may be answered in any order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_flush_answer(
    flush: *mut flb_output_split_flush,
    request: *mut flb_output_split_request,
    outcome: c_int,
) {
    // SAFETY: the header's rules.
    let Some(this) = (unsafe { flush.as_mut() }) else {
        return;
    };
    guard((), || {
        let Some(at) = this.outstanding.iter().position(|own| own.as_ptr().cast() == request)
        else {
            return this.hooks.logger.invalid("the request is not outstanding in this flush");
        };
        // SAFETY: it came from `create`, and is off the list.
        let mut own = unsafe { Box::from_raw(this.outstanding.swap_remove(at).as_ptr()) };
        let answer = own.public.body.read().answer(this.hooks.outcome(outcome), own.verdict.take());
        if let Some(request) = own.request.take() {
            this.flush[0].answer(
                request,
                Answer { waited: own.public.near == 0, ..answer },
                &mut this.hooks,
            );
        }
    });
}

/// Ends the attempt, and returns a result as `flb_output_split_send` does. The records of a request
/// that has not been answered stay pending. `stats` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_flush_finish(
    flush: *mut flb_output_split_flush,
    stats: *mut flb_output_split_stats,
) -> c_int {
    // SAFETY: the header's rules.
    let finished = unsafe { flush.as_mut() }
        .and_then(|this| guard(None, || Some(this.flush[0].finish(&mut this.hooks))));
    if !stats.is_null() {
        // SAFETY: the header's rules.
        unsafe { stats.write(finished.map_or(Stats::default(), |(_, stats)| stats).into()) };
    }
    finished.map_or(FLB_OUTPUT_SPLIT_FLUSH_RETRY, |(result, _)| codes::result_code(result))
}

/// Frees a flush and its outstanding requests, before their `state` is freed. If it was not
/// finished, its chunk is not read again and its progress is forgotten.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_flush_destroy(flush: *mut flb_output_split_flush) {
    // SAFETY: the header's rules.
    unsafe { destroy(flush) }
}

impl flb_output_split_flush {
    /// Null, with a log line, if there is no memory.
    pub(super) fn create(
        content: Result<Content, NoMemory>,
        options: &Options<'static>,
        mut hooks: Hooks,
    ) -> *mut Self {
        match content.and_then(|content| Flush::new(content, options, &mut hooks)) {
            Ok(flush) => create(Self { flush, lines: None, hooks, outstanding: Vec::new() }),
            Err(NoMemory) => {
                Report::new(&hooks, options.tag).no_memory();
                null_mut()
            }
        }
    }

    /// Makes a request one that C can hold. Without the memory, the attempt stops.
    fn hand_out(&mut self, request: Request) -> Option<NonNull<Outstanding>> {
        let ([flush], mut buffer) = (&mut *self.flush, Vec::new());
        let body = Body::of(&request, flush.key(&request));
        let (size, body) = (body.measured(), flb_output_split_body::new(&body));
        let data =
            flush.render(&request, &mut buffer).map(|data| (data.as_ptr().cast(), data.len()));
        let room = data.ok().filter(|_| self.outstanding.try_reserve(1).is_ok()).and_then(
            |(data, size)| {
                let inquiry = request.is_inquiry().into();
                let public = flb_output_split_request {
                    data,
                    size,
                    body,
                    inquiry,
                    near: 0,
                    reserved: [0; 4],
                };
                NonNull::new(create(Outstanding { public, request: None, verdict: None, buffer }))
            },
        );
        let Some(own) = room else {
            Report::new(&self.hooks, b"").no_memory();
            let answer = Answer { verdict: Verdict::Stop, size, requested: false, waited: false };
            flush.answer(request, answer, &mut self.hooks);
            return None;
        };
        // SAFETY: it was just created, and nothing else refers to it.
        unsafe {
            let own = own.as_ptr();
            (*own).request = Some(request);
            (*own).public.body.verdict = (&raw mut (*own).verdict).cast();
        }
        self.outstanding.push(own);
        Some(own)
    }
}

impl Drop for flb_output_split_flush {
    fn drop(&mut self) {
        self.flush[0].abandon();
        // SAFETY: each came from `create`.
        self.outstanding.drain(..).for_each(|own| unsafe { destroy(own.as_ptr()) });
    }
}
