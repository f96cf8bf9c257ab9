//! The encoders, for plugin authors.

use std::ptr::{NonNull, null, null_mut};

use libc::{c_char, c_int};

use super::boundary::{create, destroy, guard, slice};
use super::codes::{FLB_OUTPUT_SPLIT_ERROR, FLB_OUTPUT_SPLIT_RETRY};
use crate::alloc::NoMemory;
use crate::encode::{Date, Error, Gzip, Json, Layout, Out, Storage};
use crate::msgpack::Reader;

/// What an encoder appends to. Start it zeroed, and `free()` its `data` when you are done, even
/// after a failure. It grows by `realloc()`, and has the layout of a `msgpack_sbuffer`.
///
/// Each encoder returns 0, or an outcome for `format_cb` to pass on: `FLB_OUTPUT_SPLIT_RETRY` if
/// there is no memory, and `FLB_OUTPUT_SPLIT_ERROR` for bad input. `size` is then as it was. The
/// input must not lie in the buffer.
#[repr(C)]
pub struct flb_output_split_buffer {
    /// The bytes in `data`. A NUL that is not counted follows JSON.
    pub size: usize,
    /// NULL, or from `malloc()`.
    pub data: *mut c_char,
    /// The bytes that `data` has room for.
    pub alloc: usize,
}

/// A buffer whose fields have been checked.
struct Checked<'a>(&'a mut flb_output_split_buffer);

// SAFETY: `append` checks the fields, and `realloc` keeps what was written.
unsafe impl Storage for Checked<'_> {
    #[inline(always)]
    fn parts(&mut self) -> (NonNull<u8>, usize, usize) {
        (NonNull::new(self.0.data.cast()).unwrap_or(NonNull::dangling()), self.0.size, self.0.alloc)
    }

    fn grow(&mut self, more: usize) -> Result<(), NoMemory> {
        const LEAST: usize = 256;

        let needed = self.0.size.saturating_add(more);
        let alloc = needed.max(self.0.alloc.saturating_mul(2)).max(LEAST);
        isize::try_from(alloc).map_err(|_| NoMemory)?;
        // SAFETY: `data` is null or from `malloc`.
        let data = unsafe { libc::realloc(self.0.data.cast(), alloc) };
        (self.0.data, self.0.alloc) = (NonNull::new(data).ok_or(NoMemory)?.as_ptr().cast(), alloc);
        Ok(())
    }

    #[inline(always)]
    unsafe fn set_written(&mut self, count: usize) {
        self.0.size = count;
    }
}

/// Runs an encoder on `buffer`, and gives its result as C does.
///
/// # Safety
/// `buffer` must be null, or as its fields' comments say.
#[inline(always)]
pub(super) unsafe fn append(
    buffer: *mut flb_output_split_buffer,
    write: impl FnOnce(&mut Out) -> Result<(), Error>,
) -> c_int {
    // SAFETY: the caller's promise.
    let buffer = unsafe { buffer.as_mut() };
    let Some(buffer) =
        buffer.filter(|it| it.size <= it.alloc && (it.alloc == 0 || !it.data.is_null()))
    else {
        return FLB_OUTPUT_SPLIT_ERROR;
    };
    guard(FLB_OUTPUT_SPLIT_ERROR, || match Out::append(&mut Checked(buffer), write) {
        Ok(()) => 0,
        Err(Error::Malformed) => FLB_OUTPUT_SPLIT_ERROR,
        Err(Error::NoMemory) => FLB_OUTPUT_SPLIT_RETRY,
    })
}

/// Appends a NUL that does not count.
#[inline(always)]
pub(super) fn terminate(out: &mut Out) -> Result<(), Error> {
    Ok(out.put([0], 0)?)
}

/// Which Fluent Bit's JSON to write. Start from `flb_output_split_json_options_init`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct flb_output_split_json_options {
    /// `config->json_escape_unicode`: on by default.
    pub escape_unicode: c_int,
    /// `config->convert_nan_to_null`: off by default.
    pub nan_to_null: c_int,
    /// On by default, for a host built with `FLB_SIMD`. If 0, every DEL character is escaped.
    pub simd: c_int,
    /// Set for a host that reads a timestamp's seconds as signed: Fluent Bit before v5.1.
    pub signed_seconds: c_int,
    /// For records, as `FLB_PACK_JSON_FORMAT_*`: 1 for an array, which is the default, 2 for a
    /// stream, or 3 for lines.
    pub format: c_int,
    /// For records, as `FLB_PACK_JSON_DATE_*`: 0 for `double`, which is the default, 1 for
    /// `iso8601`, 2 for `epoch`, 3 for `java_sql_timestamp`, or 4 for `epoch_ms`.
    pub date_format: c_int,
    /// The key for a record's time. By default it is NULL, and the time is left out.
    pub date_key: *const c_char,
    /// The bytes in `date_key`.
    pub date_key_size: usize,
    /// Leave as it is.
    pub reserved: [usize; 4],
}

impl flb_output_split_json_options {
    pub(super) const fn new(json: Json) -> Self {
        Self {
            escape_unicode: json.escape_unicode as c_int,
            nan_to_null: json.nan_to_null as c_int,
            simd: json.simd as c_int,
            signed_seconds: json.signed_seconds as c_int,
            format: 1,
            date_format: 0,
            date_key: null(),
            date_key_size: 0,
            reserved: [0; 4],
        }
    }

    /// The options at `opts`, or the defaults.
    ///
    /// # Safety
    /// `opts` must be null, or valid for `'a`.
    #[inline(always)]
    pub(super) unsafe fn at<'a>(opts: *const Self) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { opts.as_ref() }.unwrap_or(const { &Self::new(Json::DEFAULT) })
    }

    #[inline(always)]
    pub(super) fn json(&self) -> Json {
        Json {
            escape_unicode: self.escape_unicode != 0,
            nan_to_null: self.nan_to_null != 0,
            simd: self.simd != 0,
            signed_seconds: self.signed_seconds != 0,
        }
    }
}

/// Fills `opts` with the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_json_options_init(
    opts: *mut flb_output_split_json_options,
) {
    if !opts.is_null() {
        // SAFETY: the header's rules.
        unsafe { opts.write(flb_output_split_json_options::new(Json::DEFAULT)) };
    }
}

/// Appends the msgpack value that `data` starts with as JSON, as `flb_msgpack_raw_to_json_sds`
/// writes it. Values may nest 128 deep. `opts` may be NULL for the defaults.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_json_value(
    data: *const c_char,
    size: usize,
    opts: *const flb_output_split_json_options,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        append(buffer, |out| {
            let mut reader = Reader(slice(data, size).ok_or(Error::Malformed)?);
            flb_output_split_json_options::at(opts).json().write_value(out, &mut reader, size)?;
            terminate(out)
        })
    }
}

/// Appends a chunk's records as JSON, as `flb_pack_msgpack_to_json_format` writes them. Like that,
/// it stops at the first malformed record, and that is no error. `opts` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_json_records(
    data: *const c_char,
    size: usize,
    opts: *const flb_output_split_json_options,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        append(buffer, |out| {
            let opts = flb_output_split_json_options::at(opts);
            let (Some(chunk), Some(key), Some(&layout), Some(&date)) = (
                slice(data, size),
                slice(opts.date_key, opts.date_key_size),
                Layout::ALL.get((opts.format as usize).wrapping_sub(1)),
                Date::ALL.get(opts.date_format as usize),
            ) else {
                return Err(Error::Malformed);
            };
            let date = (!opts.date_key.is_null()).then_some((key, date));
            opts.json().write_records(out, chunk, layout, date)?;
            terminate(out)
        })
    }
}

/// What gzip keeps from one body to the next. All of an output's threads may share one.
pub struct flb_output_split_gzip(Gzip);

/// Returns a new compressor, or NULL if there is no memory.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_gzip_create() -> *mut flb_output_split_gzip {
    guard(null_mut(), || create(flb_output_split_gzip(Gzip::new())))
}

/// Frees a compressor.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_gzip_destroy(gzip: *mut flb_output_split_gzip) {
    // SAFETY: the header's rules.
    unsafe { destroy(gzip) }
}

/// Appends `data` in gzip's format.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_gzip_compress(
    gzip: *const flb_output_split_gzip,
    data: *const c_char,
    size: usize,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        append(buffer, |out| match (gzip.as_ref(), slice(data, size)) {
            (Some(gzip), Some(data)) => gzip.0.write(out, data),
            _ => Err(Error::Malformed),
        })
    }
}
