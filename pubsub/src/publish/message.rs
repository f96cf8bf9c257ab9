//! One record as the data and attributes of a message.

use crate::config::output::Config;
use crate::google::limits;
use crate::json::{self, Transcoder};
use crate::time::{self, Time};
use crate::wire;
use flb_output_split::internal::Reader;

/// The attributes of a message.
#[derive(Clone, Default)]
pub struct Attributes {
    /// The members of their JSON object, with its opening brace; empty when there are none.
    pub json: Vec<u8>,
    /// The bytes that Pub/Sub counts for them.
    pub size: usize,
}

impl Attributes {
    pub fn add(&mut self, name: &str, value: &str) {
        if self.json.is_empty() {
            self.json.push(b'{');
        }
        json::write_name(&mut self.json, name);
        json::write(&mut self.json, value);
        self.size += name.len() + value.len();
    }
}

/// Renders the records of one chunk, one at a time, into the same buffers.
pub struct Renderer<'a> {
    config: &'a Config,
    tag: &'a str,
    /// The fields that are given the tag.
    tag_fields: Vec<&'a str>,
    /// The fields that the current record's JSON leaves out.
    omitted: Vec<&'a str>,
    transcoder: Transcoder,
    /// What every message of the chunk carries.
    pub shared: Attributes,
    pub attributes: Attributes,
    pub data: Vec<u8>,
}

impl<'a> Renderer<'a> {
    pub fn new(config: &'a Config, tag: &'a str) -> Self {
        let mut shared = Attributes::default();
        let mut tag_fields = Vec::from_iter(config.tag_key.as_deref());
        match config.tag_attribute.as_deref() {
            Some(name) if tag.len() <= limits::ATTRIBUTE_VALUE_SIZE => shared.add(name, tag),
            Some(name) if tag_fields.is_empty() => tag_fields.push(name),
            _ => {}
        }
        Self {
            config,
            tag,
            tag_fields,
            omitted: Vec::new(),
            transcoder: Transcoder::default(),
            shared,
            attributes: Attributes::default(),
            data: Vec::new(),
        }
    }

    /// Renders the body at `reader` and moves past it.
    pub fn render(&mut self, time: Time, reader: &mut Reader) -> Option<()> {
        self.data.clear();
        self.omitted.clear();
        self.omitted.extend(self.tag_fields.iter().copied().chain(self.config.time_key.as_deref()));
        let complete = self.take_attributes(*reader);
        let raw = self.config.message_key.as_ref().and_then(|key| reader.field(key));
        match raw {
            // A value that could not become an attribute needs the whole record to carry it.
            Some(field) if complete => {
                reader.value()?;
                self.write_raw(field)
            }
            _ => self.write_record(time, reader),
        }
    }

    /// Moves fields into attributes. Returns false if one has to stay in the record.
    fn take_attributes(&mut self, body: Reader) -> bool {
        self.attributes.json.clone_from(&self.shared.json);
        self.attributes.size = self.shared.size;
        let mut complete = true;
        for name in &self.config.attribute_keys {
            let Some(field) = body.field(name) else {
                continue;
            };
            match json::scalar_text(field) {
                Some(value) if value.len() <= limits::ATTRIBUTE_VALUE_SIZE => {
                    self.attributes.add(name, &value);
                    self.omitted.push(name);
                }
                _ => complete = false,
            }
        }
        complete
    }

    fn write_raw(&mut self, mut field: Reader) -> Option<()> {
        match field.text() {
            Some(text) => self.data.extend_from_slice(text),
            None => self.transcoder.write_value(&mut self.data, &mut field)?,
        }
        // A reader drops one newline, and Pub/Sub refuses an empty message.
        if self.config.compress_batches || self.data.is_empty() {
            self.data.push(b'\n');
        } else if self.data.ends_with(b"\n") {
            self.attributes.add(wire::VERBATIM_ATTRIBUTE, "keep");
        }
        Some(())
    }

    fn write_record(&mut self, time: Time, reader: &mut Reader) -> Option<()> {
        let out = &mut self.data;
        out.push(b'{');
        for _ in 0..reader.map()? {
            if self.omitted.iter().any(|name| reader.text() == Some(name.as_bytes())) {
                reader.value()?;
                reader.value()?;
            } else {
                json::separate(out);
                json::write_key(out, reader)?;
                self.transcoder.write_value(out, reader)?;
            }
        }
        for name in &self.tag_fields {
            json::write_name(out, name);
            json::write(out, self.tag);
        }
        if let Some(name) = &self.config.time_key {
            json::write_name(out, name);
            out.extend_from_slice(time::to_json(time, self.config.time_format).as_bytes());
        }
        out.extend_from_slice(b"}\n");
        Some(())
    }
}
