import contextlib
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness.server import Server
from pubsub.emulator import SCRIPT, Emulator, running
from pubsub.identity import Google
from pubsub.service import Service
from pubsub.sink import Sink


@pytest.fixture(scope="session", autouse=True)
def _has_plugins(binary: Path) -> None:
    if b"gcloud_pubsub" not in subprocess.check_output([binary, "--help"]):
        pytest.skip("this Fluent Bit was built without the Pub/Sub plugins")


@pytest.fixture(autouse=True)
def _no_google_settings(monkeypatch: pytest.MonkeyPatch, tmp_path: Path) -> None:
    """Keeps the user's own credentials out, and gives the metadata server a closed local port."""
    for name in list(os.environ):
        if name.startswith(("GCLOUD_", "GOOGLE_", "PUBSUB_", "CLOUDSDK_", "AWS_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path / "gcloud"))
    monkeypatch.setenv("GCE_METADATA_HOST", "127.0.0.1:9")


@pytest.fixture
def service(cleanup: contextlib.ExitStack) -> Service:
    service = Service()
    server = cleanup.enter_context(contextlib.closing(Server(service)))
    service.url = f"http://127.0.0.1:{server.port}"
    return service


@pytest.fixture
def sink(tmp_path: Path) -> Sink:
    return Sink(tmp_path)


@pytest.fixture(scope="session")
def emulator() -> Iterator[Emulator]:
    if not SCRIPT.exists():
        pytest.skip(f"Google's Pub/Sub emulator is not at {SCRIPT}")
    with running() as emulator:
        yield emulator


@pytest.fixture
def google(tmp_path: Path, cleanup: contextlib.ExitStack) -> Google:
    return Google(tmp_path, cleanup)
