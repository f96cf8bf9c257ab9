//! The functions of the Fluent Bit that this library is loaded into.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use flb_output_split::encode::{Date, Layout};

/// Room for a `msgpack_object`.
pub type Object = [u64; 3];

#[repr(C)]
pub struct Unpacked {
    pub zone: *mut c_void,
    pub object: Object,
}

#[repr(C)]
struct Packer {
    data: *mut c_void,
    callback: unsafe extern "C" fn(*mut c_void, *const u8, usize) -> c_int,
}

#[repr(C)]
struct ByValue(Object);

unsafe extern "C" {
    fn flb_msgpack_raw_to_json_sds(data: *const u8, size: usize, escape: c_int) -> *mut c_char;
    fn flb_pack_msgpack_to_json_format(
        data: *const u8,
        size: u64,
        format: c_int,
        date_format: c_int,
        date_key: *mut c_char,
        escape: c_int,
    ) -> *mut c_char;
    fn flb_msgpack_to_json_str(size: usize, object: &Object, escape: c_int) -> *mut c_char;
    fn flb_utils_write_str_buf(
        text: *const u8,
        size: usize,
        out: &mut *mut c_char,
        len: &mut usize,
        escape: c_int,
    ) -> c_int;
    fn flb_gzip_uncompress(
        data: *const u8,
        size: usize,
        out: &mut *mut u8,
        len: &mut usize,
    ) -> c_int;
    fn flb_sds_create_len(text: *const u8, size: c_int) -> *mut c_char;
    fn flb_sds_destroy(text: *mut c_char);
    fn flb_config_init() -> *mut c_void;
    fn flb_config_set_property(
        config: *mut c_void,
        key: *const c_char,
        value: *const c_char,
    ) -> c_int;
    fn flb_pack_init(config: *mut c_void) -> c_int;
    fn flb_init_env();
    fn msgpack_unpack_next(
        result: &mut Unpacked,
        data: *const u8,
        size: usize,
        at: &mut usize,
    ) -> c_int;
    fn msgpack_pack_object(packer: &mut Packer, object: ByValue) -> c_int;
    fn msgpack_object_to_otlp_any_value(object: &Object) -> *mut c_void;
    fn otlp_any_value_destroy(value: *mut c_void);
    fn protobuf_c_message_get_packed_size(message: *const c_void) -> usize;
    fn protobuf_c_message_pack(message: *const c_void, out: *mut u8) -> usize;
    fn msgpack_zone_new(chunk_size: usize) -> *mut c_void;
    fn msgpack_zone_free(zone: *mut c_void);
    pub fn msgpack_zone_malloc_expand(zone: *mut c_void, size: usize) -> *mut c_void;
}

/// JSON holds no NUL, so that its end is plain to see.
unsafe fn take(text: *mut c_char, free: unsafe extern "C" fn(*mut c_char)) -> Option<Vec<u8>> {
    (!text.is_null()).then(|| unsafe {
        let bytes = CStr::from_ptr(text).to_bytes().to_vec();
        free(text);
        bytes
    })
}

unsafe extern "C" fn free(text: *mut c_char) {
    unsafe { libc::free(text.cast()) }
}

/// A configuration that is never started: it only carries the service's settings.
pub struct Config(*mut c_void);

impl Config {
    pub fn new() -> Self {
        unsafe { flb_init_env() };
        let config = unsafe { flb_config_init() };
        assert!(!config.is_null());
        Self(config)
    }

    pub fn set_nan_to_null(&self, on: bool) {
        let value = if on { c"on" } else { c"off" };
        unsafe {
            flb_config_set_property(self.0, c"json.convert_nan_to_null".as_ptr(), value.as_ptr());
            flb_pack_init(self.0);
        }
    }
}

pub fn text(text: &[u8], escape: bool) -> Option<Vec<u8>> {
    let (mut out, mut len) = (null_mut(), 0);
    unsafe {
        let ret =
            flb_utils_write_str_buf(text.as_ptr(), text.len(), &mut out, &mut len, escape.into());
        let bytes = (ret == 0).then(|| std::slice::from_raw_parts(out.cast(), len).to_vec());
        free(out);
        bytes
    }
}

pub fn value(data: &[u8], escape: bool) -> Option<Vec<u8>> {
    unsafe {
        take(flb_msgpack_raw_to_json_sds(data.as_ptr(), data.len(), escape.into()), flb_sds_destroy)
    }
}

pub fn records(
    chunk: &[u8],
    layout: Layout,
    date: Option<(&[u8], Date)>,
    escape: bool,
) -> Option<Vec<u8>> {
    unsafe {
        let key = date
            .map_or(null_mut(), |(key, _)| flb_sds_create_len(key.as_ptr(), key.len() as c_int));
        let json = flb_pack_msgpack_to_json_format(
            chunk.as_ptr(),
            chunk.len() as u64,
            layout as c_int + 1,
            date.map_or(0, |(_, format)| format as c_int),
            key,
            escape.into(),
        );
        flb_sds_destroy(key);
        take(json, flb_sds_destroy)
    }
}

/// As the engine counts what an input appends.
pub fn count(chunk: &[u8]) -> c_int {
    type Count = unsafe extern "C" fn(*const u8, usize) -> c_int;
    static COUNT: LazyLock<Count> = LazyLock::new(|| {
        let find = |name: &CStr| unsafe {
            let function = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
            std::mem::transmute::<*mut c_void, Option<Count>>(function)
        };
        find(c"flb_mp_count_log_records").or(find(c"flb_mp_count")).unwrap()
    });
    unsafe { COUNT(chunk.as_ptr(), chunk.len()) }
}

pub fn gunzip(data: &[u8]) -> Option<Vec<u8>> {
    let (mut out, mut len) = (null_mut(), 0);
    (unsafe { flb_gzip_uncompress(data.as_ptr(), data.len(), &mut out, &mut len) } == 0).then(
        || unsafe {
            let bytes = std::slice::from_raw_parts(out, len).to_vec();
            free(out.cast());
            bytes
        },
    )
}

impl Unpacked {
    pub fn empty() -> Self {
        Self { zone: unsafe { msgpack_zone_new(24) }, object: [0; 3] }
    }

    /// The value that `data` starts with, which it goes on pointing into, and its size.
    pub fn new(data: &[u8]) -> Option<(Self, usize)> {
        const SUCCESS: c_int = 2;

        let (mut this, mut size) = (Self { zone: null_mut(), object: [0; 3] }, 0);
        let result =
            unsafe { msgpack_unpack_next(&mut this, data.as_ptr(), data.len(), &mut size) };
        (result == SUCCESS).then_some((this, size))
    }

    pub fn otlp(&self) -> Option<Vec<u8>> {
        let value = unsafe { msgpack_object_to_otlp_any_value(&self.object) };
        (!value.is_null()).then(|| unsafe {
            let mut bytes = vec![0; protobuf_c_message_get_packed_size(value)];
            protobuf_c_message_pack(value, bytes.as_mut_ptr());
            otlp_any_value_destroy(value);
            bytes
        })
    }

    pub fn json(&self, escape: bool) -> Option<Vec<u8>> {
        unsafe { take(flb_msgpack_to_json_str(256, &self.object, escape.into()), free) }
    }

    pub fn packed(&self) -> Vec<u8> {
        unsafe extern "C" fn write(out: *mut c_void, data: *const u8, size: usize) -> c_int {
            // An empty string's pointer may be null.
            if size > 0 {
                unsafe { (*out.cast::<Vec<u8>>()).extend(std::slice::from_raw_parts(data, size)) };
            }
            0
        }
        let mut out = Vec::<u8>::new();
        unsafe {
            msgpack_pack_object(
                &mut Packer { data: (&raw mut out).cast(), callback: write },
                ByValue(self.object),
            )
        };
        out
    }
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        unsafe { msgpack_zone_free(self.zone) }
    }
}
