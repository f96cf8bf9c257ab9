//! Allocating without aborting the host when memory runs out.

use std::collections::TryReserveError;

/// An allocation failed; the flush answers with a retry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoMemory;

impl std::fmt::Display for NoMemory {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("out of memory")
    }
}

impl std::error::Error for NoMemory {}

impl From<TryReserveError> for NoMemory {
    fn from(_: TryReserveError) -> Self {
        Self
    }
}

/// Builds a value on the heap. Out of line, so that it is never on the caller's small stack.
#[inline(never)]
pub fn try_box<T>(make: impl FnOnce() -> T) -> Result<Box<[T; 1]>, NoMemory> {
    let mut home = Vec::new();
    home.try_reserve_exact(1)?;
    home.push(make());
    home.try_into().map_err(|_| NoMemory)
}

pub trait TryGrow<T> {
    fn try_push(&mut self, value: T) -> Result<(), NoMemory>;

    fn try_extend(&mut self, values: &[T]) -> Result<(), NoMemory>
    where
        T: Clone;
}

impl<T> TryGrow<T> for Vec<T> {
    #[inline]
    fn try_push(&mut self, value: T) -> Result<(), NoMemory> {
        self.try_reserve(1)?;
        self.push(value);
        Ok(())
    }

    fn try_extend(&mut self, values: &[T]) -> Result<(), NoMemory>
    where
        T: Clone,
    {
        self.try_reserve(values.len())?;
        self.extend_from_slice(values);
        Ok(())
    }
}
