"""The `split_*` keys."""

import pytest

from harness.config import Syntax
from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import OUTPUTS, Destination
from harness.endpoint import Endpoints, Upload
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, record, records
from harness.server import Reply


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("split_on_payload_too_large", "sometimes"),
        ("split_drop_oversized_record", "2"),
        ("split_truncate_oversized_record", "onn"),
        ("split_max_depth", "deep"),
        ("split_max_depth", "-1"),
        ("split_max_depth", "4.5"),
        ("split_max_records", "10x"),
        ("split_max_records", "99999999999999999999999"),
        ("split_max_body_size", "large"),
        ("split_max_body_size", "-1M"),
        ("split_max_raw_size", "1,5M"),
        ("split_too_large_reply", "too big"),
        ("split_too_large_reply", "999 too big"),
    ],
)
def test_an_invalid_value_stops_start_up_and_names_its_key(
    fluent_bit: Launcher, serve: Endpoints, key: str, value: str
) -> None:
    log = fluent_bit.refusal(serve().output(**{key: value}))
    assert [line for line in log.splitlines() if "[error]" in line and key in line]


@pytest.mark.parametrize("destination", OUTPUTS, ids=str)
def test_every_output_checks_its_values(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    log = fluent_bit.refusal(serve(destination).output(split_max_body_size="large"))
    assert "split_max_body_size" in log
    assert "unknown configuration property" not in log


def test_a_misspelt_key_stops_start_up(fluent_bit: Launcher, serve: Endpoints) -> None:
    assert "split_max_bodysize" in fluent_bit.refusal(serve().output(split_max_bodysize="1M"))


@pytest.mark.parametrize(
    ("syntax", "key", "value", "size"),
    [
        ("yaml", "split_max_body_size", 150_000, 150_000),
        ("yaml", "split_max_body_size", "1M", 1_000_000),
        ("classic", "Split_Max_Body_Size", "1mb", 1_000_000),
        ("classic", "split_max_body_size", "1MiB", 1_048_576),
        ("classic", "SPLIT_MAX_BODY_SIZE", "200k", 200_000),
    ],
)
def test_a_body_size_is_a_ceiling(
    fluent_bit: Launcher, serve: Endpoints, syntax: Syntax, key: str, value: object, size: int
) -> None:
    endpoint = serve()
    shipper = fluent_bit(endpoint.output(**{key: value}), syntax=syntax)
    assert_delivered(endpoint, ship(shipper, records(4 * COUNT)), 4 * COUNT)
    assert 0.8 * size < max(upload.size for upload in endpoint.uploads) <= size
    assert shipper.complaints() == []


@pytest.mark.parametrize("destination", [each for each in OUTPUTS if each.compression], ids=str)
def test_a_raw_size_is_a_ceiling_before_compression(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination)
    shipper = fluent_bit(
        endpoint.output(compress=destination.compression, split_max_raw_size="80k")
    )
    assert_delivered(endpoint, ship(shipper, records(5_000)), 5_000)
    assert 60_000 < max(upload.raw_size for upload in endpoint.uploads) <= 80_000
    assert shipper.complaints() == []


def test_a_body_of_exactly_the_ceiling_is_sent_and_one_byte_more_never_is(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve()
    ship(fluent_bit(endpoint.output()), [record(0, 5_000)])
    size = endpoint.take()[0].size

    shipper = fluent_bit(endpoint.output(split_max_body_size=size))
    metrics = ship(shipper, [record(0, 5_000), record(1, 5_001), record(2, 5_000)])
    assert_delivered(endpoint, metrics, 3, but=[1])
    assert [upload.size for upload in endpoint.uploads] == [size, size]


def test_a_refusal_wins_over_a_larger_configured_limit(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(limit=1_048_576)
    shipper = fluent_bit(endpoint.output(split_max_body_size="500M"))
    assert_delivered(endpoint, ship(shipper, records(COUNT)), COUNT)


def test_when_depth_runs_out_the_chunk_is_retried(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(limit=LIMIT)
    shipper = fluent_bit(endpoint.output(split_max_depth=1, retry_limit="no_limits"))
    shipper.send(chunk(records(COUNT)))
    shipper.wait_until(lambda: shipper.metrics().output("retries_total"), "a retry")
    assert min(upload.size for upload in endpoint.uploads[:2]) > 1_000_000

    endpoint.limit = None
    assert_delivered(endpoint, shipper.settle(COUNT), COUNT)


def test_without_dropping_an_oversized_record_fails_the_chunk_after_the_rest(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    batch = records(COUNT)
    batch[100] = record(100, 300_000)
    endpoint = serve(limit=LIMIT)
    metrics = ship(fluent_bit(endpoint.output(split_drop_oversized_record="off")), batch)
    assert_delivered(endpoint, metrics, COUNT, but=[100])
    assert metrics.output("errors_total") == 1


@pytest.mark.parametrize("syntax", ["yaml", "classic"])
def test_the_users_own_replies_mean_too_large(
    fluent_bit: Launcher, serve: Endpoints, syntax: Syntax
) -> None:
    def refuse(upload: Upload) -> Reply | None:
        if upload.size > 1_000_000:
            return Reply(502, b"<h1>upstream gave up</h1>")
        return Reply(400, b'{"error": "batch is too big"}') if upload.size > LIMIT else None

    endpoint = serve(script=refuse)
    replies = ["400 is too big", "502 upstream gave up"]
    shipper = fluent_bit(endpoint.output(split_too_large_reply=replies), syntax=syntax)
    metrics = ship(shipper, records(COUNT))
    assert_delivered(endpoint, metrics, COUNT)
    assert metrics.output("retries_total") == 0


def test_another_text_under_the_same_status_keeps_the_outputs_verdict(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(script=lambda _: Reply(400, b"no such stream"))
    shipper = fluent_bit(endpoint.output(split_too_large_reply="400 is too big"))
    metrics = ship(shipper, records(1_000))
    assert metrics.output("split_requests_total", outcome="too_large") == 0
    assert metrics.output("dropped_records_total") == 1_000
    assert shipper.log_lines("no such stream|status=400")


def test_each_instance_has_its_own_keys_and_limit(fluent_bit: Launcher, serve: Endpoints) -> None:
    narrow, counted, wide = serve(limit=LIMIT), serve(), serve()
    shipper = fluent_bit(narrow.output(), counted.output(split_max_records=4_000), wide.output())
    shipper.send(chunk(records(COUNT)))
    shipper.settle(3 * COUNT)
    for endpoint in (narrow, counted, wide):
        assert_exactly_once(endpoint.ids, range(COUNT))
    assert [len(upload.stored) for upload in counted.uploads] == [4_000] * 5
    assert len(wide.uploads) == 1
