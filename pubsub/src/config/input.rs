//! The input's keys.

use std::time::Duration;

use super::{Error, Settings};
use crate::google::names;
use crate::time;

/// How the text of a record is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Text,
    /// By the host's parser.
    Parser,
}

pub(crate) struct Config {
    /// The subscription as its user wrote it, which labels the metrics.
    pub subscription_label: String,
    /// The project of a subscription that is given by its full name.
    pub subscription_project: Option<String>,
    pub subscription: String,
    pub max_messages: usize,
    pub return_immediately: bool,
    pub pull_interval: Duration,
    /// The pulls in flight, if the user has fixed their number.
    pub pull_threads: Option<usize>,
    /// Whether `acknowledge_when` is `delivered`.
    pub await_delivery: bool,
    pub max_outstanding_messages: usize,
    pub max_outstanding_bytes: usize,
    pub rpc: Option<(String, u16)>,
    pub metric_prefix: String,
}

/// The keys that say how a message becomes records.
pub(crate) struct Decoding {
    pub format: Format,
    pub message_key: String,
    pub time_key: Option<String>,
    pub latest_second: u64,
    pub tag_key: Option<String>,
    pub tag_attribute: Option<String>,
    pub attribute_keys: Vec<String>,
    /// Whether `parse_error_action` is `warning`.
    pub skip_unreadable: bool,
}

impl Config {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let subscription_label = settings.required("subscription")?;
        let (subscription_project, subscription) =
            names::split(&subscription_label, "subscriptions");
        names::check("subscription", &subscription_label, subscription)?;
        let rpc = (
            settings.text("rpc_bind").unwrap_or_else(|| "127.0.0.1".to_owned()),
            settings.number("rpc_port", 24680, 1..=65535)? as u16,
        );
        Ok(Self {
            subscription: subscription.to_owned(),
            subscription_project,
            max_messages: settings.number("max_messages", 1000, 1..=100_000)?,
            return_immediately: settings.flag("return_immediately", false)?,
            pull_interval: settings.duration("pull_interval", Duration::from_secs(5))?,
            pull_threads: Some(settings.number("pull_threads", 0, 1..=64)?).filter(|set| *set > 0),
            await_delivery: settings
                .choice("acknowledge_when", [("delivered", true), ("buffered", false)])?,
            max_outstanding_messages: settings.number(
                "max_outstanding_messages",
                100_000,
                1..=10_000_000,
            )?,
            max_outstanding_bytes: settings.size(
                "max_outstanding_bytes",
                64_000_000,
                4_000_000_000,
            )?,
            rpc: settings.flag("enable_rpc", false)?.then_some(rpc),
            metric_prefix: settings.metric_prefix("fluentd_input_gcloud_pubsub")?,
            subscription_label,
        })
    }
}

impl Decoding {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let format = match (settings.text("parser"), settings.text("format")) {
            (Some(_), Some(_)) => return Err("'parser' cannot be used with 'format'".to_owned()),
            (Some(_), None) => Format::Parser,
            _ => settings.choice("format", [("json", Format::Json), ("none", Format::Text)])?,
        };
        let time_key = settings.text("time_key").unwrap_or_else(|| "time".to_owned());
        Ok(Self {
            format,
            message_key: settings.text("message_key").unwrap_or_else(|| "log".to_owned()),
            time_key: (settings.flag("time_key", true) != Ok(false)).then_some(time_key),
            latest_second: time::latest_second(settings.signed_seconds),
            tag_key: settings.text("tag_key"),
            tag_attribute: settings.text("tag_attribute"),
            attribute_keys: settings.list("attribute_keys")?,
            skip_unreadable: settings
                .choice("parse_error_action", [("exception", false), ("warning", true)])?,
        })
    }
}
