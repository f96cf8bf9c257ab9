"""Logs and metrics through `influxdb`, mostly into a real InfluxDB."""

import contextlib
from pathlib import Path

import pytest

from harness.delivery import assert_delivered, ship
from harness.destinations import json_reply
from harness.endpoint import Endpoints, every
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, record, records
from harness.server import Reply
from signals import databases
from signals.exports import points, relay
from signals.receivers import INFLUXDB, at_most, in_turn

LIMIT = 100_000


@pytest.fixture
def influxdb(tmp_path: Path, cleanup: contextlib.ExitStack) -> int:
    return cleanup.enter_context(databases.influxdb(tmp_path, LIMIT))


def stored_logs(port: int) -> list[int]:
    return [row["id"] for row in databases.influx_query(port, "SELECT id FROM test")]


def stored_points(port: int) -> list[int]:
    """Without a namespace, the plugin makes a measurement of a point's first label."""
    rows = databases.influx_query(port, "SHOW SERIES")
    return [int(row["key"].split(",")[0].removeprefix("id=")) for row in rows]


@pytest.mark.parametrize("signal", ["logs", "metrics"])
@pytest.mark.parametrize("obstacle", ["100 KB", "200 points", "100 KB and 503s"])
def test_everything_arrives_once(
    fluent_bit: Launcher, serve: Endpoints, influxdb: int, signal: str, obstacle: str
) -> None:
    scripts = {
        "100 KB": [],
        "200 points": [at_most(200, Reply(413))],
        "100 KB and 503s": [every(5, Reply(503))],
    }[obstacle]
    endpoint = serve(INFLUXDB, script=in_turn(*scripts, databases.forward_to(influxdb)))
    if signal == "logs":
        metrics = ship(fluent_bit(endpoint.output()), records(3_000))
    else:
        metrics = relay(fluent_bit, endpoint.output(), [points(3_000)]).settle(3_000)

    assert_delivered(endpoint, metrics, 3_000)
    assert_exactly_once(
        (stored_logs if signal == "logs" else stored_points)(influxdb), range(3_000)
    )
    assert len(endpoint.accepted) < len(endpoint.uploads)


def test_stock_counts_a_413_as_delivered(stock: Launcher, tmp_path: Path, influxdb: int) -> None:
    metrics = ship(stock(INFLUXDB.output(influxdb, tmp_path)), records(3_000))
    assert (metrics.output("proc_records_total"), stored_logs(influxdb)) == (3_000, [])


def test_records_with_one_time_do_not_overwrite_each_other(
    fluent_bit: Launcher, serve: Endpoints, influxdb: int
) -> None:
    """Without the sequence tag, only the nanoseconds that the plugin adds tell them apart."""
    script = in_turn(every(5, Reply(503)), databases.forward_to(influxdb))
    endpoint = serve(INFLUXDB, script=script)
    ship(fluent_bit(endpoint.output(sequence_tag="off", split_max_records=300)), records(3_500))
    assert_exactly_once(stored_logs(influxdb), range(3_500))


def test_an_oversized_record_costs_only_itself(
    fluent_bit: Launcher, tmp_path: Path, influxdb: int
) -> None:
    batch = records(3_000)
    batch[1_500] = record(1_500, 2 * LIMIT)
    metrics = ship(fluent_bit(INFLUXDB.output(influxdb, tmp_path)), batch)

    assert_exactly_once(stored_logs(influxdb), set(range(3_000)) - {1_500})
    assert metrics.output("dropped_records_total") == 1


def test_an_oversized_record_can_be_truncated(
    fluent_bit: Launcher, tmp_path: Path, influxdb: int
) -> None:
    batch = records(3_000)
    batch[1_500] = record(1_500, 2 * LIMIT)
    output = {**INFLUXDB.output(influxdb, tmp_path), "split_truncate_oversized_record": "on"}
    metrics = ship(fluent_bit(output), batch)

    assert_exactly_once(stored_logs(influxdb), range(3_000))
    assert metrics.output("split_truncated_records_total") == 1


@pytest.mark.parametrize("bad", [{"log": 1}, {"": 1}, {"id": None, "log": None}], ids=str)
def test_what_is_not_stored_is_counted_and_nothing_is_resent(
    fluent_bit: Launcher, tmp_path: Path, influxdb: int, bad: dict[str, object]
) -> None:
    """A field of another type, a line that cannot be parsed, and a record without fields."""
    databases.call(influxdb, "/write?db=test", b'test log="" 1699999999000000000')
    batch = records(500)
    for number in (100, 200, 300):
        batch[number] |= bad
    metrics = ship(fluent_bit(INFLUXDB.output(influxdb, tmp_path)), batch)

    assert_exactly_once(stored_logs(influxdb), set(range(500)) - {100, 200, 300})
    assert metrics.output("dropped_records_total") == 3
    assert metrics.output("split_requests_total") == 1


def test_a_missing_database_is_not_a_delivery(
    fluent_bit: Launcher, tmp_path: Path, influxdb: int
) -> None:
    output = {**INFLUXDB.output(influxdb, tmp_path), "database": "missing"}
    assert ship(fluent_bit(output), records(50)).output("dropped_records_total") == 50


def test_version_2_stores_nothing_of_a_request_with_a_malformed_line(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    refusal = json_reply(400, {"code": "invalid", "message": "unable to parse 'test =1': missing"})
    endpoint = serve(INFLUXDB, script=lambda upload: refusal if 77 in upload.ids else None)
    metrics = ship(fluent_bit(endpoint.output(bucket="test")), records(500))
    assert_delivered(endpoint, metrics, 500, but=[77])


@pytest.mark.parametrize("signal", ["logs", "metrics"])
def test_a_payload_that_fits_is_sent_as_by_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, signal: str
) -> None:
    endpoint, export = serve(INFLUXDB), points(500)
    runs = []
    for launch in (stock, fluent_bit):
        shipper = relay(launch, endpoint.output(), [export] if signal == "metrics" else [])
        if signal == "logs":
            shipper.send(chunk(records(2_500)))
        shipper.wait_until(lambda: endpoint.uploads, "a request")
        shipper.stop()
        runs.append([upload.request for upload in endpoint.take()])
        assert not shipper.complaints()
    assert runs[0] == runs[1]


def test_every_export_of_a_chunk_is_sent(fluent_bit: Launcher, serve: Endpoints) -> None:
    """Before v5.0, exports are merged into a chunk, of which the plugin sends the first."""
    endpoint = serve(INFLUXDB)
    exports = [points(10, first=first) for first in range(0, 50, 10)]
    metrics = relay(fluent_bit, endpoint.output(), exports, service={"flush": 1}).settle(50)
    assert_delivered(endpoint, metrics, 50)
