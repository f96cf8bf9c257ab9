//! When messages are pulled, acknowledged, extended and released.

mod support;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::rc::Rc;
use std::thread::sleep;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use flb_pubsub::host::Metric;
use flb_pubsub::subscribe::{Buffer, Event, Parcel, Parser, Place, Subscriber};
use serde_json::{Value, json};
use support::*;

const ACK: Value = Value::Null;
const NONE: [(Value, Vec<usize>); 0] = [];

/// A subscriber in a host that has one open chunk for each tag.
struct Rig {
    subscriber: Subscriber,
    host: TestHost,
    buffer: TestBuffer,
    chunks: RefCell<BTreeMap<String, Place>>,
    flushes: Cell<usize>,
    /// The status and the body of every reply, if that is an error.
    error: Rc<RefCell<Option<(u16, String)>>>,
}

/// A message's number, padded as a real id is long.
fn ack_id(number: usize) -> String {
    format!("{number:0600}")
}

/// A subscription that gives each of `pulls` once.
fn rig(keys: Keys, pulls: Vec<Vec<String>>) -> Rig {
    let error = Rc::new(RefCell::new(None));
    let (answer, mut pulls, mut ids) = (Rc::clone(&error), pulls.into_iter(), 0..);
    let host = TestHost::new(move |call| {
        answer.borrow().clone().or_else(|| {
            let texts = call.path.ends_with(":pull").then(|| pulls.next()).flatten();
            let messages = texts.unwrap_or_default().into_iter().map(|text| {
                let message = json!({"data": BASE64_STANDARD.encode(text)});
                json!({"ackId": ack_id(ids.next().unwrap()), "message": message})
            });
            Some((200, json!({"receivedMessages": Vec::from_iter(messages)}).to_string()))
        })
    });
    Rig {
        subscriber: Subscriber::new(&settings(&[&[("tag_key", "t")], keys].concat()), &host)
            .unwrap(),
        host,
        buffer: TestBuffer::default(),
        chunks: RefCell::default(),
        flushes: Cell::new(0),
        error,
    }
}

fn objects(count: usize) -> Vec<String> {
    vec!["{}".to_owned(); count]
}

fn tagged(tags: &[&str]) -> Vec<String> {
    tags.iter().map(|tag| json!({"t": tag}).to_string()).collect()
}

/// A rig whose buffer holds these messages.
fn holding(keys: Keys, messages: Vec<String>) -> Rig {
    let rig = rig(keys, vec![messages]);
    rig.pull();
    rig.deliver();
    rig
}

impl Parser for Rig {
    fn parse(&self, text: &[u8], map: &mut Vec<u8>) -> Option<Duration> {
        self.buffer.parse(text, map)
    }
}

impl Buffer for Rig {
    fn is_paused(&self) -> bool {
        self.buffer.is_paused()
    }

    /// A filter drops the tag `dropped`, and copies `copied` to a queue. Another holds back the
    /// tag `line`, and emits the lines that it has before it holds `first line`.
    fn append(&self, parcel: &Parcel) -> bool {
        let tag = parcel.tag.as_deref().unwrap_or_default();
        let stored = self.buffer.append(parcel);
        if tag == "copied" {
            self.subscriber.observe(Event::Stored, self.place("queue"));
        }
        if tag == "first line" {
            self.subscriber.observe(Event::Forwarding, self.place("lines"));
            self.subscriber.observe(Event::Stored, self.place("joined"));
            self.subscriber.observe(Event::Forwarded, self.place("lines"));
        }
        if tag.ends_with("line") {
            self.subscriber.observe(Event::Held, self.place("lines"));
        } else if stored && tag != "dropped" {
            self.subscriber.observe(Event::Stored, self.place(tag));
        }
        stored
    }

    fn flush(&self) {
        self.flushes.set(self.flushes.get() + 1);
    }
}

impl Rig {
    fn pull(&self) -> bool {
        self.subscriber.pull(&self.host)
    }

    fn deliver(&self) {
        while self.subscriber.deliver(&self.host, self) {}
    }

    fn place(&self, tag: &str) -> Place {
        let mut chunks = self.chunks.borrow_mut();
        let next = chunks.len() as Place;
        *chunks.entry(tag.to_owned()).or_insert(next)
    }

    fn tell(&self, tag: &str, events: &[Event]) {
        for event in events {
            self.subscriber.observe(*event, self.place(tag));
        }
    }

    /// Routes a tag's chunk to `routes` outputs, of which `concluded` give a final answer.
    fn finish(&self, tag: &str, routes: usize, concluded: usize) {
        self.tell(tag, &[Event::Routing]);
        self.tell(tag, &vec![Event::Routed; routes]);
        self.tell(tag, &vec![Event::Concluded; concluded]);
        self.tell(tag, &[Event::Closed]);
    }

    /// The notices that are due, each as its deadline (null for an acknowledgement) and its ids.
    fn settle(&self) -> Vec<(Value, Vec<usize>)> {
        self.host.calls.take();
        while self.subscriber.settle(&self.host) {}
        let notice = |call: &Call| {
            let json = call.json();
            assert!(call.body.len() <= 512_000);
            assert_eq!(call.path.ends_with(":acknowledge"), json["ackDeadlineSeconds"].is_null());
            let ids = json["ackIds"].as_array().unwrap().iter();
            let ids = ids.map(|id| id.as_str().unwrap().parse().unwrap());
            (json["ackDeadlineSeconds"].clone(), ids.collect())
        };
        self.host.calls.borrow().iter().map(notice).collect()
    }
}

#[test]
fn a_message_is_acknowledged_when_every_output_has_concluded_and_otherwise_released() {
    let rig = holding(&[], tagged(&["sent", "lost", "unrouted", "dropped", "evicted", "sent"]));
    assert_eq!(rig.settle(), [(ACK, vec![3])]);
    rig.finish("sent", 2, 2);
    rig.finish("lost", 2, 1);
    rig.finish("unrouted", 0, 0);
    rig.tell("evicted", &[Event::Routing, Event::Kept, Event::Closed]);
    assert_eq!(rig.settle(), [(ACK, vec![0, 5, 2]), (json!(0), vec![1, 4])]);
}

#[test]
fn an_output_that_is_withdrawn_counts_only_before_the_chunk_is_routed() {
    let rig = holding(&[], tagged(&["evicted", "finished"]));
    rig.tell("evicted", &[Event::Withdrawn]);
    rig.finish("evicted", 1, 1);
    rig.tell("finished", &[Event::Routing, Event::Routed, Event::Concluded]);
    rig.tell("finished", &[Event::Withdrawn, Event::Closed]);
    assert_eq!(rig.settle(), [(ACK, vec![1]), (json!(0), vec![0])]);
}

#[test]
fn records_are_followed_through_an_emitters_queue() {
    for (append, notice) in [(Event::Stored, ACK), (Event::Refused, json!(0))] {
        let rig = holding(&[], tagged(&["copied"]));
        rig.finish("copied", 1, 1);
        assert_eq!(rig.settle(), NONE);
        rig.tell("queue", &[Event::Forwarding]);
        rig.tell("emitted", &[append, Event::Forwarded]);
        if append == Event::Stored {
            assert!(rig.subscriber.wants_retry(rig.place("emitted")));
            assert_eq!(rig.settle(), NONE);
            rig.finish("emitted", 1, 1);
        }
        assert_eq!(rig.settle(), [(notice, vec![0])]);
    }
}

#[test]
fn lines_that_are_held_back_wait_for_their_own_record_and_no_later_one() {
    let rig = holding(&[], tagged(&["line", "first line"]));
    assert_eq!(rig.settle(), NONE);
    rig.finish("joined", 1, 1);
    assert_eq!(rig.settle(), [(ACK, vec![0])]);

    rig.tell("lines", &[Event::Forwarding]);
    rig.tell("joined later", &[Event::Stored, Event::Forwarded]);
    rig.finish("joined later", 1, 0);
    assert_eq!(rig.settle(), [(json!(0), vec![1])]);
}

#[test]
fn only_a_chunk_whose_release_could_repeat_records_gets_more_retries() {
    let rig = holding(&[], tagged(&["one", "two"]));
    rig.tell("one", &[Event::Routing, Event::Routed]);
    rig.tell("two", &[Event::Routing, Event::Routed, Event::Routed]);
    let wanted = || ["one", "two", "other"].map(|tag| rig.subscriber.wants_retry(rig.place(tag)));
    assert_eq!(wanted(), [false, true, false]);
    rig.subscriber.close(None);
    assert_eq!(wanted(), [false; 3]);
}

#[test]
fn a_message_can_be_acknowledged_once_it_is_buffered() {
    let rig = holding(&[("acknowledge_when", "buffered")], objects(2));
    assert_eq!(rig.settle(), [(ACK, vec![0, 1])]);
}

#[test]
fn the_neighbours_of_a_bad_message_are_delivered_and_acknowledged() {
    for (action, acknowledged) in [("exception", vec![0, 2]), ("warning", vec![1, 0, 2])] {
        let texts = ["{}", "bad", "{}"].map(str::to_owned);
        let rig = holding(&[("parse_error_action", action)], texts.to_vec());
        rig.finish("", 1, 1);
        assert_eq!((rig.buffer.bodies().len(), rig.settle()), (2, vec![(ACK, acknowledged)]));
        let totals = [Metric::PulledMessages, Metric::PulledBytes, Metric::PermanentError]
            .map(|metric| rig.host.total(metric));
        assert_eq!(totals, [3.0, 7.0, 1.0]);
    }
}

#[test]
fn only_an_empty_pull_is_followed_by_a_wait() {
    let keys = [("pull_interval", "1h"), ("return_immediately", "true")];
    let rig = rig(&keys, vec![objects(1), objects(1)]);
    assert_eq!([rig.pull(), rig.pull(), rig.pull(), rig.pull()], [true, true, true, false]);
}

#[test]
fn a_service_that_answers_at_once_with_nothing_is_asked_ever_less_often() {
    let rig = rig(&[], vec![]);
    let start = std::time::Instant::now();
    while start.elapsed() < Duration::from_millis(700) {
        rig.pull();
        sleep(Duration::from_millis(1));
    }
    let calls = rig.host.calls.take();
    assert!(calls.len() <= 7, "{}", calls.len());
    assert_eq!(calls[0].json(), json!({"maxMessages": 1000, "returnImmediately": false}));
}

#[test]
fn pulling_does_not_run_ahead_of_decoding() {
    let rig = rig(&[("pull_threads", "1")], vec![objects(1000); 5]);
    assert_eq!([rig.pull(), rig.pull(), rig.pull()], [true, true, false]);
    rig.deliver();
    assert!(rig.pull());
}

#[test]
fn outstanding_messages_are_bounded_until_they_are_acknowledged() {
    let rig = rig(&[("max_outstanding_messages", "1500")], vec![objects(1000), objects(500)]);
    assert_eq!([rig.pull(), rig.pull(), rig.pull()], [true, true, false]);
    assert_eq!(rig.host.calls.borrow()[1].json()["maxMessages"], 500);
    rig.deliver();
    assert_eq!(rig.flushes.get(), 1);
    rig.finish("", 1, 1);
    assert!(!rig.pull());
    let notices = rig.settle();
    assert_eq!(notices.len(), 2);
    assert!(notices.into_iter().flat_map(|(_, ids)| ids).eq(0..1500));
    assert!(rig.pull());
}

#[test]
fn outstanding_bytes_are_bounded_and_count_each_chunk() {
    let large = |size| json!({"log": "x".repeat(size)}).to_string();
    let tags = Vec::from_iter((0..100).map(|number| json!({"t": number.to_string()}).to_string()));
    for (messages, first_tag, before, after) in [
        (vec![large(300_000); 10], "", 2, 4),
        (vec![large(2_000_000); 2], "", 1, 2),
        (tags, "0", 15, 16),
    ] {
        let rig = holding(&[("max_outstanding_bytes", "1M")], messages);
        assert_eq!(rig.buffer.bodies().len(), before);
        rig.finish(first_tag, 1, 1);
        rig.deliver();
        assert_eq!(rig.buffer.bodies().len(), after);
    }
}

#[test]
fn messages_are_extended_until_their_acknowledgement_is_answered() {
    let rig = rig(&[], vec![tagged(&["a", "b", "c"]), objects(1)]);
    rig.buffer.capacity.set(Some(2));
    rig.pull();
    rig.deliver();
    rig.finish("a", 1, 1);
    assert_eq!((rig.pull(), rig.settle()), (false, vec![(ACK, vec![0])]));
    rig.finish("b", 1, 1);
    rig.error.replace(Some((503, String::new())));
    assert_eq!(rig.settle(), [(ACK, vec![1])]);
    rig.error.take();
    sleep(Duration::from_millis(2100));
    assert_eq!(rig.settle(), [(json!(30), vec![1, 2]), (ACK, vec![1])]);

    rig.buffer.capacity.set(None);
    rig.deliver();
    rig.finish("c", 1, 1);
    assert_eq!((rig.settle(), rig.pull()), (vec![(ACK, vec![2])], true));
}

#[test]
fn closing_releases_what_was_not_taken_and_the_rest_before_the_grace_is_over() {
    let rig = rig(&[], vec![tagged(&["a", "b"]), objects(2), objects(2)]);
    rig.pull();
    rig.deliver();
    rig.pull();
    rig.subscriber.close(Some(Duration::from_secs(1)));
    rig.deliver();
    rig.finish("a", 1, 1);
    assert_eq!(rig.settle(), [(ACK, vec![0]), (json!(0), vec![2, 3])]);
    assert_eq!((rig.buffer.bodies().len(), rig.pull()), (2, false));
    sleep(Duration::from_millis(500));
    assert_eq!(rig.settle(), [(json!(0), vec![1])]);
    rig.finish("b", 1, 1);
    assert_eq!((rig.settle(), rig.subscriber.delays_exit()), (vec![], false));
}

#[test]
fn an_exit_waits_for_the_last_notices() {
    let rig = holding(&[], tagged(&["a", "stranded"]));
    rig.subscriber.close(None);
    rig.finish("a", 1, 1);
    assert!(rig.subscriber.delays_exit());
    assert_eq!(rig.settle(), [(ACK, vec![0]), (json!(0), vec![1])]);
    assert!(!rig.subscriber.delays_exit());
}

#[test]
fn records_that_the_buffer_refuses_are_released() {
    let rig = rig(&[], vec![objects(2)]);
    rig.buffer.broken.set(true);
    rig.pull();
    rig.deliver();
    assert_eq!(rig.settle(), [(json!(0), vec![0, 1])]);
}

#[test]
fn errors_back_off_and_acknowledgements_are_tried_again() {
    for (status, metric) in [(503, Metric::RetryableError), (403, Metric::PermanentError)] {
        let rig = holding(&[], objects(1));
        rig.finish("", 1, 1);
        rig.error.replace(Some((status, String::new())));
        assert_eq!([rig.pull(), rig.pull()], [true, false]);
        assert_eq!((rig.settle().len(), rig.host.total(metric)), (1, 2.0));
        rig.error.take();
        sleep(Duration::from_millis(300));
        assert_eq!((rig.settle(), rig.pull()), (vec![(ACK, vec![0])], true));
    }
}

#[test]
fn only_the_transient_ids_of_an_exactly_once_subscription_are_tried_again() {
    let rig = holding(&[], objects(3));
    rig.finish("", 1, 1);
    let metadata = json!({
        ack_id(0): "PERMANENT_FAILURE_INVALID_ACK_ID", ack_id(2): "TRANSIENT_FAILURE_UNORDERED_ACK_ID",
    });
    let error =
        json!({"error": {"status": "INVALID_ARGUMENT", "details": [{"metadata": metadata}]}});
    rig.error.replace(Some((400, error.to_string())));
    assert_eq!(rig.settle(), [(ACK, vec![0, 1, 2])]);
    rig.error.take();
    sleep(Duration::from_millis(300));
    assert_eq!(rig.settle(), [(ACK, vec![2])]);
}

/// Whatever the order of pulls, appends and flushes, each message ends once and as its chunk did.
#[test]
fn no_message_is_acknowledged_unless_it_was_delivered() {
    for seed in 0..50 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tags = ["a", "b", "c", "copied"];
        let sent = Vec::from_iter((0..60).map(|_| tags[rng.usize(..4)]));
        let rig = rig(&[("max_outstanding_bytes", "300K")], sent.chunks(7).map(tagged).collect());
        let mut ends = BTreeMap::new();
        while ends.len() < sent.len() {
            match rng.u8(..5) {
                0 => drop(rig.pull()),
                1 => rig.deliver(),
                2 => {
                    rig.tell("queue", &[Event::Forwarding]);
                    rig.tell("c", &[Event::Stored, Event::Forwarded]);
                }
                // The chunks of `c` are lost.
                _ => {
                    let tag = tags[rng.usize(..4)];
                    rig.finish(tag, 2, if tag == "c" { 1 } else { 2 });
                    rig.deliver();
                }
            }
            for (notice, ids) in rig.settle().into_iter().filter(|(notice, _)| *notice != 30) {
                assert!(ids.into_iter().all(|id| ends.insert(id, notice == ACK).is_none()));
            }
            if rng.u8(..100) == 0 {
                rig.subscriber.close(None);
                rig.subscriber.delays_exit();
                let released = rig.settle().into_iter().flat_map(|(_, ids)| ids).count();
                assert_eq!((ends.len() + released) as f64, rig.host.total(Metric::PulledMessages));
                break;
            }
        }
        assert!(ends.iter().all(|(id, acked)| *acked == (sent[*id] < "c")), "seed {seed}");
    }
}

#[test]
fn the_rpc_stops_and_starts_pulling() {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let rig =
        rig(&[("enable_rpc", "true"), ("rpc_port", &address.port().to_string())], vec![objects(1)]);
    let _silent = TcpStream::connect(address).unwrap();
    let ask = |start: &str| {
        let mut stream = TcpStream::connect(address).unwrap();
        for part in [start, " HTTP/1.1\r\nHost: x\r\n\r\n"] {
            stream.write_all(part.as_bytes()).unwrap();
            sleep(Duration::from_millis(20));
            rig.subscriber.serve_rpc(&rig.host);
        }
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        format!("{} {}", &reply[9..12], reply.split_once("\r\n\r\n").unwrap().1)
    };
    assert_eq!(ask("GET /api/in_gcloud_pubsub/pull/stop"), r#"200 {"ok":true}"#);
    assert_eq!(
        ask("GET /api/in_gcloud_pubsub/pull/status"),
        r#"200 {"ok":true,"status":"stopped"}"#
    );
    assert_eq!(ask("PUT /api/in_gcloud_pubsub/pull/start"), r#"405 {"ok":false}"#);
    assert_eq!(ask("GET /api/in_gcloud_pubsub/pull/other"), r#"404 {"ok":false}"#);
    assert!(!rig.pull());
    assert_eq!(ask("GET /api/in_gcloud_pubsub/pull/start?now"), r#"200 {"ok":true}"#);
    assert_eq!(
        ask("GET /api/in_gcloud_pubsub/pull/status"),
        r#"200 {"ok":true,"status":"started"}"#
    );
    assert!(rig.pull());
}
