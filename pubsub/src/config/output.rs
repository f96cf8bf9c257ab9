//! The output's keys.

use super::{Error, Settings};
use crate::google::{limits, names};
use crate::template::Template;
use crate::{time, wire};

pub(crate) struct Config {
    /// The topic as its user wrote it, which labels the metrics.
    pub topic_label: String,
    /// The project of a topic that is given by its full name.
    pub topic_project: Option<String>,
    pub topic: Template,
    /// Where a record goes that `topic` gives no valid name for.
    pub fallback_topic: Option<Template>,
    pub autocreate_topic: bool,
    pub ordering_key: Option<Template>,
    pub max_messages: usize,
    pub max_total_size: usize,
    pub max_message_size: usize,
    pub attribute_keys: Vec<String>,
    pub tag_attribute: Option<String>,
    pub tag_key: Option<String>,
    pub time_key: Option<String>,
    pub time_format: time::Format,
    pub message_key: Option<String>,
    pub compress_batches: bool,
    pub compression_level: u32,
    pub metric_prefix: String,
    pub signed_seconds: bool,
}

impl Config {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let topic_label = settings.required("topic")?;
        let (topic_project, topic) = names::split(&topic_label, "topics");
        let template = |name, text: &str| {
            let is_topic = name != "ordering_key";
            (Template::parse(text)
                .and_then(|parsed| if is_topic { parsed.with_dates() } else { Ok(parsed) }))
            .map_err(|why| format!("'{name}' cannot be '{text}': {why}"))
        };
        let fallback_topic = settings.text("fallback_topic").map(|label| {
            let (project, name) = names::split(&label, "topics");
            if project.is_some() && project != topic_project {
                return Err(
                    "'fallback_topic' is in the project of 'topic': give only its name".to_owned()
                );
            }
            let fallback = template("fallback_topic", name)?;
            names::check("fallback_topic", &label, &fallback.example()).map(|()| fallback)
        });
        let config = Self {
            topic: template("topic", topic)?,
            fallback_topic: fallback_topic.transpose()?,
            topic_project,
            signed_seconds: settings.signed_seconds,
            autocreate_topic: settings.flag("autocreate_topic", false)?,
            ordering_key: (settings.text("ordering_key"))
                .map(|text| template("ordering_key", &text))
                .transpose()?,
            max_messages: settings.number("max_messages", 1000, 1..=wire::MAX_RECORDS)?,
            // Half of what a reader inflates, which leaves room for the separators.
            max_total_size: settings.size("max_total_size", 9_800_000, wire::MAX_INFLATED / 2)?,
            max_message_size: settings.size("max_message_size", 4_000_000, limits::REQUEST_SIZE)?,
            attribute_keys: settings.list("attribute_keys")?,
            tag_attribute: settings.text("tag_attribute"),
            tag_key: settings.text("tag_key"),
            time_key: settings.text("time_key"),
            time_format: settings.choice(
                "time_format",
                [
                    ("double", time::Format::Double),
                    ("epoch", time::Format::Epoch),
                    ("iso8601", time::Format::Iso8601),
                ],
            )?,
            message_key: settings.text("message_key"),
            compress_batches: settings.flag("compress_batches", false)?,
            compression_level: settings.number("compression_level", 2, 1..=9)? as u32,
            metric_prefix: settings.metric_prefix("fluentd_output_gcloud_pubsub")?,
            topic_label,
        };
        names::check("topic", &config.topic_label, &config.topic.example())?;
        config.check_attributes()?;
        config.check_conflicts()?;
        Ok(config)
    }

    fn check_attributes(&self) -> Result<(), Error> {
        let names = self.attribute_keys.iter().chain(&self.tag_attribute);
        // Raw text may need one of its own.
        if names.clone().count() + usize::from(self.message_key.is_some()) > limits::ATTRIBUTES {
            return Err(format!("Pub/Sub takes at most {} attributes", limits::ATTRIBUTES));
        }
        for name in names {
            if name.len() > limits::ATTRIBUTE_KEY_SIZE {
                let most = limits::ATTRIBUTE_KEY_SIZE;
                return Err(format!("the attribute name '{name}' is longer than {most} bytes"));
            }
            if names::is_reserved(name)
                || [wire::ALGORITHM_ATTRIBUTE, wire::VERBATIM_ATTRIBUTE].contains(&name.as_str())
            {
                return Err(format!("the attribute name '{name}' is reserved"));
            }
        }
        Ok(())
    }

    fn check_conflicts(&self) -> Result<(), Error> {
        let is_attribute = |key: &Option<String>| {
            key.as_ref().is_some_and(|key| self.attribute_keys.contains(key))
        };
        let conflicts = [
            (
                self.compress_batches && !self.attribute_keys.is_empty(),
                "'attribute_keys' cannot be used with 'compress_batches': \
                 the records of a batch share one message",
            ),
            (
                self.message_key.is_some() && (self.tag_key.is_some() || self.time_key.is_some()),
                "'tag_key' and 'time_key' cannot be used with 'message_key': \
                 a raw message has no fields",
            ),
            (
                self.tag_key.is_some() && self.tag_key == self.time_key,
                "'tag_key' and 'time_key' cannot name the same field",
            ),
            (
                [&self.tag_attribute, &self.tag_key, &self.time_key, &self.message_key]
                    .into_iter()
                    .any(is_attribute),
                "'attribute_keys' cannot repeat the name in 'tag_attribute', 'tag_key', \
                 'time_key' or 'message_key'",
            ),
        ];
        match conflicts.iter().find(|(found, _)| *found) {
            Some((_, why)) => Err((*why).to_owned()),
            None => Ok(()),
        }
    }
}
