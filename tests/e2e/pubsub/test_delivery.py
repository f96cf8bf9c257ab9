"""The output through outages, and with many keys and topics at a distance."""

import contextlib
import itertools
import json
import random
import threading
import time
from collections import defaultdict
from typing import Any

import pytest

from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, records
from harness.server import Reply, Request
from pubsub.process import DEFAULT_TIMING
from pubsub.service import Script, Service, error, on_calls

UNAVAILABLE = error(503, "UNAVAILABLE")


def always(reply: Reply) -> Script:
    return lambda verb, request: reply


def healthy(verb: str, request: Request) -> None:
    return None


def key_of(request: Request) -> str:
    return str(json.loads(request.body)["messages"][0].get("orderingKey"))


def by_key(service: Service) -> dict[str, list[int]]:
    ids: dict[str, list[int]] = defaultdict(list)
    for message in service.topics["logs"]:
        ids[message.ordering_key] += [record["id"] for record in message.records()]
    return ids


def keyed(ids: range, keys: int) -> bytes:
    return chunk({"id": n, "user": f"u{n % keys}"} for n in ids)


def assert_in_order(service: Service, count: int, keys: int) -> None:
    assert by_key(service) == {f"u{key}": list(range(key, count, keys)) for key in range(keys)}


@pytest.fixture(autouse=True)
def _far_away(service: Service) -> None:
    service.latency = 0.05


@pytest.mark.parametrize("keys", [{}, {"ordering_key": "$user"}], ids=["unordered", "ordered"])
def test_an_outage_of_25_seconds_loses_nothing(
    fluent_bit: Launcher, service: Service, keys: dict[str, Any]
) -> None:
    service.script = always(UNAVAILABLE)
    shipper = fluent_bit(service.output(**keys), service=DEFAULT_TIMING)
    for first in range(0, 3_000, 100):
        service.script = service.script if first < 2_500 else healthy
        shipper.send(keyed(range(first, first + 100), 2))
        time.sleep(1)
    assert shipper.settle(3_000, timeout=100).output("dropped_records_total") == 0
    assert_exactly_once(service.ids(), range(3_000))
    if keys:
        assert_in_order(service, 3_000, 2)


@pytest.mark.parametrize("limit", [1, 2])
def test_a_retry_limit_that_the_user_sets_holds(
    fluent_bit: Launcher, service: Service, limit: int
) -> None:
    service.script = always(error(403, "PERMISSION_DENIED"))
    shipper = fluent_bit(service.output(retry_limit=limit))
    shipper.send(chunk(records(10)))
    assert shipper.settle(10).output("dropped_records_total") == 10
    assert service.count("publish") == limit + 1


def test_a_reload_is_not_held_up_for_long(fluent_bit: Launcher, service: Service) -> None:
    service.script = always(error(403, "PERMISSION_DENIED"))
    shipper = fluent_bit(service.output())
    shipper.send(chunk(records(10)))
    shipper.wait_until(lambda: service.count("publish") >= 3, "retries")
    shipper.reload()
    assert shipper.log_lines("cannot be retried")


@pytest.mark.parametrize("denial", [error(403), error(400, "FAILED_PRECONDITION")], ids=str)
def test_a_topic_that_is_denied_loses_nothing_while_others_are_accepted(
    fluent_bit: Launcher, service: Service, denial: Reply
) -> None:
    service.topics["closed"] = []
    service.script = lambda verb, request: denial if "closed" in request.path else None
    shipper = fluent_bit(service.output(topic="$to"))
    for number in range(0, 60, 2):
        shipper.send(chunk([{"id": number, "to": "closed"}, {"id": number + 1, "to": "logs"}]))
        time.sleep(0.3)
    service.script = healthy
    shipper.settle(60)
    assert_exactly_once(service.ids("closed") + service.ids(), range(60))


@pytest.mark.parametrize("spread", ["keys", "topics", "tags"])
def test_keys_and_topics_go_side_by_side(
    fluent_bit: Launcher, service: Service, spread: str
) -> None:
    count, lock = (300 if spread == "topics" else 100), threading.Lock()
    service.topics.update({f"topic-u{n}": [] for n in range(count)})
    at_once = most = 0

    def script(verb: str, request: Request) -> None:
        nonlocal at_once, most
        with lock:
            at_once += 1
            most = max(most, at_once)
        time.sleep(0.05)
        with lock:
            at_once -= 1

    service.script, service.latency = script, 0
    outputs: dict[str, dict[str, str]] = {
        "keys": {"ordering_key": "$user"},
        "topics": {"topic": "topic-$user"},
        "tags": {"ordering_key": "$TAG"},
    }
    shipper = fluent_bit(service.output(**outputs[spread]), service=DEFAULT_TIMING)
    for first in range(0, 5 * count, count):
        if spread == "tags":
            for n in range(first, first + count):
                shipper.send(chunk([{"id": n}]), tag=f"u{n % count}")
        else:
            shipper.send(keyed(range(first, first + count), count))
        time.sleep(1)
    # One at a time, the rest would take four times the grace period or more.
    shipper.stop()
    assert_exactly_once(itertools.chain(*map(service.ids, service.topics)), range(5 * count))
    assert most >= 10 and not shipper.complaints()
    if spread != "topics":
        assert_in_order(service, 5 * count, count)


@pytest.mark.parametrize("limit", [{}, {"retry_limit": 1}], ids=["default", "one retry"])
def test_a_key_stays_in_order_through_a_503_and_holds_up_no_other(
    fluent_bit: Launcher, service: Service, limit: dict[str, Any]
) -> None:
    once = on_calls("publish", [1], UNAVAILABLE)
    service.script = lambda verb, request: once(verb, request) if key_of(request) == "u0" else None
    timing = {"scheduler.base": 5, "scheduler.cap": 5}
    shipper = fluent_bit(service.output(ordering_key="$user", **limit), service=timing)
    for first in range(0, 100, 10):
        shipper.send(keyed(range(first, first + 10), 2))
        time.sleep(0.2)
    shipper.wait_until(lambda: len(service.ids()) >= 50, "the other key")
    assert by_key(service).keys() == {"u1"}
    metrics = shipper.settle(100)
    assert_in_order(service, 100, 2)
    assert metrics.output("split_requests_total") == service.count("publish")


def test_a_key_that_gets_no_answer_holds_up_no_other(
    fluent_bit: Launcher, service: Service, cleanup: contextlib.ExitStack
) -> None:
    answer = threading.Event()
    cleanup.callback(answer.set)

    def script(verb: str, request: Request) -> None:
        if key_of(request) == "u1":
            answer.wait()

    service.script = script
    shipper = fluent_bit(service.output(ordering_key="$user"))
    for first in range(0, 40, 4):
        shipper.send(keyed(range(first, first + 4), 4))
        time.sleep(0.2)
    shipper.wait_until(lambda: len(service.ids()) == 30, "the other keys", 20)
    answer.set()
    shipper.settle(40)
    assert_in_order(service, 40, 4)


@pytest.mark.parametrize("filesystem", [False, True], ids=["memory", "filesystem"])
def test_keys_stay_in_order_under_random_faults(
    fluent_bit: Launcher, service: Service, filesystem: bool
) -> None:
    rng, faults = random.Random(0), [UNAVAILABLE, error(429), error(403), error(404)]
    service.latency = 0.02
    service.script = lambda verb, request: rng.choice(faults) if rng.random() < 0.05 else None
    output = service.output(ordering_key="$user", max_messages=10, workers=4)
    shipper = fluent_bit(output, filesystem=filesystem)
    for first in range(0, 3_000, 150):
        shipper.send(keyed(range(first, first + 150), 5))
        time.sleep(0.1)
    shipper.settle(3_000, timeout=120)
    assert_in_order(service, 3_000, 5)


def test_a_key_goes_on_when_the_chunk_ahead_is_evicted(
    fluent_bit: Launcher, service: Service
) -> None:
    service.script = always(UNAVAILABLE)
    output = service.output(ordering_key="all", **{"storage.total_limit_size": "500K"})
    shipper = fluent_bit(output, filesystem=True)
    for first in range(0, 8_000, 1_000):
        shipper.send(chunk(records(1_000, first=first)))
        time.sleep(0.3)
    service.script = healthy
    shipper.wait_until(lambda: 7_999 in service.ids(), "the last record")
    assert service.ids() == sorted(service.ids()) and 0 not in service.ids()


@pytest.mark.parametrize("status", [503, 413])
def test_a_thousand_topics_that_all_fail_cost_few_requests(
    fluent_bit: Launcher, service: Service, status: int
) -> None:
    service.script = always(error(status))
    service.topics.update({f"topic-u{n}": [] for n in range(1_000)})
    shipper = fluent_bit(service.output(topic="topic-$user"))
    shipper.send(keyed(range(4_000), 1_000))
    shipper.wait_until(lambda: len(shipper.log_lines("failed to flush")) >= 3, "three attempts")
    assert service.count("publish") <= 20 * 4
    service.script = healthy
    shipper.settle(4_000)
    assert_exactly_once(itertools.chain(*map(service.ids, service.topics)), range(4_000))


def test_a_record_without_a_topic_goes_to_the_fallback(
    fluent_bit: Launcher, service: Service
) -> None:
    service.topics["shop-20231114"] = []
    shipper = fluent_bit(service.output(topic="$['app']-%Y%m%d", fallback_topic="logs"))
    shipper.send(chunk([{"id": 0, "app": "shop"}, {"id": 1}, {"id": 2, "app": "a b"}]))
    shipper.settle(3)
    assert (service.ids("shop-20231114"), service.ids()) == ([0], [1, 2])


def test_without_a_fallback_it_is_a_dead_letter(fluent_bit: Launcher, service: Service) -> None:
    shipper = fluent_bit(service.output(topic="$app"), filesystem=True)
    shipper.send(chunk([{"id": 0, "app": "logs", "log": "sent"}, {"id": 1, "log": "homeless"}]))
    assert shipper.settle(2).output("dropped_records_total") == 1
    (letter,) = [each for each in (shipper.storage / "rejected").rglob("[!.]*") if each.is_file()]
    assert b"homeless" in letter.read_bytes() and b"sent" not in letter.read_bytes()
    assert service.ids() == [0]
