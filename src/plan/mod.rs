//! Where to cut, and how many requests to have out. Nothing here does I/O or reads a clock: it is
//! asked what to send and told what happened.

mod cut;
mod endpoint;
mod history;
mod limit;
mod lineup;
mod noise;
mod ratio;
mod refusals;
#[cfg(test)]
mod tests;
mod window;

pub use cut::{Cut, Cutter, Reach};
pub use endpoint::{Endpoint, Lesson};
pub use history::{History, Ticket};
pub use lineup::Lineup;
pub use ratio::Tag;
pub use refusals::Refusals;
