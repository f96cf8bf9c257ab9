//! The decisions of the glue to Fluent Bit. The C there reports facts and acts on what comes back.

mod engine;
mod seen;
#[cfg(test)]
mod tests;

pub use engine::{Counts, Situation, attempts_after, is_waiting, retry_all};
pub use seen::{Conclusion, Seen, is_ours};
