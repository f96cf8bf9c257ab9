//! A dead letter: records that one output did not deliver, for one reason.
//!
//! It is a chunk file as Fluent Bit writes them, with the tag and a route to that output alone. Our
//! note follows the route, where Fluent Bit does not look. So one `rename` puts a letter back in
//! the queue, and at no moment is it in both places or in neither.

use std::fmt;
use std::io;
use std::time::Duration;

use super::key::OutputKey;

/// The folder of `storage.path` that letters are put back into.
pub const QUEUE: &str = "requeued";
/// Ends the name of a letter.
pub const SUFFIX: &str = ".letter";

const FILE_MAGIC: [u8; 2] = [0xc1, 0];
/// Where chunkio's header has its checksum, the size of the content, and that of the metadata.
const CHECKSUM_AT: usize = 2;
const CONTENT_SIZE_AT: usize = 10;
const METADATA_SIZE_AT: usize = 22;
const HEADER_SIZE: usize = 24;

const METADATA_MAGIC: [u8; 2] = [0xf1, 0x77];
/// Fluent Bit's flags for a chunk that has direct routes, with labels.
const ROUTED_BY_NAME: u8 = 0b11;
/// One route, whose number Fluent Bit ignores since it has a label.
const ONE_ROUTE: [u8; 4] = [0, 1, 0, 0];

const NOTE_MAGIC: &[u8] = b"split";
const VERSION: u8 = 2;

/// Why records were not delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// Each is too large by itself.
    Oversized = 1,
    /// The destination refused them for good.
    Rejected = 2,
    /// They were still unsent when the engine gave up.
    OutOfRetries = 3,
    /// The engine's own copy of a chunk that failed. Some of its records may have been delivered,
    /// and they have not been through the output's processors.
    FailedChunk = 4,
}

impl Reason {
    const ALL: [Self; 4] = [Self::Oversized, Self::Rejected, Self::OutOfRetries, Self::FailedChunk];

    /// As users see it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Oversized => "oversized",
            Self::Rejected => "rejected",
            Self::OutOfRetries => "out_of_retries",
            Self::FailedChunk => "failed_chunk",
        }
    }
}

/// What a chunk holds, as its metadata numbers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Signal {
    Logs = 0,
    Metrics = 1,
    Traces = 2,
}

impl Signal {
    /// `None` for the kinds of chunk that are never split.
    pub fn from_number(number: u8) -> Option<Self> {
        [Self::Logs, Self::Metrics, Self::Traces].into_iter().find(|known| *known as u8 == number)
    }
}

/// Why a file cannot be read as a letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Unreadable {
    NotALetter,
    CutOff,
    Corrupt,
    Version(u8),
    /// At this offset of the content.
    Record(usize),
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotALetter => f.write_str("it is not a dead letter"),
            Self::CutOff => f.write_str("it is cut off"),
            Self::Corrupt => f.write_str("its checksum is wrong"),
            Self::Record(offset) => {
                write!(f, "what is at byte {offset} of its content is no record")
            }
            Self::Version(version) => write!(f, "its format, {version}, needs a later release"),
        }
    }
}

impl std::error::Error for Unreadable {}

/// All that a letter says about its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Note<'a> {
    pub signal: Signal,
    pub tag: &'a [u8],
    /// The alias or name of the output that failed.
    pub output: &'a [u8],
    /// Its key, which a letter of the first format lacks.
    pub key: Option<OutputKey>,
    pub reason: Reason,
    /// When it failed, since 1970.
    pub time: Duration,
}

impl<'a> Note<'a> {
    /// Reads a chunk's metadata.
    pub fn parse(metadata: &'a [u8]) -> Result<Self, Unreadable> {
        let (signal, [tag, output, note]) = routed(metadata).ok_or(Unreadable::NotALetter)?;
        let fields = |note: &[u8]| {
            let (reason, note) = note.split_first()?;
            let (time, note) = note.split_first_chunk()?;
            let key = u128::from_be_bytes(*note.first_chunk()?);
            Some(Self {
                signal: Signal::from_number(signal)?,
                tag,
                output,
                key: (key != 0).then_some(OutputKey(key)),
                reason: Reason::ALL.into_iter().find(|known| *known as u8 == *reason)?,
                time: Duration::from_nanos(u64::from_be_bytes(*time)),
            })
        };
        match note.strip_prefix(NOTE_MAGIC) {
            Some([VERSION, note @ ..]) => fields(note).ok_or(Unreadable::NotALetter),
            Some([version, ..]) => Err(Unreadable::Version(*version)),
            _ => Err(Unreadable::NotALetter),
        }
    }
}

/// The signal, the tag, the label of the one route, and what follows it.
fn routed(metadata: &[u8]) -> Option<(u8, [&[u8]; 3])> {
    let [signal, ROUTED_BY_NAME, rest @ ..] = metadata.strip_prefix(&METADATA_MAGIC)? else {
        return None;
    };
    let (tag, rest) = rest.split_at(rest.iter().position(|&byte| byte == 0)?);
    let (routes, note) = sized(&rest[1..])?;
    let (output, _) = sized(routes.strip_prefix(&ONE_ROUTE)?)?;
    Some((*signal, [tag, output, note]))
}

/// Splits off as many bytes as the first two say.
fn sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (size, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u16::from_be_bytes(*size).into())
}

/// The metadata and the content of a chunk file. A checksum of 0 means that it has none.
pub(super) fn unwrap_chunk(file: &[u8]) -> Result<(&[u8], &[u8]), Unreadable> {
    let header: &[u8; HEADER_SIZE] = file.first_chunk().ok_or(Unreadable::CutOff)?;
    if !header.starts_with(&FILE_MAGIC) {
        return Err(Unreadable::NotALetter);
    }
    let number = |at: usize| u32::from_be_bytes(std::array::from_fn(|i| header[at + i]));
    let (metadata, rest) = sized(&file[METADATA_SIZE_AT..]).ok_or(Unreadable::CutOff)?;
    let content = rest.get(..number(CONTENT_SIZE_AT) as usize).ok_or(Unreadable::CutOff)?;
    let checked = &file[METADATA_SIZE_AT..HEADER_SIZE + metadata.len() + content.len()];
    match number(CHECKSUM_AT) {
        0 => Ok((metadata, content)),
        checksum if checksum == crc32fast::hash(checked) => Ok((metadata, content)),
        _ => Err(Unreadable::Corrupt),
    }
}

/// A letter in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Letter<'a> {
    /// Whose they are and what happened.
    pub note: Note<'a>,
    /// The records, with the markers of their groups.
    pub content: &'a [u8],
}

impl<'a> Letter<'a> {
    /// Reads a file of today's format.
    pub fn parse(file: &'a [u8]) -> Result<Self, Unreadable> {
        let (metadata, content) = unwrap_chunk(file)?;
        Ok(Self { note: Note::parse(metadata)?, content })
    }

    /// What comes before the content in its file.
    pub fn head(&self) -> io::Result<Vec<u8>> {
        let Note { signal, tag, output, key, reason, time } = self.note;
        let size = |size: usize| {
            u16::try_from(size).map(u16::to_be_bytes).or(Err(io::ErrorKind::InvalidInput))
        };
        let content_size =
            u32::try_from(self.content.len()).or(Err(io::ErrorKind::FileTooLarge))?;
        let parts: [&[u8]; 13] = [
            &[0; HEADER_SIZE],
            &METADATA_MAGIC,
            &[signal as u8, ROUTED_BY_NAME],
            tag,
            &[0],
            &size(ONE_ROUTE.len() + 2 + output.len())?,
            &ONE_ROUTE,
            &size(output.len())?,
            output,
            NOTE_MAGIC,
            &[VERSION, reason as u8],
            &(time.as_nanos() as u64).to_be_bytes(),
            &key.unwrap_or_default().0.to_be_bytes(),
        ];
        let mut head = Vec::new();
        head.try_reserve_exact(parts.iter().map(|part| part.len()).sum())?;
        parts.iter().for_each(|part| head.extend_from_slice(part));

        let metadata_size = size(head.len() - HEADER_SIZE)?;
        head[..2].copy_from_slice(&FILE_MAGIC);
        head[CONTENT_SIZE_AT..][..4].copy_from_slice(&content_size.to_be_bytes());
        head[METADATA_SIZE_AT..][..2].copy_from_slice(&metadata_size);
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&head[METADATA_SIZE_AT..]);
        checksum.update(self.content);
        head[CHECKSUM_AT..][..4].copy_from_slice(&checksum.finalize().to_be_bytes());
        Ok(head)
    }
}
