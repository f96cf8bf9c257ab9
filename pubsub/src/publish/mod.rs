//! The output: from a range of records to a publish request, and from its reply to an outcome.
//!
//! The splitter chooses the ranges. [`Publisher::route`] keeps records for different topics or
//! ordering keys apart, [`Publisher::format`] takes as many of a range as one request may hold, and
//! [`Publisher::send`] publishes them. An [`Attempt`] does these for one chunk, in its turn.

mod attempt;
mod backlog;
mod batch;
mod envelope;
mod message;

use std::sync::Mutex;
use std::time::Instant;

pub use self::attempt::Attempt;
use self::backlog::{Backlog, Key};
pub use self::backlog::{Place, Retry, Setback};
use self::batch::{Batcher, Savings};
use self::envelope::Envelope;
use self::message::Renderer;
use crate::config::output::Config;
use crate::config::{Error, Settings};
use crate::google::client::Client;
use crate::google::failure::Failure;
use crate::google::{limits, names};
use crate::host::{Host, Method, Metric};
use crate::lock;
use crate::wire::Compressors;
use flb_output_split::internal::{Reader, next_record};

/// What one request holds, or may hold.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Size {
    /// Records.
    pub records: usize,
    /// Bytes of messages before compression.
    pub raw_size: usize,
    /// Bytes of the HTTP body.
    pub body_size: usize,
}

/// A request that is ready to send.
pub struct Publication {
    /// The topic's path below its project.
    resource: String,
    key: Option<Key>,
    /// The HTTP body.
    pub body: Vec<u8>,
    /// How many records it holds, from the start of the range.
    pub records: usize,
    /// The bytes of their messages before compression.
    pub raw_size: usize,
    savings: Savings,
}

/// What the start of a range became.
pub enum Formatted {
    /// A request.
    Request(Publication),
    /// Nothing: the first record's message has this many bytes, more than `max_message_size`.
    Oversized(usize),
    /// Nothing: neither topic gives the range a valid name.
    NoTopic,
    /// Nothing yet: an earlier chunk has unsent records of the same ordering key.
    Behind,
    /// Nothing: the range does not start with a record.
    Malformed,
}

/// What became of a request.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Published.
    Sent,
    /// Failed for its size, as the host has found.
    TooLarge,
    /// Not published, but it may be later.
    Retry,
    /// Refused for a reason that is no record's fault and can be mended, such as a missing role.
    Denied,
    /// Refused for good.
    Error,
    /// Refused because the topic's schema does not take one of its records.
    Invalid,
}

/// One output instance. Any thread may use it.
pub struct Publisher {
    pub(crate) config: Config,
    client: Client,
    compressors: Compressors,
    backlog: Mutex<Backlog>,
}

impl Publisher {
    /// Checks the settings and prepares the host's connections.
    pub fn new(settings: &Settings, host: &dyn Host) -> Result<Self, Error> {
        let config = Config::new(settings)?;
        let client = Client::new(settings, config.topic_project.clone(), host)?;
        let compressors = Compressors::new(config.compression_level);
        Ok(Self { compressors, config, client, backlog: Mutex::default() })
    }

    /// The limits that the user and the service set.
    pub fn limits(&self) -> Size {
        let most = if self.config.compress_batches { usize::MAX } else { limits::MESSAGES };
        Size {
            records: self.config.max_messages.min(most),
            raw_size: self.config.max_total_size,
            body_size: limits::REQUEST_SIZE,
        }
    }

    /// Whether the records of one chunk can have different routes.
    pub fn routes_by_record(&self) -> bool {
        let Config { topic, fallback_topic, ordering_key, .. } = &self.config;
        fallback_topic.iter().chain(ordering_key).chain([topic]).any(|each| each.reads_records())
    }

    /// Sets `route` to `TOPIC/ORDERING_KEY` for `record`, or empties it if there is no valid topic.
    /// The records of one request must have the same route.
    pub fn route(&self, tag: &str, record: &[u8], route: &mut String) {
        let (config, mut body) = (&self.config, Reader(record));
        let has_topic = next_record(&mut body, config.signed_seconds).filter(|time| {
            [&config.topic].into_iter().chain(&config.fallback_topic).any(|topic| {
                route.clear();
                topic.render(tag, *time, body, route).is_some() && names::is_valid(route)
            })
        });
        let Some(time) = has_topic else {
            return route.clear();
        };
        route.push('/');
        let start = route.len();
        let ordering_key =
            config.ordering_key.as_ref().and_then(|key| key.render(tag, time, body, route));
        if ordering_key.is_none() || route.len() - start > limits::ORDERING_KEY_SIZE {
            route.truncate(start);
        }
    }

    /// Formats records from the start of `range` until the next would pass one of `within`. The
    /// size of a compressed body is only known afterwards, so the caller has to check that.
    pub fn format(&self, tag: &str, range: &[u8], within: Size) -> Formatted {
        let config = &self.config;
        let mut route = String::new();
        self.route(tag, range, &mut route);
        let Some((topic, ordering_key)) = route.split_once('/') else {
            return Formatted::NoTopic;
        };
        let mut reader = Reader(range);
        let mut renderer = Renderer::new(config, tag);
        let mut envelope = Envelope::new(ordering_key);
        let room = config.max_message_size.saturating_sub(ordering_key.len());
        let mut batcher = (config.compress_batches)
            .then(|| Batcher::new(&self.compressors, room, &renderer.shared));
        let (mut records, mut raw_size) = (0, 0);

        while records < within.records {
            if next_record(&mut reader, config.signed_seconds)
                .and_then(|time| renderer.render(time, &mut reader))
                .is_none()
            {
                break;
            }
            let size = renderer.data.len() + renderer.attributes.size + ordering_key.len();
            let oversized = size > config.max_message_size;
            if records == 0 && oversized {
                return Formatted::Oversized(size);
            }
            if records > 0 && (oversized || raw_size + size > within.raw_size) {
                break;
            }
            match &mut batcher {
                Some(_) if envelope.messages() + 2 > limits::MESSAGES => break,
                Some(batcher) => batcher.add(&renderer.data, &mut envelope),
                None if envelope.add_within(
                    &renderer.data,
                    &renderer.attributes,
                    within.body_size,
                ) => {}
                None => break,
            }
            records += 1;
            raw_size += size;
        }
        if records == 0 {
            return Formatted::Malformed;
        }
        let savings = batcher.map_or_else(Savings::default, |mut batcher| {
            batcher.close(&mut envelope);
            batcher.savings
        });
        let resource = format!("topics/{}", names::escape(topic));
        Formatted::Request(Publication {
            resource,
            key: backlog::key_of(&route),
            body: envelope.finish(),
            records,
            raw_size,
            savings,
        })
    }

    /// Publishes a request, and creates its topic if that is wanted and needed.
    pub fn send(&self, publication: &Publication, host: &dyn Host) -> Outcome {
        let Publication { resource, body, records, raw_size, savings, .. } = publication;
        let publish = || self.client.call(host, Method::Post, &format!("{resource}:publish"), body);
        let mut result = publish();
        if self.config.autocreate_topic
            && result.as_ref().is_err_and(|failure| failure.status == 404)
        {
            match self.client.call(host, Method::Put, resource, b"{}") {
                Err(failure) if failure.status != 409 => {
                    return self.report(host, "create", &failure);
                }
                _ => result = publish(),
            }
        }
        match result {
            Err(failure) if failure.too_large => return Outcome::TooLarge,
            // No schema takes a compressed batch, so there would be no record to look for.
            Err(failure) if failure.is_invalid_message() && !self.config.compress_batches => {
                return Outcome::Invalid;
            }
            Err(failure) => return self.report(host, "publish to", &failure),
            Ok(_) => {}
        }

        host.observe(Metric::PublishedRecords, *records as f64);
        host.observe(Metric::PublishedBytes, *raw_size as f64);
        if savings.original > 0 {
            host.observe(Metric::CompressionSeconds, savings.time.as_secs_f64());
            host.observe(
                Metric::CompressionRatio,
                1.0 - savings.compressed as f64 / savings.original as f64,
            );
        }
        Outcome::Sent
    }

    /// Decides what a failed attempt at a chunk leads to.
    pub fn retry(&self, place: Place, setback: Setback) -> Retry {
        lock(&self.backlog).retry(place, setback, Instant::now())
    }

    /// Forgets a chunk that will have no other attempt.
    pub fn forget(&self, place: Place, has_limit: bool) {
        lock(&self.backlog).remove(place, has_limit);
    }

    /// Takes a task whose scheduled retry is to run now.
    pub fn next_due(&self) -> Option<usize> {
        lock(&self.backlog).next_due()
    }

    fn report(&self, host: &dyn Host, action: &str, failure: &Failure) -> Outcome {
        host.log(
            failure.level(),
            &format!("cannot {action} {}: {failure}", self.config.topic_label),
        );
        match failure.status {
            _ if failure.is_invalid_request() => Outcome::Error,
            408 | 429 => Outcome::Retry,
            400..500 => Outcome::Denied,
            _ => Outcome::Retry,
        }
    }
}
