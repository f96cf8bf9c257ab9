"""Passing faults in the middle of a split, under default retry settings unless said."""

import time

import pytest

from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import HTTP, LOKI, Destination
from harness.endpoint import Endpoints, every, on_request
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, records
from harness.server import Reply

each_storage = pytest.mark.parametrize("filesystem", [False, True], ids=["memory", "filesystem"])


@each_storage
def test_a_retry_starts_at_the_request_that_failed(
    fluent_bit: Launcher, serve: Endpoints, filesystem: bool
) -> None:
    endpoint = serve(script=on_request(3, Reply(503)))
    shipper = fluent_bit(
        endpoint.output(split_max_records=1_000, split_max_in_flight=1), filesystem=filesystem
    )
    metrics = ship(shipper, records(5_000))

    assert [upload.ids[0] for upload in endpoint.uploads] == [0, 1000, 2000, 2000, 3000, 4000]
    assert_delivered(endpoint, metrics, 5_000)
    assert metrics.output("split_resumed_records_total") == 2_000


@each_storage
@pytest.mark.parametrize("destination", [HTTP, LOKI], ids=str)
def test_one_503_in_seven_loses_and_duplicates_nothing(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, filesystem: bool
) -> None:
    endpoint = serve(destination, limit=LIMIT // 2, script=every(7, Reply(503)))
    metrics = ship(fluent_bit(endpoint.output(), filesystem=filesystem), records(COUNT))

    assert_delivered(endpoint, metrics, COUNT)
    assert metrics.output("split_requests_total", outcome="retry") >= 3


@each_storage
def test_chunks_with_the_same_bytes_resume_apart(
    fluent_bit: Launcher, serve: Endpoints, filesystem: bool
) -> None:
    endpoint = serve(script=on_request(3, Reply(503)))
    shipper = fluent_bit(endpoint.output(split_max_records=4_000), filesystem=filesystem)
    same = chunk(records(COUNT))
    shipper.send(same)
    shipper.wait_until(lambda: len(endpoint.uploads) >= 3, "the 503")
    shipper.send(same)
    shipper.settle(2 * COUNT)
    assert_exactly_once(endpoint.ids, [*range(COUNT)] * 2)


def test_an_attempt_that_delivers_nothing_uses_up_a_retry(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(script=lambda upload: Reply(503) if upload.ids[0] >= 2_000 else None)
    shipper = fluent_bit(endpoint.output(split_max_records=1_000, retry_limit=2))
    metrics = ship(shipper, records(5_000))

    # The first attempt made progress, so the count starts with the second.
    assert metrics.output("retries_total") == 3
    assert_delivered(endpoint, metrics, 5_000, but=range(2_000, 5_000))
    assert metrics.output("retries_failed_total") == 1


def test_no_retries_is_respected_after_progress(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(script=on_request(3, Reply(503)))
    shipper = fluent_bit(endpoint.output(split_max_records=1_000, retry_limit="no_retries"))
    metrics = ship(shipper, records(5_000))

    assert len(endpoint.uploads) == 5
    (failed,) = (upload for upload in endpoint.uploads if not upload.stored)
    assert_delivered(endpoint, metrics, 5_000, but=failed.ids)
    assert metrics.output("retries_total") == 0


def test_without_narrowing_a_permanent_error_costs_only_its_own_request(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    replies = iter([None, Reply(400), None, Reply(503)])
    endpoint = serve(script=lambda _: next(replies, None))
    keys = {"split_narrow_failures": "off", "split_max_in_flight": 1}
    metrics = ship(fluent_bit(endpoint.output(split_max_records=1_000, **keys)), records(5_000))

    assert_delivered(endpoint, metrics, 5_000, but=range(1_000, 2_000))
    assert metrics.output("errors_total") == 1


def test_a_chunk_resumes_behind_an_output_processor(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(script=on_request(3, Reply(503)))
    insert = {"name": "content_modifier", "action": "insert", "key": "site", "value": "test"}
    shipper = fluent_bit(endpoint.output(split_max_records=1_000, processors={"logs": [insert]}))

    assert_delivered(endpoint, ship(shipper, records(5_000)), 5_000)
    assert {entry.record["site"] for entry in endpoint.entries} == {"test"}


@pytest.mark.parametrize("seconds", [4, pytest.param(60, marks=pytest.mark.slow)])
def test_an_endpoint_that_refuses_everything_for_a_while_costs_no_record(
    fluent_bit: Launcher, serve: Endpoints, seconds: int
) -> None:
    endpoint = serve(limit=0)
    shipper = fluent_bit(endpoint.output(retry_limit="no_limits"))
    shipper.send(chunk(records(COUNT)))
    time.sleep(seconds)
    endpoint.limit = None
    metrics = shipper.settle(COUNT)

    assert_delivered(endpoint, metrics, COUNT)
    assert len(endpoint.refused) <= 20 * (metrics.output("retries_total") + 1)

    endpoint.take()
    ship(shipper, records(COUNT), before=COUNT)
    assert len(endpoint.uploads) == 1
