//! Writes a chunk's records as the `http` output does: each a map of its date, its group's
//! attributes and its metadata if it has any, and then its own fields.

use super::date::Date;
use super::keys::Map;
use super::out::{Error, Out};
use super::settings::Json;
use super::value::{Writer, expected_size};
use crate::chunk::{Header, Kind};
use crate::msgpack::{MAX_NESTING, Reader};

/// The levels that the host's decoder leaves for a body, inside the record's array.
const BODY_LEVELS: usize = MAX_NESTING - 1;
/// The same for metadata, which is inside the header's array too.
const METADATA_LEVELS: usize = MAX_NESTING - 2;

/// The values of the `http` output's `format`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `json`: one array.
    Array,
    /// `json_stream`: nothing between records.
    Stream,
    /// `json_lines`: a newline after each record.
    Lines,
}

impl Layout {
    /// In the order of Fluent Bit's `FLB_PACK_JSON_FORMAT_*`, which start at 1.
    pub const ALL: [Self; 3] = [Self::Array, Self::Stream, Self::Lines];
}

impl Json {
    /// Appends the records of `chunk` as `flb_pack_msgpack_to_json_format` writes them, each with
    /// its time under the key in `date`, if any. Returns how many there were: like the host, it
    /// stops at the first malformed one, and that is no error.
    pub fn records(
        self,
        chunk: &[u8],
        layout: Layout,
        date: Option<(&[u8], Date)>,
        buffer: &mut Vec<u8>,
    ) -> Result<usize, Error> {
        Out::append(buffer, |out| self.write_records(out, chunk, layout, date))
    }

    pub(crate) fn write_records(
        self,
        out: &mut Out,
        chunk: &[u8],
        layout: Layout,
        date: Option<(&[u8], Date)>,
    ) -> Result<usize, Error> {
        out.reserve(expected_size(chunk.len()))?;
        out.put([b'['], (layout == Layout::Array).into())?;
        let mut records = Records { writer: Writer::new(self), date, group: None };
        let (mut reader, mut count) = (Reader(chunk), 0);
        while let Some(header) = Header::read(&mut reader, self.signed_seconds) {
            let start = out.len();
            match records.entry(out, &header, header.kind(self.signed_seconds), &mut reader) {
                Ok(false) => continue,
                Ok(true) => count += 1,
                Err(Error::Malformed) => {
                    out.truncate(start);
                    break;
                }
                Err(error) => return Err(error),
            }
            match layout {
                Layout::Array => out.push(b',')?,
                Layout::Stream => {}
                Layout::Lines => out.push(b'\n')?,
            }
        }
        if layout == Layout::Array {
            out.drop_comma();
            out.push(b']')?;
        }
        Ok(count)
    }
}

struct Records<'a> {
    writer: Writer<'a>,
    date: Option<(&'a [u8], Date)>,
    /// The attributes of the group that is open.
    group: Option<Reader<'a>>,
}

impl<'a> Records<'a> {
    /// Takes the entry whose body is next in `reader`. Returns whether it wrote a record.
    #[inline(always)]
    fn entry(
        &mut self,
        out: &mut Out,
        header: &Header<'a>,
        kind: Kind,
        reader: &mut Reader<'a>,
    ) -> Result<bool, Error> {
        if kind != Kind::Record {
            return self.pass_over(header, kind, reader).map(|()| false).ok_or(Error::Malformed);
        }
        let pairs = reader.map().ok_or(Error::Malformed)?;
        let mut map = self.writer.begin_map(out)?;
        if let Some((key, format)) = self.date {
            self.writer.key(out, &mut map, key)?;
            format.write(out, header.time)?;
            out.push(b',')?;
        }
        if header.metadata.is_some() || self.group.is_some_and(|mut it| it.map() != Some(0)) {
            self.internal(out, &mut map, header.metadata)?;
        }
        self.writer.end_map(out, map, reader, pairs, BODY_LEVELS - 1)?;
        Ok(true)
    }

    /// A group's marker, or a record that the host skips for its time.
    #[cold]
    fn pass_over(&mut self, header: &Header, kind: Kind, reader: &mut Reader<'a>) -> Option<()> {
        let body = Reader(reader.value()?);
        { body }.map()?;
        let is_readable = body.is_nested_within(BODY_LEVELS)
            && header.metadata.is_none_or(|map| map.is_nested_within(METADATA_LEVELS));
        match kind {
            Kind::GroupStart => self.group = Some(body),
            Kind::GroupEnd => self.group = None,
            Kind::Record | Kind::Malformed => {}
        }
        is_readable.then_some(())
    }

    #[inline(never)]
    fn internal(
        &mut self,
        out: &mut Out,
        map: &mut Map,
        metadata: Option<Reader<'a>>,
    ) -> Result<(), Error> {
        self.writer.key(out, map, b"__internal__")?;
        out.push(b'{')?;
        if let Some(mut attributes) = self.group {
            out.extend(br#""group_attributes":"#)?;
            self.writer.value(out, &mut attributes, BODY_LEVELS)?;
        }
        out.extend(br#""log_metadata":"#)?;
        match metadata {
            Some(mut metadata) => self.writer.value(out, &mut metadata, METADATA_LEVELS)?,
            None => out.extend(b"{}")?,
        }
        out.drop_comma();
        Ok(out.extend(b"},")?)
    }
}
