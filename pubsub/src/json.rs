//! From msgpack to JSON. The open containers are kept on the heap, so that a deeply nested record
//! needs no more stack than a flat one.

use std::alloc::{Layout, handle_alloc_error};
use std::borrow::Cow;

use base64::Engine;
use serde::Serialize;

use crate::wire;
use flb_output_split::encode::write_string;
use flb_output_split::internal::{Reader, Token};

/// Appends a string, a number or a boolean.
pub fn write<T: Serialize + ?Sized>(out: &mut Vec<u8>, scalar: &T) {
    // Neither a scalar nor a `Vec` can fail.
    let _ = serde_json::to_writer(out, scalar);
}

/// Appends `"name":`, after a comma unless it is its object's first.
pub fn write_name(out: &mut Vec<u8>, name: &str) {
    separate(out);
    write(out, name);
    out.push(b':');
}

/// Appends the comma that all but a container's first member need.
pub fn separate(out: &mut Vec<u8>) {
    if !matches!(out.last(), Some(b'{' | b'[')) {
        out.push(b',');
    }
}

/// The text of a UTF-8 string, a number or a boolean.
pub fn scalar_text(mut value: Reader<'_>) -> Option<Cow<'_, str>> {
    Some(match value.token()? {
        Token::Str(text) | Token::Bin(text) => std::str::from_utf8(text).ok()?.into(),
        Token::Bool(value) => value.to_string().into(),
        Token::Uint(number) => number.to_string().into(),
        Token::Int(number) => number.to_string().into(),
        Token::F32(number) => format!("{number:?}").into(),
        Token::F64(number) => format!("{number:?}").into(),
        Token::Nil | Token::Ext(..) | Token::Array(_) | Token::Map(_) => return None,
    })
}

/// Appends a string, with U+FFFD in place of bytes that are not UTF-8.
#[inline]
pub fn write_text(out: &mut Vec<u8>, text: &[u8]) {
    // As any other growth of `out` would. `None` would have the record dropped as malformed.
    if write_string(text, out).is_err() {
        handle_alloc_error(Layout::for_value(text));
    }
}

/// Appends a map's key and its colon. JSON keys are strings, so any other key becomes one.
pub fn write_key(out: &mut Vec<u8>, reader: &mut Reader) -> Option<()> {
    let mut key = *reader;
    if let Token::Str(text) | Token::Bin(text) = reader.token()? {
        write_text(out, text);
    } else {
        let bytes = key.value()?;
        *reader = key;
        write(
            out,
            &scalar_text(Reader(bytes)).unwrap_or_else(|| wire::BASE64.encode(bytes).into()),
        );
    }
    out.push(b':');
    Some(())
}

#[derive(Default)]
pub struct Transcoder {
    /// For each open container, its closing bracket and the members that it still lacks.
    open: Vec<(u8, usize)>,
}

impl Transcoder {
    /// Appends the value at `reader` and moves past it.
    pub fn write_value(&mut self, out: &mut Vec<u8>, reader: &mut Reader) -> Option<()> {
        self.open.clear();
        loop {
            match reader.token()? {
                Token::Str(text) | Token::Bin(text) => write_text(out, text),
                Token::Nil => out.extend_from_slice(b"null"),
                Token::Bool(value) => write(out, &value),
                Token::Uint(number) => write(out, &number),
                Token::Int(number) => write(out, &number),
                Token::F32(number) => write(out, &number),
                Token::F64(number) => write(out, &number),
                Token::Ext(_, data) => write(out, &wire::BASE64.encode(data)),
                Token::Array(items) => {
                    out.push(b'[');
                    self.open.push((b']', items as usize));
                }
                Token::Map(pairs) => {
                    out.push(b'{');
                    self.open.push((b'}', pairs as usize));
                }
            }
            while let Some(&(bracket, 0)) = self.open.last() {
                out.push(bracket);
                self.open.pop();
            }
            let Some((bracket, lacking)) = self.open.last_mut() else {
                return Some(());
            };
            *lacking -= 1;
            separate(out);
            if *bracket == b'}' {
                write_key(out, reader)?;
            }
        }
    }
}
