//! Credentials, with stand-ins for the token service and the metadata server.

mod support;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use flb_pubsub::host::Server;
use flb_pubsub::publish::{Outcome, Publisher};
use serde_json::{Value, json};
use support::*;

const PEM: &str = "-----BEGIN PRIVATE KEY-----secret";

fn key() -> Value {
    json!({
        "type": "service_account", "project_id": "from-key", "private_key_id": "k1",
        "private_key": PEM, "client_email": "a@example.com", "token_uri": "https://auth.example/token",
    })
}

fn file(name: &str, content: &str) -> String {
    let path = format!("{}/{name}.json", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, content).unwrap();
    path
}

fn create(keys: Keys, environment: Keys, host: &TestHost) -> Result<Publisher, String> {
    let base = [("topic", "logs"), ("endpoint", "https://api.example")];
    Publisher::new(&settings_in(&[&base, keys].concat(), environment), host)
}

fn publish(publisher: &Publisher, host: &TestHost) -> Outcome {
    publisher.send(&format_all(publisher, "tag", &[record(&json!({}))]).0[0], host)
}

#[derive(Default)]
struct Google {
    issued: Cell<u32>,
    /// Tokens up to this number draw a 401.
    revoked: Cell<u32>,
    down: Cell<bool>,
}

fn google(lifetime: u32) -> (TestHost, Rc<Google>) {
    let state = Rc::new(Google::default());
    let google = Rc::clone(&state);
    let host = TestHost::new(move |call| match call.server {
        Server::Auth if google.down.get() => {
            Some((400, json!({"error": "invalid_grant"}).to_string()))
        }
        Server::Auth if call.path.ends_with("project-id") => {
            Some((200, "from-metadata".to_owned()))
        }
        Server::Auth => {
            google.issued.set(google.issued.get() + 1);
            Some((
                200,
                json!({"access_token": google.issued.get().to_string(), "expires_in": lifetime})
                    .to_string(),
            ))
        }
        _ => {
            let token: u32 = call.header("Authorization")?.strip_prefix("Bearer ")?.parse().ok()?;
            Some((if token > google.revoked.get() { 200 } else { 401 }, String::new()))
        }
    });
    (host, state)
}

#[test]
fn a_key_file_gives_the_project_and_a_signed_claim() {
    let saved_on_windows = format!("\u{feff}{:#}\n", key()).replace('\n', "\r\n");
    let (host, _) = google(3600);
    let publisher = create(
        &[],
        &[("GOOGLE_APPLICATION_CREDENTIALS", &file("windows", &saved_on_windows))],
        &host,
    )
    .unwrap();
    assert_eq!([publish(&publisher, &host), publish(&publisher, &host)], [Outcome::Sent; 2]);
    let publish = "/v1/projects/from-key/topics/logs:publish";
    assert_eq!(host.paths(), ["/token", publish, publish]);

    let form = String::from_utf8(host.calls.borrow()[0].body.clone()).unwrap();
    let (signed, signature) = form.split_once("&assertion=").unwrap().1.rsplit_once('.').unwrap();
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    assert!(decode(signature).into_iter().eq(signed.bytes().rev()));
    let claims: Value = serde_json::from_slice(&decode(signed.split_once('.').unwrap().1)).unwrap();
    assert_eq!((&claims["iss"], &claims["aud"]), (&key()["client_email"], &key()["token_uri"]));
}

#[test]
fn the_project_is_the_first_that_is_named() {
    let key = key().to_string();
    let project = |keys: Keys, environment: Keys| {
        let (host, _) = google(3600);
        publish(&create(keys, environment, &host).unwrap(), &host);
        host.paths().last().unwrap().split('/').nth(3).unwrap().to_owned()
    };
    let both = [("GCLOUD_PROJECT", "from-env"), ("GCLOUD_KEYFILE", &key)];
    assert_eq!(
        project(&[("project", "own"), ("topic", "projects/full/topics/logs")], &both),
        "full"
    );
    assert_eq!(project(&[("project", "own")], &both), "own");
    assert_eq!(project(&[], &both), "from-env");
    assert_eq!(project(&[], &[("GOOGLE_CLOUD_PROJECT", "newer"), both[0], both[1]]), "newer");
    assert_eq!(project(&[], &both[1..]), "from-key");
    assert_eq!(project(&[], &[]), "from-metadata");
}

#[test]
fn the_metadata_server_can_be_moved_and_is_never_proxied() {
    let (host, _) = google(3600);
    create(&[], &[("GCE_METADATA_HOST", "127.0.0.1:99")], &host).unwrap();
    let (_, address) = &host.opened.borrow()[1];
    assert_eq!(
        (address.host.as_str(), address.port, address.tls, address.direct),
        ("127.0.0.1", 99, false, true)
    );
}

#[test]
fn a_bad_key_is_explained_without_being_quoted() {
    let with = |name: &str, value: Value| {
        let mut key = key();
        key[name] = value;
        key.to_string()
    };
    for (value, cause) in [
        (format!("{}/none.json", env!("CARGO_TARGET_TMPDIR")), "cannot be read"),
        (file("empty", ""), "is not JSON"),
        (file("pem", PEM), "is not JSON"),
        (file("user", &with("type", json!("authorized_user"))), "has no 'refresh_token'"),
        (with("type", json!("api_key")), "is of type 'api_key'"),
        (json!(["secret"]).to_string(), "has no 'type'"),
        (with("type", json!("impersonated_service_account")), "has no 'type'"),
        (with("type", json!("external_account")), "has no 'audience'"),
        (
            json!({
                "type": "external_account", "audience": "a", "subject_token_type": "t",
                "token_url": "https://sts.example", "credential_source": {"executable": {}},
            })
            .to_string(),
            "an executable or a certificate is not supported",
        ),
        (file("no-email", &with("client_email", json!(1))), "has no 'client_email'"),
        (file("not-pem", &with("private_key", json!("secret"))), "not an RSA key"),
        (with("token_uri", json!("a b")), "'token_uri' that is not a URL"),
        (key().to_string().replace('}', ""), "is not JSON"),
        (PEM.to_owned(), "is not JSON"),
    ] {
        let error = create(&[("key", &value), ("project", "p")], &[], &TestHost::accepting())
            .err()
            .unwrap_or_default();
        assert!(error.contains(cause) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn a_401_gets_one_new_token() {
    let (host, google) = google(3600);
    let publisher = create(&[("project", "p")], &[], &host).unwrap();
    google.revoked.set(1);
    assert_eq!((publish(&publisher, &host), google.issued.get()), (Outcome::Sent, 2));
    google.revoked.set(u32::MAX);
    assert_eq!((publish(&publisher, &host), google.issued.get()), (Outcome::Denied, 3));
}

#[test]
fn a_token_is_replaced_early_and_kept_if_that_fails() {
    let [(host, google), (other_host, other)] = [google(6), google(6)];
    let key = key().to_string();
    let publishers = [&host, &other_host].map(|host| create(&[("key", &key)], &[], host).unwrap());
    let publish_both = || [publish(&publishers[0], &host), publish(&publishers[1], &other_host)];
    publish_both();
    std::thread::sleep(Duration::from_millis(3100));
    other.down.set(true);
    assert_eq!(publish_both(), [Outcome::Sent; 2]);
    assert_eq!((google.issued.get(), other.issued.get()), (2, 1));
    assert!(other_host.log.borrow().contains("HTTP 400 invalid_grant"));
}

#[test]
fn without_a_usable_token_nothing_is_sent_or_dropped() {
    let grant = json!({"access_token": "a\r\nHost: b", "expires_in": 60}).to_string();
    for reply in
        [None, Some((400, String::new())), Some((200, "<html>".to_owned())), Some((200, grant))]
    {
        let host = TestHost::new(move |_| reply.clone());
        assert_eq!(
            publish(&create(&[("project", "p")], &[], &host).unwrap(), &host),
            Outcome::Retry
        );
        assert!(host.calls.borrow().iter().all(|call| call.server == Server::Auth));
    }
}

#[test]
fn a_users_default_credentials_and_project_are_gclouds() {
    let home = format!("{}/home", env!("CARGO_TARGET_TMPDIR"));
    let folder = format!("{home}/.config/gcloud");
    std::fs::create_dir_all(format!("{folder}/configurations")).unwrap();
    let user = json!({
        "type": "authorized_user", "client_id": "c", "client_secret": "s&=", "refresh_token": "1//r",
        "quota_project_id": "billed", "token_uri": "https://auth.example/token",
    });
    for (name, text) in [
        ("application_default_credentials.json", user.to_string().as_str()),
        ("active_config", "work\n"),
        ("configurations/config_work", "[billing]\r\nproject = no\r\n[core]\r\nproject = mine\r\n"),
    ] {
        std::fs::write(format!("{folder}/{name}"), text).unwrap();
    }
    let key = key().to_string();
    let calls = |environment: Keys| {
        let (host, _) = google(3600);
        assert_eq!(publish(&create(&[], environment, &host).unwrap(), &host), Outcome::Sent);
        host.calls.take()
    };
    for environment in [("HOME", home.as_str()), ("CLOUDSDK_CONFIG", &folder)] {
        let calls = calls(&[environment]);
        let form =
            "grant_type=refresh_token&refresh_token=1%2F%2Fr&client_id=c&client_secret=s%26%3D";
        assert_eq!(calls[0].body, form.as_bytes());
        assert_eq!(calls[1].path, "/v1/projects/mine/topics/logs:publish");
        assert_eq!(calls[1].header("X-Goog-User-Project"), Some("billed"));
    }
    let named = calls(&[("HOME", &home), ("PUBSUB_KEYFILE_JSON", &key)]);
    assert_eq!(named[1].path, "/v1/projects/from-key/topics/logs:publish");
    assert_eq!(named[1].header("X-Goog-User-Project"), None);
}

#[test]
fn another_universe_has_its_own_endpoint_and_takes_the_signed_claim_itself() {
    let mut key = key();
    key["universe_domain"] = json!("cloud.example");
    let (key, host) = (key.to_string(), TestHost::accepting());
    let keys = [("topic", "logs"), ("key", &key)];
    let publisher = Publisher::new(&settings_in(&keys, &[]), &host).unwrap();
    assert_eq!(publish(&publisher, &host), Outcome::Sent);
    let hosts: Vec<_> = host.opened.take().into_iter().map(|(_, address)| address.host).collect();
    assert_eq!(hosts, ["pubsub.cloud.example"]);
    let token = host.calls.borrow()[0].header("Authorization").unwrap().to_owned();
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!((&claims["sub"], &claims["aud"]), (&json!("a@example.com"), &Value::Null));

    let other = settings_in(&keys, &[("GOOGLE_CLOUD_UNIVERSE_DOMAIN", "other.example")]);
    assert!(Publisher::new(&other, &host).err().unwrap().contains("is not for"));
}
