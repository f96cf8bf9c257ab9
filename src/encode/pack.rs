//! Writes values as msgpack again, each in its shortest form, as `msgpack_pack_object` does. The
//! bytes matter: `es` hashes them to make a record's id.

use rmp::encode;

use super::out::{Error, Out};
use super::scan;
use super::source::{MAX_LEVELS, Outer, Source};
use crate::msgpack::Token;

/// Appends the next value of `source`.
#[inline(always)]
pub fn pack<'a, S: Source<'a>>(out: &mut Out, mut source: S) -> Result<(), Error> {
    let (mut outer, mut left) = (Outer::<(u64, S::Place)>::new(), 1);
    loop {
        while left == 0 {
            let Some((around, place)) = outer.pop() else { return Ok(()) };
            source.leave(place);
            left = around;
        }
        left -= 1;
        // Most tokens are short strings, and `rmp` makes a call for each marker.
        let token = match source.string() {
            Some(text) if text.len() <= u8::MAX.into() => {
                match text.len() as u8 {
                    len @ ..32 => out.push(0xa0 | len)?,
                    len => out.put([0xd9, len], 2)?,
                }
                scan::copy(out, text)?;
                continue;
            }
            Some(text) => Token::Str(text),
            None => source.next().ok_or(Error::Malformed)?,
        };
        write(out, token).ok_or(Error::NoMemory)?;
        if let Some(children) = token.children() {
            outer.push((left, source.enter()), MAX_LEVELS)?;
            left = children;
        }
    }
}

#[inline(always)]
fn write(out: &mut Out, token: Token) -> Option<()> {
    let bytes = match token {
        Token::Str(text) => encode::write_str_len(out, text.len() as u32).ok().and(Some(text))?,
        Token::Bin(data) => encode::write_bin_len(out, data.len() as u32).ok().and(Some(data))?,
        Token::Ext(kind, data) => {
            encode::write_ext_meta(out, data.len() as u32, kind).ok().and(Some(data))?
        }
        Token::Nil => return encode::write_nil(out).ok(),
        Token::Bool(value) => return encode::write_bool(out, value).ok(),
        Token::Uint(value) => return encode::write_uint(out, value).ok().map(drop),
        Token::Int(value) => return encode::write_sint(out, value).ok().map(drop),
        Token::F32(value) => return encode::write_f32(out, value).ok(),
        Token::F64(value) => return encode::write_f64(out, value).ok(),
        Token::Array(items) => return encode::write_array_len(out, items).ok().map(drop),
        Token::Map(pairs) => return encode::write_map_len(out, pairs).ok().map(drop),
    };
    scan::copy(out, bytes).ok()
}

#[cfg(test)]
mod tests {
    use super::{Out, pack};
    use crate::msgpack::Reader;

    #[test]
    fn a_string_gets_its_shortest_head() {
        for len in (0..=300).chain([65_535, 65_536]) {
            let text = "abcdefg".chars().cycle().take(len).collect::<String>();
            let longest = [&[0xdb][..], &(len as u32).to_be_bytes(), text.as_bytes()].concat();
            let (mut ours, mut shortest) = (Vec::new(), Vec::new());
            Out::append(&mut ours, |out| pack(out, Reader(&longest))).unwrap();
            rmp::encode::write_str(&mut shortest, &text).unwrap();
            assert!(ours == shortest, "{len}");
        }
    }
}
