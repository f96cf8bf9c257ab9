//! Compares our encoders with those of a real Fluent Bit, on random input:
//!
//!     cargo build --release --example differential
//!     FUZZ_SECONDS=600 LD_PRELOAD=target/release/examples/libdifferential.so fluent-bit
//!
//! It runs before Fluent Bit's `main`, and exits in its place. `FUZZ_SEED` repeats a run.

mod host;
#[path = "../../tests/encode/samples.rs"]
mod samples;
#[path = "../../tests/encode/vectors.rs"]
mod vectors;

use std::ffi::{c_int, c_void};
use std::{env, process};

use flb_output_split::encode::{Date, Gzip, Json, Layout};
use flb_output_split::ffi::{flb_output_split_buffer, flb_output_split_json_options};
use flb_output_split::internal::{Reader, Token};
use host::{Object, Unpacked};
use samples::Samples;

#[allow(improper_ctypes)]
unsafe extern "C" {
    fn flb_output_split_glue_count(data: *const u8, size: usize, signed_seconds: bool) -> c_int;
    fn flb_output_split_glue_json_object(
        object: &Object,
        size: usize,
        opts: &flb_output_split_json_options,
        buffer: &mut flb_output_split_buffer,
    ) -> c_int;
    fn flb_output_split_glue_json_text(
        text: *const u8,
        size: usize,
        opts: &flb_output_split_json_options,
        buffer: &mut flb_output_split_buffer,
    ) -> c_int;
    fn flb_output_split_glue_otlp(
        object: &Object,
        has_key: bool,
        buffer: &mut flb_output_split_buffer,
    ) -> c_int;
    fn flb_output_split_glue_pack_object(
        object: &Object,
        buffer: &mut flb_output_split_buffer,
    ) -> c_int;
    fn flb_output_split_glue_unpack(
        data: *const u8,
        size: usize,
        object: &mut Object,
        zone_cb: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void,
        zone: *mut c_void,
        batch: usize,
    ) -> usize;
}

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

extern "C" fn start() {
    let setting = |name| env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let seed = setting("FUZZ_SEED").unwrap_or_else(|| fastrand::u64(..));
    let limit = setting("FUZZ_SECONDS").unwrap_or(600);

    let mut fuzzer = Fuzzer::new(seed);
    println!("seed {seed}; {:?}; reads past text: {}", fuzzer.json, fuzzer.reads_past_text);
    fuzzer.check_vectors();
    for until in (60..limit).step_by(60).chain([limit]) {
        while cpu_seconds() < until {
            (0..1000).for_each(|_| fuzzer.step());
        }
        println!("no difference in {until} s: {:?}", fuzzer.counts);
    }
    process::exit(0);
}

/// So that a run is as thorough on a busy machine.
fn cpu_seconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as u64
}

#[derive(Debug, Default)]
struct Counts {
    inputs: u64,
    bytes_compared: usize,
    otlp_values: usize,
    chunks_counted: u64,
    /// The host gave no JSON at all for an extreme depth or time, and we did.
    only_we_encode: u64,
}

struct Fuzzer {
    samples: Samples,
    config: host::Config,
    json: Json,
    reads_past_text: bool,
    gzip: Gzip,
    counts: Counts,
}

impl Fuzzer {
    fn new(seed: u64) -> Self {
        let config = host::Config::new();
        let holds = |json: Option<Vec<u8>>, byte| json.is_some_and(|json| json.contains(&byte));
        let simd = holds(host::value(b"\xb0fifteen letters\x7f", true), 0x7f);
        let in_2046 = b"\x92\xd7\0\x90\0\0\0\0\0\0\0\x80";
        let signed_seconds = !holds(host::records(in_2046, Layout::Array, None, true), b'{');
        let then_more = [b"\xd9\x20\xc3\xa9", &[b'a'; 30][..], &[b'!'; 16]].concat();
        Self {
            samples: Samples::new(seed),
            config,
            json: Json { simd, signed_seconds, ..Json::default() },
            reads_past_text: holds(host::value(&then_more, true), b'!'),
            gzip: Gzip::new(),
            counts: Counts::default(),
        }
    }

    /// What the tests hold us to must be what this host writes.
    fn check_vectors(&mut self) {
        for (data, escape, json) in vectors::values(self.json.simd) {
            self.compare("a vector", &data, Some(json.into()), host::value(&data, escape));
        }
        for (chunk, json) in vectors::CHUNKS {
            let theirs = host::records(chunk, Layout::Lines, Some((b"t", Date::Epoch)), true);
            self.compare("a vector", chunk, Some(json.as_bytes().into()), theirs);
        }
    }

    fn step(&mut self) {
        let rng = &mut self.samples.rng;
        (self.json.escape_unicode, self.json.nan_to_null) = (rng.bool(), rng.bool());
        let (kind, tame) = (rng.u8(..4), rng.u8(..4) > 0);
        self.config.set_nan_to_null(self.json.nan_to_null);
        self.samples.tame = tame;
        self.samples.guard_ends = self.reads_past_text && kind > 0;
        self.counts.inputs += 1;
        match kind {
            0 => {
                // With a nil after it, so that a host which reads on finds nothing to copy.
                let (mut data, text) = (vec![0x92], self.samples.text());
                rmp::encode::write_bin(&mut data, &text).unwrap();
                data.push(0xc0);
                self.value(&data);
                self.text(&data[data.len() - 1 - text.len()..data.len() - 1]);
            }
            1 | 2 => {
                let data = self.samples.value();
                let data = self.damaged(data, !self.reads_past_text);
                self.value(&data);
                self.tree(&data);
            }
            _ => {
                let chunk = self.samples.chunk();
                self.records(chunk);
            }
        }
    }

    fn damaged(&mut self, mut data: Vec<u8>, may_overwrite: bool) -> Vec<u8> {
        let rng = &mut self.samples.rng;
        if !self.samples.tame && !data.is_empty() {
            let at = rng.usize(..data.len());
            match rng.u8(..3) {
                0 => data.truncate(at),
                1 if may_overwrite => data[at] = rng.u8(..),
                _ => {}
            }
        }
        data
    }

    fn value(&mut self, data: &[u8]) {
        let mut ours = Vec::new();
        let ours = self.json.value(data, &mut ours).ok().map(|()| ours);
        match host::value(data, self.json.escape_unicode) {
            None if ours.is_some() && levels(data) > 64 => self.counts.only_we_encode += 1,
            theirs => self.compare("a value", data, ours, theirs),
        }
    }

    /// What the adopted outputs use on records that the decoder has unpacked.
    fn tree(&mut self, data: &[u8]) {
        let mut ours = Unpacked::empty();
        let (zone_cb, batch) = (host::msgpack_zone_malloc_expand, self.samples.rng.usize(..2000));
        let size = unsafe {
            flb_output_split_glue_unpack(
                data.as_ptr(),
                data.len(),
                &mut ours.object,
                zone_cb,
                ours.zone,
                batch,
            )
        };
        let theirs = Unpacked::new(data);
        let seen = |tree: &Unpacked, size: usize| [tree.packed(), size.to_string().into()].concat();
        let unpacked = (size > 0).then(|| seen(&ours, size));
        self.compare("unpacking", data, unpacked, theirs.as_ref().map(|it| seen(&it.0, it.1)));
        let Some((theirs, _)) = theirs else { return };

        let packed =
            written(|out| unsafe { flb_output_split_glue_pack_object(&theirs.object, out) });
        self.compare("packing", data, packed, Some(theirs.packed()));

        let json = written(|out| unsafe {
            flb_output_split_glue_json_object(&ours.object, 0, &self.options(), out)
        });
        self.compare("an object", data, json, theirs.json(self.json.escape_unicode));

        let otlp = written(|out| unsafe { flb_output_split_glue_otlp(&ours.object, false, out) });
        if host_has_otlp_for(&data[..size]) {
            self.counts.otlp_values += 1;
            self.compare("OTLP", data, otlp, theirs.otlp());
        }
    }

    fn text(&mut self, text: &[u8]) {
        let ours = written(|out| unsafe {
            flb_output_split_glue_json_text(text.as_ptr(), text.len(), &self.options(), out)
        });
        self.compare("text", text, ours, host::text(text, self.json.escape_unicode));
    }

    fn options(&self) -> flb_output_split_json_options {
        let mut opts: flb_output_split_json_options = unsafe { std::mem::zeroed() };
        let Json { escape_unicode, nan_to_null, simd, .. } = self.json;
        [opts.escape_unicode, opts.nan_to_null, opts.simd] =
            [escape_unicode, nan_to_null, simd].map(Into::into);
        opts
    }

    fn records(&mut self, chunk: Vec<u8>) {
        let (rng, key) = (&mut self.samples.rng.fork(), self.samples.text());
        let key = if rng.u8(..8) == 0 { &key[..] } else { b"date" };
        let layout = rng.choice(Layout::ALL).unwrap();
        let date = rng.choice(Date::ALL).filter(|_| rng.u8(..8) > 0).map(|format| (key, format));
        // A damaged time may be one for which the host's calendar is undefined.
        let is_calendar = matches!(date, Some((_, Date::Iso8601 | Date::JavaSqlTimestamp)));
        let chunk = self.damaged(chunk, !self.reads_past_text && !is_calendar);

        self.count(&chunk);
        let mut ours = Vec::new();
        self.json.records(&chunk, layout, date, &mut ours).unwrap();
        let ours = Some(ours).filter(|json| !json.is_empty());
        if let Some(json) = ours.as_ref().filter(|_| rng.u8(..50) == 0) {
            let mut gzip = Vec::new();
            self.gzip.compress(json, &mut gzip).unwrap();
            self.compare("gzip", json, host::gunzip(&gzip), ours.clone());
        }
        match host::records(&chunk, layout, date, self.json.escape_unicode) {
            None if ours.is_some()
                && !self.samples.tame
                && (is_calendar || levels(&chunk) > 62) =>
            {
                self.counts.only_we_encode += 1;
            }
            theirs => self.compare(&format!("{layout:?} with {date:?}"), &chunk, ours, theirs),
        }
    }

    fn count(&mut self, chunk: &[u8]) {
        let signed_seconds = self.json.signed_seconds;
        let ours =
            unsafe { flb_output_split_glue_count(chunk.as_ptr(), chunk.len(), signed_seconds) };
        if ours >= 0 {
            self.counts.chunks_counted += 1;
            let text = |count: c_int| Some(count.to_string().into());
            self.compare("the count", chunk, text(ours), text(host::count(chunk)));
        }
    }

    fn compare(
        &mut self,
        what: &str,
        input: &[u8],
        ours: Option<Vec<u8>>,
        theirs: Option<Vec<u8>>,
    ) {
        self.counts.bytes_compared += theirs.as_ref().map_or(0, Vec::len);
        if ours != theirs {
            let show = |bytes: Option<Vec<u8>>| {
                bytes.map_or("none".into(), |it| it.escape_ascii().to_string())
            };
            println!("input {} differs in {what}, as {:?}", self.counts.inputs, self.json);
            println!(
                "input:  {}\nours:   {}\ntheirs: {}",
                input.escape_ascii(),
                show(ours),
                show(theirs)
            );
            process::exit(1);
        }
    }
}

fn written(write: impl FnOnce(&mut flb_output_split_buffer) -> c_int) -> Option<Vec<u8>> {
    let data = unsafe { libc::malloc(1) }.cast();
    let mut buffer = flb_output_split_buffer { size: 0, data, alloc: 1 };
    let succeeded = write(&mut buffer) == 0;
    let bytes = succeeded
        .then(|| unsafe { std::slice::from_raw_parts(buffer.data.cast(), buffer.size) }.to_vec());
    unsafe { libc::free(buffer.data.cast()) };
    bytes
}

/// The host crashes on an extension or empty binary, and may on a key that is not text.
fn host_has_otlp_for(value: &[u8]) -> bool {
    let (mut reader, mut open) = (Reader(value), Vec::<(u64, bool)>::new());
    while let Some(token) = reader.token() {
        let is_key = open.last_mut().is_some_and(|(left, is_map)| {
            *left -= 1;
            *is_map && *left % 2 == 1
        });
        match token {
            Token::Str(_) | Token::Bin([_, ..]) => {}
            Token::Bin([]) | Token::Ext(..) => return false,
            _ if is_key => return false,
            _ => open.extend(token.children().map(|left| (left, matches!(token, Token::Map(_))))),
        }
        while open.pop_if(|(left, _)| *left == 0).is_some() {}
    }
    true
}

/// How deep the containers nest in the values that `data` starts with.
fn levels(data: &[u8]) -> usize {
    let (mut reader, mut open, mut deepest) = (Reader(data), Vec::new(), 0);
    while let Some(token) = reader.token() {
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        open.extend(token.children());
        deepest = deepest.max(open.len());
        while open.pop_if(|left| *left == 0).is_some() {}
    }
    deepest
}
