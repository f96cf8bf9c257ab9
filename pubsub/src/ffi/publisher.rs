//! The output, for C.

use std::ffi::{CStr, CString, c_char, c_void};

use super::host::CHost;
use super::{Pair, c_string, create, guard, slice};
use crate::publish::{Attempt, Formatted, Outcome, Publication, Publisher, Retry, Setback, Size};

/// One output instance. Any thread may use it.
pub struct CPublisher {
    publisher: Publisher,
    topic: CString,
    metric_prefix: CString,
}

/// One attempt at a chunk. It belongs to one thread, and must end before its publisher does.
pub struct CAttempt(Attempt<'static>);

/// What the host needs to know of a publisher. The strings live as long as that does.
#[repr(C)]
pub struct PublisherInfo {
    /// The topic as it was configured, to label metrics with.
    pub topic: *const c_char,
    pub metric_prefix: *const c_char,
    /// What the user and the service allow in one request.
    pub limits: Size,
    /// The most bytes in one message.
    pub max_message_size: usize,
    pub compresses: bool,
    /// Whether messages have an ordering key.
    pub ordered: bool,
    /// Whether a chunk has to be partitioned with `flb_pubsub_route`.
    pub is_partitioned: bool,
}

/// What the start of a range became.
#[repr(C)]
pub enum Kind {
    /// A request.
    Request,
    /// Nothing: the first record is larger than `max_message_size`.
    Oversized,
    /// Nothing: neither topic gives the range a valid name.
    NoTopic,
    /// Nothing yet: an earlier chunk has unsent records of the same ordering key.
    Behind,
    /// Nothing: the range does not start with a record.
    Malformed,
}

/// The result of `flb_pubsub_format`.
#[repr(C)]
pub struct CFormatted {
    pub kind: Kind,
    /// The request, which the caller destroys, or NULL.
    pub publication: Option<Box<Publication>>,
    /// The size of the request, or of the oversized record.
    pub size: Size,
}

/// Returns a publisher for these keys, or logs the cause and returns NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_publisher_create(
    host: &CHost,
    keys: *const Pair,
    count: usize,
) -> Option<Box<CPublisher>> {
    let new = |settings: &_| {
        Publisher::new(settings, host).map(|publisher| CPublisher {
            topic: c_string(&publisher.config.topic_label),
            metric_prefix: c_string(&publisher.config.metric_prefix),
            publisher,
        })
    };
    unsafe { create(host, keys, count, new) }
}

/// Frees a publisher.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_publisher_destroy(_publisher: Option<Box<CPublisher>>) {}

/// Describes a publisher.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_publisher_info(publisher: &CPublisher) -> PublisherInfo {
    let CPublisher { publisher, topic, metric_prefix } = publisher;
    PublisherInfo {
        topic: topic.as_ptr(),
        metric_prefix: metric_prefix.as_ptr(),
        limits: publisher.limits(),
        max_message_size: publisher.config.max_message_size,
        compresses: publisher.config.compress_batches,
        ordered: publisher.config.ordering_key.is_some(),
        is_partitioned: publisher.routes_by_record() || publisher.config.ordering_key.is_some(),
    }
}

/// Starts an attempt at the chunk in `data`, which `place` names for as long as it exists. `task` is
/// what `flb_pubsub_next_due` gives back. Returns NULL if that fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_attempt_create(
    publisher: &'static CPublisher,
    place: u64,
    task: *mut c_void,
    tag: *const c_char,
    data: *const c_char,
    size: usize,
) -> Option<Box<CAttempt>> {
    let (tag, chunk) = unsafe { (CStr::from_ptr(tag), slice(data.cast(), size)) };
    guard(None, || {
        let (task, tag) = (task.expose_provenance(), tag.to_string_lossy().into_owned());
        Some(Box::new(CAttempt(Attempt::new(&publisher.publisher, place, task, tag, chunk))))
    })
}

/// Returns the milliseconds to wait for earlier chunks before asking again, or 0 to start sending.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_attempt_wait(attempt: &mut CAttempt, has_no_retries: bool) -> i32 {
    guard(0, || attempt.0.wait(has_no_retries).map_or(0, |wait| wait.as_millis() as i32))
}

/// Ends an attempt and frees it.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_attempt_end(attempt: Option<Box<CAttempt>>, will_retry: bool) {
    guard((), || attempt.iter().for_each(|attempt| attempt.0.end(will_retry)));
}

/// Returns the route of one unsent record: a key of `route_size` bytes that stands for its topic
/// and ordering key, and lasts until the next call. A request has one route.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_route(
    attempt: &mut CAttempt,
    record: *const c_char,
    size: usize,
    route_size: &mut usize,
) -> *const c_char {
    let record = unsafe { slice(record.cast(), size) };
    let route = guard(std::ptr::from_ref(&[][..]), || {
        std::ptr::from_ref(attempt.0.route(record).as_bytes())
    });
    *route_size = route.len();
    route.cast()
}

/// Formats records from the start of a range that has one route, until the next would pass one of
/// `within`. The size of a compressed body is only known afterwards, so the caller checks that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_format(
    attempt: &CAttempt,
    route: *const c_char,
    route_size: usize,
    range: *const c_char,
    size: usize,
    within: Size,
) -> CFormatted {
    let (route, range) = unsafe { (slice(route.cast(), route_size), slice(range.cast(), size)) };
    let nothing = |kind, size| CFormatted {
        kind,
        publication: None,
        size: Size { records: 1, raw_size: size, body_size: size },
    };
    match guard(Formatted::Malformed, || attempt.0.format(route, range, within)) {
        Formatted::Request(publication) => CFormatted {
            kind: Kind::Request,
            size: Size {
                records: publication.records,
                raw_size: publication.raw_size,
                body_size: publication.body.len(),
            },
            publication: Some(Box::new(publication)),
        },
        Formatted::Oversized(size) => nothing(Kind::Oversized, size),
        Formatted::NoTopic => nothing(Kind::NoTopic, 0),
        Formatted::Behind => nothing(Kind::Behind, 0),
        Formatted::Malformed => nothing(Kind::Malformed, 0),
    }
}

/// Publishes a request. On the way it may fetch a token, or create the topic.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_send(
    attempt: &CAttempt,
    publication: &Publication,
    host: &CHost,
) -> Outcome {
    guard(Outcome::Retry, || attempt.0.send(publication, host))
}

/// Frees a request.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_publication_destroy(_publication: Option<Box<Publication>>) {}

/// Decides what a failed attempt at a chunk leads to.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_retry(publisher: &CPublisher, place: u64, setback: Setback) -> Retry {
    guard(Retry::Counted, || publisher.publisher.retry(place, setback))
}

/// Forgets a chunk that will have no other attempt.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_forget(publisher: &CPublisher, place: u64, has_limit: bool) {
    guard((), || publisher.publisher.forget(place, has_limit));
}

/// Takes a task whose scheduled retry is to run now, or returns NULL.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_next_due(publisher: &CPublisher) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(
        guard(None, || publisher.publisher.next_due()).unwrap_or(0),
    )
}
