//! Reading a reply that is not a success.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;

use crate::host::{Level, Reply};

/// Why a call failed.
pub struct Failure {
    /// Pub/Sub's HTTP status, or 0 when the call got no answer from it.
    pub status: u16,
    /// Google's name for the error, such as `ABORTED`; may be empty.
    code: String,
    description: String,
    pub too_large: bool,
    /// The ack ids that an exactly-once subscription refused, and whether each may pass later.
    ids: BTreeMap<String, bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorReply {
    error: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    status: String,
    message: String,
    details: Vec<ErrorInfo>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorInfo {
    metadata: BTreeMap<String, String>,
}

impl Failure {
    /// A fault on the way to Pub/Sub, or an answer that cannot be read.
    pub fn transport(description: impl Into<String>) -> Self {
        Self {
            status: 0,
            code: String::new(),
            description: description.into(),
            too_large: false,
            ids: BTreeMap::new(),
        }
    }

    /// Passes on the body of a successful reply.
    pub fn check(reply: Option<Reply>) -> Result<Vec<u8>, Self> {
        let Reply { status, body, too_large } = reply.ok_or_else(|| Self::transport("no reply"))?;
        if status == 200 {
            return Ok(body);
        }
        let Details { status: code, message, details } =
            serde_json::from_slice::<ErrorReply>(&body).unwrap_or_default().error;
        let description = printable(format!("HTTP {status} {code} {message}").trim_end());
        let ids = (details.into_iter().flat_map(|info| info.metadata))
            .filter(|(_, why)| why.starts_with("TRANSIENT_") || why.starts_with("PERMANENT_"))
            .map(|(id, why)| (id, why.starts_with("TRANSIENT_")));
        Err(Self { status, code, description, too_large, ids: ids.collect() })
    }

    /// Whether the same call is expected to succeed later with nobody's help.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 0 | 408 | 429 | 499 | 500 | 502..=504)
            || self.code == "ABORTED"
            || (self.names_ids() && self.ids.values().all(|transient| *transient))
    }

    /// Whether the reply gives a verdict for each ack id that failed.
    pub fn names_ids(&self) -> bool {
        !self.ids.is_empty()
    }

    /// Whether the notice for `ack_id` is worth sending again. One that is refused for good has
    /// expired, and its message comes again.
    pub fn may_pass_for(&self, ack_id: &str) -> bool {
        self.ids.get(ack_id).copied().unwrap_or_else(|| !self.is_invalid_request())
    }

    pub fn level(&self) -> Level {
        if self.is_transient() { Level::Warn } else { Level::Error }
    }

    /// Whether the request itself is at fault. Anything else, such as a missing topic, role or
    /// encryption key, can be mended while the data waits.
    pub fn is_invalid_request(&self) -> bool {
        self.status == 400 && self.code != "FAILED_PRECONDITION"
    }

    /// Whether the topic's schema refused a message, in the service's words or the emulator's.
    pub fn is_invalid_message(&self) -> bool {
        let texts = ["failed schema validation", "Could not parse message"];
        self.is_invalid_request() && texts.iter().any(|text| self.description.contains(text))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// Makes a server's text fit for one log line.
pub fn printable(text: &str) -> String {
    text.chars().take(300).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
