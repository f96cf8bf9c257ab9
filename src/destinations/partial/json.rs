//! Walks JSON in place, with memory and stack that do not grow with it.

use jiter::{Jiter, JiterError, Peek};

use crate::alloc::NoMemory;

/// The text is cut off or is not what was expected, or there is no memory for what it says.
pub enum Error {
    Unreadable,
    NoMemory,
}

impl From<JiterError> for Error {
    fn from(_: JiterError) -> Self {
        Self::Unreadable
    }
}

impl From<NoMemory> for Error {
    fn from(_: NoMemory) -> Self {
        Self::NoMemory
    }
}

/// Whether a walk came to its end.
pub fn is_complete(walk: Result<(), Error>) -> Result<bool, NoMemory> {
    match walk {
        Err(Error::NoMemory) => Err(NoMemory),
        walk => Ok(walk.is_ok()),
    }
}

/// A name or a number from a reply, short enough to copy and safe to log.
#[derive(Clone, Copy)]
pub struct Word([u8; 64], usize);

impl Word {
    /// Anything but a word of letters, digits, hyphens and underscores becomes an empty one.
    pub fn new(text: &[u8]) -> Self {
        let mut word = Self([0; 64], 0);
        let is_word =
            text.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if let (Some(room), true) = (word.0.get_mut(..text.len()), is_word) {
            room.copy_from_slice(text);
            word.1 = text.len();
        }
        word
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0[..self.1]).unwrap_or_default()
    }
}

/// Calls `visit` with each key of the next object. It must read or skip the value.
#[inline(always)]
pub fn fields(
    json: &mut Jiter,
    mut visit: impl FnMut(&str, &mut Jiter) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut key = json.next_object_bytes()?.map(Word::new);
    while let Some(name) = key {
        visit(name.as_str(), json)?;
        key = json.next_key_bytes()?.map(Word::new);
    }
    Ok(())
}

/// Calls `visit` for each element of the next array. It must read or skip the element.
#[inline(always)]
pub fn elements(
    json: &mut Jiter,
    mut visit: impl FnMut(&mut Jiter) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut element = json.next_array()?;
    while element.is_some() {
        visit(json)?;
        element = json.array_step()?;
    }
    Ok(())
}

pub fn skip(json: &mut Jiter) -> Result<(), Error> {
    Ok(json.next_skip()?)
}

/// A whole number, which protobuf's JSON writes as a string.
pub fn count(json: &mut Jiter) -> Result<usize, Error> {
    let digits =
        if json.peek()? == Peek::String { json.next_bytes()? } else { json.next_number_bytes()? };
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or(Error::Unreadable)
}
