//! The journal and dead letters, for the engine's hooks.

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use libc::{c_char, c_int, c_void};

use crate::ffi::boundary::{create, destroy, guard, slice, string};
use crate::ffi::flb_output_instance;
use crate::ffi::logging::HostLogger;
use crate::size::parse_size;
use crate::store::attempt::{Attempt, Chunk};
use crate::store::disk::Durability;
use crate::store::key::OutputKey;
use crate::store::letter::{Note, Reason, Signal};
use crate::store::rejected::{DEFAULT_LIMIT, Policy, Rejected};
use crate::store::{Output, Place, Store, journal, shutdown};

/// From flb_output_split_glue_store_addressee(): the chunk is not a requeued dead letter.
pub const FLB_OUTPUT_SPLIT_GLUE_ANY_OUTPUT: c_int = -1;
/// From flb_output_split_glue_store_addressee(): the letter's output is not configured.
pub const FLB_OUTPUT_SPLIT_GLUE_NO_OUTPUT: c_int = -2;

/// One configuration's `storage.path`. Once its outputs are added, any thread may use it.
pub struct flb_output_split_glue_store(Store);

/// The service's `storage.*` keys. One that is not set is NULL or false.
#[repr(C)]
pub struct flb_output_split_glue_storage {
    pub path: *const c_char,
    pub rejected_path: *const c_char,
    pub rejected_limit: *const c_char,
    pub keep_rejected: bool,
    /// Whether `storage.keep.rejected` is there at all.
    pub keep_rejected_is_set: bool,
    pub full_sync: bool,
}

/// One of an output's keys.
#[repr(C)]
pub struct flb_output_split_glue_setting {
    pub name: *const c_char,
    pub value: *const c_char,
}

/// A chunk file that is up.
#[repr(C)]
pub struct flb_output_split_glue_file {
    pub stream: *const c_char,
    pub name: *const c_char,
    pub metadata: *const c_char,
    pub metadata_size: usize,
    pub data: *const c_char,
    pub size: usize,
}

/// The chunk of a flush, as it was before the output's processors.
#[repr(C)]
pub struct flb_output_split_glue_chunk {
    pub name: *const c_char,
    /// NULL for a chunk in memory.
    pub stream: *const c_char,
    pub tag: *const c_char,
    pub data: *const c_char,
    pub size: usize,
    pub is_metrics: bool,
    pub is_traces: bool,
    pub is_processed: bool,
    pub is_backlog: bool,
}

/// # Safety
/// As for [`string`]. Null is empty.
unsafe fn text<'a>(text: *const c_char) -> &'a OsStr {
    // SAFETY: the caller's promise.
    OsStr::from_bytes(unsafe { string(text) }.map_or(&[], CStr::to_bytes))
}

// The glue makes each from a chunk that outlives the call.
impl flb_output_split_glue_file {
    fn place(&self) -> Place<'_> {
        // SAFETY: both are C strings.
        unsafe { Place { stream: text(self.stream), name: text(self.name) } }
    }

    fn data(&self) -> &[u8] {
        // SAFETY: it has this size.
        unsafe { slice(self.data, self.size) }.unwrap_or_default()
    }

    /// What it says, if it is a requeued dead letter.
    fn note(&self) -> Option<Note<'_>> {
        // SAFETY: it has this size.
        Note::parse(unsafe { slice(self.metadata, self.metadata_size) }?).ok()
    }
}

fn parse_limit(limit: &CStr) -> u64 {
    let limit = limit.to_string_lossy();
    parse_size(limit.trim()).map(|size| size as u64).unwrap_or_else(|| {
        let logger = HostLogger::new(null_mut());
        log::warn!(
            logger: logger,
            "storage.rejected.limit '{limit}' is not a size such as 500M, so dead letters may \
             take {DEFAULT_LIMIT} bytes"
        );
        DEFAULT_LIMIT
    })
}

/// Returns NULL if there is no memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_store_create(
    keys: &flb_output_split_glue_storage,
) -> *mut flb_output_split_glue_store {
    guard(null_mut(), || {
        // SAFETY: each is null or a C string.
        let (root, rejected, limit) =
            unsafe { (text(keys.path), text(keys.rejected_path), string(keys.rejected_limit)) };
        let durability = if keys.full_sync { Durability::Full } else { Durability::Normal };
        let keep = (keys.keep_rejected || keys.keep_rejected_is_set).then_some(keys.keep_rejected);
        // Not `join`: as for the engine, a path that starts with a slash is under the root too.
        let folder = [root, rejected].join(OsStr::new("/")).into();
        let policy = Policy { keep, limit: limit.map(parse_limit) };
        let store = Store::open(root.into(), durability, Rejected::new(folder, policy, durability));
        create(flb_output_split_glue_store(store))
    })
}

/// No flush may still be running.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_store_destroy(
    store: *mut flb_output_split_glue_store,
) {
    // SAFETY: it came from `create`.
    unsafe { destroy(store) }
}

/// `settings` are all that may choose where the output sends. Those with a NULL value are left out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_store_add_output(
    store: &mut flb_output_split_glue_store,
    id: c_int,
    name: *const c_char,
    settings: *const flb_output_split_glue_setting,
    count: usize,
) {
    // SAFETY: there are `count` settings, and each string is null or a C string.
    guard((), || unsafe {
        let settings = std::slice::from_raw_parts(settings, count).iter();
        let key =
            settings.filter(|it| !it.value.is_null()).fold(OutputKey::default(), |key, it| {
                key.with(text(it.name).as_bytes(), text(it.value).as_bytes())
            });
        store.0.add_output(Output { id, name: text(name).as_bytes().into(), key });
    });
}

/// Returns the `keeper` for a flush's options, or NULL if there is no memory. The store and the
/// chunk's strings must outlast it, and the chunk's data its flush.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_attempt_create(
    store: &flb_output_split_glue_store,
    id: c_int,
    chunk: &flb_output_split_glue_chunk,
    retry_limit: c_int,
) -> *mut c_void {
    let signal = match (chunk.is_metrics, chunk.is_traces) {
        (true, _) => Signal::Metrics,
        (_, true) => Signal::Traces,
        _ => Signal::Logs,
    };
    // SAFETY: the promise above.
    let chunk = unsafe {
        Chunk {
            name: text(chunk.name),
            stream: (!chunk.stream.is_null()).then(|| text(chunk.stream)),
            signal,
            tag: text(chunk.tag).as_bytes(),
            data: slice(chunk.data, chunk.size).unwrap_or_default(),
            is_processed: chunk.is_processed,
            is_backlog: chunk.is_backlog,
        }
    };
    let attempt = |output| create(Attempt::new(&store.0, output, chunk, retry_limit < 0));
    guard(null_mut(), || store.0.output(id).map_or(null_mut(), attempt)).cast()
}

/// Applies `action` to a `keeper` that is not null.
///
/// # Safety
/// It must be null or come from [`flb_output_split_glue_attempt_create`].
unsafe fn with_attempt<T: Default>(keeper: *mut c_void, action: impl FnOnce(&Attempt) -> T) -> T {
    // SAFETY: the caller's promise.
    guard(None, || unsafe { keeper.cast::<Attempt>().as_ref() }.map(action)).unwrap_or_default()
}

/// Call before the flush starts, if its retries send the settled records again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_attempt_forgo_journal(keeper: *mut c_void) {
    // SAFETY: the header's rules.
    unsafe { with_attempt(keeper, |attempt| attempt.forgo_journal()) }
}

/// Whether the attempt keeps all that it has not delivered.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_attempt_keeps_all(keeper: *mut c_void) -> bool {
    // SAFETY: the header's rules.
    unsafe { with_attempt(keeper, |attempt| attempt.keeps_all()) }
}

/// Whether the journal needs no flb_output_split_glue_store_finish() after this attempt.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_attempt_has_journaled_all(
    keeper: *mut c_void,
) -> bool {
    // SAFETY: the header's rules.
    unsafe { with_attempt(keeper, |attempt| attempt.has_journaled_all()) }
}

/// The engine will not retry, so what the attempt left pending becomes a dead letter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_attempt_give_up(
    keeper: *mut c_void,
    ins: *mut flb_output_instance,
) {
    // SAFETY: the header's rules.
    unsafe { with_attempt(keeper, |attempt| attempt.give_up(&HostLogger::new(ins))) }
}

/// Frees a `keeper`, after its flush.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_attempt_destroy(keeper: *mut c_void) {
    // SAFETY: it is null, or came from `create`.
    unsafe { destroy(keeper.cast::<Attempt>()) }
}

/// Notes that the engine is done with `file` for one output. A failure only costs duplicates.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_store_finish(
    store: &flb_output_split_glue_store,
    id: c_int,
    file: &flb_output_split_glue_file,
) {
    guard(None, || store.0.finish(store.0.output(id)?, file.place(), file.data()).ok());
}

/// Whether an earlier run noted that.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_store_has_finished(
    store: &flb_output_split_glue_store,
    id: c_int,
    file: &flb_output_split_glue_file,
) -> bool {
    let has_finished = |output| store.0.has_finished(output, file.place(), file.data());
    guard(false, || store.0.output(id).is_some_and(has_finished))
}

/// The id of the only output that may have `file`, or else _ANY_OUTPUT or _NO_OUTPUT.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_store_addressee(
    store: &flb_output_split_glue_store,
    file: &flb_output_split_glue_file,
) -> c_int {
    guard(FLB_OUTPUT_SPLIT_GLUE_NO_OUTPUT, || {
        let Some(note) = file.note() else {
            return FLB_OUTPUT_SPLIT_GLUE_ANY_OUTPUT;
        };
        store.0.addressee(&note).map(|output| output.id).unwrap_or_else(|| {
            let logger = HostLogger::new(null_mut());
            log::warn!(
                logger: logger,
                "the dead letter {} stays on disk until an output has the name or alias '{}'",
                file.place().name.display(),
                note.output.escape_ascii()
            );
            FLB_OUTPUT_SPLIT_GLUE_NO_OUTPUT
        })
    })
}

/// Whether `file` is a requeued dead letter that has been through its output's processors.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_is_processed(file: &flb_output_split_glue_file) -> bool {
    guard(false, || file.note().is_some_and(|note| note.reason != Reason::FailedChunk))
}

/// Removes the journal of a chunk that has been deleted.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_journal_remove(
    root: *const c_char,
    stream: *const c_char,
    name: *const c_char,
) {
    // SAFETY: all three are C strings.
    guard((), || unsafe {
        journal::remove(Path::new(text(root)), Place { stream: text(stream), name: text(name) })
    });
}

/// Whether a stopping engine leaves a chunk on disk for the next start, rather than retry it.
/// `attempts` and `retry_limit` are the engine's.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_leaves_chunk(
    attempts: c_int,
    retry_limit: c_int,
    is_reload: bool,
) -> bool {
    shutdown::leaves_chunk(attempts.try_into().unwrap_or(0), retry_limit.try_into().ok(), is_reload)
}
