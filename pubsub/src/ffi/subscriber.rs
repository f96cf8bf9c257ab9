//! The input, for C.

use std::ffi::{CString, c_char, c_void};
use std::time::Duration;

use super::host::{Bytes, CHost};
use super::{Pair, c_string, create, guard};
use crate::subscribe::{Buffer, Event, Parcel, Parser, Subscriber};
use crate::time::Time;

/// One input instance.
pub struct CSubscriber {
    subscriber: Subscriber,
    subscription: CString,
    metric_prefix: CString,
}

/// What the host needs to know of a subscriber. The strings live as long as that does.
#[repr(C)]
pub struct SubscriberInfo {
    /// The subscription as it was configured, to label metrics with.
    pub subscription: *const c_char,
    pub metric_prefix: *const c_char,
    /// The most pulls that can be in flight.
    pub pulls: usize,
    /// Whether a message stays unacknowledged for as long as a chunk has records of it.
    pub awaits_delivery: bool,
}

/// A time since 1970.
#[repr(C)]
#[derive(Default)]
pub struct CTime {
    pub seconds: i64,
    pub nanoseconds: u32,
}

/// Where records go. Every callback is required. Only `append` and `flush` may call the
/// subscriber, and only through `flb_pubsub_observe`.
#[repr(C)]
pub struct CBuffer {
    /// Passed to every callback.
    pub ctx: *mut c_void,
    /// Whether the buffer wants no records for now.
    pub is_paused: unsafe extern "C" fn(ctx: *mut c_void) -> bool,
    /// Stores records, or returns false. A `tag_size` of zero stands for the input's own tag.
    pub append: unsafe extern "C" fn(
        ctx: *mut c_void,
        tag: *const c_char,
        tag_size: usize,
        data: *const c_char,
        size: usize,
        records: usize,
    ) -> bool,
    /// Hands the stored records to the outputs, without waiting for the next flush.
    pub flush: unsafe extern "C" fn(ctx: *mut c_void),
    /// Runs the parser that the key `parser` names: writes a msgpack map and any time that it has,
    /// or returns false if the text does not match.
    pub parse: unsafe extern "C" fn(
        ctx: *mut c_void,
        text: *const c_char,
        size: usize,
        map: &mut Bytes,
        time: &mut CTime,
    ) -> bool,
}

impl Parser for CBuffer {
    fn parse(&self, text: &[u8], map: &mut Vec<u8>) -> Option<Time> {
        let (mut bytes, mut time) = (Bytes(std::mem::take(map)), CTime::default());
        let matched = unsafe {
            (self.parse)(self.ctx, text.as_ptr().cast(), text.len(), &mut bytes, &mut time)
        };
        *map = bytes.0;
        matched.then(|| {
            time.seconds
                .try_into()
                .map_or(Time::ZERO, |seconds| Time::new(seconds, time.nanoseconds))
        })
    }
}

impl Buffer for CBuffer {
    fn is_paused(&self) -> bool {
        unsafe { (self.is_paused)(self.ctx) }
    }

    fn flush(&self) {
        unsafe { (self.flush)(self.ctx) }
    }

    fn append(&self, Parcel { tag, data, records, .. }: &Parcel) -> bool {
        // Fluent Bit reads a tag both by its length and up to its NUL.
        let tag = tag.as_deref().unwrap_or_default();
        let text = c_string(tag);
        unsafe {
            (self.append)(
                self.ctx,
                text.as_ptr(),
                tag.len(),
                data.as_ptr().cast(),
                data.len(),
                *records,
            )
        }
    }
}

/// Returns a subscriber for these keys, or logs the cause and returns NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn flb_pubsub_subscriber_create(
    host: &CHost,
    keys: *const Pair,
    count: usize,
) -> Option<Box<CSubscriber>> {
    let new = |settings: &_| {
        Subscriber::new(settings, host).map(|subscriber| CSubscriber {
            subscription: c_string(&subscriber.config.subscription_label),
            metric_prefix: c_string(&subscriber.config.metric_prefix),
            subscriber,
        })
    };
    unsafe { create(host, keys, count, new) }
}

/// Frees a subscriber.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_subscriber_destroy(_subscriber: Option<Box<CSubscriber>>) {}

/// Describes a subscriber.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_subscriber_info(subscriber: &CSubscriber) -> SubscriberInfo {
    SubscriberInfo {
        subscription: subscriber.subscription.as_ptr(),
        metric_prefix: subscriber.metric_prefix.as_ptr(),
        pulls: subscriber.subscriber.max_pulls(),
        awaits_delivery: subscriber.subscriber.config.await_delivery,
    }
}

/// Makes one pull, unless it is time to wait. Returns whether it did.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_pull(subscriber: &CSubscriber, host: &CHost) -> bool {
    guard(false, || subscriber.subscriber.pull(host))
}

/// Sends one request that acknowledges, extends or releases messages, if any is owed. Returns
/// whether it did.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_settle(subscriber: &CSubscriber, host: &CHost) -> bool {
    guard(false, || subscriber.subscriber.settle(host))
}

/// Moves a bounded share of the pulled messages into `buffer`, without waiting. Returns whether to
/// call again at once.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_deliver(
    subscriber: &CSubscriber,
    host: &CHost,
    buffer: &CBuffer,
) -> bool {
    guard(false, || subscriber.subscriber.deliver(host, buffer))
}

/// Answers the RPC requests that have arrived, without waiting.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_serve_rpc(subscriber: &CSubscriber, host: &CHost) {
    guard((), || subscriber.subscriber.serve_rpc(host));
}

/// Notes what has become of records. `place` names a chunk or a queue for as long as that exists.
/// Returns whether this was the end of a chunk that messages waited for.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_observe(subscriber: &CSubscriber, event: Event, place: u64) -> bool {
    guard(false, || subscriber.subscriber.observe(event, place))
}

/// Whether any message waits for this chunk.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_awaits(subscriber: &CSubscriber, place: u64) -> bool {
    guard(false, || subscriber.subscriber.awaits(place))
}

/// Whether a chunk that has used up its default retries is to have another.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_wants_retry(subscriber: &CSubscriber, place: u64) -> bool {
    guard(false, || subscriber.subscriber.wants_retry(place))
}

/// Ends pulling for good. `flb_pubsub_settle` then acknowledges or releases every message within
/// `grace` seconds, which are at least one, and unlimited if negative.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_close(subscriber: &CSubscriber, grace: i32) {
    let grace = u64::try_from(grace).ok().map(|seconds| Duration::from_secs(seconds.max(1)));
    guard((), || subscriber.subscriber.close(grace));
}

/// Whether messages are still held, and the grace period is not over.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_needs_grace(subscriber: &CSubscriber) -> bool {
    guard(false, || subscriber.subscriber.needs_grace())
}

/// Whether an engine that is shutting down, and has nothing left to flush, is to wait.
#[unsafe(no_mangle)]
pub extern "C" fn flb_pubsub_delays_exit(subscriber: &CSubscriber) -> bool {
    guard(false, || subscriber.subscriber.delays_exit())
}
