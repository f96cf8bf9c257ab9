//! The rules in `docs/encoding.md`, written as plainly as can be, with the C library's `printf`.

use std::ffi::CStr;

use flb_output_split::encode::Json;
use flb_output_split::internal::{Reader, Token};

pub fn float(number: f64, json: Json) -> String {
    let limit = 2f64.powi(63);
    let fits =
        -limit <= number && (number < limit || number == limit && !cfg!(target_arch = "x86_64"));
    let format = match () {
        () if number.is_nan() && json.nan_to_null => return "null".into(),
        () if fits && number.fract() == 0.0 => c"%.1f",
        () => c"%.16g",
    };
    let mut text = [0u8; 32];
    unsafe { libc::snprintf(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), number) };
    CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into()
}

pub fn calendar(seconds: i64, format: &CStr) -> String {
    let mut text = [0u8; 64];
    unsafe {
        let mut parts = std::mem::zeroed();
        libc::gmtime_r(&seconds, &mut parts);
        libc::strftime(text.as_mut_ptr().cast(), text.len(), format.as_ptr(), &parts);
    }
    CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap().into()
}

fn units(character: char) -> String {
    character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect()
}

/// What the bytes at the start of `text` become, and how many they are.
fn piece(text: &[u8], json: Json) -> (String, usize) {
    if text[0].is_ascii() {
        let standard = serde_json::to_string(&char::from(text[0])).unwrap();
        return (standard[1..standard.len() - 1].replace('\x7f', r"\u007f"), 1);
    }
    let promised = (text[0].leading_ones() as usize).min(6);
    let sequence = text.get(..promised);
    if !json.escape_unicode {
        let valid = sequence.and_then(|it| str::from_utf8(it).ok());
        return valid.map_or(("\u{fffd}".into(), 1), |it| (it.into(), promised));
    }
    let Some(sequence) = sequence else { return (String::new(), 1) };
    let (mut code, mut taken) = (u32::from(text[0]) & (0x7f >> promised), 1);
    while (2..=4).contains(&promised) && sequence[taken] >> 6 == 2 {
        code = code << 6 | u32::from(sequence[taken] & 0x3f);
        if taken + 1 == promised {
            match char::from_u32(code) {
                Some(character) => return (units(character), promised),
                None => break,
            }
        }
        taken += 1;
    }
    let fragment = |byte: &u8| char::from_u32(0xe000 + u32::from(*byte)).unwrap();
    (sequence[..taken].iter().map(fragment).collect(), taken)
}

/// As a host without `FLB_SIMD` writes it.
pub fn value(reader: &mut Reader, json: Json) -> String {
    match reader.token().unwrap() {
        Token::Nil => "null".into(),
        Token::Bool(value) => value.to_string(),
        Token::Uint(number) => number.to_string(),
        Token::Int(number) => number.to_string(),
        Token::F32(number) => float(number.into(), json),
        Token::F64(number) => float(number, json),
        Token::Str(mut text) | Token::Bin(mut text) => {
            let mut escaped = String::new();
            while !text.is_empty() {
                let (more, taken) = piece(text, json);
                (escaped, text) = (escaped + &more, &text[taken..]);
            }
            format!("\"{escaped}\"")
        }
        Token::Ext(_, data) => {
            let bytes = data.iter().map(|byte| format!("\\x{:02x}", i32::from(*byte as i8)));
            format!("\"{}\"", bytes.collect::<String>())
        }
        Token::Array(items) => {
            format!("[{}]", (0..items).map(|_| value(reader, json)).collect::<Vec<_>>().join(","))
        }
        Token::Map(pairs) => {
            let mut members: Vec<(Token, String)> = Vec::new();
            for _ in 0..pairs {
                let key = { *reader }.token().unwrap();
                members.retain(|(other, _)| !matches!(key, Token::Str(_)) || *other != key);
                members.push((key, format!("{}:{}", value(reader, json), value(reader, json))));
            }
            format!("{{{}}}", members.into_iter().map(|it| it.1).collect::<Vec<_>>().join(","))
        }
    }
}
