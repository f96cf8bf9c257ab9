//! The JSON body of a publish request.

use base64::Engine;

use super::message::Attributes;
use crate::json;
use crate::wire;

const END: &[u8] = b"]}";

pub struct Envelope {
    body: Vec<u8>,
    messages: usize,
    /// The `orderingKey` member that every message ends with, if any.
    ordering: Vec<u8>,
}

impl Envelope {
    pub fn new(ordering_key: &str) -> Self {
        let mut ordering = Vec::new();
        if !ordering_key.is_empty() {
            json::write_name(&mut ordering, "orderingKey");
            json::write(&mut ordering, ordering_key);
        }
        Self { body: br#"{"messages":["#.to_vec(), messages: 0, ordering }
    }

    pub fn messages(&self) -> usize {
        self.messages
    }

    /// Adds a message, unless it is not the first and would take the body past `max_size`.
    pub fn add_within(&mut self, data: &[u8], attributes: &Attributes, max_size: usize) -> bool {
        let before = self.body.len();
        self.add(data, attributes);
        let fits = self.messages == 1 || self.body.len() + END.len() <= max_size;
        if !fits {
            self.body.truncate(before);
            self.messages -= 1;
        }
        fits
    }

    pub fn add(&mut self, data: &[u8], attributes: &Attributes) {
        let body = &mut self.body;
        json::separate(body);
        body.extend_from_slice(br#"{"data":""#);
        let start = body.len();
        body.resize(start + data.len().div_ceil(3) * 4, 0);
        // The slice has the exact length.
        let _ = wire::BASE64.encode_slice(data, &mut body[start..]);
        body.push(b'"');
        if !attributes.json.is_empty() {
            body.extend_from_slice(br#","attributes":"#);
            body.extend_from_slice(&attributes.json);
            body.push(b'}');
        }
        body.extend_from_slice(&self.ordering);
        body.push(b'}');
        self.messages += 1;
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.body.extend_from_slice(END);
        self.body
    }
}
