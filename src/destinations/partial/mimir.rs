//! Mimir stores the samples that it can, and answers 400 with the first that it could not.

use super::{Partial, Read};
use crate::destinations::Reply;
use crate::destinations::text::after;

pub fn read(reply: &Reply, _records: usize) -> Read {
    Ok(after(reply.searched(), "(err-mimir-").map(|_| Partial::Untold))
}
