//! Where an encoder's values come from: msgpack's bytes, or a tree that the host has unpacked.

use smallvec::SmallVec;

use super::out::Error;
use crate::msgpack::{MAX_NESTING, Reader, Token};

/// Room for the deepest record inside any envelope that a plugin puts around it.
pub const MAX_LEVELS: usize = 2 * MAX_NESTING;

/// Gives tokens in the order in which msgpack stores them.
pub trait Source<'a>: Copy {
    /// What it takes to go on after a container.
    type Place: Copy;

    fn next(&mut self) -> Option<Token<'a>>;

    /// Takes the next token if it is a string. Most are, and this is quicker than `next`.
    fn string(&mut self) -> Option<&'a [u8]>;

    /// Goes into the container that `next` just gave.
    fn enter(&mut self) -> Self::Place;

    /// Comes out of a container whose content has all been read.
    fn leave(&mut self, place: Self::Place);
}

impl<'a> Source<'a> for Reader<'a> {
    type Place = ();

    #[inline(always)]
    fn next(&mut self) -> Option<Token<'a>> {
        self.token()
    }

    #[inline(always)]
    fn string(&mut self) -> Option<&'a [u8]> {
        Reader::string(self)
    }

    #[inline(always)]
    fn enter(&mut self) {}

    #[inline(always)]
    fn leave(&mut self, (): ()) {}
}

/// One token that has already been read.
impl<'a> Source<'a> for Option<Token<'a>> {
    type Place = ();

    fn next(&mut self) -> Option<Token<'a>> {
        self.take()
    }

    fn string(&mut self) -> Option<&'a [u8]> {
        let Some(Token::Str(text)) = *self else { return None };
        *self = None;
        Some(text)
    }

    fn enter(&mut self) {}

    fn leave(&mut self, (): ()) {}
}

/// The containers around the one being read. Unusually many go to the heap.
pub struct Outer<T>(SmallVec<[T; 8]>);

impl<T> Outer<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Self(SmallVec::new())
    }

    /// Fails if there would be more than `levels`.
    #[inline(always)]
    pub fn push(&mut self, container: T, levels: usize) -> Result<(), Error> {
        if self.0.len() >= levels {
            return Err(Error::Malformed);
        }
        if self.0.len() == self.0.capacity() {
            self.0.try_reserve(1).map_err(|_| Error::NoMemory)?;
        }
        self.0.push(container);
        Ok(())
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<T> {
        self.0.pop()
    }
}
