//! Messages that are not decoded yet. Those of one pull share a buffer, because several small
//! allocations for each would cost more than decoding it.

use std::collections::{BTreeMap, VecDeque};

use super::leases::Id;
use super::message::Message;

struct Entry {
    id: Id,
    /// The bytes of its data, its id and its time, which follow each other in its pull's text.
    lengths: [usize; 3],
    attributes: BTreeMap<String, String>,
    size: usize,
}

#[derive(Default)]
pub struct Waiting {
    entries: VecDeque<Entry>,
    texts: VecDeque<String>,
    /// How much of the first text has been taken.
    taken: usize,
    size: usize,
}

impl Waiting {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The bytes of their data and attributes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub fn extend(&mut self, ids: impl Iterator<Item = Id>, messages: Vec<Message>) {
        let lengths = |each: &Message| {
            [&each.data, &each.message_id, &each.publish_time].map(|text| text.len())
        };
        let mut text = String::with_capacity(messages.iter().flat_map(lengths).sum());
        for (id, message) in ids.zip(messages) {
            text.extend([&*message.data, &message.message_id, &message.publish_time]);
            let (lengths, size) = (lengths(&message), message.size());
            self.size += size;
            self.entries.push_back(Entry { id, lengths, attributes: message.attributes, size });
        }
        if !text.is_empty() {
            self.texts.push_back(text);
        }
    }

    pub fn pop(&mut self) -> Option<(Id, Message<'_>)> {
        if self.texts.front().is_some_and(|text| text.len() == self.taken) {
            self.texts.pop_front();
            self.taken = 0;
        }
        let Entry { id, lengths, attributes, size } = self.entries.pop_front()?;
        self.size -= size;
        let text = self.texts.front().map_or("", String::as_str);
        let [data, message_id, publish_time] = lengths.map(|length| {
            self.taken += length;
            text[self.taken - length..self.taken].into()
        });
        Some((id, Message { data, attributes, message_id, publish_time }))
    }

    /// Empties it, and returns the messages' numbers.
    pub fn clear(&mut self) -> impl Iterator<Item = Id> + use<> {
        std::mem::take(self).entries.into_iter().map(|entry| entry.id)
    }
}
