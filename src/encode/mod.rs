//! Request bodies: msgpack as JSON or OTLP values, byte for byte as Fluent Bit writes it, and gzip.
//!
//! ```
//! use flb_output_split::encode::{Date, Json, Layout};
//!
//! let chunk = b"\x92\x01\x81\xa3log\xa5caf\xc3\xa9"; // [1, {"log": "café"}]
//! let mut body = Vec::new();
//! Json::default().records(chunk, Layout::Lines, Some((b"date", Date::Double)), &mut body)?;
//! assert_eq!(body, b"{\"date\":1.0,\"log\":\"caf\\u00e9\"}\n");
//! # Ok::<(), flb_output_split::encode::Error>(())
//! ```

#[forbid(unsafe_code)]
mod date;
#[allow(unsafe_code)]
mod gzip;
#[forbid(unsafe_code)]
mod keys;
#[forbid(unsafe_code)]
mod number;
#[forbid(unsafe_code)]
mod otlp;
#[allow(unsafe_code)]
mod out;
#[forbid(unsafe_code)]
mod pack;
#[forbid(unsafe_code)]
pub(crate) mod print;
#[forbid(unsafe_code)]
pub(crate) mod probe;
#[forbid(unsafe_code)]
mod records;
#[allow(unsafe_code)]
mod scan;
#[forbid(unsafe_code)]
mod settings;
#[forbid(unsafe_code)]
mod source;
#[forbid(unsafe_code)]
mod string;
#[forbid(unsafe_code)]
mod value;

pub use date::Date;
pub use gzip::Gzip;
pub use out::Error;
pub use records::Layout;
pub use settings::Json;
pub use string::write_string;

pub(crate) use otlp::otlp;
pub(crate) use out::{Out, Storage};
pub(crate) use pack::pack;
pub(crate) use source::Source;
pub(crate) use string::escape;
pub(crate) use value::expected_size;
