//! Which connections are not to be used again after a reply.

use crate::Reply;
use crate::verdict::{Cause, Verdict};

/// Whether the server may have left some of the upload unread, or we some of its reply.
pub fn spoils_connection(reply: &Reply, reading: &Verdict) -> bool {
    reply.incomplete || matches!(reading, Verdict::Failed(fault) if fault.cause == Cause::TooLarge)
}

/// Connections go stale together, so after this reply the next request needs a new one.
pub fn shows_staleness(reply: &Reply) -> bool {
    reply.reused && reply.status == 0
}
