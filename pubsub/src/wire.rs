//! The encodings of a message's data. A compressed batch is as the Fluentd plugin defined it:
//! records, each ending in a newline, joined by [`SEPARATOR`] and compressed with zlib.

use std::sync::{LazyLock, Mutex};

use base64::engine::{self, general_purpose::PAD};
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};

use crate::lock;

/// The attribute that marks a batch.
pub const ALGORITHM_ATTRIBUTE: &str = "compression_algorithm";
/// Its value.
pub const ZLIB: &str = "zlib";
/// The attribute that marks raw text whose final newline is its own. Any other is a formatter's.
pub const VERBATIM_ATTRIBUTE: &str = "final_newline";
/// ASCII's record separator, which JSON text never holds.
pub const SEPARATOR: u8 = 0x1e;

/// The most bytes that a batch may inflate to.
pub const MAX_INFLATED: usize = 64_000_000;
/// The most records that a batch may hold.
pub const MAX_RECORDS: usize = 1_000_000;

/// Few logs shrink by more than this factor.
const USUAL_INFLATION: usize = 16;

/// The encoding of data in the REST API.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon")))]
pub static BASE64: LazyLock<engine::Simd> = LazyLock::new(|| engine::Simd::standard(PAD));
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_feature = "neon"))))]
pub static BASE64: LazyLock<engine::GeneralPurpose> =
    LazyLock::new(|| engine::GeneralPurpose::new(&base64::alphabet::STANDARD, PAD));

/// More than zlib's header, trailer and block heads add.
const ZLIB_OVERHEAD: usize = 32;

/// How many bytes are sure to compress into `size`. The fastest level can spend nine bits a byte.
pub fn fitting_input(size: usize) -> usize {
    size.saturating_sub(ZLIB_OVERHEAD) / 9 * 8
}

/// Compressors at one level. They are kept, one for each thread that has needed one at the same
/// time, because making one costs more than compressing a small batch.
pub struct Compressors {
    level: Compression,
    idle: Mutex<Vec<Compress>>,
}

impl Compressors {
    pub fn new(level: u32) -> Self {
        Self { level: Compression::new(level), idle: Mutex::default() }
    }

    /// Returns `None` if the result would be larger than `max_size`.
    pub fn compress(&self, batch: &[u8], max_size: usize) -> Option<Vec<u8>> {
        let idle = lock(&self.idle).pop();
        let mut compressor = idle.unwrap_or_else(|| Compress::new(self.level, true));
        let mut data = Vec::with_capacity(batch.len() + batch.len() / 8 + ZLIB_OVERHEAD);
        let status = compressor.compress_vec(batch, &mut data, FlushCompress::Finish).ok();
        compressor.reset();
        lock(&self.idle).push(compressor);
        (status == Some(Status::StreamEnd) && data.len() <= max_size).then_some(data)
    }
}

/// Inflates into the empty `batch`, and stops once past [`MAX_INFLATED`]. Returns the size, or
/// `None` if the data is corrupt. One large step is faster than a reader's many small ones.
pub fn inflate(data: &[u8], batch: &mut Vec<u8>) -> Option<usize> {
    let mut zlib = Decompress::new(true);
    loop {
        let room = batch.len().max(data.len().saturating_mul(USUAL_INFLATION));
        batch.reserve_exact(room.min(MAX_INFLATED + 1 - batch.len()));
        let rest = &data[zlib.total_in() as usize..];
        match zlib.decompress_vec(rest, batch, FlushDecompress::None).ok()? {
            Status::Ok if batch.len() <= MAX_INFLATED => {}
            Status::Ok | Status::StreamEnd => return Some(batch.len()),
            Status::BufError => return None,
        }
    }
}
