//! Decoded records, gathered by tag so that Fluent Bit takes many at a time.

use std::collections::{HashMap, VecDeque};

use super::leases::Id;

/// Only a single record makes a larger parcel. Fluent Bit checks its memory limit between parcels.
pub const FULL: usize = 512 * 1024;

/// Records that share a tag.
#[derive(Default)]
pub struct Parcel {
    /// Their tag, unless it is the input's own.
    pub tag: Option<String>,
    /// The records, as Fluent Bit stores them.
    pub data: Vec<u8>,
    /// How many there are.
    pub records: usize,
    /// The messages that they came in.
    pub(crate) messages: Vec<Id>,
    /// Whether one of those has records in another parcel too.
    pub(crate) divided: bool,
}

/// Parcels in the order of their first records.
#[derive(Default)]
pub struct Parcels {
    list: Vec<Parcel>,
    /// The index of each tag's latest parcel. No tag is empty, so that stands for none.
    latest: HashMap<String, usize>,
    /// The message whose records are being added, and the parcels that have any.
    message: Id,
    parts: Vec<usize>,
}

impl Parcels {
    /// Names the message that the next records come from.
    pub(crate) fn begin(&mut self, message: Id) {
        self.message = message;
        self.parts.clear();
    }

    /// How many parcels have records of that message.
    pub(crate) fn parts(&self) -> usize {
        self.parts.len()
    }

    pub(crate) fn add(&mut self, tag: Option<&str>, data: &[u8], records: usize) {
        let index = match self.list.last() {
            Some(last) if last.tag.as_deref() == tag => Some(self.list.len() - 1),
            _ => self.latest.get(tag.unwrap_or_default()).copied(),
        };
        let with_room = index.filter(|index| self.list[*index].data.len() + data.len() <= FULL);
        let index = with_room.unwrap_or_else(|| {
            self.latest.insert(tag.unwrap_or_default().to_owned(), self.list.len());
            self.list.push(Parcel { tag: tag.map(str::to_owned), ..Parcel::default() });
            self.list.len() - 1
        });
        let parcel = &mut self.list[index];
        parcel.data.extend_from_slice(data);
        parcel.records += records;
        if parcel.messages.last() != Some(&self.message) {
            parcel.messages.push(self.message);
            if let Some(&first) = self.parts.first() {
                parcel.divided = true;
                self.list[first].divided = true;
            }
            self.parts.push(index);
        }
    }

    /// Ends the gathering.
    pub fn finish(self) -> VecDeque<Parcel> {
        self.list.into()
    }
}
