//! Metrics, traces and InfluxDB's lines: what a plugin encodes, cut into requests and kept in order.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use libc::{c_char, c_int};
use xxhash_rust::xxh3::xxh3_64;

use crate::Options;
use crate::alloc::{NoMemory, TryGrow};
use crate::ffi::boundary::{create, destroy, guard, slice, string};
use crate::ffi::content::Content;
use crate::ffi::flush::Outstanding;
use crate::ffi::logging::HostLogger;
use crate::ffi::{
    flb_output_instance, flb_output_split_flush, flb_output_split_options, flb_output_split_request,
};
use crate::signals::{self, Format, Freshness, Payload, Queue, Turn};
use crate::units::Units;

/// Format: spans in OTLP.
pub const FLB_OUTPUT_SPLIT_GLUE_OTLP_TRACES: c_int = 1;
/// Format: data points in OTLP.
pub const FLB_OUTPUT_SPLIT_GLUE_OTLP_METRICS: c_int = 2;
/// Format: series in Prometheus's remote write.
pub const FLB_OUTPUT_SPLIT_GLUE_REMOTE_WRITE: c_int = 3;
/// Format: InfluxDB's line protocol.
pub const FLB_OUTPUT_SPLIT_GLUE_LINES: c_int = 4;

/// What a plugin has encoded of a chunk so far. Its functions take NULL for a lack of memory.
#[derive(Default)]
pub struct flb_output_split_glue_encoding {
    bytes: Vec<u8>,
    /// For each log record, whether the plugin wrote a line.
    has_line: Vec<bool>,
    lost: Option<(usize, usize)>,
    is_incomplete: bool,
}

/// The remote write encoder's rule for stale samples, with times in nanoseconds.
#[repr(C)]
pub struct flb_output_split_glue_staleness {
    pub now: u64,
    pub max_age: u64,
    pub drops_future: bool,
}

/// The unfinished chunks of one output whose series have to arrive in time order.
pub struct flb_output_split_glue_queue(Mutex<Queue>);

/// A chunk's wait for its turn. It starts zeroed, but for `grace`.
#[repr(C)]
pub struct flb_output_split_glue_wait {
    /// The service's, in seconds. Negative for ever.
    pub grace: c_int,
    /// The caller adds the time that each sleep really takes.
    pub ns: u64,
    pub is_stopping: bool,
}

#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_encoding_create() -> *mut flb_output_split_glue_encoding {
    create(flb_output_split_glue_encoding::default())
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_encoding_destroy(
    encoding: *mut flb_output_split_glue_encoding,
) {
    // SAFETY: the header's rules.
    unsafe { destroy(encoding) }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_encoding_append(
    encoding: Option<&mut flb_output_split_glue_encoding>,
    data: *const c_char,
    size: usize,
) {
    let Some(this) = encoding else { return };
    // SAFETY: the header's rules.
    let data = unsafe { slice(data, size) };
    this.is_incomplete |= data.is_none_or(|data| this.bytes.try_extend(data).is_err());
}

/// The export at this offset of the chunk could not be decoded or encoded.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_encoding_lose(
    encoding: Option<&mut flb_output_split_glue_encoding>,
    offset: usize,
) {
    if let Some(this) = encoding {
        this.lost.get_or_insert((0, offset)).0 += 1;
    }
}

/// The plugin has come to another log record or, with `is_line`, writes a line for the last.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_encoding_note(
    encoding: Option<&mut flb_output_split_glue_encoding>,
    is_line: bool,
) {
    let Some(this) = encoding else { return };
    match this.has_line.last_mut() {
        Some(last) if is_line => *last = true,
        _ => this.is_incomplete |= this.has_line.try_push(is_line).is_err(),
    }
}

impl flb_output_split_glue_encoding {
    fn take(this: Option<&mut Self>) -> Result<Self, NoMemory> {
        this.map(std::mem::take).filter(|taken| !taken.is_incomplete).ok_or(NoMemory)
    }
}

/// As `flb_output_split_flush_create`, for the units of `encoding`, which is left empty.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_flush_create(
    ins: *mut flb_output_instance,
    encoding: Option<&mut flb_output_split_glue_encoding>,
    format: c_int,
    staleness: &flb_output_split_glue_staleness,
    opts: &flb_output_split_options,
) -> *mut flb_output_split_flush {
    guard(null_mut(), || {
        // SAFETY: the promise of `flb_output_split_flush_create`.
        let options: Options = unsafe { opts.borrow() }.unwrap_or_default();
        let format = match format {
            FLB_OUTPUT_SPLIT_GLUE_OTLP_TRACES => Format::OtlpTraces,
            FLB_OUTPUT_SPLIT_GLUE_OTLP_METRICS => Format::OtlpMetrics,
            FLB_OUTPUT_SPLIT_GLUE_REMOTE_WRITE => Format::RemoteWrite(Freshness::new(
                Duration::from_nanos(staleness.now),
                Duration::from_nanos(staleness.max_age),
                staleness.drops_future,
                options.chunk_id.unwrap_or_default(),
            )),
            FLB_OUTPUT_SPLIT_GLUE_LINES => Format::Lines,
            _ => return null_mut(),
        };
        let payload = flb_output_split_glue_encoding::take(encoding).and_then(|encoding| {
            let mut payload = format.index(encoding.bytes)?;
            payload.lost = encoding.lost;
            Ok(payload)
        });
        let ordered = payload.as_ref().is_ok_and(Payload::is_ordered);
        let options = Options { ordered, truncate_oversized_record: false, ..options };
        let hooks = opts.hooks(null_mut(), HostLogger::new(ins));
        flb_output_split_flush::create(payload.map(Content::Signal), &options, hooks)
    })
}

/// Gives a flush of logs the lines of its whole chunk, unless they are not those of its records.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_flush_lines(
    flush: &mut flb_output_split_flush,
    encoding: Option<&mut flb_output_split_glue_encoding>,
) {
    guard((), || {
        let units = flush.flush[0].units();
        flush.lines = flb_output_split_glue_encoding::take(encoding)
            .ok()
            .filter(|all| all.has_line.len() == units.count() && units.malformed().is_none())
            .and_then(|all| Payload::of_records(all.bytes, &all.has_line).ok()?);
    });
}

/// Makes the data of `request` its body, if that is encoded already. Returns 1 if so, and sets
/// `entries` to the units that have something to send; 0 if the data is still a chunk of logs; and
/// -1 if there is no memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_request_body(
    flush: &flb_output_split_flush,
    request: *mut flb_output_split_request,
    entries: &mut usize,
) -> c_int {
    // SAFETY: every request that a flush hands out is the start of one of these.
    let own = unsafe { &mut *request.cast::<Outstanding>() };
    let mut encode = || {
        let runs = own.request.as_ref().map_or(&[][..], |request| request.runs());
        let payload = match (flush.flush[0].units(), &flush.lines) {
            (Content::Signal(payload), _) => payload,
            (Content::Logs(_), None) => return Ok(false),
            (Content::Logs(records), Some(lines)) => {
                // A record that has been shortened needs a new line.
                if own.public.body.records == 1
                    && records.render(runs, &mut Vec::new())?.len() != own.public.size
                {
                    return Ok(false);
                }
                own.buffer.clear();
                let body = lines.render(runs, &mut own.buffer)?;
                (own.public.data, own.public.size) = (body.as_ptr().cast(), body.len());
                lines
            }
        };
        *entries = payload.entries(runs);
        Ok::<_, NoMemory>(true)
    };
    guard(-1, || encode().map_or(-1, c_int::from))
}

#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_queue_create() -> *mut flb_output_split_glue_queue {
    guard(null_mut(), || create(flb_output_split_glue_queue(Mutex::default())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_queue_destroy(
    queue: *mut flb_output_split_glue_queue,
) {
    // SAFETY: the header's rules.
    unsafe { destroy(queue) }
}

impl flb_output_split_glue_queue {
    /// The queue, and what it knows the chunk with this name by.
    ///
    /// # Safety
    /// `chunk` must be null or a C string.
    unsafe fn lock(&self, chunk: *const c_char) -> (MutexGuard<'_, Queue>, u64) {
        // SAFETY: the caller's promise.
        let name = unsafe { string(chunk) }.map_or(&[][..], CStr::to_bytes);
        (self.0.lock().unwrap_or_else(PoisonError::into_inner), xxh3_64(name))
    }
}

/// The engine dispatches the chunk with this name. Without the memory, it goes out of turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_queue_join(
    queue: &flb_output_split_glue_queue,
    chunk: *const c_char,
) {
    // SAFETY: the header's rules.
    let (mut queue, chunk) = unsafe { queue.lock(chunk) };
    guard((), || queue.join(chunk).unwrap_or_default());
}

/// The chunk with this name is delivered or given up.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_queue_leave(
    queue: &flb_output_split_glue_queue,
    chunk: *const c_char,
) {
    // SAFETY: the header's rules.
    let (mut queue, chunk) = unsafe { queue.lock(chunk) };
    guard((), || queue.leave(chunk));
}

/// Returns 0 if the chunk of `flush` may be sent, or else the milliseconds until it asks again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_queue_turn(
    queue: &flb_output_split_glue_queue,
    chunk: *const c_char,
    flush: &flb_output_split_flush,
    wait: &mut flb_output_split_glue_wait,
    is_stopping: bool,
) -> c_int {
    let Content::Signal(payload) = flush.flush[0].units() else { return 0 };
    if is_stopping && !wait.is_stopping {
        (wait.ns, wait.is_stopping) = (0, true);
    }
    let grace = u64::try_from(wait.grace).map_or(Duration::MAX, Duration::from_secs);
    // SAFETY: the header's rules.
    let (mut queue, chunk) = unsafe { queue.lock(chunk) };
    guard(0, || {
        let waited = Duration::from_nanos(wait.ns);
        let declared = queue.declare(chunk, payload.series());
        match declared.and_then(|()| queue.turn(chunk, waited, is_stopping.then_some(grace))) {
            Ok(Turn::Wait(nap)) => nap.as_millis() as c_int,
            Ok(Turn::Go) | Err(NoMemory) => 0,
        }
    })
}

/// Whether one of an output's keys is ours, and does nothing for a signal that is cut or is not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_key_is_in_vain(
    key: *const c_char,
    value: *const c_char,
    is_cut: bool,
) -> bool {
    // SAFETY: the header's rules.
    let text = |text| unsafe { string(text) }.and_then(|text| text.to_str().ok()).unwrap_or("");
    signals::is_in_vain(text(key), text(value), is_cut)
}
