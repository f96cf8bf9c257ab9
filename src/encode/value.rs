//! Writes values as JSON, in one pass and without recursing. Every value is followed by its
//! separator, and a container's last comma gives way to its bracket.

use super::keys::Keys;
use super::out::{Error, Out};
use super::settings::Json;
use super::source::{MAX_LEVELS, Outer, Source};
use super::{number, string};
use crate::alloc::NoMemory;
use crate::msgpack::{Reader, Token};

impl Json {
    /// Appends the value that `msgpack` starts with, as `flb_msgpack_raw_to_json_sds` writes it.
    pub fn value(self, msgpack: &[u8], buffer: &mut Vec<u8>) -> Result<(), Error> {
        Out::append(buffer, |out| self.write_value(out, &mut Reader(msgpack), msgpack.len()))
    }

    /// `size` is about that of the value as msgpack.
    #[inline]
    pub(crate) fn write_value<'a>(
        self,
        out: &mut Out,
        source: &mut impl Source<'a>,
        size: usize,
    ) -> Result<(), Error> {
        out.reserve(expected_size(size))?;
        Writer::new(self).value(out, source, MAX_LEVELS)?;
        out.drop_comma();
        Ok(())
    }
}

/// Enough for most JSON, so that it is not moved as it grows. Pages that stay unused cost nothing.
pub fn expected_size(msgpack: usize) -> usize {
    msgpack.saturating_add(msgpack / 2 + 64)
}

/// A container that is being written.
#[derive(Clone, Copy)]
struct Open {
    /// The values still to come, keys and values alike.
    left: u64,
    /// For a map, where its members start among the [`Keys`].
    first_key: Option<usize>,
}

impl Open {
    /// What follows the value that was last counted off.
    #[inline(always)]
    fn separator(self) -> u8 {
        if self.first_key.is_some() && self.left % 2 == 1 { b':' } else { b',' }
    }
}

pub struct Writer<'a> {
    json: Json,
    keys: Keys<'a>,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(json: Json) -> Self {
        Self { json, keys: Keys::default() }
    }

    /// Appends one value, whose containers nest within `levels`, and a comma.
    #[inline(always)]
    pub fn value(
        &mut self,
        out: &mut Out,
        source: &mut impl Source<'a>,
        levels: usize,
    ) -> Result<(), Error> {
        self.content(out, source, Open { left: 1, first_key: None }, levels)
    }

    /// Opens a map that is not in any source. The result is for [`Self::end_map`].
    #[inline(always)]
    pub fn begin_map(&mut self, out: &mut Out) -> Result<usize, NoMemory> {
        out.push(b'{').map(|()| self.keys.open())
    }

    /// Appends a key and its colon.
    #[inline(always)]
    pub fn key(&mut self, out: &mut Out, key: &'a [u8]) -> Result<(), NoMemory> {
        self.keys.add(Some(key), out)?;
        string::string(out, key, self.json, b':')
    }

    /// Appends `pairs` more members, whose containers nest within `levels`, and closes the map.
    #[inline(always)]
    pub fn end_map(
        &mut self,
        out: &mut Out,
        first_key: usize,
        source: &mut impl Source<'a>,
        pairs: u32,
        levels: usize,
    ) -> Result<(), Error> {
        let open = Open { left: 2 * u64::from(pairs), first_key: Some(first_key) };
        self.content(out, source, open, levels)?;
        Ok(self.close(out, open)?)
    }

    #[inline(always)]
    fn close(&mut self, out: &mut Out, open: Open) -> Result<(), NoMemory> {
        if let Some(first) = open.first_key {
            self.keys.close(first, out)?;
        }
        out.drop_comma();
        out.push(if open.first_key.is_some() { b'}' } else { b']' })
    }

    /// Appends what is left of `open`, but does not close it.
    #[inline(never)]
    fn content<S: Source<'a>>(
        &mut self,
        out: &mut Out,
        source: &mut S,
        mut open: Open,
        levels: usize,
    ) -> Result<(), Error> {
        let json = self.json;
        let mut outer = Outer::<(Open, S::Place)>::new();
        loop {
            while open.left == 0 {
                let Some((around, place)) = outer.pop() else { return Ok(()) };
                self.close(out, open)?;
                source.leave(place);
                open = around;
                out.push(open.separator())?;
            }

            let mut token = source.next().ok_or(Error::Malformed)?;
            open.left -= 1;
            if open.separator() == b':' {
                if let Token::Str(key) = token {
                    self.key(out, key)?;
                    token = source.next().ok_or(Error::Malformed)?;
                    open.left -= 1;
                } else {
                    // The host writes any other key as it would a value.
                    self.keys.add(None, out)?;
                }
            }

            match token {
                Token::Str(text) | Token::Bin(text) => {
                    string::string(out, text, json, open.separator())?;
                    continue;
                }
                Token::Ext(_, bytes) => {
                    string::extension(out, bytes, open.separator())?;
                    continue;
                }
                Token::Map(pairs) => {
                    outer.push((open, source.enter()), levels)?;
                    open =
                        Open { left: 2 * u64::from(pairs), first_key: Some(self.begin_map(out)?) };
                    continue;
                }
                Token::Array(items) => {
                    outer.push((open, source.enter()), levels)?;
                    open = Open { left: items.into(), first_key: None };
                    out.push(b'[')?;
                    continue;
                }
                Token::Nil => out.extend(b"null")?,
                Token::Bool(true) => out.extend(b"true")?,
                Token::Bool(false) => out.extend(b"false")?,
                Token::Uint(value) => number::unsigned(out, value)?,
                Token::Int(value) => number::signed(out, value)?,
                Token::F32(value) => number::float(out, value.into(), json.nan_to_null)?,
                Token::F64(value) => number::float(out, value, json.nan_to_null)?,
            }
            out.push(open.separator())?;
        }
    }
}
