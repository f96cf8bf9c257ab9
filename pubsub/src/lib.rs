//! The logic of Fluent Bit's `gcloud_pubsub` output and input.
//!
//! [`publish`] turns records into publish requests, and [`subscribe`] turns pulled messages into
//! records. Neither talks to Google itself: requests, signatures, log lines and metrics go through
//! a [`Host`](host::Host), which in Fluent Bit is the C code behind [`ffi`].
//!
//! The output runs on a 24 KiB coroutine stack, so nothing that it reaches recurses. A host may
//! switch coroutines while it sends, so no lock is held across a request.

#![deny(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(not(test), deny(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

pub mod config;
#[allow(unsafe_code)]
pub mod ffi;
mod google;
pub mod host;
mod json;
mod msgpack;
pub mod publish;
pub mod subscribe;
mod template;
mod time;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks state that stays usable after a caught panic.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
