"""Endpoints that misbehave: no record is blamed for what they do, and no limit is learned."""

import itertools
import random
import time
from collections import Counter
from dataclasses import replace

import pytest

from harness.delivery import RETRY_SECONDS, assert_final, ship
from harness.destinations import ES, HTTP, LOKI, Destination
from harness.endpoint import Endpoints, Script, Upload, on_request
from harness.fluent_bit import Launcher
from harness.records import Record, assert_exactly_once, chunk, record, records
from harness.server import RESET, Reply

NO_LIMITS = {"retry_limit": "no_limits"}


def for_a_while(seconds: float, reply: Reply, after: int = 0) -> Script:
    """Answers everything so for this long, once `after` requests have been accepted."""
    count = itertools.count()
    end = None

    def script(upload: Upload) -> Reply | None:
        nonlocal end
        if next(count) < after:
            return None
        end = end or upload.time + seconds
        return reply if upload.time < end else None

    return script


def at_random(share: float, reply: Reply) -> Script:
    rng = random.Random(0)
    return lambda _: reply if rng.random() < share else None


def store_and_reset(upload: Upload) -> Reply:
    upload.stored = upload.entries
    return RESET


@pytest.mark.parametrize("destination", [ES, HTTP], ids=str)
def test_a_second_of_413s_drops_no_large_record(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination, script=for_a_while(1, Reply(413)))
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(25, 70_000)))
    assert_final(shipper, endpoint, 25)


def test_413s_at_random_cost_few_requests_and_no_record(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    requests = []
    for launch in (stock, fluent_bit):
        endpoint = serve(ES, script=at_random(1 / 3, Reply(413)))
        shipper = launch(endpoint.output(**NO_LIMITS))
        for index in range(30):
            shipper.send(chunk(records(1_000, first=index * 1_000)), tag=f"test{index}")
        assert_final(shipper, endpoint, 30_000)
        requests.append(len(endpoint.uploads))
    assert requests[1] <= 4 * requests[0]


def test_one_tiny_acceptance_before_an_outage_condemns_nothing(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(script=for_a_while(5, Reply(413), after=1))
    shipper = fluent_bit(endpoint.output(**NO_LIMITS))
    ship(shipper, [{"id": 0}])
    shipper.send(chunk(records(500, 90, first=1)))
    assert_final(shipper, endpoint, 501)


def test_a_named_limit_is_read_with_its_unit(fluent_bit: Launcher, serve: Endpoints) -> None:
    in_megabytes = replace(HTTP, too_large=lambda *_: Reply(413, b"Request size exceeded 1 MB"))
    endpoint = serve(in_megabytes, limit=1 << 20)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(13_000)))
    assert_final(shipper, endpoint, 13_000)
    assert len(endpoint.uploads) == 3


@pytest.mark.parametrize("early", [False, True], ids=["after-upload", "in-mid-upload"])
def test_records_that_are_always_reset_keep_no_others_back(
    fluent_bit: Launcher, serve: Endpoints, early: bool
) -> None:
    batch = records(8_000)
    huge = [700, 4_000, 7_100]
    for number in huge:
        batch[number] = record(number, 250_000)
    endpoint = serve(
        replace(HTTP, too_large=lambda *_: RESET),
        limit=200_000,
        script=on_request(3, Reply(503)),
        screen=(lambda request: RESET if int(request.headers["content-length"]) > 200_000 else None)
        if early
        else None,
    )
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(batch))
    assert_final(shipper, endpoint, 8_000, but=huge)


def test_oversized_records_keep_back_none_that_are_nearly_as_large(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(limit=32 * 1024)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(8, 40_000) + records(40, 25_000, first=8)))
    assert_final(shipper, endpoint, 48, but=range(8))


@pytest.mark.parametrize("retry_limit", ["no_retries", 1, 3])
def test_lost_replies_cost_about_as_many_duplicates_as_in_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, retry_limit: object
) -> None:
    duplicates = []
    for launch in (stock, fluent_bit):
        endpoint = serve(script=store_and_reset)
        ship(launch(endpoint.output(retry_limit=retry_limit)), records(12_000))
        time.sleep(RETRY_SECONDS)
        assert set(endpoint.ids) == set(range(12_000))
        duplicates.append(len(endpoint.ids) - 12_000)
    assert duplicates[1] <= duplicates[0] * 1.01


def test_connections_that_go_stale_teach_no_limit(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(forgets_after=0.3)
    shipper = fluent_bit(endpoint.output())
    sent = 0
    for count in (200, 200, 400, 1_000, 3_000, 9_000, 20_000, 200):
        ship(shipper, records(count, first=sent), before=sent)
        sent += count
        time.sleep(0.4)

    metrics = assert_final(shipper, endpoint, sent)
    assert metrics.output("split_requests_total") > len(endpoint.uploads) == 8
    assert metrics.output("split_limit") == metrics.output("retries_total") == 0


def test_a_record_with_no_time_costs_loki_no_other(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(LOKI)
    shipper = fluent_bit(endpoint.output())
    not_a_number = b"\x92\xcb\x7f\xf8\0\0\0\0\0\0\x81\xa2id\xcd\x01\xf4"
    shipper.send(chunk(records(500)) + not_a_number + chunk(records(499, first=501)))
    shipper.wait_until(lambda: len(endpoint.ids) >= 999, "the other records")
    # Before v5.1 Fluent Bit reads that time as 0.
    skipped = {500} if fluent_bit.version >= (5, 1) else set()
    assert_exactly_once(endpoint.ids, set(range(1_000)) - skipped)


@pytest.mark.parametrize("destination", [HTTP, ES, LOKI], ids=str)
def test_a_small_stack_takes_the_nesting_that_it_takes_in_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, destination: Destination
) -> None:
    nested: object = "leaf"
    for _ in range(28):
        nested = {"a": nested}
    batch: list[Record] = [{**each, "deep": nested} for each in records(2_000)]
    for launch, limit in ((stock, None), (fluent_bit, 100_000)):
        endpoint = serve(destination, limit=limit)
        ship(launch(endpoint.output(), service={"coro_stack_size": 24_576}), batch)
        assert_exactly_once(endpoint.ids, range(2_000))


def test_a_held_record_does_not_hold_up_a_hot_reload(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(limit=32 * 1024)
    shipper = fluent_bit(endpoint.output(**NO_LIMITS))
    shipper.send(chunk([record(0, 40_000)]))
    shipper.wait_until(lambda: endpoint.refused, "the refusal")
    shipper.reload()
    assert len(endpoint.refused) <= 3


def test_with_dropping_off_an_oversized_record_is_retried_where_stock_retries(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    batch = records(1_000)
    batch[400] = record(400, 300_000)
    endpoint = serve(ES, limit=200_000)
    shipper = fluent_bit(endpoint.output(split_drop_oversized_record="off", **NO_LIMITS))
    shipper.send(chunk(batch))
    shipper.wait_until(lambda: shipper.metrics().output("retries_total") >= 4, "four retries")
    endpoint.limit = None
    assert_final(shipper, endpoint, 1_000)


@pytest.mark.parametrize("status", [503, 413])
def test_a_thousand_tenants_share_one_budget_of_failures(
    fluent_bit: Launcher, serve: Endpoints, status: int
) -> None:
    if fluent_bit.version < (5, 0):
        pytest.skip("before v5.0 the output sends a whole chunk under one record's tenant")
    endpoint = serve(LOKI, script=lambda _: Reply(status))
    shipper = fluent_bit(endpoint.output(tenant_id_key="tenant", **NO_LIMITS))
    shipper.send(chunk({**each, "tenant": f"t{each['id'] % 1_000}"} for each in records(8_000)))
    shipper.wait_until(lambda: shipper.metrics().output("retries_total") >= 3, "three retries")
    failed = len(endpoint.uploads)
    endpoint.script = None

    metrics = assert_final(shipper, endpoint, 8_000)
    assert failed <= 20 * metrics.output("retries_total")


@pytest.mark.parametrize("seed", range(8))
def test_a_random_endpoint_gets_from_us_all_that_it_gets_from_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, seed: int
) -> None:
    """A small form of `tests/differential`, against the real engine and plugins."""
    rng = random.Random(seed)
    destination = rng.choice([HTTP, ES, LOKI])
    refusal = rng.choice([Reply(413), Reply(403), Reply(502), RESET])
    limit = rng.choice([None, 60_000, 150_000])
    outage = rng.uniform(0.1, 1), rng.choice([Reply(413), Reply(429), Reply(503), RESET])
    batches, total = [], 0
    for _ in range(6):
        count, size = rng.choice([(1, 100_000), (5, 20_000), (300, 80), (3_000, 80)])
        batches.append(records(count, size, first=total))
        total += count

    arrived = []
    for launch in (stock, fluent_bit):
        endpoint = serve(
            replace(destination, too_large=lambda *_: refusal),
            limit=limit,
            script=for_a_while(*outage),
        )
        shipper = launch(endpoint.output(retry_limit=2))
        for index, batch in enumerate(batches):
            shipper.send(chunk(batch), tag=f"test{index}")
        shipper.settle(total, timeout=120)
        arrived.append(Counter(endpoint.ids))
    assert set(arrived[0]) <= set(arrived[1])
    assert set(arrived[1].values()) == {1}
