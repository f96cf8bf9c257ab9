//! Writes values as JSON, in one pass and without recursing. Every value is followed by its
//! separator, and a container's last comma gives way to its bracket.

use super::keys::{Keys, Map};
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
    is_map: bool,
    map: Map,
}

impl Open {
    #[inline(always)]
    fn array(items: u32) -> Self {
        Self { left: items.into(), is_map: false, map: Map::default() }
    }

    #[inline(always)]
    fn map(pairs: u32, map: Map) -> Self {
        Self { left: 2 * u64::from(pairs), is_map: true, map }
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
        self.content(out, source, None, levels)
    }

    /// Opens a map that is not in any source. The result is for [`Self::end_map`].
    #[inline(always)]
    pub fn begin_map(&mut self, out: &mut Out) -> Result<Map, NoMemory> {
        out.push(b'{').map(|()| self.keys.open())
    }

    /// Appends a key and its colon.
    #[inline(always)]
    pub fn key(&mut self, out: &mut Out, map: &mut Map, key: &'a [u8]) -> Result<(), NoMemory> {
        self.keys.add(map, Some(key), out)?;
        string::string(out, key, self.json, b':')
    }

    /// Appends `pairs` more members, whose containers nest within `levels`, and closes the map.
    #[inline(always)]
    pub fn end_map(
        &mut self,
        out: &mut Out,
        map: Map,
        source: &mut impl Source<'a>,
        pairs: u32,
        levels: usize,
    ) -> Result<(), Error> {
        self.content(out, source, Some((&map, pairs)), levels)
    }

    #[inline(always)]
    fn close(&mut self, out: &mut Out, open: Open) -> Result<(), NoMemory> {
        if open.is_map {
            self.keys.close(open.map, out)?;
        }
        out.drop_comma();
        out.push(if open.is_map { b'}' } else { b']' })
    }

    /// Appends the pairs that are left of an open map and closes it, or else appends one value.
    #[inline(never)]
    fn content<S: Source<'a>>(
        &mut self,
        out: &mut Out,
        source: &mut S,
        map: Option<(&Map, u32)>,
        levels: usize,
    ) -> Result<(), Error> {
        let open = map.map_or(Open::array(1), |(map, pairs)| Open::map(pairs, *map));
        *source = out.by_copy(
            #[inline(always)]
            |out| self.walk(out, *source, open, levels),
        )?;
        Ok(())
    }

    /// The loop of [`Self::content`], on copies that can stay in registers.
    #[inline(always)]
    fn walk<S: Source<'a>>(
        &mut self,
        out: &mut Out,
        mut source: S,
        mut open: Open,
        levels: usize,
    ) -> Result<S, Error> {
        let mut outer = Outer::<(Open, S::Place)>::new();
        loop {
            while open.left == 0 {
                let around = outer.pop();
                if around.is_some() || open.is_map {
                    self.close(out, open)?;
                }
                let Some((around, place)) = around else { return Ok(source) };
                source.leave(place);
                open = around;
                out.push(b',')?;
            }

            if open.is_map && open.left % 2 == 1 {
                // What was just written is a key, though not a string.
                out.drop_comma();
                out.push(b':')?;
            } else if open.is_map {
                match source.string() {
                    Some(key) => {
                        self.key(out, &mut open.map, key)?;
                        open.left -= 1;
                    }
                    None => self.keys.add(&mut open.map, None, out)?,
                }
            }
            open.left -= 1;
            if let Some(text) = source.string() {
                string::string(out, text, self.json, b',')?;
                continue;
            }

            match source.next().ok_or(Error::Malformed)? {
                Token::Str(text) | Token::Bin(text) => {
                    string::string(out, text, self.json, b',')?;
                    continue;
                }
                Token::Map(pairs) => {
                    outer.push((open, source.enter()), levels)?;
                    open = Open::map(pairs, self.begin_map(out)?);
                    continue;
                }
                Token::Array(items) => {
                    outer.push((open, source.enter()), levels)?;
                    open = Open::array(items);
                    out.push(b'[')?;
                    continue;
                }
                Token::Ext(_, bytes) => out.by_copy(|out| string::extension(out, bytes))?,
                Token::Nil => out.extend(b"null")?,
                Token::Bool(true) => out.extend(b"true")?,
                Token::Bool(false) => out.extend(b"false")?,
                Token::Uint(value) => number::unsigned(out, value)?,
                Token::Int(value) => number::signed(out, value)?,
                Token::F32(value) => number::float(out, value.into(), self.json.nan_to_null)?,
                Token::F64(value) => number::float(out, value, self.json.nan_to_null)?,
            }
            out.push(b',')?;
        }
    }
}
