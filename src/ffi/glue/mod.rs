//! What only our own C in `fluent-bit/` calls. It has a header of its own, which is not installed,
//! and may change in any release. Each name starts with `flb_output_split_glue_`.

mod adopt;
mod encode;
mod engine;
mod index;
/// cbindgen:ignore
mod object;
mod print;
mod pubsub;
mod signals;
mod store;
