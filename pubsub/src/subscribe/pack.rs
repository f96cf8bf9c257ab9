//! From a JSON object to a msgpack map, in one pass.

use std::fmt::Display;

use jiter::{Jiter, Peek};
use rmp::encode;

use crate::config::input::Decoding;
use crate::msgpack::{self, Container};
use crate::time::{self, Time};

/// How deep a body may nest. Fluent Bit reads 64 levels, of which the record itself is one, and
/// gives up on the rest of a chunk at a record that is deeper. What lies deeper stays JSON text.
pub const MAX_DEPTH: usize = 63;

/// Appends the object in `text` to `out`. A readable time in `time_key` is returned instead of
/// being appended. An error never quotes the text.
pub fn object(
    text: &[u8],
    config: &Decoding,
    scratch: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> Result<Option<Time>, String> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let json = Jiter::with_tape(text, std::mem::take(scratch)).with_allow_inf_nan();
    let mut packer = Packer { json, out, latest_second: config.latest_second };
    if packer.json.peek() != Ok(Peek::Object) {
        return Err("it is not a JSON object".to_owned());
    }
    let time = packer.map(1, config.time_key.as_deref())?;
    packer.json.finish().map_err(unusable)?;
    *scratch = packer.json.into_tape();
    Ok(time)
}

#[cold]
fn unusable(why: impl Display) -> String {
    format!("it is not usable JSON: {why}")
}

/// Each method appends the value that comes next. `level` counts the containers around a value
/// and the value itself.
struct Packer<'a> {
    json: Jiter<'a>,
    out: &'a mut Vec<u8>,
    latest_second: u64,
}

impl Packer<'_> {
    fn value(&mut self, kind: Peek, level: usize) -> Result<(), String> {
        let Self { json, out, .. } = self;
        match kind {
            Peek::String => {
                msgpack::write_text(out, json.known_str().map_err(unusable)?.as_bytes())
            }
            Peek::Null => {
                json.known_null().map_err(unusable)?;
                msgpack::write(out, |out, ()| encode::write_nil(out), ());
            }
            Peek::True | Peek::False => {
                msgpack::write(out, encode::write_bool, json.known_bool(kind).map_err(unusable)?);
            }
            Peek::Array | Peek::Object if level > MAX_DEPTH => {
                let start = json.current_index();
                json.known_skip(kind).map_err(unusable)?;
                msgpack::write_text(out, json.slice_to_current(start));
            }
            Peek::Array => self.array(level)?,
            Peek::Object => drop(self.map(level, None)?),
            _ => {
                let digits = json.known_number_bytes(kind).map_err(unusable)?;
                if write_number(out, digits).is_none() {
                    msgpack::write_text(out, digits);
                }
            }
        }
        Ok(())
    }

    fn array(&mut self, level: usize) -> Result<(), String> {
        let container = Container::open(self.out);
        let mut items = 0;
        let mut next = self.json.known_array();
        while let Some(kind) = next.map_err(unusable)? {
            self.value(kind, level + 1)?;
            items += 1;
            next = self.json.array_step();
        }
        container.close_array(self.out, items);
        Ok(())
    }

    fn map(&mut self, level: usize, time_key: Option<&str>) -> Result<Option<Time>, String> {
        let container = Container::open(self.out);
        let (mut pairs, mut found) = (0, None);
        let mut next = self.json.known_object();
        while let Some(key) = next.map_err(unusable)? {
            let (is_time, pair_start) = (time_key == Some(key), self.out.len());
            msgpack::write_text(self.out, key.as_bytes());
            let kind = self.json.peek().map_err(unusable)?;
            let value_start = self.json.current_index();
            self.value(kind, level + 1)?;

            let text = is_time.then(|| str::from_utf8(self.json.slice_to_current(value_start)));
            match text
                .and_then(|text| time::parse(text.ok()?.trim_matches('"'), self.latest_second))
            {
                Some(time) => {
                    found = Some(time);
                    self.out.truncate(pair_start);
                }
                None => pairs += 1,
            }
            next = self.json.next_key();
        }
        container.close_map(self.out, pairs);
        Ok(found)
    }
}

/// A whole number that needs more than 64 bits becomes a float. Returns `None` for what no finite
/// float holds, such as Fluentd's `NaN` and `Infinity`: as floats, Fluent Bit's outputs would write
/// them in a way that is not JSON, and the destination would refuse the whole request.
fn write_number(out: &mut Vec<u8>, digits: &[u8]) -> Option<()> {
    let text = str::from_utf8(digits).ok()?;
    if let Ok(number) = text.parse() {
        msgpack::write(out, encode::write_uint, number);
    } else if let Ok(number) = text.parse() {
        msgpack::write(out, encode::write_sint, number);
    } else {
        let number = text.parse().ok().filter(|number: &f64| number.is_finite())?;
        msgpack::write(out, encode::write_f64, number);
    }
    Some(())
}
