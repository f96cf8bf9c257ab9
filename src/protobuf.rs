//! Reads protobuf fields in place, without allocating or recursing, and writes their headers and
//! numbers. This is the project's only reader.

/// A varint is this long at most.
const MAX_VARINT: usize = 10;
const MAX_FIELD_NUMBER: u64 = (1 << 29) - 1;

/// The data is cut off, is not protobuf, or holds a group, which proto3 does not have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Malformed;

/// A field's value, as far as the wire tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// An integer, a boolean or an enum. A negative `int64` is its two's complement.
    Varint(u64),
    /// The bits of a number of 32 or 64 bits.
    Fixed(u64),
    /// A string, a message, or packed numbers.
    Bytes(&'a [u8]),
}

/// The fields of one message, each as its number and value. They end after an error.
#[derive(Clone, Debug)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// The fields of `message`.
    pub fn new(message: &'a [u8]) -> Self {
        Self(message)
    }

    /// What is still to be read, from the next field's tag on.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    /// The value of the field `number`. As in every protobuf library, the last one counts.
    pub fn find_last(mut self, number: u32) -> Result<Option<Value<'a>>, Malformed> {
        self.try_fold(None, |found, field| {
            field.map(|(own, value)| if own == number { Some(value) } else { found })
        })
    }

    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        // Tags and most lengths are one byte.
        if let [byte @ 0..0x80, rest @ ..] = self.0 {
            self.0 = rest;
            return Some((*byte).into());
        }
        let mut value = 0;
        for (at, &byte) in self.0.iter().take(MAX_VARINT).enumerate() {
            value |= u64::from(byte & 0x7f) << (7 * at);
            if byte < 0x80 {
                self.0 = &self.0[at + 1..];
                // The tenth byte has room for one bit.
                return (at + 1 < MAX_VARINT || byte <= 1).then_some(value);
            }
        }
        None
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let bytes;
        (bytes, self.0) = self.0.split_first_chunk()?;
        Some(*bytes)
    }

    #[inline(always)]
    fn field(&mut self) -> Option<(u32, Value<'a>)> {
        let tag = self.varint()?;
        let number = Some(tag >> 3).filter(|number| (1..=MAX_FIELD_NUMBER).contains(number))?;
        let value = match tag & 7 {
            0 => Value::Varint(self.varint()?),
            1 => Value::Fixed(u64::from_le_bytes(self.array()?)),
            2 => {
                let length = usize::try_from(self.varint()?).ok()?;
                let bytes;
                (bytes, self.0) = self.0.split_at_checked(length)?;
                Value::Bytes(bytes)
            }
            5 => Value::Fixed(u32::from_le_bytes(self.array()?).into()),
            _ => return None,
        };
        Some((number as u32, value))
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = Result<(u32, Value<'a>), Malformed>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        let field = self.field();
        if field.is_none() {
            self.0 = &[];
        }
        Some(field.ok_or(Malformed))
    }
}

/// The tag and length that precede a field's bytes, or all of a field that is a number.
#[derive(Clone, Copy, Debug, Default)]
pub struct Header {
    bytes: [u8; 16],
    size: u8,
}

impl Header {
    /// The header of the field `number` with `length` bytes.
    #[inline]
    pub fn new(number: u32, length: usize) -> Self {
        Self::tag(number, 2).with_varint(length as u64)
    }

    /// The field `number` with an integer or a boolean.
    #[inline]
    pub fn varint(number: u32, value: u64) -> Self {
        Self::tag(number, 0).with_varint(value)
    }

    /// The field `number` with a `double`.
    #[inline]
    pub fn double(number: u32, value: f64) -> Self {
        Self::tag(number, 1).with(value.to_bits(), 8)
    }

    #[inline]
    fn tag(number: u32, wire_type: u64) -> Self {
        Self::default().with_varint(u64::from(number) << 3 | wire_type)
    }

    #[inline]
    fn with_varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self = self.with(value & 0x7f | 0x80, 1);
            value >>= 7;
        }
        self.with(value, 1)
    }

    /// Adds the `size` lowest bytes of `bits`, without leaving the registers.
    #[inline]
    fn with(self, bits: u64, size: u8) -> Self {
        let all = u128::from_le_bytes(self.bytes) | u128::from(bits) << (8 * self.size);
        Self { bytes: all.to_le_bytes(), size: self.size + size }
    }

    /// As on the wire.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.size.into()]
    }

    /// The same bytes with zeros after them, and their count.
    #[inline]
    pub fn padded(self) -> ([u8; 16], usize) {
        (self.bytes, self.size.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MESSAGE: &[u8] =
        b"\x08\x96\x01\x12\x02hi\x19\x01\0\0\0\0\0\0\x80\x85\x01\x07\0\0\0\x08\x02";

    #[test]
    fn reads_each_wire_type() {
        let fields: Result<Vec<_>, _> = Fields::new(MESSAGE).collect();
        let expected = vec![
            (1, Value::Varint(150)),
            (2, Value::Bytes(b"hi")),
            (3, Value::Fixed(1 << 63 | 1)),
            (16, Value::Fixed(7)),
            (1, Value::Varint(2)),
        ];
        assert_eq!(fields, Ok(expected));
        assert_eq!(Fields::new(MESSAGE).find_last(1), Ok(Some(Value::Varint(2))));
        assert_eq!(Fields::new(MESSAGE).find_last(4), Ok(None));
    }

    #[test]
    fn reads_the_longest_varint() {
        let minus_one = b"\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
        assert_eq!(Fields::new(minus_one).find_last(1), Ok(Some(Value::Varint(u64::MAX))));
    }

    #[test]
    fn a_message_cut_inside_a_field_is_malformed() {
        let whole = |end: &usize| Fields::new(&MESSAGE[..*end]).all(|field| field.is_ok());
        let ends: Vec<_> = (0..=MESSAGE.len()).filter(whole).collect();
        assert_eq!(ends, [0, 3, 7, 16, 22, 24]);
    }

    #[test]
    fn ends_after_what_is_not_protobuf() {
        let bad: [&[u8]; 6] = [
            b"\x00\x00\x08\x01",
            b"\x0b\x0c",
            b"\x0e\x08\x01",
            b"\x80\x80\x80\x80\x10\x01",
            b"\x08\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02",
            b"\x0a\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
        ];
        for message in bad {
            assert_eq!(Fields::new(message).collect::<Vec<_>>(), [Err(Malformed)]);
        }
    }
}
