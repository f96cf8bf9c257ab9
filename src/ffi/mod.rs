//! The C API, and the only unsafe code. `include/flb_output_split.h` is generated from it, and the
//! rules for pointers, ownership and threads are stated once, at the top of that header.

#![allow(non_camel_case_types, clippy::missing_safety_doc)]

/// cbindgen:ignore
#[cfg(feature = "c-allocator")]
mod allocator;
mod body;
mod boundary;
mod callbacks;
mod codes;
mod content;
mod destination;
mod encode;
mod flush;
/// cbindgen:ignore
mod glue;
mod logging;
mod options;
mod send;
mod state;
mod version;

pub use body::*;
pub use callbacks::*;
pub use codes::*;
pub use destination::*;
pub use encode::*;
pub use flush::*;
pub use logging::*;
pub use options::*;
pub use send::*;
pub use state::*;
pub use version::*;
