//! Finds phrases and numbers in a reply, which need not be whole or valid text.

use crate::size::parse_size;

/// A smaller number is not believed to be a limit in bytes: its unit must have been missed.
const LEAST_LIMIT: usize = 1024;

/// What comes before and after the first occurrence of `phrase`. Letter case is ignored, and a
/// space also matches `%20`, as gRPC may write it.
pub fn split<'a>(text: &'a [u8], phrase: &str) -> Option<(&'a [u8], &'a [u8])> {
    let Some(&first) = phrase.as_bytes().first() else {
        return Some((b"", text));
    };
    let other = if first == b' ' { b'%' } else { first.to_ascii_uppercase() };
    memchr::memchr2_iter(first.to_ascii_lowercase(), other, text).find_map(|start| {
        phrase.bytes().try_fold(&text[start..], strip).map(|rest| (&text[..start], rest))
    })
}

pub fn after<'a>(text: &'a [u8], phrase: &str) -> Option<&'a [u8]> {
    split(text, phrase).map(|(_, rest)| rest)
}

pub fn has_any(text: &[u8], phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| after(text, phrase).is_some())
}

fn strip(text: &[u8], wanted: u8) -> Option<&[u8]> {
    match text {
        [first, rest @ ..] if first.eq_ignore_ascii_case(&wanted) => Some(rest),
        [b'%', b'2', b'0', rest @ ..] if wanted == b' ' => Some(rest),
        _ => None,
    }
}

/// The whole number that `text` starts with, after any white space.
pub fn number(text: &[u8]) -> Option<usize> {
    let text = text.trim_ascii_start();
    let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    // The start of `1,048,576` or `4.5MB` is not the number, nor are digits that were cut off.
    match text[digits..] {
        [] | [b',' | b'.', b'0'..=b'9', ..] => None,
        _ => str::from_utf8(&text[..digits]).ok()?.parse().ok(),
    }
}

pub fn number_after(text: &[u8], prefix: &str) -> Option<usize> {
    number(after(text, prefix)?)
}

/// The whole number that `text` ends with.
pub fn last_number(text: &[u8]) -> Option<usize> {
    let digits = text.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&text[text.len() - digits..]).ok()?.parse().ok()
}

/// The limit in bytes that `text` starts with, such as `1048576)`, `1,048,576 bytes` or `1.5 MB`.
/// A count of anything else is not one.
pub fn byte_limit(text: &[u8]) -> Option<usize> {
    let (mut size, mut len) = ([0; 32], 0);
    let mut push = |byte| size.get_mut(len).map(|slot| (*slot, len) = (byte, len + 1)).map(drop);
    let mut rest = text.trim_ascii_start();
    loop {
        match rest {
            [b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] => {}
            [byte @ b'0'..=b'9', ..] | [byte @ b'.', b'0'..=b'9', ..] => push(*byte)?,
            // Digits at the very end may have been cut off.
            [] | [b',', b'0'..=b'9', ..] => return None,
            _ => break,
        }
        rest = &rest[1..];
    }
    let rest = strip(rest, b' ').unwrap_or(rest);
    let unit = &rest[..rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()];
    if !unit.eq_ignore_ascii_case(b"bytes") {
        unit.iter().try_for_each(|&byte| push(byte))?;
    }
    parse_size(str::from_utf8(&size[..len]).ok()?).filter(|&limit| limit >= LEAST_LIMIT)
}
