//! Writing Fluent Bit's records.

use rmp::Marker;

use crate::time::Time;

/// The bytes of a record before its body.
pub const RECORD_HEAD: usize = 13;

/// The start of a record with this time and no metadata.
pub fn record_head(time: Time) -> [u8; RECORD_HEAD] {
    let pair = Marker::FixArray(2).to_u8();
    let mut head = [0; RECORD_HEAD];
    head[..3].copy_from_slice(&[pair, pair, Marker::FixExt8.to_u8()]);
    head[4..8].copy_from_slice(&(time.as_secs() as u32).to_be_bytes());
    head[8..12].copy_from_slice(&time.subsec_nanos().to_be_bytes());
    head[12] = Marker::FixMap(0).to_u8();
    head
}

/// Runs one of `rmp`'s writers, which cannot fail on a `Vec`.
pub fn write<T, R, E>(
    out: &mut Vec<u8>,
    writer: impl FnOnce(&mut Vec<u8>, T) -> Result<R, E>,
    value: T,
) {
    let _ = writer(out, value);
}

pub fn write_text(out: &mut Vec<u8>, text: &[u8]) {
    write(out, rmp::encode::write_str_len, text.len() as u32);
    out.extend_from_slice(text);
}

/// A map or an array that is being written, and whose length is not known yet.
pub struct Container(usize);

impl Container {
    /// Leaves room for the one-byte head that most containers have.
    pub fn open(out: &mut Vec<u8>) -> Self {
        out.push(0);
        Self(out.len() - 1)
    }

    pub fn close_map(self, out: &mut Vec<u8>, pairs: usize) {
        self.close(out, pairs, Marker::FixMap, Marker::Map32);
    }

    pub fn close_array(self, out: &mut Vec<u8>, items: usize) {
        self.close(out, items, Marker::FixArray, Marker::Array32);
    }

    fn close(self, out: &mut Vec<u8>, length: usize, short: fn(u8) -> Marker, long: Marker) {
        if length < 16 {
            out[self.0] = short(length as u8).to_u8();
        } else {
            out[self.0] = long.to_u8();
            out.splice(self.0 + 1..self.0 + 1, (length as u32).to_be_bytes());
        }
    }
}
