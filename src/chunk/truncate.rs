//! Cuts the middle out of the longest string in a record's body, and marks the record. Both ends
//! are kept, because a stack trace has its message at the start and its cause at the end.

use std::ops::Range;

use super::entry::next_record;
use crate::alloc::{NoMemory, TryGrow};
use crate::msgpack::{MAX_NESTING, Reader, Token};

/// The field `"split_truncated": true`.
const MARK: &[u8] = b"\xafsplit_truncated\xc3";
/// Stands where the text was cut.
const GAP: &[u8] = b"[...]";

/// The longest string value in the body of a chunk's first record. Keys are left alone.
pub struct LongestString<'a> {
    chunk: &'a [u8],
    /// The head of the body map, its number of fields, and its end.
    body: (Range<usize>, u32, usize),
    head: usize,
    text: Range<usize>,
}

impl<'a> LongestString<'a> {
    #[inline(never)]
    pub fn find(chunk: &'a [u8], signed_seconds: bool) -> Option<Self> {
        let mut reader = Reader(chunk);
        let offset = |reader: Reader| chunk.len() - reader.0.len();
        next_record(&mut reader, signed_seconds)?;
        let body = offset(reader);
        let fields = reader.map()?;
        let body_head = body..offset(reader);

        // For each open container, how many children are left and whether it is a map.
        let mut open = [(0u32, false); MAX_NESTING];
        open[0] = (fields.checked_mul(2)?, true);
        let (mut depth, mut head, mut text) = (1usize, 0, 0..0);
        while let Some((left, is_map)) = open[..depth].last_mut() {
            if *left == 0 {
                depth -= 1;
                continue;
            }
            let (is_key, at) = (*is_map && *left % 2 == 0, offset(reader));
            *left -= 1;
            let token = reader.token()?;
            if let Some(children) = token.children() {
                *open.get_mut(depth)? = (children.try_into().ok()?, matches!(token, Token::Map(_)));
                depth += 1;
            } else if let Token::Str(string) = token
                && !is_key
                && string.len() > text.len()
            {
                (head, text) = (at, offset(reader) - string.len()..offset(reader));
            }
        }
        let body = (body_head, fields + 1, offset(reader));
        (!text.is_empty()).then_some(Self { chunk, body, head, text })
    }

    /// The string's length in bytes.
    pub fn len(&self) -> usize {
        self.text.len()
    }

    /// Writes the chunk with a string of at most `keep` bytes, which must be fewer than it has.
    pub fn shortened(&self, keep: usize, out: &mut Vec<u8>) -> Result<(), NoMemory> {
        let [head, gap, tail] = ends(&self.chunk[self.text.clone()], keep);
        let keep = head.len() + gap.len() + tail.len();
        let (body_head, fields, body_end) = &self.body;

        let mut map = [0; 5];
        let mut string = [0; 5];
        let map = written(&mut map, |out| rmp::encode::write_map_len(out, *fields).is_ok());
        let string =
            written(&mut string, |out| rmp::encode::write_str_len(out, keep as u32).is_ok());
        out.clear();
        [
            &self.chunk[..body_head.start],
            map,
            &self.chunk[body_head.end..self.head],
            string,
            head,
            gap,
            tail,
            &self.chunk[self.text.end..*body_end],
            MARK,
            &self.chunk[*body_end..],
        ]
        .into_iter()
        .try_for_each(|part| out.try_extend(part))
    }
}

/// The start of `text`, the gap and its end, in at most `keep` bytes and in whole characters.
fn ends(text: &[u8], keep: usize) -> [&[u8]; 3] {
    let Some(room) = keep.checked_sub(GAP.len()) else {
        return [&[]; 3];
    };
    let starts_character = |&at: &usize| text.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let head = room / 2;
    let head = (head.saturating_sub(3)..=head).rev().find(starts_character).unwrap_or(head);
    let tail = text.len() - (room - head);
    let tail = (tail..=tail + 3).find(starts_character).unwrap_or(tail);
    [&text[..head], GAP, &text[tail..]]
}

/// The part of `buffer` that `write` fills. Five bytes hold any head.
fn written(buffer: &mut [u8; 5], write: impl FnOnce(&mut &mut [u8]) -> bool) -> &[u8] {
    let mut rest = &mut buffer[..];
    let len = if write(&mut rest) { 5 - rest.len() } else { 0 };
    &buffer[..len]
}
