//! Sends a Fluent Bit log chunk as requests that fit the destination.
//!
//! An [`Output`] formats and sends; [`send`] decides which records go into each request. A
//! [`State`], kept for as long as the output lives, learns the destination's limit and lets a
//! retried chunk resume. A caller that sends several requests at once drives a [`Flush`] itself.
//! The C API in `include/flb_output_split.h` is a thin layer over these.
//!
//! ```
//! use flb_output_split::{Body, Failure, FlushResult, Options, Outcome, Output, State, send};
//!
//! /// Posts raw msgpack to a destination that takes 1,000 bytes at most.
//! #[derive(Default)]
//! struct Plugin {
//!     request: Vec<u8>,
//!     delivered: Vec<u8>,
//! }
//!
//! impl Output for Plugin {
//!     fn format(&mut self, records: &[u8], body: &mut Body) -> Result<(), Failure> {
//!         self.request = records.to_vec();
//!         body.size = self.request.len();
//!         Ok(())
//!     }
//!
//!     fn send(&mut self, _: &mut Body) -> Outcome {
//!         if self.request.len() > 1000 {
//!             return Outcome::TooLarge;
//!         }
//!         self.delivered.append(&mut self.request);
//!         Outcome::Sent
//!     }
//! }
//!
//! let chunk = b"\x92\x01\x81\xa3log\xa5hello".repeat(500); // [1, {"log": "hello"}]
//! let state = State::new();
//! let options = Options { state: Some(&state), ..Options::default() };
//! let mut plugin = Plugin::default();
//!
//! let (result, stats) = send(&chunk, &options, &mut plugin);
//!
//! assert_eq!(result, FlushResult::Ok);
//! assert_eq!(stats.records_sent, 500);
//! assert_eq!(plugin.delivered, chunk);
//! ```

#![deny(unsafe_code, missing_docs, clippy::undocumented_unsafe_blocks)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[forbid(unsafe_code)]
mod alloc;
#[forbid(unsafe_code)]
mod chunk;
#[forbid(unsafe_code)]
mod destinations;
pub mod encode;
#[allow(unsafe_code)]
pub mod ffi;
#[forbid(unsafe_code)]
mod flush;
#[forbid(unsafe_code)]
mod guard;
#[forbid(unsafe_code)]
mod host;
#[forbid(unsafe_code)]
mod msgpack;
#[forbid(unsafe_code)]
mod options;
#[forbid(unsafe_code)]
mod outcome;
#[forbid(unsafe_code)]
mod output;
#[forbid(unsafe_code)]
mod plan;
#[forbid(unsafe_code)]
mod protobuf;
#[forbid(unsafe_code)]
mod send;
#[forbid(unsafe_code)]
mod signals;
#[forbid(unsafe_code)]
mod size;
#[forbid(unsafe_code)]
mod state;
#[doc(hidden)]
#[forbid(unsafe_code)]
pub mod store;
#[forbid(unsafe_code)]
mod units;
#[forbid(unsafe_code)]
mod verdict;

pub use alloc::NoMemory;
pub use chunk::{Records, count_records};
pub use destinations::{Destination, InvalidValue, Reply};
pub use flush::{Fate, Flush, Next, Observer, Request, Stats};
pub use options::Options;
pub use outcome::{Event, Outcome};
pub use output::{Body, Failure, Output};
pub use send::send;
pub use size::Size;
pub use state::State;
pub use units::Units;
pub use verdict::{Answer, Cause, Exception, Exceptions, Fault, FlushResult, Status, Verdict};

/// What the other crates of this repository share with this one. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::chunk::next_record;
    pub use crate::destinations::values::{switch, unquoted};
    pub use crate::guard::guard;
    pub use crate::msgpack::{MAX_NESTING, Reader, Token};
    pub use crate::protobuf::{Fields, Malformed, Value};
    pub use crate::signals::{Format, Freshness, Payload, Queue, Turn};
    pub use crate::size::parse_size;
}
