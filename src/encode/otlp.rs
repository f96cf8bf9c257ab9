//! Writes values as OTLP's `AnyValue` and `KeyValue`, in the bytes that the `opentelemetry` output
//! gets from protobuf-c. It crashes on an extension or on empty binary, which we write as bytes,
//! and reads stray memory for a key that is not text, which we write as its JSON.

use memchr::memchr;
use smallvec::SmallVec;

use super::out::{Error, Out};
use super::scan;
use super::settings::Json;
use super::source::{MAX_LEVELS, Outer, Source};
use crate::alloc::NoMemory;
use crate::msgpack::Token;
use crate::protobuf::Header;

/// The numbers of the fields.
mod field {
    pub const STRING: u32 = 1;
    pub const BOOL: u32 = 2;
    pub const INT: u32 = 3;
    pub const DOUBLE: u32 = 4;
    pub const ARRAY: u32 = 5;
    pub const KVLIST: u32 = 6;
    pub const BYTES: u32 = 7;
    /// Of an `ArrayValue` or a `KeyValueList`.
    pub const VALUES: u32 = 1;
    /// Of a `KeyValue`, as the next is.
    pub const KEY: u32 = 1;
    pub const VALUE: u32 = 2;
}

/// A container that is being written.
#[derive(Clone, Copy)]
struct Open {
    left: u32,
    has_keys: bool,
    /// How many messages are open around its items.
    depth: usize,
}

/// Appends the fields of an `AnyValue` for the next value of `source` or, with `has_key`, those of
/// a `KeyValue` for the next two.
#[inline]
pub fn otlp<'a, S: Source<'a>>(out: &mut Out, source: &mut S, has_key: bool) -> Result<(), Error> {
    let (mut outer, mut messages) = (Outer::<(Open, S::Place)>::new(), Messages::default());
    let mut open = Open { left: 1, has_keys: has_key, depth: 0 };
    loop {
        while open.left == 0 {
            let Some((around, place)) = outer.pop() else { return Ok(messages.end(out, 0)?) };
            source.leave(place);
            open = around;
        }
        open.left -= 1;
        if open.depth > 0 {
            messages.end(out, open.depth)?;
            messages.begin(out, field::VALUES)?;
        }
        if open.has_keys {
            match source.next().ok_or(Error::Malformed)? {
                Token::Str(key) | Token::Bin(key) => match before_nul(key) {
                    [] => {}
                    key => bytes(out, field::KEY, key)?,
                },
                other => key_as_json(out, &mut messages, other)?,
            }
            messages.begin(out, field::VALUE)?;
        }

        let (number, left, has_keys) = match source.next().ok_or(Error::Malformed)? {
            Token::Array(items) => (field::ARRAY, items, false),
            Token::Map(pairs) => (field::KVLIST, pairs, true),
            token => {
                scalar(out, token)?;
                continue;
            }
        };
        messages.begin(out, number)?;
        outer.push((open, source.enter()), MAX_LEVELS)?;
        open = Open { left, has_keys, depth: messages.0.len() };
    }
}

/// Fails for a container that is not empty.
#[cold]
fn key_as_json(out: &mut Out, messages: &mut Messages, key: Token) -> Result<(), Error> {
    let depth = messages.0.len();
    messages.begin(out, field::KEY)?;
    Json::DEFAULT.write_value(out, &mut Some(key), 0)?;
    Ok(messages.end(out, depth)?)
}

#[inline(always)]
fn scalar(out: &mut Out, token: Token) -> Result<(), Error> {
    let header = match token {
        Token::Nil => return Ok(()),
        Token::Str(text) => return Ok(bytes(out, field::STRING, before_nul(text))?),
        Token::Bin(data) | Token::Ext(_, data) => return Ok(bytes(out, field::BYTES, data)?),
        Token::Bool(value) => Header::varint(field::BOOL, value.into()),
        Token::Uint(value) => Header::varint(field::INT, value),
        Token::Int(value) => Header::varint(field::INT, value as u64),
        Token::F32(value) => Header::double(field::DOUBLE, value.into()),
        Token::F64(value) => Header::double(field::DOUBLE, value),
        Token::Array(_) | Token::Map(_) => return Err(Error::Malformed),
    };
    Ok(put(out, header)?)
}

#[inline(always)]
fn put(out: &mut Out, header: Header) -> Result<(), NoMemory> {
    let (bytes, size) = header.padded();
    out.put(bytes, size)
}

/// To protobuf-c, text is a C string.
#[inline(always)]
fn before_nul(text: &[u8]) -> &[u8] {
    memchr(0, text).map_or(text, |end| &text[..end])
}

#[inline(always)]
fn bytes(out: &mut Out, number: u32, data: &[u8]) -> Result<(), NoMemory> {
    put(out, Header::new(number, data.len()))?;
    scan::copy(out, data)
}

/// The open messages, each as its field's number and where its content starts. A length precedes
/// its message but is known only at the end, so a message of 128 bytes or more has to move.
#[derive(Default)]
struct Messages(SmallVec<[(u32, usize); 16]>);

impl Messages {
    /// The size of a short message's header.
    const ROOM: usize = 2;

    #[inline(always)]
    fn begin(&mut self, out: &mut Out, number: u32) -> Result<(), NoMemory> {
        if self.0.len() == self.0.capacity() {
            self.0.try_reserve(1).map_err(|_| NoMemory)?;
        }
        out.put([0; Self::ROOM], Self::ROOM)?;
        self.0.push((number, out.len()));
        Ok(())
    }

    /// Ends all but the outermost `depth`.
    #[inline(always)]
    fn end(&mut self, out: &mut Out, depth: usize) -> Result<(), NoMemory> {
        while self.0.len() > depth
            && let Some((number, start)) = self.0.pop()
        {
            let content = start..out.len();
            let header = Header::new(number, content.len());
            let (head, more) = header.as_bytes().split_at(Self::ROOM);
            if !more.is_empty() {
                out.extend(more)?;
                out.written()[content.start..].rotate_right(more.len());
            }
            out.written()[start - Self::ROOM..start].copy_from_slice(head);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use prost::{Message, Oneof};
    use rmpv::Value;

    use super::{Error, Out, otlp};
    use crate::msgpack::Reader;

    #[derive(Clone, PartialEq, Message)]
    struct AnyValue {
        #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6, 7")]
        kind: Option<Kind>,
    }

    #[derive(Clone, PartialEq, Oneof)]
    enum Kind {
        #[prost(string, tag = "1")]
        String(String),
        #[prost(bool, tag = "2")]
        Bool(bool),
        #[prost(int64, tag = "3")]
        Int(i64),
        #[prost(double, tag = "4")]
        Double(f64),
        #[prost(message, tag = "5")]
        Array(ArrayValue),
        #[prost(message, tag = "6")]
        Kvlist(KeyValueList),
        #[prost(bytes, tag = "7")]
        Bytes(Vec<u8>),
    }

    #[derive(Clone, PartialEq, Message)]
    struct ArrayValue {
        #[prost(message, repeated, tag = "1")]
        values: Vec<AnyValue>,
    }

    #[derive(Clone, PartialEq, Message)]
    struct KeyValueList {
        #[prost(message, repeated, tag = "1")]
        values: Vec<KeyValue>,
    }

    #[derive(Clone, PartialEq, Message)]
    struct KeyValue {
        #[prost(string, tag = "1")]
        key: String,
        #[prost(message, optional, tag = "2")]
        value: Option<AnyValue>,
    }

    /// Lengths lie on both sides of where a varint grows.
    fn text(rng: &mut Rng) -> String {
        let most = if rng.u8(..50) == 0 { 20_000 } else { rng.choice([0, 10, 10, 140]).unwrap() };
        rng.alphanumeric().to_string().repeat(rng.usize(..=most))
    }

    fn pair(rng: &mut Rng, levels: u8) -> ((Value, Value), KeyValue) {
        let (key, (value, expected)) = (text(rng), any(rng, levels));
        let number = rng.i32(..);
        let (key, text) = match rng.u8(..10) {
            0 => (number.into(), number.to_string()),
            1 => (Value::Nil, "null".into()),
            2 => (key.as_bytes().into(), key),
            _ => (key.clone().into(), key),
        };
        ((key, value), KeyValue { key: text, value: Some(expected) })
    }

    fn any(rng: &mut Rng, levels: u8) -> (Value, AnyValue) {
        let (number, text) = (rng.i64(..) >> rng.u8(..64), text(rng));
        let (value, kind) = match rng.u8(..if levels == 0 { 8 } else { 12 }) {
            0 => return (Value::Nil, AnyValue::default()),
            1 => ((number > 0).into(), Kind::Bool(number > 0)),
            2 => (number.into(), Kind::Int(number)),
            3 => ((number as u64).into(), Kind::Int(number)),
            4 => ((number as f32).into(), Kind::Double((number as f32).into())),
            5 => ((number as f64 / 7.0).into(), Kind::Double(number as f64 / 7.0)),
            6 if rng.bool() => (text.as_bytes().into(), Kind::Bytes(text.into())),
            6 => (Value::Ext(1, text.clone().into()), Kind::Bytes(text.into())),
            7 => (text.clone().into(), Kind::String(text)),
            8 | 9 => {
                let (items, values) = (0..rng.u8(..4)).map(|_| any(rng, levels - 1)).unzip();
                (Value::Array(items), Kind::Array(ArrayValue { values }))
            }
            _ => {
                let (pairs, values) = (0..rng.u8(..4)).map(|_| pair(rng, levels - 1)).unzip();
                (Value::Map(pairs), Kind::Kvlist(KeyValueList { values }))
            }
        };
        (value, AnyValue { kind: Some(kind) })
    }

    fn encoded(msgpack: &[u8], has_key: bool) -> Result<Vec<u8>, Error> {
        let mut buffer = Vec::new();
        Out::append(&mut buffer, |out| otlp(out, &mut Reader(msgpack), has_key)).map(|()| buffer)
    }

    #[test]
    fn any_value_is_encoded_as_prost_encodes_it() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..3_000 {
            let ((key, value), expected) = pair(&mut rng, 8);
            let [key, value] = [key, value].map(|each| {
                let mut msgpack = Vec::new();
                rmpv::encode::write_value(&mut msgpack, &each).unwrap();
                msgpack
            });
            assert_eq!(encoded(&[key, value.clone()].concat(), true), Ok(expected.encode_to_vec()));
            assert_eq!(encoded(&value, false), Ok(expected.value.unwrap().encode_to_vec()));
        }
    }

    #[test]
    fn text_ends_at_a_nul() {
        assert_eq!(encoded(b"\xa3k\0x\xa3v\0x", true).unwrap(), b"\x0a\x01k\x12\x03\x0a\x01v");
        assert_eq!(encoded(b"\xa2\0x\xa2\0x", true).unwrap(), b"\x12\x02\x0a\x00");
    }

    #[test]
    fn the_rest_is_left_to_the_plugin() {
        let too_deep = [&[0x91; 129][..], b"\x01"].concat();
        for msgpack in [&b"\x81\x91\x01\x02"[..], b"\x91", &too_deep] {
            assert_eq!(encoded(msgpack, false), Err(Error::Malformed));
        }
    }
}
