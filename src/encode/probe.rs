//! Finds out at start-up whether our encoders write what this host's do.
//!
//! Two things are learned from the host's bytes rather than asked of it: whether NaN becomes null,
//! which it keeps in a private global, and whether it scans text in blocks.

use std::ffi::CStr;

use super::date::Date;
use super::records::Layout;
use super::settings::Json;

/// Which of the host's functions a sample is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    /// One value as JSON.
    Value,
    /// A chunk as JSON.
    Records(Layout, Date),
    /// A chunk through the decoder, with each part of each record packed and printed again.
    Decoder,
}

/// Gives a sample to our function, set up as the [`Json`] says, or to the host's.
pub trait Sides {
    fn agree(&mut self, function: Function, sample: &[u8], json: Json) -> bool;
}

/// Each text is followed by a marker that is not plain ASCII, since hosts before v5.1 read on.
const TEXT: &[u8] = b"\x9a\
    \xa9\"\\/\n\r\t\x08\x0c\x00\
    \xd9\x32sixteen\x7f in a row \x1f and a lone \x7f in the last \x7fpart\
    \xd9\x29caf\xc3\xa9 \xe6\x97\xa5 \xf0\x9f\x9a\x80 and then a long\x7f plain end\
    \xb3\x80 \xc0\x80 \xe2\x28 \xed\xa0\x80 \xf4\x90\x80\x80 \xff.\
    \xd9\x2a\xe2\x82 after a broken one\x7f, a DEL\x7f moves on \xf0\x9f\
    \xa0\xc4\x02\x01\xfe\xd5\x05\x01\xfe\xc0\xc3";

const NUMBERS: &[u8] = b"\x9f\x00\xff\xcf\xff\xff\xff\xff\xff\xff\xff\xff\xd3\x80\0\0\0\0\0\0\0\
    \xca\x3d\xcc\xcc\xcd\xca\x80\0\0\0\xca\x5f\0\0\0\xca\xdf\0\0\0\xca\xff\x80\0\0\
    \xca\x7f\xc0\0\0\xca\xff\xc0\0\0\xca\x37\x27\xc5\xac\
    \xcb\x3f\xd3\x33\x33\x33\x33\x33\x34\xcb\x43\x41\xc3\x79\x37\xe0\x80\0\xcb\0\0\0\0\0\0\0\x01";

const MAPS: &[u8] = b"\x87\xa1a\x01\xa1b\x82\xa1a\x90\xa1a\x80\xa1a\x02\
    \xc4\x01b\xc2\x07\x01\x07\x02\x91\xc0\xc0";

/// Each form of time, a skipped record, metadata, a group, and fields that the host adds too.
const CHUNK: &[u8] = b"\x92\x92\xd7\0\x65\x53\xf1\0\x07\x5b\xcd\x15\x80\x81\xa3log\xa2\xc3\xa9\
    \x92\xce\x38\xbb\x0c\0\x82\xa4date\x01\xa1n\xd1\0\x05\
    \x92\xcb\x41\xd9\x54\xfc\x40\x20\0\0\x81\xa1f\xca\x3f\xc0\0\0\
    \x92\x92\xd7\0\x90\0\0\0\0\0\0\x01\x80\x80\
    \x92\x92\x01\x81\xa1m\x92\xc3\xc4\x01b\x81\xac__internal__\xc0\
    \x92\x92\xd7\0\xff\xff\xff\xff\0\0\0\0\x81\xa1g\x01\x81\xa1r\x81\xa1s\xff\
    \x92\x92\x02\x80\x81\xa1a\xd4\x01\x02\
    \x92\x92\x03\x81\xa1m\x02\x80\
    \x92\x92\xd7\0\xff\xff\xff\xfe\0\0\0\0\x80\x80\
    \x92\x04\x81\xa1z\x80";

/// The settings under which our bytes are the host's, or else the name of what differs.
pub fn probe(sides: &mut impl Sides, signed_seconds: bool) -> Result<Json, &'static CStr> {
    let mut agree = |function, sample, json| {
        [true, false]
            .into_iter()
            .all(|escape_unicode| sides.agree(function, sample, Json { escape_unicode, ..json }))
    };
    let json = Json { signed_seconds, ..Json::DEFAULT };
    let json = [true, false]
        .map(|simd| Json { simd, ..json })
        .into_iter()
        .find(|json| agree(Function::Value, TEXT, *json))
        .ok_or(c"text")?;
    let json = [false, true]
        .map(|nan_to_null| Json { nan_to_null, ..json })
        .into_iter()
        .find(|json| agree(Function::Value, NUMBERS, *json))
        .ok_or(c"numbers")?;

    let layouts = Layout::ALL.into_iter().cycle();
    let records = layouts.zip(Date::ALL).map(|(layout, date)| Function::Records(layout, date));
    let others = [(Function::Value, MAPS, c"maps"), (Function::Decoder, CHUNK, c"decoded records")];
    let mut checks = records.map(|function| (function, CHUNK, c"records")).chain(others);
    checks
        .find(|(function, sample, _)| !agree(*function, sample, json))
        .map_or(Ok(json), |it| Err(it.2))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::msgpack::Reader;

    /// Our own encoder under other settings, with a function that may have changed.
    struct Host(Json, Option<Function>);

    fn encode(function: Function, sample: &[u8], json: Json) -> Vec<u8> {
        let mut out = Vec::new();
        match function {
            Function::Value => json.value(sample, &mut out).unwrap(),
            Function::Records(layout, date) => {
                json.records(sample, layout, Some((b"date", date)), &mut out).unwrap();
            }
            Function::Decoder => {}
        }
        out
    }

    impl Sides for Host {
        fn agree(&mut self, function: Function, sample: &[u8], json: Json) -> bool {
            let own = Json { escape_unicode: json.escape_unicode, ..self.0 };
            self.1 != Some(function)
                && encode(function, sample, own) == encode(function, sample, json)
        }
    }

    #[test]
    fn the_samples_are_whole() {
        for sample in [TEXT, NUMBERS, MAPS] {
            assert_eq!(Reader(sample).value(), Some(sample));
        }
        assert_eq!(Json::DEFAULT.records(CHUNK, Layout::Lines, None, &mut Vec::new()), Ok(8));
    }

    #[test]
    fn it_learns_the_hosts_settings() {
        for bits in 0..8 {
            let [simd, nan_to_null, signed_seconds] = [1, 2, 4].map(|bit| bits & bit != 0);
            let json = Json { simd, nan_to_null, signed_seconds, ..Json::DEFAULT };
            assert_eq!(probe(&mut Host(json, None), signed_seconds), Ok(json));
            assert_eq!(probe(&mut Host(json, None), !signed_seconds), Err(c"records"));
        }
    }

    #[test]
    fn it_names_what_differs() {
        for (changed, name) in [
            (Function::Value, c"text"),
            (Function::Records(Layout::Stream, Date::EpochMs), c"records"),
            (Function::Decoder, c"decoded records"),
        ] {
            assert_eq!(probe(&mut Host(Json::DEFAULT, Some(changed)), false), Err(name));
        }
    }
}
