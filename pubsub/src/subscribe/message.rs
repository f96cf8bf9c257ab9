//! The JSON of a subscription's requests and replies.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// A Pub/Sub message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message {
    /// The data, in base64.
    pub data: String,
    /// The attributes.
    pub attributes: BTreeMap<String, String>,
    /// The id that the service gave it.
    pub message_id: String,
    /// When it was published, as an RFC 3339 time.
    pub publish_time: String,
}

impl Message {
    /// The bytes of its data and attributes.
    pub(crate) fn size(&self) -> usize {
        let attributes: usize =
            self.attributes.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.data.trim_end_matches('=').len() * 3 / 4 + attributes
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Received {
    pub ack_id: String,
    #[serde(default)]
    pub message: Message,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PullReply {
    #[serde(default)]
    pub received_messages: Vec<Received>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PullRequest {
    pub max_messages: usize,
    pub return_immediately: bool,
}

/// The body of `acknowledge` or, with a deadline, of `modifyAckDeadline`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NoticeRequest<'a> {
    pub ack_ids: &'a [&'a str],
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ack_deadline_seconds: Option<u32>,
}
