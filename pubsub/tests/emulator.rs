//! The publisher and the subscriber against Google's Pub/Sub emulator.
//!
//! `PUBSUB_EMULATOR` names its `cloud-pubsub-emulator` script, if that is not where the package
//! `google-cloud-cli-pubsub-emulator` puts it. Without the emulator, the tests are listed as ignored.

mod support;

use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitCode, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use flb_pubsub::config::Settings;
use flb_pubsub::host::{Method, Metric};
use flb_pubsub::publish::{Outcome, Publisher};
use flb_pubsub::subscribe::Subscriber;
use libtest_mimic::{Arguments, Trial};
use serde_json::{Value, json};
use support::*;

const INSTALLED: &str =
    "/usr/lib/google-cloud-sdk/platform/pubsub-emulator/bin/cloud-pubsub-emulator";

struct Emulator {
    process: Child,
    address: SocketAddr,
}

fn http(address: SocketAddr, method: &str, path: &str, body: &[u8]) -> Option<(u16, String)> {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
    let agent = config.timeout_global(Some(Duration::from_secs(60))).build().new_agent();
    let request =
        ureq::http::Request::builder().method(method).uri(format!("http://{address}{path}"));
    let mut reply =
        agent.run(request.header("Content-Type", "application/json").body(body).unwrap()).ok()?;
    Some((reply.status().as_u16(), reply.body_mut().with_config().read_to_string().ok()?))
}

fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(Instant::now() < deadline, "waited too long for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Emulator {
    fn start(script: &Path) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let process = Command::new(script)
            .args(["--host=127.0.0.1", &format!("--port={}", address.port())])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let emulator = Self { process, address };
        wait_until("the emulator", || http(address, "GET", "/v1/projects/p/topics", b"").is_some());
        emulator
    }

    fn host(&self) -> TestHost {
        let address = self.address;
        TestHost::new(move |call| {
            http(
                address,
                if call.method == Method::Put { "PUT" } else { "POST" },
                &call.path,
                &call.body,
            )
        })
    }

    fn settings(&self, name: &str, keys: Keys) -> Settings {
        let base = [
            ("project", "p"),
            ("topic", name),
            ("subscription", name),
            ("pull_interval", "0"),
            ("return_immediately", "true"),
        ];
        settings_in(&[&base, keys].concat(), &[("PUBSUB_EMULATOR_HOST", &self.address.to_string())])
    }

    fn admin(&self, method: &str, resource: &str, body: &str) {
        let reply =
            http(self.address, method, &format!("/v1/projects/p/{resource}"), body.as_bytes())
                .unwrap();
        assert_eq!(reply.0, 200, "{}", reply.1);
    }

    /// Creates a topic and a subscription of this name.
    fn create(&self, name: &str) {
        self.admin("PUT", &format!("topics/{name}"), "{}");
        let subscription =
            json!({"topic": format!("projects/p/topics/{name}"), "ackDeadlineSeconds": 600});
        self.admin("PUT", &format!("subscriptions/{name}"), &subscription.to_string());
    }

    fn publish(&self, name: &str, keys: Keys, bodies: &[Value]) -> Vec<Outcome> {
        let host = self.host();
        let publisher = Publisher::new(&self.settings(name, keys), &host).unwrap();
        let (requests, _) =
            format_all(&publisher, "app.web", &bodies.iter().map(record).collect::<Vec<_>>());
        requests.iter().map(|request| publisher.send(request, &host)).collect()
    }

    /// Reads `count` records, in the order of their ids.
    fn read(&self, name: &str, keys: Keys, count: usize) -> (Vec<Stored>, TestHost) {
        let (host, buffer) = (self.host(), TestBuffer::default());
        let subscriber = Subscriber::new(&self.settings(name, keys), &host).unwrap();
        wait_until("the records", || {
            subscriber.pull(&host);
            while subscriber.deliver(&host, &buffer) {}
            while subscriber.settle(&host) {}
            buffer.records.borrow().len() >= count
        });
        let mut records = buffer.records.take();
        records.sort_by_key(|record| record.body["id"].as_u64());
        (records, host)
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn bodies(count: usize, size: usize) -> Vec<Value> {
    (0..count).map(|id| json!({"id": id, "level": "info", "log": "é".repeat(size / 2)})).collect()
}

fn plain_and_compressed_messages_mix(emulator: &Emulator) {
    emulator.create("mixed");
    let bodies = bodies(12_000, 100);
    let both = [("tag_attribute", "tag"), ("time_key", "time")];
    let plain = [both[0], both[1], ("attribute_keys", "level"), ("ordering_key", "$TAG[0]")];
    assert_eq!(emulator.publish("mixed", &plain, &bodies[..2000]), [Outcome::Sent; 2]);
    let compressed = [both[0], both[1], ("compress_batches", "true")];
    assert_eq!(emulator.publish("mixed", &compressed, &bodies[2000..]), [Outcome::Sent; 10]);

    let (records, host) = emulator.read("mixed", &plain[..3], bodies.len());
    let time = Duration::new(1_700_000_000, 123_456_789);
    assert!(records.into_iter().eq(bodies.into_iter().map(|body| Stored {
        tag: "app.web".to_owned(),
        time,
        body
    })));
    assert_eq!(host.total(Metric::PulledMessages), 2010.0);
    assert_eq!(host.total(Metric::RetryableError) + host.total(Metric::PermanentError), 0.0);
}

fn a_full_size_request_is_accepted(emulator: &Emulator) {
    emulator.create("large");
    let bodies = bodies(5, 2_480_000);
    assert_eq!(emulator.publish("large", &[], &bodies), [Outcome::Sent; 2]);
    assert!(emulator.read("large", &[], 5).0.into_iter().map(|record| record.body).eq(bodies));
}

fn a_deleted_topic_is_created_again(emulator: &Emulator) {
    assert_eq!(emulator.publish("fresh", &[], &bodies(1, 2)), [Outcome::Denied]);
    for _ in 0..2 {
        assert_eq!(
            emulator.publish("fresh", &[("autocreate_topic", "true")], &bodies(1, 2)),
            [Outcome::Sent]
        );
        emulator.admin("DELETE", "topics/fresh", "");
    }
}

fn a_schema_refuses_a_whole_request_for_one_record(emulator: &Emulator) {
    let avro = json!({"type": "record", "name": "Log", "fields": [{"name": "id", "type": "long"}]});
    let schema = json!({"type": "AVRO", "definition": avro.to_string()});
    emulator.admin("POST", "schemas?schemaId=ids", &schema.to_string());
    let topic = json!({"schemaSettings": {"schema": "projects/p/schemas/ids", "encoding": "JSON"}});
    emulator.admin("PUT", "topics/typed", &topic.to_string());

    let bodies = [json!({"id": 1}), json!({"id": "two"})];
    assert_eq!(emulator.publish("typed", &[], &bodies), [Outcome::Invalid]);
    assert_eq!(emulator.publish("typed", &[], &bodies[..1]), [Outcome::Sent]);
    let compressed = [("compress_batches", "true")];
    assert_eq!(emulator.publish("typed", &compressed, &bodies[..1]), [Outcome::Error]);
}

/// The subscription's deadline is ten minutes, so only a release brings a message back in time.
fn released_messages_come_again_at_once(emulator: &Emulator) {
    emulator.create("released");
    emulator.publish("released", &[], &bodies(10, 2));
    let host = emulator.host();
    let subscriber = Subscriber::new(&emulator.settings("released", &[]), &host).unwrap();
    wait_until("the messages", || {
        subscriber.pull(&host) && host.total(Metric::PulledMessages) == 10.0
    });
    subscriber.close(None);
    assert!(subscriber.settle(&host));
    assert_eq!(emulator.read("released", &[], 10).0.len(), 10);
}

fn main() -> ExitCode {
    let tests: [(_, fn(&Emulator)); 5] = [
        ("plain_and_compressed_messages_mix", plain_and_compressed_messages_mix),
        ("a_full_size_request_is_accepted", a_full_size_request_is_accepted),
        ("a_deleted_topic_is_created_again", a_deleted_topic_is_created_again),
        (
            "a_schema_refuses_a_whole_request_for_one_record",
            a_schema_refuses_a_whole_request_for_one_record,
        ),
        ("released_messages_come_again_at_once", released_messages_come_again_at_once),
    ];
    let arguments = Arguments::from_args();
    let installed = || Some(PathBuf::from(INSTALLED)).filter(|script| script.exists());
    let script = std::env::var_os("PUBSUB_EMULATOR").map(PathBuf::from).or_else(installed);
    let missing = script.is_none();
    if missing {
        eprintln!(
            "SKIPPED: Google's Pub/Sub emulator is not installed, and PUBSUB_EMULATOR is not set"
        );
    }
    let emulator = Arc::new(std::sync::OnceLock::new());
    let trials = tests.map(|(name, test)| {
        let (emulator, script) = (Arc::clone(&emulator), script.clone());
        let run = move || {
            let script = script.ok_or("the emulator is not installed")?;
            test(emulator.get_or_init(|| Emulator::start(&script)));
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(missing)
    });
    libtest_mimic::run(&arguments, trials.into()).exit_code()
}
