"""Key files, the metadata server, token renewal and TLS."""

import contextlib
import json
import ssl
import time
from pathlib import Path

import pytest

from harness import sandbox
from harness.fluent_bit import Launcher
from harness.records import chunk, records
from harness.server import Server
from pubsub.identity import Google
from pubsub.service import Service
from pubsub.sink import Sink
from pubsub.wire import plain

OUTPUT = {"name": "gcloud_pubsub", "topic": "logs"}
INPUT = {"name": "gcloud_pubsub", "tag": "pubsub", "subscription": "reader", "pull_interval": 0.1}


@pytest.mark.parametrize("source", ["key file", "metadata server"])
def test_both_plugins_sign_in_and_renew_a_revoked_token(
    fluent_bit: Launcher, google: Google, source: str
) -> None:
    by_key = {"GOOGLE_APPLICATION_CREDENTIALS": str(google.key_file)}
    env = by_key if source == "key file" else google.metadata_env
    relay = fluent_bit(OUTPUT, inputs=[INPUT], env=env, service={"log_level": "debug"})
    for number in range(2):
        google.revoke()
        google.service.offer([plain({"id": number})])
        metrics = relay.settle(number + 1)

    assert google.service.ids() == [0, 1]
    assert google.service.projects == {"test-project" if env is by_key else "metadata-project"}
    assert google.unauthorized >= 2
    assert metrics.output("retries_total") == 0
    assert "secret-token" not in relay.log and "PRIVATE KEY" not in relay.log


def test_a_token_is_renewed_before_it_expires(fluent_bit: Launcher, google: Google) -> None:
    google.lifetime = 4
    shipper = fluent_bit({**OUTPUT, "key": str(google.key_file)})
    for number in range(12):
        shipper.send(chunk(records(1, first=number)))
        time.sleep(0.5)
    shipper.settle(12)
    assert google.unauthorized == 0
    assert 2 <= len(google.expiry) <= 6


def test_the_metadata_server_is_reached_without_the_proxy(
    fluent_bit: Launcher, google: Google, sink: Sink
) -> None:
    google.service.offer([plain({"id": 1})])
    proxy = {"HTTP_PROXY": "http://127.0.0.1:9", "NO_PROXY": "pubsub.googleapis.com"}
    fluent_bit(sink.output, inputs=[INPUT], env={**google.metadata_env, **proxy}).settle(1)
    assert sink.ids() == [1]


def test_a_trusted_certificate_for_another_name_gets_no_token(
    fluent_bit: Launcher, google: Google, cleanup: contextlib.ExitStack
) -> None:
    impostor, tls = Service(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    sandbox._authority().issue_cert("other.example").configure_cert(tls)
    server = cleanup.enter_context(contextlib.closing(Server(impostor, tls=tls)))
    keys = {"endpoint": f"https://localhost:{server.port}", "key": str(google.key_file)}
    shipper = fluent_bit({**OUTPUT, **keys}, more_inputs=[{**INPUT, **keys}])
    shipper.send(chunk(records(1)))
    shipper.wait_until(
        lambda: "cannot publish" in shipper.log and "cannot pull" in shipper.log, "both to fail"
    )
    assert google.expiry and not impostor.calls

    fluent_bit({**OUTPUT, **keys, "tls.verify": "off"}).send(chunk(records(1)))
    shipper.wait_until(impostor.ids, "the record of an output that does not verify")


def test_a_bad_key_file_stops_start_up(fluent_bit: Launcher, sink: Sink, tmp_path: Path) -> None:
    path = sandbox.google_credentials(tmp_path)
    account = json.loads(path.read_text())
    path.write_text(json.dumps({**account, "private_key": account["private_key"][:900]}))
    log = fluent_bit.refusal({**OUTPUT, "key": str(path)})
    assert "'private_key' that is not an RSA key" in log and "BEGIN" not in log

    log = fluent_bit.refusal(sink.output, inputs=[{**INPUT, "key": str(tmp_path / "none.json")}])
    assert "none.json', named by 'key', cannot be read" in log
