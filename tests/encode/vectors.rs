//! What Fluent Bit writes for a few inputs. The differential fuzzer checks each against a real one.

/// Text, and what it becomes with `json.escape_unicode` on and off.
pub const TEXT: &[(&[u8], &str, &str)] = &[
    (b"", "", ""),
    (b"\"\\/\n\r\t\x08\x0c", r#"\"\\/\n\r\t\b\f"#, r#"\"\\/\n\r\t\b\f"#),
    (b"\0\x0b\x1f\x7f", r"\u0000\u000b\u001f\u007f", r"\u0000\u000b\u001f\u007f"),
    ("é日\u{ffff}🚀".as_bytes(), r"\u00e9\u65e5\uffff\ud83d\ude80", "é日\u{ffff}🚀"),
    // Stray and unfinished sequences.
    (b"a\x80\xbfb", "a\u{e080}\u{e0bf}b", "a\u{fffd}\u{fffd}b"),
    (b"\xe2\x82 z", "\u{e0e2}\u{e082} z", "\u{fffd}\u{fffd} z"),
    (b"\xc3\xc3\xa9", "\u{e0c3}\\u00e9", "\u{fffd}é"),
    (b"\xff12345", "\u{e0ff}12345", "\u{fffd}12345"),
    // Too near the end for the length that the first byte promises.
    (b"\xff1234", "1234", "\u{fffd}1234"),
    (b"caf\xe9", "caf", "caf\u{fffd}"),
    (b"\xf0\x9f\x9a", "\u{e09f}\u{e09a}", "\u{fffd}\u{fffd}\u{fffd}"),
    // Overlong, a surrogate, and past the last character.
    (b"\xc0\xa2", r"\u0022", "\u{fffd}\u{fffd}"),
    (b"\xf0\x80\x81\x81", r"\u0041", "\u{fffd}\u{fffd}\u{fffd}\u{fffd}"),
    (b"\xed\xa0\x80", "\u{e0ed}\u{e0a0}\u{e080}", "\u{fffd}\u{fffd}\u{fffd}"),
    (b"\xf4\x90\x80\x80", "\u{e0f4}\u{e090}\u{e080}\u{e080}", "\u{fffd}\u{fffd}\u{fffd}\u{fffd}"),
];

/// Text, and what it becomes in a host built with `FLB_SIMD`.
pub const DEL_IN_BLOCKS: &[(&[u8], &str)] = &[
    (b"\x7f23456789012345", r"\u007f23456789012345"),
    (b"\x7f234567890123456\x7f", "\x7f234567890123456\\u007f"),
    (b"\x7f23456789012345\n\x7f234567890123456", "\\u007f23456789012345\\n\x7f234567890123456"),
    // After a block that is not plain, 16 characters are taken singly, and not 16 bytes.
    (
        b"\xc3\xa923456789012345\x7f\x7f234567890123456",
        "\\u00e923456789012345\\u007f\x7f234567890123456",
    ),
    // A broken sequence starts that count again, from its own length.
    (
        b"12\x803456789012345\x7f\x7f234567890123456",
        "12\u{e080}3456789012345\\u007f\x7f234567890123456",
    ),
];

pub const FLOATS: &[(f64, &str)] = &[
    (0.0, "0.0"),
    (-0.0, "-0.0"),
    (1e18, "1000000000000000000.0"),
    (-9223372036854775808.0, "-9223372036854775808.0"),
    (1e19, "1e+19"),
    (0.1, "0.1"),
    (0.1 + 0.2, "0.3"),
    (0.1f32 as f64, "0.1000000014901161"),
    (0.0001, "0.0001"),
    (-0.00001, "-1e-05"),
    (1700000000.1234567, "1700000000.123457"),
    // Ties go to the even digit.
    (2251799813685248.0 + 0.5, "2251799813685248"),
    (2251799813685249.0 + 0.5, "2251799813685250"),
    (f64::MAX, "1.797693134862316e+308"),
    (5e-324, "4.940656458412465e-324"),
    (f64::NEG_INFINITY, "-inf"),
    (f64::from_bits(0x7ff8 << 48), "nan"),
    (f64::from_bits(0xfff8 << 48), "-nan"),
];

pub const VALUES: &[(&[u8], &str)] = &[
    (b"\x95\xc0\xc2\xc3\x90\x80", "[null,false,true,[],{}]"),
    (b"\x92\xd0\x05\xd3\x80\0\0\0\0\0\0\0", "[5,-9223372036854775808]"),
    (b"\xc4\x02a\n", r#""a\n""#),
    (b"\xd5\x07\x01\xfe", r#""\x01\xfffffffe""#),
    // The last of a repeated key counts, in its own place.
    (b"\x84\xa1a\x01\xa1b\x02\xa1a\x03\xa1c\x04", r#"{"b":2,"a":3,"c":4}"#),
    (b"\x82\xa1a\x81\xa1a\x01\xa1b\x82\xa1a\x02\xa1a\x03", r#"{"a":{"a":1},"b":{"a":3}}"#),
    // Other keys are written as they are, and never count as repeated.
    (
        b"\x85\x01\x02\x01\x03\xc4\x01a\x04\xa1a\x05\x91\xc0\x06",
        r#"{1:2,1:3,"a":4,"a":5,[null]:6}"#,
    ),
    (b"\x01\x02", "1"),
];

/// Chunks, and their records as lines with the date in seconds under `t`.
pub const CHUNKS: &[(&[u8], &str)] = &[
    (b"\x92\x01\x80\x92\x92\x02\x80\x81\xa1a\xc0", "{\"t\":1}\n{\"t\":2,\"a\":null}\n"),
    (b"\x92\x01\x82\xa1a\x01\xa1t\xa0", "{\"a\":1,\"t\":\"\"}\n"),
    (b"\x92\x92\x01\x81\xa1m\x02\x80", "{\"t\":1,\"__internal__\":{\"log_metadata\":{\"m\":2}}}\n"),
    (b"\x92\x92\x01\x81\xa1m\x02\x81\xac__internal__\x03", "{\"t\":1,\"__internal__\":3}\n"),
    // A group's attributes go with each of its records, and its metadata with none.
    (
        b"\x92\x92\xd7\0\xff\xff\xff\xff\0\0\0\0\x81\xa1m\x01\x81\xa1g\x02\x92\x01\x80\
          \x92\xd7\0\xff\xff\xff\xfe\0\0\0\0\x80\x92\x02\x80",
        "{\"t\":1,\"__internal__\":{\"group_attributes\":{\"g\":2},\"log_metadata\":{}}}\n{\"t\":2}\n",
    ),
    (
        b"\x92\xd7\0\xff\xff\xff\xff\0\0\0\0\x80\x92\x01\x80\x92\x92\x02\x81\xa1m\x01\x80",
        "{\"t\":1}\n{\"t\":2,\"__internal__\":{\"group_attributes\":{},\"log_metadata\":{\"m\":1}}}\n",
    ),
    // A time of -5 seconds is skipped. A body that is no map, or is cut off, ends the chunk.
    (b"\x92\xcb\xc0\x14\0\0\0\0\0\0\x80\x92\x01\x80", "{\"t\":1}\n"),
    (b"\x92\x01\x80\x92\x02\x90\x92\x03\x80", "{\"t\":1}\n"),
    (b"\x92\x01\x80\x92\x02\x82\xa1a\x01\xa1b", "{\"t\":1}\n"),
];

pub fn string(text: &[u8]) -> Vec<u8> {
    // The nil keeps a host that reads past the text from finding more.
    [&[0xdb], &(text.len() as u32).to_be_bytes()[..], text, &[0xc0]].concat()
}

pub fn float(number: f64) -> Vec<u8> {
    [&[0xcb], &number.to_be_bytes()[..]].concat()
}

/// Each value above: its msgpack, whether Unicode is escaped, and its JSON.
pub fn values(simd: bool) -> Vec<(Vec<u8>, bool, String)> {
    let quoted = |text: &[u8], escape, json: &str| (string(text), escape, format!("\"{json}\""));
    let text =
        TEXT.iter().flat_map(|(text, on, off)| [quoted(text, true, on), quoted(text, false, off)]);
    let del = DEL_IN_BLOCKS.iter().map(|(text, json)| {
        quoted(text, true, &json.replace('\x7f', if simd { "\x7f" } else { r"\u007f" }))
    });
    let floats = FLOATS.iter().map(|(number, json)| (float(*number), true, json.to_string()));
    let others = VALUES.iter().map(|(value, json)| (value.to_vec(), true, json.to_string()));
    text.chain(del).chain(floats).chain(others).collect()
}
