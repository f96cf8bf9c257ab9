//! Talking to Google: names, limits, credentials and authenticated calls.

mod auth;
pub mod client;
pub mod failure;
pub mod names;
mod url;

/// The domain of Google's own cloud. Its sovereign clouds have others.
const UNIVERSE: &str = "googleapis.com";

/// The service's limits.
pub mod limits {
    /// Messages in a publish request.
    pub const MESSAGES: usize = 1000;
    /// Bytes of a publish request. The service takes 10,000,000 decoded bytes in 10,485,760 bytes
    /// of JSON; the JSON is the larger form, so this bound on it keeps both.
    pub const REQUEST_SIZE: usize = 10_000_000;
    /// Attributes of a message.
    pub const ATTRIBUTES: usize = 100;
    pub const ATTRIBUTE_KEY_SIZE: usize = 256;
    pub const ATTRIBUTE_VALUE_SIZE: usize = 1024;
    pub const ORDERING_KEY_SIZE: usize = 1024;
    /// Ids in an acknowledge request, as Google's libraries send them.
    pub const ACK_IDS: usize = 1000;
    /// Bytes of ids in an acknowledge request, with room for its other fields under 512 KB.
    pub const ACK_IDS_SIZE: usize = 500_000;
}
