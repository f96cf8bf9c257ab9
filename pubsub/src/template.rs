//! Text made from a record and its tag, in Fluent Bit's record-accessor syntax: `$TAG`, `$TAG[1]`,
//! `$field` and `$field['key'][0]`. As there, a field's name runs on through `-` and `/`, so
//! `$['field']` is added for a name that must end. A topic also takes Fluentd's `%Y%m%d`.

use std::fmt::Write;

use chrono::{DateTime, Datelike, Timelike};

use crate::json;
use crate::time::Time;
use flb_output_split::internal::Reader;

const DATE_CODES: &str = "YymdjHMS";

enum Part {
    Literal(String),
    Tag,
    /// Counted from the end if negative.
    TagWord(isize),
    Field(Vec<Step>),
    /// One of [`DATE_CODES`].
    Date(char),
}

enum Step {
    Key(String),
    Index(isize),
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-/".contains(c)
}

pub struct Template(Vec<Part>);

impl Template {
    pub fn parse(mut text: &str) -> Result<Self, &'static str> {
        let mut parts = Vec::new();
        while let Some((literal, rest)) = text.split_once('$') {
            parts.push(Part::Literal(literal.to_owned()));
            text = rest;
            parts.push(Self::placeholder(&mut text)?);
        }
        parts.push(Part::Literal(text.to_owned()));
        Ok(Self(parts))
    }

    /// Makes each date code in the literal text a placeholder. `%2F` and the like stay as they are.
    pub fn with_dates(self) -> Result<Self, &'static str> {
        let mut parts = Vec::new();
        for part in self.0 {
            let Part::Literal(text) = part else {
                parts.push(part);
                continue;
            };
            let mut rest = text.as_str();
            while let Some((literal, after)) = rest.split_once('%') {
                parts.push(Part::Literal(literal.to_owned()));
                let is_escape = after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
                let (part, length) = match after.chars().next() {
                    Some(code) if DATE_CODES.contains(code) => (Part::Date(code), 1),
                    Some(code) if (code.is_ascii_alphabetic() || code == '-') && !is_escape => {
                        return Err("a date is spelled with %Y, %y, %m, %d, %j, %H, %M and %S");
                    }
                    next => (Part::Literal("%".to_owned()), usize::from(next == Some('%'))),
                };
                parts.push(part);
                rest = &after[length..];
            }
            parts.push(Part::Literal(rest.to_owned()));
        }
        Ok(Self(parts))
    }

    fn placeholder(text: &mut &str) -> Result<Part, &'static str> {
        if let Some(rest) = text.strip_prefix("TAG") {
            *text = rest;
            return match Self::step(text)? {
                None => Ok(Part::Tag),
                Some(Step::Index(index)) => Ok(Part::TagWord(index)),
                Some(Step::Key(_)) => Err("a part of the tag is named by a number, as in $TAG[0]"),
            };
        }
        let mut steps = Vec::new();
        if text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
            let rest = text.trim_start_matches(is_name_char);
            steps.push(Step::Key(text[..text.len() - rest.len()].to_owned()));
            *text = rest;
        } else if !text.starts_with("['") {
            return Err("'$' must start $TAG, $TAG[0], $field or $field['key']");
        }
        while let Some(step) = Self::step(text)? {
            steps.push(step);
        }
        Ok(Part::Field(steps))
    }

    fn step(text: &mut &str) -> Result<Option<Step>, &'static str> {
        let parsed = if let Some(rest) = text.strip_prefix("['") {
            (rest.split_once("']")).map(|(key, rest)| (Step::Key(key.replace("''", "'")), rest))
        } else if let Some(rest) = text.strip_prefix('[') {
            (rest.split_once(']'))
                .and_then(|(index, rest)| Some((Step::Index(index.parse().ok()?), rest)))
        } else {
            return Ok(None);
        };
        let (step, rest) = parsed.ok_or("'[' must start ['key'] or [0]")?;
        *text = rest;
        Ok(Some(step))
    }

    /// Whether two records of one chunk can give different text.
    pub fn reads_records(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Field(_) | Part::Date(_)))
    }

    /// The text with a harmless word for each placeholder, to check the rest at start-up.
    pub fn example(&self) -> String {
        let texts = self.0.iter().map(|part| match part {
            Part::Literal(text) => text,
            Part::Date(_) => "00",
            _ => "abc",
        });
        texts.collect()
    }

    /// Appends the text to `out`. `None` if a placeholder has no text, number or boolean.
    pub fn render(&self, tag: &str, time: Time, body: Reader, out: &mut String) -> Option<()> {
        for part in &self.0 {
            match part {
                Part::Literal(text) => out.push_str(text),
                Part::Tag => out.push_str(tag),
                Part::TagWord(index) => out.push_str(match usize::try_from(*index) {
                    Ok(index) => tag.split('.').nth(index)?,
                    Err(_) => tag.rsplit('.').nth(index.unsigned_abs() - 1)?,
                }),
                Part::Date(code) => write_date(out, *code, time)?,
                Part::Field(steps) => {
                    let value = steps.iter().try_fold(body, |value, step| match step {
                        Step::Key(key) => value.field(key),
                        Step::Index(index) => value.item((*index).try_into().ok()?),
                    })?;
                    out.push_str(&json::scalar_text(value)?);
                }
            }
        }
        Some(())
    }
}

/// Appends one part of `time`, in UTC.
fn write_date(out: &mut String, code: char, time: Time) -> Option<()> {
    let date = DateTime::from_timestamp(time.as_secs().try_into().ok()?, 0)?;
    let (number, width) = match code {
        'Y' => (date.year().unsigned_abs(), 4),
        'y' => (date.year().unsigned_abs() % 100, 2),
        'm' => (date.month(), 2),
        'd' => (date.day(), 2),
        'j' => (date.ordinal(), 3),
        'H' => (date.hour(), 2),
        'M' => (date.minute(), 2),
        _ => (date.second(), 2),
    };
    write!(out, "{number:0width$}").ok()
}
