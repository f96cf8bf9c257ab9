//! Prints each record as a line of JSON.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, SecondsFormat};
use flb_output_split::internal::{Reader, Token};
use flb_output_split::store::letter::Letter;
use flb_output_split::store::records::{Record, records};

use crate::files::{self, File, Result};
use crate::problems::Problems;

pub fn run(roots: &[&Path], problems: &mut Problems) {
    let mut lines = Vec::new();
    for root in roots {
        for path in files::find(root, problems) {
            lines.clear();
            let read = File::read(&path).map_err(Into::into);
            let shown = read.and_then(|file| write_letter(&mut lines, &path, &file.letter()?));
            match io::stdout().write_all(&lines) {
                // As under `head`.
                Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return,
                Err(error) => return problems.report(Path::new("standard output"), error),
                Ok(()) => shown.unwrap_or_else(|cause| problems.report(&path, cause)),
            }
        }
    }
}

/// Writes every record that can be read, even if some cannot.
fn write_letter(out: &mut Vec<u8>, path: &Path, letter: &Letter) -> Result<()> {
    let note = &letter.note;
    let mut shared = Vec::new();
    for (name, value) in [
        ("tag", note.tag),
        ("output", note.output),
        ("reason", note.reason.name().as_bytes()),
        ("failed_at", date(note.time).as_bytes()),
        ("file", path.as_os_str().as_encoded_bytes()),
    ] {
        write!(shared, ",\"{name}\":")?;
        write_text(&mut shared, value)?;
    }

    let mut result = Ok(());
    for record in records(letter) {
        match record {
            Ok(record) => {
                write!(out, "{{\"time\":\"{}\"", date(record.time))?;
                out.extend_from_slice(&shared);
                write_record(out, &record)?;
                out.extend_from_slice(b"}\n");
            }
            Err(cause) => result = result.and(Err(cause.into())),
        }
    }
    result
}

fn write_record(out: &mut Vec<u8>, record: &Record) -> Result<()> {
    let (group_metadata, group) = record.group.unzip();
    for (name, value) in [
        ("group", group),
        ("group_metadata", group_metadata.flatten()),
        ("metadata", record.metadata),
        ("record", Some(record.body)),
    ] {
        if let Some(mut value) = value {
            write!(out, ",\"{name}\":")?;
            write_value(out, &mut value)?;
        }
    }
    Ok(())
}

fn date(time: Duration) -> String {
    let seconds = time.as_secs().try_into().unwrap_or(i64::MAX);
    let date = DateTime::from_timestamp(seconds, time.subsec_nanos());
    date.unwrap_or(DateTime::<chrono::Utc>::MAX_UTC).to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

fn write_text(out: &mut Vec<u8>, text: &[u8]) -> Result<()> {
    Ok(serde_json::to_writer(out, &String::from_utf8_lossy(text))?)
}

/// Unlike an output's encoder, which must match Fluent Bit's bytes, this always gives valid JSON.
/// [`records`] has bounded the nesting.
fn write_value(out: &mut Vec<u8>, reader: &mut Reader) -> Result<()> {
    match reader.token().ok_or("a record is cut off")? {
        Token::Nil => out.extend_from_slice(b"null"),
        Token::Bool(value) => write!(out, "{value}")?,
        Token::Uint(number) => write!(out, "{number}")?,
        Token::Int(number) => write!(out, "{number}")?,
        Token::F32(number) => serde_json::to_writer(out, &number)?,
        Token::F64(number) => serde_json::to_writer(out, &number)?,
        Token::Str(text) => write_text(out, text)?,
        Token::Bin(bytes) | Token::Ext(_, bytes) => write_hex(out, bytes)?,
        Token::Array(items) => write_members(out, *b"[]", items, |out| write_value(out, reader))?,
        Token::Map(pairs) => write_members(out, *b"{}", pairs, |out| {
            let key = reader.value().ok_or("a record is cut off")?;
            match Reader(key).token() {
                Some(Token::Str(text) | Token::Bin(text)) => write_text(out, text)?,
                Some(Token::Uint(number)) => write!(out, "\"{number}\"")?,
                Some(Token::Int(number)) => write!(out, "\"{number}\"")?,
                _ => write_hex(out, key)?,
            }
            out.push(b':');
            write_value(out, reader)
        })?,
    }
    Ok(())
}

/// As trace and span ids are usually written.
fn write_hex(out: &mut Vec<u8>, bytes: &[u8]) -> io::Result<()> {
    out.push(b'"');
    bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}"))?;
    out.write_all(b"\"")
}

fn write_members(
    out: &mut Vec<u8>,
    [open, close]: [u8; 2],
    count: u32,
    mut write_member: impl FnMut(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    out.push(open);
    for member in 0..count {
        if member > 0 {
            out.push(b',');
        }
        write_member(out)?;
    }
    out.push(close);
    Ok(())
}
