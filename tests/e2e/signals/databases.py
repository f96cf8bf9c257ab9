"""A real Prometheus, VictoriaMetrics and InfluxDB on loopback."""

import contextlib
import json
import shutil
import subprocess
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest

from harness import sandbox
from harness.endpoint import Script, Upload
from harness.server import Reply
from harness.wait import wait_until


def call(port: int, path: str, body: bytes | None = None, **headers: str) -> Reply:
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body, headers)
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return Reply(reply.status, reply.read())
    except urllib.error.HTTPError as error:
        return Reply(error.code, error.read())


def forward_to(port: int) -> Script:
    """Makes an endpoint a proxy, which notes what the server behind it accepted."""

    def script(upload: Upload) -> Reply:
        headers = {k: v for k, v in upload.request.headers.items() if k.startswith("content-")}
        reply = call(port, upload.request.path, upload.request.body, **headers)
        upload.stored = upload.entries if reply.status < 300 else []
        return reply

    return script


@contextlib.contextmanager
def _run(folder: Path, command: Sequence[str], port: int, ready: str) -> Iterator[int]:
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")

    def is_ready() -> bool:
        assert server.poll() is None, f"{command[0]} did not start"
        with contextlib.suppress(OSError):
            return call(port, ready).status < 300
        return False

    with (
        (folder / "server.log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(is_ready, command[0])
            yield port
        finally:
            server.kill()


def prometheus(folder: Path) -> contextlib.AbstractContextManager[int]:
    port = sandbox.free_port()
    (folder / "prometheus.yml").write_text("{}")
    command = [
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
        "--web.enable-remote-write-receiver",
    ]
    return _run(folder, command, port, "/-/ready")


def prometheus_samples(port: int) -> list[tuple[int, float]]:
    """The id and value of every sample of the last hour."""
    query = urllib.parse.urlencode({"query": '{id!=""}[1h]'})
    result = json.loads(call(port, f"/api/v1/query?{query}").body)["data"]["result"]
    return [(int(each["metric"]["id"]), float(v)) for each in result for _, v in each["values"]]


def victoria_metrics(folder: Path, limit: int) -> contextlib.AbstractContextManager[int]:
    port = sandbox.free_port()
    command = [
        "victoria-metrics",
        "-storageDataPath=data",
        f"-httpListenAddr=127.0.0.1:{port}",
        f"-maxInsertRequestSize={limit}",
    ]
    return _run(folder, command, port, "/health")


def victoria_metrics_ids(port: int) -> list[int]:
    call(port, "/internal/force_flush")
    query = urllib.parse.urlencode({"match[]": '{id!=""}'})
    series = map(json.loads, call(port, f"/api/v1/export?{query}").body.splitlines())
    return [int(each["metric"]["id"]) for each in series for _ in each["values"]]


@contextlib.contextmanager
def influxdb(folder: Path, limit: int) -> Iterator[int]:
    """It has an empty database, `test`."""
    port = sandbox.free_port()
    (folder / "influxdb.conf").write_text(f"""
        reporting-enabled = false
        bind-address = "127.0.0.1:{sandbox.free_port()}"
        [meta]
        dir = "{folder}/meta"
        [data]
        dir = "{folder}/data"
        wal-dir = "{folder}/wal"
        [monitor]
        store-enabled = false
        [http]
        bind-address = "127.0.0.1:{port}"
        max-body-size = {limit}
    """)
    with _run(folder, ["influxd", "-config", "influxdb.conf"], port, "/ping"):
        influx_query(port, "CREATE DATABASE test")
        yield port


def influx_query(port: int, query: str) -> list[dict[str, Any]]:
    reply = call(port, f"/query?{urllib.parse.urlencode({'db': 'test', 'q': query})}", b"")
    (result,) = json.loads(reply.body)["results"]
    return [
        dict(zip(series["columns"], row, strict=True))
        for series in result.get("series", [])
        for row in series["values"]
    ]
