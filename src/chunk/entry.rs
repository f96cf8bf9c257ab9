//! Reads a chunk's top-level values as Fluent Bit's log event decoder does.
//!
//! A record is `[[time, metadata], body]` or the older `[time, body]`. A group's start and end
//! markers are records whose seconds are -1 and -2. Before v5.1 Fluent Bit looks at the low 32 bits
//! of the seconds, as a signed number: that is what `signed_seconds` stands for throughout.

use std::ops::Range;
use std::time::Duration;

use crate::msgpack::{MAX_NESTING, Reader, Token};

const CACHE_LINE: usize = 64;
const READ_AHEAD: usize = 32 * 1024;
/// Past this size it is cheaper to wait for memory than to read all of a record ahead.
const SMALL_RECORD: usize = 1024;
const NANOS_PER_SECOND: u32 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Record,
    GroupStart,
    GroupEnd,
    /// The decoder would stop at it or skip it. If its end cannot be found, it is all that is left.
    Malformed,
}

pub struct Entry {
    pub kind: Kind,
    pub bytes: Range<usize>,
}

/// A time as the decoder gives it. Neither part need be in its usual range.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub seconds: i64,
    pub nanos: i64,
}

impl Time {
    #[inline(always)]
    fn from_event_time(time: [u8; 8], signed_seconds: bool) -> Option<Self> {
        let time = u64::from_be_bytes(time);
        let (seconds, nanos) = ((time >> 32) as u32, time as u32);
        let is_marker = seconds >= u32::MAX - 1;
        if signed_seconds || (is_marker && nanos == 0) {
            Some(Self { seconds: (seconds as i32).into(), nanos: (nanos as i32).into() })
        } else {
            (!is_marker && nanos < NANOS_PER_SECOND)
                .then(|| Self { seconds: seconds.into(), nanos: nanos.into() })
        }
    }

    fn from_float(time: f64) -> Self {
        let seconds = as_long_long(time);
        Self { seconds, nanos: as_long_long((time - seconds as f64) * 1e9) }
    }
}

/// What comes before an entry's body.
pub struct Header<'a> {
    pub time: Time,
    /// The whole map, unless it is empty.
    pub metadata: Option<Reader<'a>>,
    /// An upper bound on how deep its arrays and maps nest.
    containers: usize,
}

impl<'a> Header<'a> {
    /// `None` where the decoder would stop.
    #[inline(always)]
    pub fn read(reader: &mut Reader<'a>, signed_seconds: bool) -> Option<Self> {
        // As Fluent Bit writes it: an event time, and an empty map for metadata.
        if let Some((&[0x92, 0x92, 0xd7, 0, ref time @ ..], rest)) =
            reader.0.split_first_chunk::<12>()
            && let [0xdf, 0, 0, 0, 0, body @ ..] | [0x80, body @ ..] = rest
        {
            reader.0 = body;
            let time = Time::from_event_time(*time, signed_seconds)?;
            return Some(Self { time, metadata: None, containers: 3 });
        }

        let Token::Array(2) = reader.token()? else {
            return None;
        };
        let (mut time, mut metadata, mut containers) = (reader.token()?, None, 3);
        if time == Token::Array(2) {
            time = reader.token()?;
            let map = reader.0;
            let fields = reader.map()?;
            containers += reader.skip(2 * u64::from(fields))?;
            metadata = map.get(..map.len() - reader.0.len()).filter(|_| fields > 0).map(Reader);
        }
        let time = match time {
            Token::Ext(0, time) => Time::from_event_time(time.try_into().ok()?, signed_seconds)?,
            Token::Uint(seconds) => Time { seconds: seconds as i64, nanos: 0 },
            Token::Int(seconds @ 0..) => Time { seconds, nanos: 0 },
            Token::F64(seconds) => Time::from_float(seconds),
            _ => return None,
        };
        Some(Self { time, metadata, containers })
    }

    /// [`Kind::Malformed`] here is an entry that the decoder skips.
    #[inline(always)]
    pub fn kind(&self, signed_seconds: bool) -> Kind {
        let seconds = self.time.seconds;
        match if signed_seconds { i64::from(seconds as i32) } else { seconds } {
            0.. => Kind::Record,
            -1 => Kind::GroupStart,
            -2 => Kind::GroupEnd,
            _ => Kind::Malformed,
        }
    }
}

/// Converts as the host's C does. Where the result does not fit, as for NaN, x86 gives the lowest
/// number, and so has a record of that time skipped; other processors saturate, as Rust does.
#[inline(always)]
pub fn as_long_long(number: f64) -> i64 {
    let fits = number.abs() < i64::MAX as f64;
    if fits || !cfg!(target_arch = "x86_64") { number as i64 } else { i64::MIN }
}

/// Moves `reader` to the body of the next record, past any group markers, and returns its time
/// since 1970.
#[inline]
pub fn next_record(reader: &mut Reader, signed_seconds: bool) -> Option<Duration> {
    loop {
        let header = Header::read(reader, signed_seconds)?;
        if header.kind(signed_seconds) == Kind::Record {
            let nanos = header.time.nanos.clamp(0, (NANOS_PER_SECOND - 1).into());
            return Some(Duration::new(header.time.seconds.max(0) as u64, nanos as u32));
        }
        reader.value()?;
    }
}

pub struct Entries<'a> {
    data: &'a [u8],
    at: usize,
    /// The bytes before this have been brought into the cache.
    warm: usize,
    signed_seconds: bool,
}

impl<'a> Entries<'a> {
    pub fn new(data: &'a [u8], signed_seconds: bool) -> Self {
        Self { data, at: 0, warm: 0, signed_seconds }
    }

    /// A chunk arrives cold, and each record's place depends on the one before, so that a plain
    /// scan waits for memory at every record. These reads depend on nothing and overlap.
    #[inline(never)]
    fn warm_up(&mut self) {
        self.warm = self.data.len().min(self.at + READ_AHEAD);
        let lines = self.data[self.at..self.warm].chunks_exact(CACHE_LINE);
        std::hint::black_box(lines.fold(0, |bits, line| bits | line[0]));
    }

    /// The kind and size of the entry that `rest` starts with, if it has the shape of a record.
    #[inline(always)]
    fn well_formed(&self, rest: &[u8]) -> Option<(Kind, usize)> {
        let mut reader = Reader(rest);
        let header = Header::read(&mut reader, self.signed_seconds)?;
        let fields = reader.map()?;
        let containers = header.containers + reader.skip(2 * u64::from(fields))?;
        let size = rest.len() - reader.0.len();
        (containers < MAX_NESTING || Reader(&rest[..size]).is_nested_within(MAX_NESTING))
            .then(|| (header.kind(self.signed_seconds), size))
    }
}

impl Iterator for Entries<'_> {
    type Item = Entry;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry> {
        let start = self.at;
        let rest = self.data.get(start..).filter(|rest| !rest.is_empty())?;
        let (kind, size) = self.well_formed(rest).unwrap_or_else(|| malformed(rest));
        self.at += size;
        if self.at >= self.warm && size < SMALL_RECORD {
            self.warm_up();
        }
        Some(Entry { kind, bytes: start..self.at })
    }
}

#[cold]
fn malformed(rest: &[u8]) -> (Kind, usize) {
    (Kind::Malformed, Reader(rest).value().unwrap_or(rest).len())
}
