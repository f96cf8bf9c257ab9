//! From a message, plain or compressed, to Fluent Bit's records.

use std::ops::Range;

use base64::Engine;

use super::message::Message;
use super::pack;
use super::parcels::{self, Parcels};
use crate::config::input::{Decoding, Format};
use crate::config::{Error, Settings};
use crate::msgpack::{self, Container, RECORD_HEAD};
use crate::time::{self, Time};
use crate::wire;
use flb_output_split::internal::Reader;

/// The most that a message's records may take once attributes are merged into each.
const MAX_DECODED: usize = 4 * wire::MAX_INFLATED;
/// The longest tag that a message may ask for.
const MAX_TAG: usize = 1024;

/// A Fluent Bit parser.
pub trait Parser {
    /// Appends the fields of `text` to `map` as msgpack and returns their time, which is zero if
    /// they have none. Returns `None` if the text does not match.
    fn parse(&self, text: &[u8], map: &mut Vec<u8>) -> Option<Time>;
}

/// What became of a message.
pub struct Verdict {
    /// Whether it is to be acknowledged once its records have been delivered.
    pub acknowledge: bool,
    /// What was wrong with it, in words that hold none of its content.
    pub fault: Option<String>,
    /// The bytes that were read and written, as a measure of the time taken.
    pub work: usize,
}

/// Decodes messages one at a time, into the same buffers.
pub struct Decoder {
    config: Decoding,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    data: Vec<u8>,
    inflated: Vec<u8>,
    staged: Staged,
}

/// The records of the current message, which are only handed on once all have been read.
#[derive(Default)]
struct Staged {
    scratch: Vec<u8>,
    map: Vec<u8>,
    data: Vec<u8>,
    tags: String,
    runs: Vec<Run>,
}

/// Records in a row that share a tag, by where that and their data are staged.
struct Run {
    tag: Option<Range<usize>>,
    data: Range<usize>,
    records: usize,
}

/// What the records of one message share.
struct Context<'a> {
    config: &'a Decoding,
    parser: &'a dyn Parser,
    attributes: Vec<(&'a str, &'a str)>,
    tag: Option<&'a str>,
    /// Whether a final newline belongs to the text.
    verbatim: bool,
    publish_time: &'a str,
    time: Option<Time>,
}

impl Decoder {
    /// Reads the keys that concern decoding.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        Ok(Self { config: Decoding::new(settings)?, buffers: Buffers::default() })
    }

    /// Adds the records of `message` to `parcels`. With `parse_error_action exception` that is all
    /// of them or none, because a message that is not acknowledged comes again. `warning` skips
    /// records that do not parse, but never a batch that cannot be opened.
    pub fn decode(
        &mut self,
        message: &Message,
        parser: &dyn Parser,
        parcels: &mut Parcels,
    ) -> Verdict {
        let result = self.stage(message, parser);
        let Buffers { data, inflated, staged } = &self.buffers;
        if result.is_ok() {
            for run in &staged.runs {
                parcels.add(run.tag(&staged.tags), &staged.data[run.data.clone()], run.records);
            }
        }
        let work = data.len() + inflated.len() + staged.data.len();
        if work > wire::MAX_INFLATED / 4 {
            self.buffers = Buffers::default();
        }
        Verdict { acknowledge: result.is_ok(), fault: result.unwrap_or_else(Some), work }
    }

    /// Fails if the message gives no records. Otherwise describes any that were skipped.
    fn stage(&mut self, message: &Message, parser: &dyn Parser) -> Result<Option<String>, String> {
        let config = &self.config;
        let Buffers { data, inflated, staged } = &mut self.buffers;
        data.clear();
        inflated.clear();
        staged.data.clear();
        staged.tags.clear();
        staged.runs.clear();

        let attribute = |name: &String| message.attributes.get_key_value(name);
        let mut context = Context {
            config,
            parser,
            attributes: (config.attribute_keys.iter().filter_map(attribute))
                .map(|(name, value)| (name.as_str(), value.as_str()))
                .collect(),
            tag: (config.tag_attribute.as_ref().and_then(attribute))
                .and_then(|(_, value)| usable_tag(value.as_bytes())),
            verbatim: message.attributes.contains_key(wire::VERBATIM_ATTRIBUTE),
            publish_time: &message.publish_time,
            time: None,
        };
        (wire::BASE64.decode_vec(&*message.data, data)).map_err(|_| "its data is not base64")?;
        match message.attributes.get(wire::ALGORITHM_ATTRIBUTE).map(String::as_str) {
            None => match staged.add(data, &mut context) {
                Err(why) if config.skip_unreadable => Ok(Some(why)),
                result => result.map(|()| None),
            },
            Some(wire::ZLIB) => match wire::inflate(data, inflated) {
                Some(..=wire::MAX_INFLATED) => staged.add_batch(inflated, &mut context),
                Some(_) => Err(format!("it inflates past {} bytes", wire::MAX_INFLATED)),
                None => Err("its zlib data is corrupt".to_owned()),
            },
            Some(_) => Err(format!("its {} is not '{}'", wire::ALGORITHM_ATTRIBUTE, wire::ZLIB)),
        }
    }
}

impl Staged {
    fn add_batch(&mut self, batch: &[u8], context: &mut Context) -> Result<Option<String>, String> {
        let separators = memchr::memchr_iter(wire::SEPARATOR, batch);
        if batch.len() >= wire::MAX_RECORDS && separators.clone().count() >= wire::MAX_RECORDS {
            return Err(format!("it holds more than {} records", wire::MAX_RECORDS));
        }
        let (mut start, mut skipped, mut first_fault) = (0, 0, None);
        for (index, end) in separators.chain([batch.len()]).enumerate() {
            let text = &batch[start..end];
            start = end + 1;
            if text.is_empty() {
                continue;
            }
            let staged = self.data.len();
            if let Err(why) = self.add(text, context) {
                self.data.truncate(staged);
                let fault =
                    first_fault.get_or_insert_with(|| format!("record {}: {why}", index + 1));
                if !context.config.skip_unreadable {
                    return Err(fault.clone());
                }
                skipped += 1;
            }
            if self.data.len() > MAX_DECODED {
                return Err(format!("its records take more than {MAX_DECODED} bytes"));
            }
        }
        Ok(first_fault.map(|fault| format!("{skipped} of its records, first {fault}")))
    }

    fn add(&mut self, text: &[u8], context: &mut Context) -> Result<(), String> {
        let Self { scratch, map, data, tags, runs } = self;
        let start = data.len();
        data.extend_from_slice(&[0; RECORD_HEAD]);
        let (time, tag) = if context.config.tag_key.is_none() && context.attributes.is_empty() {
            (read_map(text, context, scratch, data)?, context.tag)
        } else {
            map.clear();
            (read_map(text, context, scratch, map)?, write_body(map, context, data)?)
        };
        let head = msgpack::record_head(time.unwrap_or_else(|| context.publish_time()));
        data[start..start + RECORD_HEAD].copy_from_slice(&head);

        match runs.last_mut() {
            Some(run) if run.tag(tags) == tag && data.len() - run.data.start <= parcels::FULL => {
                run.data.end = data.len();
                run.records += 1;
            }
            _ => {
                let tag = tag.map(|tag| {
                    tags.push_str(tag);
                    tags.len() - tag.len()..tags.len()
                });
                runs.push(Run { tag, data: start..data.len(), records: 1 });
            }
        }
        Ok(())
    }
}

impl Run {
    fn tag<'a>(&self, tags: &'a str) -> Option<&'a str> {
        self.tag.clone().map(|tag| &tags[tag])
    }
}

impl Context<'_> {
    fn publish_time(&mut self) -> Time {
        *self.time.get_or_insert_with(|| {
            time::rfc3339(self.publish_time)
                .filter(|time| time.as_secs() <= self.config.latest_second)
                .unwrap_or_else(time::now)
        })
    }
}

/// Appends the fields of one record to `out` as a map, and returns its time if it has one.
fn read_map(
    text: &[u8],
    context: &Context,
    scratch: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> Result<Option<Time>, String> {
    let Context { config, parser, .. } = context;
    let line = text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(text);
    let start = out.len();
    match config.format {
        Format::Json => {
            let mut pack = |text: &[u8]| {
                out.truncate(start);
                pack::object(text, config, scratch, out)
            };
            // Bytes that are not UTF-8 are rare, so only a failure pays to look for them.
            match pack(line) {
                Err(_) if str::from_utf8(line).is_err() => {
                    pack(String::from_utf8_lossy(line).as_bytes())
                }
                result => result,
            }
        }
        Format::Text => {
            msgpack::write(out, rmp::encode::write_map_len, 1);
            msgpack::write_text(out, config.message_key.as_bytes());
            let unframed = text.strip_suffix(b"\n").filter(|_| !context.verbatim);
            msgpack::write_text(out, unframed.unwrap_or(text));
            Ok(None)
        }
        Format::Parser => {
            let time = parser.parse(line, out).ok_or("it does not match the parser")?;
            let mut body = Reader(&out[start..]);
            if !body.is_nested_within(pack::MAX_DEPTH) || body.map().is_none() {
                return Err(format!("it is not a map of at most {} levels", pack::MAX_DEPTH));
            }
            Ok(Some(time).filter(|time| !time.is_zero() && time.as_secs() <= config.latest_second))
        }
    }
}

/// Appends `map` with the attributes merged in and the tag taken out, and returns the tag.
fn write_body<'a>(
    map: &'a [u8],
    context: &Context<'a>,
    out: &mut Vec<u8>,
) -> Result<Option<&'a str>, &'static str> {
    const MALFORMED: &str = "its fields are malformed";
    let tag_key = context.config.tag_key.as_ref().map(String::as_bytes);
    let mut tag = context.tag;
    let mut takes_tag = |name: Option<&[u8]>, value: Option<&'a [u8]>| {
        let found = value.filter(|_| name.is_some() && name == tag_key).and_then(usable_tag);
        found.map(|found| tag = Some(found)).is_some()
    };
    let mut reader = Reader(map);
    let container = Container::open(out);
    let mut pairs = 0;
    for _ in 0..reader.map().ok_or(MALFORMED)? {
        let (key, value) = reader.value().zip(reader.value()).ok_or(MALFORMED)?;
        let name = Reader(key).text();
        let replaced =
            context.attributes.iter().any(|(attribute, _)| name == Some(attribute.as_bytes()));
        if !replaced && !takes_tag(name, Reader(value).text()) {
            out.extend_from_slice(key);
            out.extend_from_slice(value);
            pairs += 1;
        }
    }
    for (name, value) in &context.attributes {
        if !takes_tag(Some(name.as_bytes()), Some(value.as_bytes())) {
            msgpack::write_text(out, name.as_bytes());
            msgpack::write_text(out, value.as_bytes());
            pairs += 1;
        }
    }
    container.close_map(out, pairs);
    Ok(tag)
}

fn usable_tag(text: &[u8]) -> Option<&str> {
    let usable = (1..=MAX_TAG).contains(&text.len()) && !text.iter().any(u8::is_ascii_control);
    std::str::from_utf8(text).ok().filter(|_| usable)
}
