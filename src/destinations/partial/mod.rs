//! Reads the replies that store part of a request, a file for each kind.
//!
//! They are known by their shape, whichever output got them: taking such a reply for a refusal of
//! the whole would duplicate what it stored. Where a position is in doubt, a duplicate is
//! preferred to a loss.

mod bigquery;
mod bulk;
mod cloud_logging;
mod influxdb;
mod json;
mod logdna;
mod loki;
mod mimir;
mod otlp;
mod splunk;

pub use bulk::ALL_STORED;

use super::reply::Reply;
use super::table::Success;
use crate::alloc::NoMemory;
use crate::verdict::{Exceptions, Status};

/// What a reply says of a request's records.
pub enum Partial {
    /// It is about this many of them, from the first. The others were not looked at.
    Stored(usize, Exceptions),
    /// A bulk reply with no error in it, which the plugin need not read again.
    Flawless,
    /// Some were stored, and there is no telling which or how many.
    Untold,
}

/// `None` if the reply is not of a reader's kind.
type Read = Result<Option<Partial>, NoMemory>;

/// Reads the reply to a request of `records`.
pub fn read(reply: &Reply, success: Success, records: usize) -> Read {
    let readers: &[fn(&Reply, usize) -> Read] = match (reply.own_status(), success) {
        (Status::Http(207), _) => &[logdna::read],
        (Status::Http(200..=299), Success::Bulk) => &[bulk::read],
        (Status::Http(200..=299), Success::Otlp) => &[otlp::read_protobuf, otlp::read_json],
        (Status::Http(200..=299), Success::InsertErrors) => &[bigquery::read],
        (Status::Http(200..=299), Success::Plain) => &[bulk::read_unplaced, otlp::read_json],
        (Status::Http(400) | Status::Grpc(3), _) => {
            &[splunk::read, cloud_logging::read, influxdb::read, mimir::read, loki::read]
        }
        (Status::Http(403), _) => &[cloud_logging::read],
        (Status::Http(422), _) => &[influxdb::read],
        (Status::Http(503), _) => &[splunk::read],
        _ => &[],
    };
    readers.iter().find_map(|read| read(reply, records).transpose()).transpose()
}

fn certain() -> Exceptions {
    Exceptions { certain: true, ..Exceptions::default() }
}

/// All were stored, but for `count` that were rejected for `reason`.
fn all_but(count: usize, reason: &str, records: usize) -> Read {
    let mut exceptions = certain();
    exceptions.add_unplaced(count.min(records));
    exceptions.explain(reason, count.min(records))?;
    Ok(Some(Partial::Stored(records, exceptions)))
}
