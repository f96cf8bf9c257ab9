"""What an operator sees: counters, metrics and log lines."""

import re

import pytest

from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import STACKDRIVER
from harness.endpoint import Endpoints, on_request
from harness.fluent_bit import Launcher
from harness.records import chunk, record, records
from harness.server import Reply


def test_the_metrics_agree_with_what_the_endpoint_saw(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    batch = records(COUNT)
    batch[15_000] = record(15_000, 300_000)
    endpoint = serve(limit=LIMIT, script=on_request(4, Reply(503)))
    metrics = ship(fluent_bit(endpoint.output(alias="archive", split_max_in_flight=1)), batch)

    def split(metric: str, **labels: str) -> float:
        return metrics.output(f"split_{metric}", name="archive", **labels)

    assert_delivered(endpoint, metrics, COUNT, but=[15_000])
    assert split("requests_total", outcome="sent") == len(endpoint.accepted)
    assert split("requests_total", outcome="too_large") == len(endpoint.refused)
    assert split("requests_total", outcome="retry") == 1
    assert split("requests_total") == len(endpoint.uploads)
    assert split("splits_total") >= 1
    assert split("oversized_records_total") == 1
    assert split("truncated_records_total") == split("resent_records_total") == 0
    assert split("resumed_records_total") == sum(len(each.stored) for each in endpoint.accepted[:3])

    refused = sum(upload.size for upload in endpoint.refused)
    not_stored = sum(upload.size for upload in endpoint.uploads if not upload.stored)
    assert split("wasted_bytes_total") in (refused, not_stored)
    assert split("request_size_bytes_count") == len(endpoint.uploads)
    assert split("request_size_bytes_sum") == sum(upload.size for upload in endpoint.uploads)


def test_a_learned_limit_is_shown_and_logged_and_then_the_log_is_quiet(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(limit=LIMIT)
    shipper = fluent_bit(endpoint.output(split_max_in_flight=1))

    def send(first: int, last: int) -> float:
        for index in range(first, last):
            shipper.send(chunk(records(COUNT, first=index * COUNT)))
        return shipper.settle(last * COUNT).output("split_limit", measure="body_size")

    assert 0.8 * LIMIT <= send(0, 4) <= LIMIT
    learned = shipper.log_lines(r"\[split\]")
    assert 1 <= len(learned) <= 3
    assert all("takes at least" in line and "split_max" not in line for line in learned)

    send(4, 8)
    assert shipper.log_lines(r"\[split\]") == learned

    endpoint.limit = LIMIT // 4
    assert 0.8 * LIMIT / 4 <= send(8, 12) <= LIMIT / 4
    assert 1 <= len(shipper.log_lines(r"\[split\]")) - len(learned) <= 3
    assert shipper.complaints() == []


def test_with_no_limit_nothing_is_split_or_logged(fluent_bit: Launcher, serve: Endpoints) -> None:
    shipper = fluent_bit(serve().output())
    metrics = ship(shipper, records(COUNT))
    assert metrics.output("split_requests_total") == 1
    assert metrics.output("split_splits_total") == metrics.output("split_limit") == 0
    assert not shipper.log_lines(r"\[split\]")


@pytest.mark.parametrize("log_level", ["info", "debug"])
def test_an_oversized_record_is_logged_by_tag_size_and_limit_but_not_content(
    fluent_bit: Launcher, serve: Endpoints, log_level: str
) -> None:
    batch = records(1_000)
    batch[10] = {"id": 10, "log": "confidential " * 25_000}
    endpoint = serve()
    shipper = fluent_bit(
        endpoint.output(split_max_body_size=LIMIT), service={"log_level": log_level}
    )
    shipper.send(chunk(batch), tag="app.100%s%n")
    assert_delivered(endpoint, shipper.settle(1_000), 1_000, but=[10])

    (line,) = shipper.complaints()
    assert "[split]" in line
    assert "app.100%s%n" in line
    assert re.search(r"\b325\d\d\d\b", line)
    assert str(LIMIT) in line
    assert "confidential" not in shipper.log


def test_a_real_fault_is_still_logged_by_the_output(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(limit=LIMIT, script=on_request(2, Reply(503, b"down for repair")))
    shipper = fluent_bit(endpoint.output())
    ship(shipper, records(COUNT))
    assert len(shipper.log_lines(r"\[error\] \[output:http.*HTTP status=503")) == 1
    assert "down for repair" in shipper.log


def test_stackdrivers_own_counters_do_not_count_a_handled_refusal(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(STACKDRIVER, limit=LIMIT)
    metrics = ship(fluent_bit(endpoint.output()), records(COUNT))
    assert_delivered(endpoint, metrics, COUNT)
    assert metrics.total("fluentbit_stackdriver_proc_records_total") == COUNT


@pytest.mark.parametrize("processor", [False, True], ids=["plain", "processor"])
def test_outputs_that_share_a_chunk_count_it_apart(
    fluent_bit: Launcher, serve: Endpoints, processor: bool
) -> None:
    batch = records(COUNT)
    batch[100] = record(100, 300_000)
    narrow = serve(limit=LIMIT, script=on_request(5, Reply(503)))
    wide = serve(script=on_request(1, Reply(503)))
    insert = {"name": "content_modifier", "action": "insert", "key": "site", "value": "test"}
    keys = {"processors": {"logs": [insert]}} if processor else {}
    shipper = fluent_bit(narrow.output(alias="narrow", **keys), wide.output(alias="wide"))
    metrics = ship(shipper, batch, before=COUNT)

    for name, endpoint, dropped in (("narrow", narrow, 1), ("wide", wide, 0)):
        assert (
            metrics.output("proc_records_total", name=name) == len(endpoint.ids) == COUNT - dropped
        )
        assert metrics.output("dropped_records_total", name=name) == dropped
