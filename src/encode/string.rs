//! Escapes text. Plain blocks are copied whole, and the rest follows Fluent Bit's rules, which
//! `docs/encoding.md` lists.

use super::out::{Error, Out};
use super::scan::{copy_plain, copy_quoted, quote_plain};
use super::settings::Json;
use crate::alloc::NoMemory;

const DEL: u8 = 0x7f;
const REPLACEMENT: &[u8] = "\u{fffd}".as_bytes();
/// Fluent Bit maps each byte of a broken sequence into this block of the private use area.
const FRAGMENTS: u32 = 0xe000;
/// The bytes that a host built with `FLB_SIMD` looks at together.
const HOST_BLOCK: usize = 16;

static HEX: [[u8; 2]; 256] = {
    let (digits, mut table, mut byte) = (b"0123456789abcdef", [[0; 2]; 256], 0);
    while byte < 256 {
        table[byte] = [digits[byte >> 4], digits[byte & 15]];
        byte += 1;
    }
    table
};

/// The letter that follows the backslash, for the characters that have one.
static LETTERS: [u8; 256] = {
    let (bytes, letters, mut table, mut n) = (b"\"\\\n\r\t\x08\x0c", b"\"\\nrtbf", [0; 256], 0);
    while n < bytes.len() {
        table[bytes[n] as usize] = letters[n];
        n += 1;
    }
    table
};

/// Appends `text` as a standard JSON string, whatever the host would write: only what must be
/// escaped is, and what is not UTF-8 becomes U+FFFD as in [`String::from_utf8_lossy`].
pub fn write_string(text: &[u8], buffer: &mut Vec<u8>) -> Result<(), Error> {
    Out::append(buffer, |out| {
        out.push(b'"')?;
        if let Some(plain) = copy_plain::<true>(out, text, 0)? {
            keep_unicode(out, &text[plain..], Rules::Standard)?;
        }
        Ok(out.push(b'"')?)
    })
}

/// Appends `text` in quotes, and then `separator`.
#[inline(always)]
pub fn string(out: &mut Out, text: &[u8], json: Json, separator: u8) -> Result<(), NoMemory> {
    if let Some(at) = quote_plain(out, text, separator)? {
        out.by_copy(|out| escape_rest(out, text, at, json))?;
        out.put([b'"', separator], 2)?;
    }
    Ok(())
}

/// Appends what stands between the quotes of `text`.
pub fn escape(out: &mut Out, text: &[u8], json: Json) -> Result<(), NoMemory> {
    escape_rest(out, text, 0, json)
}

/// Appends an extension's bytes as C's `\x%02x` prints a signed `char`. That is not valid JSON.
#[cold]
pub fn extension(out: &mut Out, bytes: &[u8]) -> Result<(), NoMemory> {
    out.push(b'"')?;
    for &byte in bytes {
        out.put(*b"\\xffffff", if byte.is_ascii() { 2 } else { 8 })?;
        out.put(HEX[usize::from(byte)], 2)?;
    }
    out.push(b'"')
}

/// Goes on from `at`, before which `text` has been copied as it is.
#[inline(never)]
fn escape_rest(out: &mut Out, text: &[u8], at: usize, json: Json) -> Result<(), NoMemory> {
    let start = out.len() - at;
    let Some(at) = copy_quoted::<true>(out, text, at)? else { return Ok(()) };
    let met_del = if json.escape_unicode {
        out.by_copy(
            #[inline(always)]
            |out| escape_unicode(out, text, at),
        )?
    } else {
        keep_unicode(out, &text[at..], Rules::Host)?
    };
    if met_del && json.simd {
        out.truncate(start);
        in_host_blocks(out, text, json.escape_unicode)?;
    }
    Ok(())
}

/// Returns whether the text holds a DEL.
#[inline(always)]
fn escape_unicode(out: &mut Out, text: &[u8], mut at: usize) -> Result<bool, NoMemory> {
    let mut met_del = false;
    while let Some(&byte) = text.get(at) {
        let stop = if byte.is_ascii() {
            met_del |= byte == DEL;
            escape_ascii(out, byte)?;
            out.by_copy(|out| copy_quoted::<true>(out, text, at + 1))?
        } else {
            while text.get(at).is_some_and(|byte| !byte.is_ascii()) {
                at += escape_sequence(out, &text[at..])?.len();
            }
            copy_plain::<true>(out, text, at)?
        };
        at = stop.unwrap_or(text.len());
    }
    Ok(met_del)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rules {
    /// DEL is escaped, and each byte that is not UTF-8 is replaced.
    Host,
    /// DEL is kept, and each broken sequence is replaced.
    Standard,
}

/// Returns whether the text holds a DEL.
#[inline(never)]
fn keep_unicode(out: &mut Out, text: &[u8], rules: Rules) -> Result<bool, NoMemory> {
    let valid = |out: &mut Out, text: &str| {
        let (text, mut at, mut met_del) = (text.as_bytes(), 0, false);
        while let Some(stop) = copy_quoted::<false>(out, text, at)? {
            met_del |= text[stop] == DEL;
            match text[stop] {
                DEL if rules == Rules::Standard => out.push(DEL)?,
                byte => escape_ascii(out, byte)?,
            }
            at = stop + 1;
        }
        Ok(met_del)
    };
    if let Ok(text) = simdutf8::basic::from_utf8(text) {
        return valid(out, text);
    }
    let mut met_del = false;
    for piece in text.utf8_chunks() {
        met_del |= valid(out, piece.valid())?;
        let broken = piece.invalid().len();
        for _ in 0..if rules == Rules::Host { broken } else { broken.min(1) } {
            out.extend(REPLACEMENT)?;
        }
    }
    Ok(met_del)
}

#[inline(always)]
fn escape_ascii(out: &mut Out, byte: u8) -> Result<(), NoMemory> {
    match LETTERS[usize::from(byte)] {
        0 => code_unit(out, byte.into()),
        letter => out.put([b'\\', letter], 2),
    }
}

#[inline(always)]
fn code_unit(out: &mut Out, unit: u16) -> Result<(), NoMemory> {
    out.within::<6>(|mut room| {
        room.put(*b"\\u", 2);
        room.put(HEX[usize::from(unit >> 8)], 2);
        room.put(HEX[usize::from(unit & 0xff)], 2);
        room
    })
}

/// What the host makes of the bytes from one that is beyond ASCII.
#[derive(Clone, Copy)]
enum Sequence {
    /// A character of this many bytes.
    Whole(usize),
    /// This many bytes that each stand for themselves.
    Broken(usize),
    /// The text ends before the length that the first byte promises, so that byte is left out.
    CutOff,
}

impl Sequence {
    #[inline(always)]
    fn len(self) -> usize {
        match self {
            Self::Whole(len) | Self::Broken(len) => len,
            Self::CutOff => 1,
        }
    }
}

/// Escapes the sequence that `rest` starts with. An overlong one counts as its character.
#[inline(always)]
fn escape_sequence(out: &mut Out, rest: &[u8]) -> Result<Sequence, NoMemory> {
    let bits = |byte: u8| u16::from(byte & 0x3f);
    match *rest {
        [a @ 0xe0..=0xef, b @ 0x80..=0xbf, c @ 0x80..=0xbf, ..] if a != 0xed || b < 0xa0 => {
            code_unit(out, bits(a) << 12 | bits(b) << 6 | bits(c)).map(|()| Sequence::Whole(3))
        }
        [a @ 0xc0..=0xdf, b @ 0x80..=0xbf, ..] => {
            code_unit(out, bits(a) << 6 | bits(b)).map(|()| Sequence::Whole(2))
        }
        _ => out.by_copy(|out| escape_rare_sequence(out, rest)),
    }
}

#[inline(never)]
fn escape_rare_sequence(out: &mut Out, rest: &[u8]) -> Result<Sequence, NoMemory> {
    let promised = rest[0].leading_ones().clamp(1, 6) as usize;
    let Some([first, following @ ..]) = rest.get(..promised) else {
        return Ok(Sequence::CutOff);
    };
    let continuing = following.iter().take_while(|byte| *byte & 0xc0 == 0x80).count();
    if (promised, continuing) == (4, 3) {
        let add = |code, byte: &u8| code << 6 | u32::from(byte & 0x3f);
        if let Some(character) = char::from_u32(following.iter().fold((first & 7).into(), add)) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                code_unit(out, *unit)?;
            }
            return Ok(Sequence::Whole(4));
        }
    }
    // The byte that shows the sequence to be wrong is no part of it.
    let broken = if let 2..=4 = promised { (1 + continuing).min(promised - 1) } else { 1 };
    for &byte in &rest[..broken] {
        let fragment = char::from_u32(FRAGMENTS | u32::from(byte)).unwrap_or_default();
        out.extend(fragment.encode_utf8(&mut [0; 4]).as_bytes())?;
    }
    Ok(Sequence::Broken(broken))
}

/// A host built with `FLB_SIMD` copies a block in which only DEL needs escaping. After any other
/// block it takes as many characters one by one, so a DEL's fate depends on all that is before it.
#[cold]
fn in_host_blocks(out: &mut Out, mut rest: &[u8], escape: bool) -> Result<(), NoMemory> {
    let is_copied = |byte: &u8| (b' '..=DEL).contains(byte) && !b"\"\\".contains(byte);
    // The characters that are still to be taken one by one.
    let mut singly = 0;
    while let Some(&byte) = rest.first() {
        if singly == 0 {
            if let Some(block) = rest.get(..HOST_BLOCK).filter(|block| block.iter().all(is_copied))
            {
                out.extend(block)?;
                rest = &rest[HOST_BLOCK..];
                continue;
            }
            singly = HOST_BLOCK;
        }
        singly -= 1;
        let mut taken = 1;
        if is_copied(&byte) && byte != DEL {
            out.push(byte)?;
        } else if byte.is_ascii() {
            escape_ascii(out, byte)?;
        } else if escape {
            let sequence = escape_sequence(out, rest)?;
            taken = sequence.len();
            match sequence {
                Sequence::Whole(_) => {}
                Sequence::Broken(len) => singly = HOST_BLOCK - 1 - len,
                Sequence::CutOff => singly = 0,
            }
        } else {
            match rest.get(..byte.leading_ones() as usize).filter(|it| str::from_utf8(it).is_ok()) {
                Some(character) => {
                    taken = character.len();
                    out.extend(character)?;
                }
                None => out.extend(REPLACEMENT)?,
            }
        }
        rest = &rest[taken..];
    }
    Ok(())
}
