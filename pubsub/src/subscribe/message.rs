//! The JSON of a subscription's requests and replies.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::json;

/// A Pub/Sub message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Message<'a> {
    /// The data, in base64.
    #[serde(borrow)]
    pub data: Cow<'a, str>,
    /// The attributes.
    pub attributes: BTreeMap<String, String>,
    /// The id that the service gave it.
    #[serde(borrow)]
    pub message_id: Cow<'a, str>,
    /// When it was published, as an RFC 3339 time.
    #[serde(borrow)]
    pub publish_time: Cow<'a, str>,
}

impl Message<'_> {
    /// The bytes of its data and attributes.
    pub(crate) fn size(&self) -> usize {
        let attributes: usize =
            self.attributes.iter().map(|(name, value)| name.len() + value.len()).sum();
        self.data.trim_end_matches('=').len() * 3 / 4 + attributes
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Received<'a> {
    pub ack_id: String,
    #[serde(default, borrow)]
    pub message: Message<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PullReply<'a> {
    #[serde(default, borrow)]
    pub received_messages: Vec<Received<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PullRequest {
    pub max_messages: usize,
    pub return_immediately: bool,
}

/// The body of `acknowledge` or, with a deadline, of `modifyAckDeadline`.
pub(crate) fn notice_request(ack_ids: &[&str], deadline: Option<u32>) -> Vec<u8> {
    let mut body = Vec::with_capacity(ack_ids.iter().map(|id| id.len() + 3).sum::<usize>() + 64);
    body.extend_from_slice(br#"{"ackIds":["#);
    for id in ack_ids {
        json::separate(&mut body);
        json::write_text(&mut body, id.as_bytes());
    }
    body.push(b']');
    if let Some(seconds) = deadline {
        body.extend_from_slice(format!(r#","ackDeadlineSeconds":{seconds}"#).as_bytes());
    }
    body.push(b'}');
    body
}
