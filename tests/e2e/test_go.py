"""The example plugin in Go, loaded into a stock Fluent Bit. `make go-example` builds it."""

from pathlib import Path

import pytest

from harness.config import Section
from harness.delivery import COUNT, LIMIT
from harness.destinations import HTTP_MSGPACK
from harness.endpoint import Endpoints, on_request
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, records
from harness.server import Reply

PLUGIN = Path(__file__).parents[2] / "build/go/out_example.so"


@pytest.fixture
def service(tmp_path: Path) -> Section:
    if not PLUGIN.exists():
        pytest.skip("the example has not been built")
    (tmp_path / "plugins.conf").write_text(f"[PLUGINS]\n    Path {PLUGIN}\n")
    return {"plugins_file": str(tmp_path / "plugins.conf")}


@pytest.mark.parametrize("workers", [0, 2])
def test_every_record_arrives_once_under_a_limit_and_a_503(
    stock: Launcher, serve: Endpoints, service: Section, workers: int
) -> None:
    endpoint = serve(HTTP_MSGPACK, limit=LIMIT, script=on_request(5, Reply(503)))
    url = f"http://127.0.0.1:{endpoint.server.port}/"
    shipper = stock({"name": "example", "url": url, "workers": workers}, service=service)
    shipper.send(chunk(records(COUNT)))
    metrics = shipper.settle(COUNT)

    assert_exactly_once(endpoint.ids, range(COUNT))
    assert endpoint.refused and metrics.output("retries_total") == 1


def test_a_bad_key_stops_the_start(stock: Launcher, service: Section) -> None:
    output = {"name": "example", "url": "http://127.0.0.1:1/", "split_max_records": "many"}
    assert '"many" for split_max_records' in stock.refusal(output, service=service)
