//! The encoders, for the adopted outputs. Each `object` is a `msgpack_object`.

use std::ptr::{null, null_mut};

use libc::{c_char, c_int, c_void};

use super::object::{Object, Tree, unpack};
use crate::chunk::count_plain_records;
use crate::encode::probe::{Function, Sides, probe};
use crate::encode::{Error, Json, escape, expected_size, otlp, pack};
use crate::ffi::boundary::{guard, slice};
use crate::ffi::encode::{append, terminate};
use crate::ffi::{flb_output_split_buffer, flb_output_split_json_options};
use crate::msgpack::Reader;

/// The room that the JSON encoders start with, for this many bytes of msgpack.
#[unsafe(no_mangle)]
pub extern "C" fn flb_output_split_glue_json_size(size: usize) -> usize {
    expected_size(size)
}

/// The number of records, or -1 if `data` has anything else, such as a group's marker.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_count(
    data: *const c_char,
    size: usize,
    signed_seconds: bool,
) -> c_int {
    // SAFETY: the header's rules.
    let chunk = unsafe { slice(data, size) };
    guard(None, || count_plain_records(chunk?, signed_seconds)?.try_into().ok()).unwrap_or(-1)
}

/// As `flb_output_split_json_value`, for a value that is unpacked. `size` is a guess at the JSON's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_json_object(
    object: *const c_void,
    size: usize,
    opts: *const flb_output_split_json_options,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        append(buffer, |out| {
            out.reserve(size)?;
            let json = flb_output_split_json_options::at(opts).json();
            json.write_value(out, &mut Tree::new(object.cast()), 0)?;
            terminate(out)
        })
    }
}

/// Appends `text` as `flb_utils_write_str` escapes it, without quotes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_json_text(
    text: *const c_char,
    size: usize,
    opts: *const flb_output_split_json_options,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe {
        append(buffer, |out| {
            let text = slice(text, size).ok_or(Error::Malformed)?;
            Ok(escape(out, text, flb_output_split_json_options::at(opts).json())?)
        })
    }
}

/// Appends what `msgpack_pack_object` would.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_pack_object(
    object: *const c_void,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe { append(buffer, |out| pack(out, Tree::new(object.cast()))) }
}

/// Appends the fields of an OTLP `AnyValue` or, if `object` is a `msgpack_object_kv` as `has_key`
/// says, those of a `KeyValue`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_otlp(
    object: *const c_void,
    has_key: bool,
    buffer: *mut flb_output_split_buffer,
) -> c_int {
    // SAFETY: the header's rules.
    unsafe { append(buffer, |out| otlp(out, &mut Tree::new(object.cast()), has_key)) }
}

/// Gives `size` bytes of `zone` that are aligned for objects, or NULL.
pub type flb_output_split_glue_zone_cb =
    Option<unsafe extern "C" fn(zone: *mut c_void, size: usize) -> *mut c_void>;

/// Unpacks the value that `data` starts with as `msgpack_unpack_next` would, and returns its size.
/// It asks for about `batch` bytes at a time. 0 means that it is malformed or there is no memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_unpack(
    data: *const c_char,
    size: usize,
    object: *mut c_void,
    zone_cb: flb_output_split_glue_zone_cb,
    zone: *mut c_void,
    batch: usize,
) -> usize {
    // SAFETY: the header's rules.
    let (Some(data), Some(zone_cb), false) =
        (unsafe { slice(data, size) }, zone_cb, object.is_null())
    else {
        return 0;
    };
    // SAFETY: the header's rules, and the callback's.
    guard(0, || unsafe {
        let allocate = |count: usize| {
            count.checked_mul(size_of::<Object>()).map_or(null_mut(), |it| zone_cb(zone, it).cast())
        };
        let mut reader = Reader(data);
        unpack(&mut reader, object.cast(), batch / size_of::<Object>(), allocate)
            .map_or(0, |()| size - reader.0.len())
    })
}

/// A sample for `flb_msgpack_raw_to_json_sds`.
pub const FLB_OUTPUT_SPLIT_GLUE_SAMPLE_VALUE: c_int = 0;
/// A sample for `flb_pack_msgpack_to_json_format`.
pub const FLB_OUTPUT_SPLIT_GLUE_SAMPLE_RECORDS: c_int = 1;
/// A sample for the log event decoder, and for the functions that take what it unpacks.
pub const FLB_OUTPUT_SPLIT_GLUE_SAMPLE_DECODER: c_int = 2;

/// Appends to `result` what a sample comes out as, from our function or from the host's.
pub type flb_output_split_glue_sample_cb = Option<
    unsafe extern "C" fn(
        kind: c_int,
        data: *const c_char,
        size: usize,
        opts: *const flb_output_split_json_options,
        ours: bool,
        result: *mut flb_output_split_buffer,
    ),
>;

struct Callback(flb_output_split_glue_sample_cb);

impl Sides for Callback {
    fn agree(&mut self, function: Function, sample: &[u8], json: Json) -> bool {
        let Some(callback) = self.0 else { return false };
        let mut opts = flb_output_split_json_options::new(json);
        let kind = match function {
            Function::Value => FLB_OUTPUT_SPLIT_GLUE_SAMPLE_VALUE,
            Function::Decoder => FLB_OUTPUT_SPLIT_GLUE_SAMPLE_DECODER,
            Function::Records(layout, date) => {
                (opts.format, opts.date_format) = (layout as c_int + 1, date as c_int);
                FLB_OUTPUT_SPLIT_GLUE_SAMPLE_RECORDS
            }
        };
        // SAFETY: the callback leaves each buffer as its fields' comments say.
        unsafe {
            let results = [true, false].map(|ours| {
                let mut result = flb_output_split_buffer { size: 0, data: null_mut(), alloc: 0 };
                callback(kind, sample.as_ptr().cast(), sample.len(), &opts, ours, &mut result);
                result
            });
            let [ours, theirs] = results.each_ref().map(|it| slice(it.data, it.size));
            let agree = ours == theirs && ours.is_some_and(|it| !it.is_empty());
            results.iter().for_each(|it| libc::free(it.data.cast()));
            agree
        }
    }
}

/// Sets `opts` so that our bytes are the host's, and returns NULL. Or it names what differs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_output_split_glue_probe(
    sample_cb: flb_output_split_glue_sample_cb,
    signed_seconds: bool,
    opts: *mut flb_output_split_json_options,
) -> *const c_char {
    match guard(Err(c"samples"), || probe(&mut Callback(sample_cb), signed_seconds)) {
        Ok(json) if !opts.is_null() => {
            // SAFETY: the header's rules.
            unsafe { opts.write(flb_output_split_json_options::new(json)) };
            null()
        }
        result => result.err().unwrap_or(c"options").as_ptr(),
    }
}
