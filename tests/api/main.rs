//! The library through its Rust API.

#[path = "../support/cc.rs"]
mod cc;
#[path = "../support/msgpack_c.rs"]
mod msgpack_c;

mod chunks;
mod driver;
mod recorder;

mod callbacks;
mod destinations;
mod in_flight;
mod indexer;
mod invalid;
mod keys;
mod learning;
mod narrowing;
mod oversized;
mod partial;
mod properties;
mod resuming;
mod simulation;
mod splitting;
mod truncation;
