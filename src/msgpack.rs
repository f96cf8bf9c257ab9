//! Reads msgpack in place, without allocating or recursing. This is the project's only reader.
//!
//! `None` means that the data is cut off or is not msgpack.

use rmp::Marker;

/// Fluent Bit builds msgpack-c to stop at values nested deeper than this.
pub const MAX_NESTING: usize = 64;

/// A scalar, or the head of a container.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Token<'a> {
    Nil,
    Bool(bool),
    Uint(u64),
    /// A number in one of the signed encodings. It need not be negative.
    Int(i64),
    F32(f32),
    F64(f64),
    /// Not always UTF-8.
    Str(&'a [u8]),
    Bin(&'a [u8]),
    Ext(i8, &'a [u8]),
    /// This many items follow.
    Array(u32),
    /// This many pairs follow.
    Map(u32),
}

impl Token<'_> {
    /// How many values follow as a container's content, keys and values alike.
    #[inline(always)]
    pub fn children(self) -> Option<u64> {
        match self {
            Token::Array(items) => Some(items.into()),
            Token::Map(pairs) => Some(2 * u64::from(pairs)),
            _ => None,
        }
    }
}

/// The data that is still to be read.
#[derive(Clone, Copy, Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline(always)]
    fn bytes(&mut self, count: u32) -> Option<&'a [u8]> {
        let bytes;
        (bytes, self.0) = self.0.split_at_checked(count as usize)?;
        Some(bytes)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes;
        (bytes, self.0) = self.0.split_first_chunk()?;
        Some(*bytes)
    }

    #[inline(always)]
    fn length<const N: usize>(&mut self) -> Option<u32> {
        let mut wide = [0; 4];
        wide[4 - N..].copy_from_slice(&self.array::<N>()?);
        Some(u32::from_be_bytes(wide))
    }

    #[inline(always)]
    fn sized<const N: usize>(&mut self) -> Option<&'a [u8]> {
        let length = self.length::<N>()?;
        self.bytes(length)
    }

    #[inline(always)]
    fn ext(&mut self, length: impl FnOnce(&mut Self) -> Option<u32>) -> Option<Token<'a>> {
        let length = length(self)?;
        Some(Token::Ext(i8::from_be_bytes(self.array()?), self.bytes(length)?))
    }

    /// Reads a scalar, or enters a container.
    #[inline(always)]
    pub fn token(&mut self) -> Option<Token<'a>> {
        let [marker] = self.array()?;
        Some(match Marker::from_u8(marker) {
            Marker::FixStr(length) => Token::Str(self.bytes(length.into())?),
            Marker::Str8 => Token::Str(self.sized::<1>()?),
            Marker::Str16 => Token::Str(self.sized::<2>()?),
            Marker::Str32 => Token::Str(self.sized::<4>()?),
            Marker::Bin8 => Token::Bin(self.sized::<1>()?),
            Marker::Bin16 => Token::Bin(self.sized::<2>()?),
            Marker::Bin32 => Token::Bin(self.sized::<4>()?),
            Marker::FixMap(pairs) => Token::Map(pairs.into()),
            Marker::Map16 => Token::Map(self.length::<2>()?),
            Marker::Map32 => Token::Map(self.length::<4>()?),
            Marker::FixArray(items) => Token::Array(items.into()),
            Marker::Array16 => Token::Array(self.length::<2>()?),
            Marker::Array32 => Token::Array(self.length::<4>()?),
            Marker::Null => Token::Nil,
            Marker::True => Token::Bool(true),
            Marker::False => Token::Bool(false),
            Marker::FixPos(number) => Token::Uint(number.into()),
            Marker::U8 => Token::Uint(u8::from_be_bytes(self.array()?).into()),
            Marker::U16 => Token::Uint(u16::from_be_bytes(self.array()?).into()),
            Marker::U32 => Token::Uint(u32::from_be_bytes(self.array()?).into()),
            Marker::U64 => Token::Uint(u64::from_be_bytes(self.array()?)),
            Marker::FixNeg(number) => Token::Int(number.into()),
            Marker::I8 => Token::Int(i8::from_be_bytes(self.array()?).into()),
            Marker::I16 => Token::Int(i16::from_be_bytes(self.array()?).into()),
            Marker::I32 => Token::Int(i32::from_be_bytes(self.array()?).into()),
            Marker::I64 => Token::Int(i64::from_be_bytes(self.array()?)),
            Marker::F32 => Token::F32(f32::from_be_bytes(self.array()?)),
            Marker::F64 => Token::F64(f64::from_be_bytes(self.array()?)),
            Marker::FixExt1 => self.ext(|_| Some(1))?,
            Marker::FixExt2 => self.ext(|_| Some(2))?,
            Marker::FixExt4 => self.ext(|_| Some(4))?,
            Marker::FixExt8 => self.ext(|_| Some(8))?,
            Marker::FixExt16 => self.ext(|_| Some(16))?,
            Marker::Ext8 => self.ext(Self::length::<1>)?,
            Marker::Ext16 => self.ext(Self::length::<2>)?,
            Marker::Ext32 => self.ext(Self::length::<4>)?,
            Marker::Reserved => return None,
        })
    }

    /// Reads a string, if a whole one is next. Most tokens are, and these branches are cheaper
    /// than the jump table of [`Self::token`].
    #[inline(always)]
    pub fn string(&mut self) -> Option<&'a [u8]> {
        let (length, rest) = match *self.0 {
            [marker @ 0xa0..=0xbf, ref rest @ ..] => (usize::from(marker & 0x1f), rest),
            [marker, ..] if marker & 0xfc != 0xd8 => return None,
            [0xd9, length, ref rest @ ..] => (length.into(), rest),
            [0xda, a, b, ref rest @ ..] => (u16::from_be_bytes([a, b]).into(), rest),
            [0xdb, a, b, c, d, ref rest @ ..] => (u32::from_be_bytes([a, b, c, d]) as usize, rest),
            _ => return None,
        };
        let text;
        (text, self.0) = rest.split_at_checked(length)?;
        Some(text)
    }

    /// Passes over `pending` whole values, and returns how many arrays and maps were in them.
    #[inline(always)]
    pub fn skip(&mut self, mut pending: u64) -> Option<usize> {
        let (data, mut at, mut containers) = (self.0, 0, 0);
        while pending > 0 {
            pending -= 1;
            // Most tokens are short strings, and a branch is cheaper than the jump table.
            let first = *data.get(at)?;
            match first {
                0xa0..=0xbf => at += usize::from(first - 0x9f),
                0xd9 => at += 2 + usize::from(*data.get(at + 1)?),
                _ => {
                    let mut rest = Reader(&data[at..]);
                    if let Some(children) = rest.token()?.children() {
                        pending = pending.checked_add(children)?;
                        containers += 1;
                    }
                    at = data.len() - rest.0.len();
                }
            }
        }
        self.0 = data.get(at..)?;
        Some(containers)
    }

    /// Passes over one whole value and returns its bytes.
    pub fn value(&mut self) -> Option<&'a [u8]> {
        let start = self.0;
        self.skip(1)?;
        Some(&start[..start.len() - self.0.len()])
    }

    /// The string or binary value that starts here, if one does.
    #[inline]
    pub fn text(mut self) -> Option<&'a [u8]> {
        match self.token()? {
            Token::Str(text) | Token::Bin(text) => Some(text),
            _ => None,
        }
    }

    /// Enters the map that starts here and returns its number of pairs.
    #[inline(always)]
    pub fn map(&mut self) -> Option<u32> {
        match self.token()? {
            Token::Map(pairs) => Some(pairs),
            _ => None,
        }
    }

    /// The value of `name` in the map that starts here. As in Fluent Bit, the last one counts.
    pub fn field(mut self, name: &str) -> Option<Self> {
        let mut found = None;
        for _ in 0..self.map()? {
            if Reader(self.value()?).text() == Some(name.as_bytes()) {
                found = Some(self);
            }
            self.value()?;
        }
        found
    }

    /// The item at `index` of the array that starts here.
    pub fn item(mut self, index: usize) -> Option<Self> {
        match self.token()? {
            Token::Array(items) if index < items as usize => self.skip(index as u64).map(|_| self),
            _ => None,
        }
    }

    /// Whether this is exactly one value, whose containers nest no deeper than `levels`, which is
    /// [`MAX_NESTING`] at most.
    #[inline(never)]
    pub fn is_nested_within(mut self, levels: usize) -> bool {
        // For each open container, the count of pending values at which it closes.
        let mut closes_at = [0u64; MAX_NESTING];
        let (mut depth, mut pending) = (0, 1u64);
        while pending > 0 {
            let Some(token) = self.token() else {
                return false;
            };
            pending -= 1;
            if let Some(children) = token.children() {
                if depth == levels.min(MAX_NESTING) {
                    return false;
                }
                closes_at[depth] = pending;
                depth += 1;
                pending += children;
            }
            while depth > 0 && closes_at[depth - 1] == pending {
                depth -= 1;
            }
        }
        self.0.is_empty()
    }
}
