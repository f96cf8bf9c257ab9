"""Servers that this project did not write: Fluent Bit's own inputs, and OpenSearch."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import pytest

from harness import sandbox
from harness.delivery import COUNT, LIMIT, RETRY_SECONDS
from harness.destinations import ES, HTTP, OPENSEARCH, OTLP, SPLUNK, Destination
from harness.endpoint import Endpoints
from harness.fluent_bit import FluentBit, Launcher
from harness.opensearch import call, opensearch
from harness.records import assert_exactly_once, chunk, group, record, records

each_shape = pytest.mark.parametrize("shape", ["plain", "gzip", "groups", "oversized"])


def ship_shaped(shipper: FluentBit, shape: str) -> list[int]:
    """Returns the ids that should arrive."""
    batch = records(COUNT)
    lost = [12_345] if shape == "oversized" else []
    for number in lost:
        batch[number] = record(number, 1_500_000)
    grouped = group(batch[:7_000], resource=0) + group(batch[7_000:], resource=1)
    shipper.send(grouped if shape == "groups" else chunk(batch))
    metrics = shipper.settle(COUNT, timeout=120)

    assert metrics.output("dropped_records_total") == len(lost)
    assert metrics.output("split_splits_total") >= 1
    return [number for number in range(COUNT) if number not in lost]


def compression(shape: str) -> dict[str, str]:
    return {"compress": "gzip"} if shape == "gzip" else {}


@each_shape
@pytest.mark.parametrize(
    ("destination", "input_name"),
    [(HTTP, "http"), (SPLUNK, "splunk"), (OTLP, "opentelemetry"), (ES, "elasticsearch")],
    ids=str,
)
def test_fluent_bits_own_input_with_a_small_buffer(
    fluent_bit: Launcher,
    serve: Endpoints,
    tmp_path: Path,
    destination: Destination,
    input_name: str,
    shape: str,
) -> None:
    port = sandbox.free_port()
    listener = {"listen": "127.0.0.1", "port": port, "buffer_chunk_size": "32k"}
    sink = serve(OTLP if destination is OTLP else HTTP)
    receiver = fluent_bit(
        sink.output(), inputs=[{"name": input_name, **listener, "buffer_max_size": LIMIT}]
    )
    batch = {"batch_size": COUNT} if destination is OTLP else {}
    shipper = fluent_bit({**destination.output(port, tmp_path), **batch, **compression(shape)})
    expected = ship_shaped(shipper, shape)
    receiver.settle(len(expected))
    receiver.stop()

    events = [entry.record.get("event", entry.record) for entry in sink.entries]
    assert_exactly_once((event["id"] for event in events), expected)


@pytest.fixture(scope="module")
def node() -> Iterator[int]:
    if not os.environ.get("OPENSEARCH_HOME"):
        pytest.skip("OPENSEARCH_HOME is not set")
    with opensearch(Path(os.environ["OPENSEARCH_HOME"]), 1_000_000) as port:
        yield port


def stored(node: int, index: str, most: int) -> list[int]:
    call(node, f"/{index}/_refresh")
    found = call(node, f"/{index}/_search", {"size": most, "_source": ["id"]})
    return [hit["_source"]["id"] for hit in found["hits"]["hits"]]


@pytest.mark.slow
@each_shape
@pytest.mark.parametrize("destination", [OPENSEARCH, ES], ids=str)
def test_opensearch_with_a_small_content_length(
    node: int, fluent_bit: Launcher, tmp_path: Path, destination: Destination, shape: str
) -> None:
    index = f"{destination}-{shape}"
    call(node, f"/{index}", {"settings": {"max_result_window": 2 * COUNT}}, "PUT")
    shipper = fluent_bit(
        {**destination.output(node, tmp_path), "index": index, **compression(shape)}
    )
    expected = ship_shaped(shipper, shape)

    assert_exactly_once(stored(node, index, 2 * COUNT), expected)


@pytest.mark.slow
@pytest.mark.parametrize("conflicts", [[], [7, 1_500]], ids=["healthy", "mapping-conflict"])
@pytest.mark.parametrize("destination", [OPENSEARCH, ES], ids=str)
def test_opensearch_stores_each_record_once_and_the_counters_agree(
    node: int, fluent_bit: Launcher, tmp_path: Path, destination: Destination, conflicts: list[int]
) -> None:
    index = f"{destination}-{len(conflicts)}"
    mappings = {"properties": {"n": {"type": "long"}}}
    call(node, f"/{index}", {"mappings": mappings}, "PUT")
    batch = [{"id": n, "n": "text" if n in conflicts else n} for n in range(8_000)]
    shipper = fluent_bit({**destination.output(node, tmp_path), "index": index})
    shipper.send(chunk(batch))
    shipper.settle(8_000, timeout=120)
    time.sleep(RETRY_SECONDS)

    metrics = shipper.metrics()
    assert metrics.output("split_requests_total") == 1
    assert metrics.output("proc_records_total") == 8_000 - len(conflicts)
    assert metrics.output("dropped_records_total") == len(conflicts)
    assert_exactly_once(stored(node, index, 10_000), set(range(8_000)) - set(conflicts))
