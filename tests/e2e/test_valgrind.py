"""Splits, drops, retries, a reload and a shutdown under Valgrind, against stock."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.destinations import HTTP, LOKI, OTLP_GRPC, OUTPUTS, Destination
from harness.endpoint import Endpoint, Endpoints, on_request
from harness.fluent_bit import Launcher, Metrics
from harness.records import chunk, group, record, records

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("valgrind"), reason="valgrind is not installed"),
]

Finding = tuple[str | None, ...]


def findings(report: Path) -> set[Finding]:
    """Each error or leak, by its kind and innermost functions."""
    return {
        (
            error.findtext("kind"),
            *(frame.findtext("fn") for frame in error.findall("stack[1]/frame")[:4]),
        )
        for error in ElementTree.parse(report).iter("error")
    }


def valgrind(report: Path) -> list[str]:
    return ["valgrind", "--leak-check=full", "--xml=yes", f"--xml-file={report}"]


def run(launch: Launcher, endpoint: Endpoint, report: Path) -> Metrics:
    endpoint.script = on_request(3, endpoint.destination.unavailable)
    shipper = launch(
        endpoint.output(),
        filesystem=True,
        service={"storage.keep.rejected": "on", "grace": 5},
        wrapper=valgrind(report),
    )
    shipper.send(chunk(records(10)))
    shipper.settle(10, timeout=180)
    shipper.reload()
    # The large record comes first, so that acceptances follow its refusal however requests overlap.
    shipper.send(chunk([record(1_000, 100_000), record(1_001)]) + group(records(1_000), resource=0))
    metrics = shipper.settle(1_002, timeout=180)
    shipper.stop(timeout=180)
    return metrics


@pytest.mark.parametrize("destination", [*OUTPUTS, OTLP_GRPC], ids=str)
def test_valgrind_finds_nothing_that_it_does_not_find_in_stock(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    tmp_path: Path,
    destination: Destination,
) -> None:
    endpoint = serve(destination, limit=30_000)
    metrics = run(fluent_bit, endpoint, tmp_path / "split.xml")
    for metric in ("split_splits_total", "split_oversized_records_total", "retries_total"):
        assert metrics.output(metric) >= 1

    if ours := findings(tmp_path / "split.xml"):
        run(stock, endpoint, tmp_path / "stock.xml")
        assert ours - findings(tmp_path / "stock.xml") == set()


@pytest.mark.parametrize("destination", [HTTP, LOKI, OTLP_GRPC], ids=str)
def test_requests_that_are_in_flight_at_exit_are_freed(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    tmp_path: Path,
    destination: Destination,
) -> None:
    def abandon(launch: Launcher, report: Path, in_flight: int, **keys: object) -> set[Finding]:
        endpoint = serve(destination, latency=0.5)
        shipper = launch(endpoint.output(workers=0, **keys), wrapper=valgrind(report))
        shipper.send(chunk(records(1_000)))
        shipper.settle(1_000, timeout=180)
        endpoint.take()
        endpoint.latency = 600
        shipper.send(chunk(records(1_000)))
        shipper.wait_until(lambda: len(endpoint.uploads) >= in_flight, "the requests", 180)
        shipper.stop(timeout=180)
        # The engine never frees its own struct for a flush that it abandons.
        return {each for each in findings(report) if "flb_output_flush_create" not in each}

    if ours := abandon(fluent_bit, tmp_path / "split.xml", 4, split_max_records=100):
        assert ours - abandon(stock, tmp_path / "stock.xml", 1) == set()
