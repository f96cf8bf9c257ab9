"""Rows through `bigquery`, to a stand-in that answers row by row."""

import pytest

from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import google_error
from harness.endpoint import Endpoints, Script, Upload, every
from harness.fluent_bit import Launcher
from harness.records import chunk, group, records
from harness.server import Reply
from signals.receivers import BIGQUERY, at_most, insert_reply

INVALID = {7, 4_000}


def table(upload: Upload, *, skip: bool) -> Reply | None:
    """Unless invalid rows are skipped, one of them stops all others of its request."""
    bad = {index: "invalid" for index, number in enumerate(upload.ids) if number in INVALID}
    good = [index for index in range(len(upload.ids)) if index not in bad]
    if skip:
        upload.stored = [upload.entries[index] for index in good]
    return insert_reply(bad, stopped=() if skip else good) if bad else None


@pytest.mark.parametrize("script", [None, every(5, Reply(503))], ids=["steady", "503s"])
def test_a_limit_on_bytes(fluent_bit: Launcher, serve: Endpoints, script: Script | None) -> None:
    endpoint = serve(BIGQUERY, limit=LIMIT, script=script)
    assert_delivered(endpoint, ship(fluent_bit(endpoint.output()), records(COUNT)), COUNT)
    assert endpoint.refused


def test_a_limit_on_rows(fluent_bit: Launcher, serve: Endpoints) -> None:
    refusal = google_error("too many rows present in the request, limit: 10000 row count: 25000.")
    endpoint = serve(BIGQUERY, script=at_most(10_000, refusal))
    metrics = ship(fluent_bit(endpoint.output()), records(25_000, 10))

    assert_delivered(endpoint, metrics, 25_000)
    assert metrics.output("split_requests_total", outcome="too_large") > 0


@pytest.mark.parametrize("skip", [False, True], ids=["stopped", "skipped"])
def test_invalid_rows_cost_only_themselves(
    fluent_bit: Launcher, serve: Endpoints, skip: bool
) -> None:
    endpoint = serve(BIGQUERY, script=lambda upload: table(upload, skip=skip))
    output = endpoint.output(skip_invalid_rows=skip, retry_limit="no_retries")
    metrics = ship(fluent_bit(output), records(8_000))

    assert_delivered(endpoint, metrics, 8_000, but=INVALID)
    assert len(endpoint.uploads) == (1 if skip else 2)


def test_stock_counts_stopped_rows_as_delivered(stock: Launcher, serve: Endpoints) -> None:
    endpoint = serve(BIGQUERY, script=lambda upload: table(upload, skip=False))
    metrics = ship(stock(endpoint.output()), records(10))
    assert (metrics.output("proc_records_total"), endpoint.ids) == (10, [])


@pytest.mark.parametrize("reason", ["timeout", "backendError"])
def test_only_rows_that_met_a_fault_are_sent_again(
    fluent_bit: Launcher, serve: Endpoints, reason: str
) -> None:
    def script(upload: Upload) -> Reply | None:
        if endpoint.uploads:
            return None
        upload.stored = [entry for index, entry in enumerate(upload.entries) if index % 5]
        return insert_reply(dict.fromkeys(range(0, len(upload.entries), 5), reason))

    endpoint = serve(BIGQUERY, script=script)
    assert_delivered(endpoint, ship(fluent_bit(endpoint.output()), records(2_000)), 2_000)


def test_rows_in_a_group(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(BIGQUERY, limit=LIMIT, script=lambda upload: table(upload, skip=True))
    shipper = fluent_bit(endpoint.output())
    shipper.send(group(records(5_000), resource=1))
    assert_delivered(endpoint, shipper.settle(5_000), 5_000, but=INVALID)


def test_a_chunk_that_fits_is_sent_as_by_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(BIGQUERY)
    runs = []
    for launch in (stock, fluent_bit):
        shipper = launch(endpoint.output())
        shipper.send(chunk(records(2_000)))
        shipper.settle(2_000)
        runs.append([upload.request for upload in endpoint.take()])
    assert runs[0] == runs[1]
