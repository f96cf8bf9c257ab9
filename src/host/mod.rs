//! The decisions of the glue to Fluent Bit. The C there reports facts and acts on what comes back.

mod connections;
mod engine;
mod seen;
#[cfg(test)]
mod tests;
mod wait;

pub use connections::{shows_staleness, spoils_connection};
pub use engine::{Counts, Situation, attempts_after, retry_all};
pub use seen::{Conclusion, Seen, is_ours};
pub use wait::{Awaited, is_waiting};
