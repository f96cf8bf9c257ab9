"""A message is acknowledged only once its records have left Fluent Bit."""

import contextlib
import itertools
import json
import random
import time
import zlib
from pathlib import Path
from typing import Any

import pytest

from harness.fluent_bit import FluentBit, Launcher
from harness.preload import preload
from harness.records import assert_exactly_once, records
from harness.server import RESET, Reply, Request
from pubsub.destination import Destination
from pubsub.process import DEFAULT_TIMING, peak_memory, start_with_filters
from pubsub.service import Service, on_calls
from pubsub.sink import Sink
from pubsub.subscription import ACK_DEADLINE, number_of
from pubsub.wire import ZLIB, Message, batch, plain


@pytest.fixture
def down(cleanup: contextlib.ExitStack) -> Destination:
    return Destination(cleanup, 503)


@pytest.fixture(autouse=True)
def _far_away(service: Service) -> None:
    service.latency = 0.05


def drained(reader: FluentBit, service: Service) -> None:
    reader.wait_until(lambda: not service.unacknowledged, "every acknowledgement", 120)


@pytest.mark.parametrize("filesystem", [False, True], ids=["memory", "filesystem"])
def test_a_destination_that_is_down_for_16_seconds_loses_nothing(
    fluent_bit: Launcher, service: Service, down: Destination, filesystem: bool
) -> None:
    service.offer(map(plain, records(3_000)))
    reader = fluent_bit(
        down.output(), inputs=[service.input()], service=DEFAULT_TIMING, filesystem=filesystem
    )
    time.sleep(16)
    assert len(service.unacknowledged) == 3_000 and service.releases
    down.status = 200
    drained(reader, service)
    assert_exactly_once(down.ids, range(3_000))


@pytest.mark.parametrize("limit", ["no_retries", 1])
def test_what_fluent_bit_gives_up_is_released_and_other_tags_go_on(
    fluent_bit: Launcher, service: Service, sink: Sink, down: Destination, limit: Any
) -> None:
    service.offer(plain({"id": n, "tag": ["good", "bad"][n % 2]}) for n in range(10))
    outputs = [{**sink.output, "match": "good"}, down.output(match="bad", retry_limit=limit)]
    reader = fluent_bit(*outputs, inputs=[service.input(tag_key="tag")])
    reader.wait_until(lambda: len(service.releases) >= 10, "two releases")
    assert set(service.releases) == service.unacknowledged.keys() == {1, 3, 5, 7, 9}
    down.status = 200
    drained(reader, service)
    assert_exactly_once(sink.ids() + down.ids, range(10))


def test_an_output_that_is_down_causes_no_duplicates_in_another(
    fluent_bit: Launcher, service: Service, sink: Sink, down: Destination
) -> None:
    service.offer(map(plain, records(100)))
    reader = fluent_bit(sink.output, down.output(), inputs=[service.input()])
    time.sleep(ACK_DEADLINE + 2)
    assert len(service.leased()) == 100
    down.status = 200
    drained(reader, service)
    for ids in (sink.ids(), down.ids, service.deliveries):
        assert_exactly_once(ids, range(100))


def test_records_that_are_refused_for_good_or_filtered_out_are_acknowledged(
    fluent_bit: Launcher, service: Service, down: Destination
) -> None:
    down.status = 400
    service.offer(plain({"id": n, "level": ["debug", "info"][n % 2]}) for n in range(10))
    reader = fluent_bit.prepare(down.output(), inputs=[service.input(max_messages=1)])
    start_with_filters(reader, {"name": "grep", "match": "*", "exclude": "level debug"})
    drained(reader, service)
    assert down.requests and sorted(service.deliveries) == list(range(10))


@pytest.mark.parametrize("retagged", [False, True], ids=["direct", "retagged"])
@pytest.mark.parametrize("status", [401, 403, 404])
def test_a_destination_that_denies_everything_does_not_empty_the_subscription(
    fluent_bit: Launcher, service: Service, down: Destination, status: int, retagged: bool
) -> None:
    down.status = status
    service.offer(map(plain, records(100)))
    reader = fluent_bit.prepare(down.output(), inputs=[service.input()])
    retag = {"name": "rewrite_tag", "match": "pubsub", "rule": "$log .* new false"}
    start_with_filters(reader, *[retag] * retagged)
    reader.wait_until(lambda: service.releases or not service.unacknowledged, "a verdict")
    assert len(service.unacknowledged) == 100
    down.status = 200
    drained(reader, service)
    assert_exactly_once(down.ids, range(100))


def test_records_are_followed_to_a_new_tag_even_past_the_emitters_limit(
    fluent_bit: Launcher, service: Service, down: Destination
) -> None:
    service.offer(batch(records(1_000, first=n * 1_000)) for n in range(50))
    reader = fluent_bit.prepare(down.output(match="new"), inputs=[service.input()])
    rule = {"rule": "$log .* new false", "emitter_mem_buf_limit": "1M"}
    start_with_filters(reader, {"name": "rewrite_tag", "match": "pubsub", **rule})
    reader.wait_until(lambda: down.requests >= 3, "a retry to fail")
    assert len(service.unacknowledged) == 50
    down.status = 200
    drained(reader, service)
    assert_exactly_once(down.ids, range(50_000))


def test_an_error_from_another_output_does_not_empty_the_subscription(
    fluent_bit: Launcher, service: Service, tmp_path: Path
) -> None:
    service.offer(map(plain, records(100)))
    folder = tmp_path / "missing"
    output = {"name": "file", "path": str(folder), "file": "out", "format": "plain"}
    reader = fluent_bit(output, inputs=[service.input()])
    reader.wait_until(lambda: service.releases or not service.unacknowledged, "a verdict")
    assert len(service.unacknowledged) == 100
    folder.mkdir()
    drained(reader, service)
    lines = (folder / "out").read_text().splitlines()
    assert_exactly_once([json.loads(line)["id"] for line in lines], range(100))


def test_records_are_followed_along_conditional_routes(
    fluent_bit: Launcher, service: Service, sink: Sink, down: Destination
) -> None:
    def route(name: str) -> dict[str, Any]:
        condition = {"op": "and", "rules": [{"field": "$to", "op": "eq", "value": name}]}
        return {"name": name, "condition": condition, "to": {"outputs": [name]}}

    service.offer(plain({"id": n, "to": ["up", "down", "none"][n % 3]}) for n in range(30))
    outputs = [{**sink.output, "alias": "up"}, down.output(alias="down")]
    reader = fluent_bit(
        *outputs, inputs=[service.input(routes={"logs": [route("up"), route("down")]})]
    )
    reader.wait_until(lambda: down.requests >= 4, "the retries to fail")
    assert service.unacknowledged.keys() >= set(range(1, 30, 3))
    down.status = 200
    drained(reader, service)
    assert_exactly_once(sink.ids(), range(0, 30, 3))
    assert_exactly_once(down.ids, range(1, 30, 3))


def test_chunks_that_are_evicted_are_released(
    fluent_bit: Launcher, service: Service, down: Destination
) -> None:
    output = down.output(retry_limit="no_limits", **{"storage.total_limit_size": "500K"})
    reader = fluent_bit(output, inputs=[service.input()], filesystem=True)
    for number in range(8):
        service.offer([batch(records(1_000, first=number * 1_000))])
        time.sleep(0.4)
    assert service.releases and len(service.unacknowledged) == 8
    down.status = 200
    drained(reader, service)
    assert set(down.ids) == set(range(8_000))


SLOW_WORKER = r"""
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

ssize_t send(int fd, const void *data, size_t size, int flags)
{
    static int has_slept;
    char name[16];

    prctl(PR_GET_NAME, name);
    if (strncmp(name, "flb-out-", 8) == 0 && !has_slept++) {
        sleep(4);
    }
    return sendto(fd, data, size, flags, NULL, 0);
}
"""


def test_chunks_that_are_evicted_while_they_wait_for_a_worker_arrive(
    fluent_bit: Launcher, service: Service, down: Destination, tmp_path: Path
) -> None:
    """The preloaded library holds the worker up in its first request."""
    down.status = 200
    output = down.output(workers=1, **{"storage.total_limit_size": "500K"})
    reader = fluent_bit(
        output, inputs=[service.input()], filesystem=True, env=preload(SLOW_WORKER, tmp_path)
    )
    for number in range(8):
        service.offer([batch(records(1_000, first=number * 1_000))])
        time.sleep(0.4)
    drained(reader, service)
    assert set(down.ids) == set(range(8_000))
    assert reader.log_lines("failed to flush chunk"), "only an eviction can fail a flush here"


def test_chunks_that_one_output_evicts_before_they_are_flushed_are_released(
    fluent_bit: Launcher, service: Service, sink: Sink, down: Destination
) -> None:
    down.status = 200
    for number in range(5):
        tagged = ({**each, "tag": f"t{number}"} for each in records(1_000, first=number * 1_000))
        service.offer([batch(tagged)])
    outputs = [sink.output, down.output(**{"storage.total_limit_size": "500K"})]
    reader = fluent_bit(
        *outputs, inputs=[service.input(tag_key="tag")], service={"flush": 2}, filesystem=True
    )
    drained(reader, service)
    assert reader.metrics().output("dropped_records_total") > 0
    assert set(down.ids) == set(sink.ids()) == set(range(5_000))


def test_a_message_can_be_acknowledged_once_it_is_on_disk(
    fluent_bit: Launcher, service: Service, down: Destination
) -> None:
    service.offer(map(plain, records(10)))
    inputs = [service.input(acknowledge_when="buffered")]
    reader = fluent_bit(down.output(retry_limit="no_limits"), inputs=inputs, filesystem=True)
    drained(reader, service)
    reader.stop()
    down.status = 200
    reader.start()
    reader.settle(10)
    assert_exactly_once(down.ids, range(10))


@pytest.mark.parametrize("filesystem", [False, True], ids=["memory", "filesystem"])
def test_a_restart_during_an_outage_repeats_nothing(
    fluent_bit: Launcher, service: Service, down: Destination, filesystem: bool
) -> None:
    service.offer(map(plain, records(100)))
    reader = fluent_bit(
        down.output(retry_limit="no_limits"),
        inputs=[service.input()],
        filesystem=filesystem,
        service={"grace": 2},
    )
    reader.wait_until(lambda: down.requests, "the first flush")
    reader.stop()
    assert not service.leased()
    down.status = 200
    reader.start()
    drained(reader, service)
    reader.stop()
    assert_exactly_once(down.ids, range(100))


@pytest.mark.parametrize("end", ["stop", "reload"])
def test_the_last_acknowledgements_are_waited_for(
    fluent_bit: Launcher, service: Service, down: Destination, end: str
) -> None:
    down.status, down.latency = 200, 0.7
    service.script = on_calls("acknowledge", [1, 2, 3], Reply(503))
    service.offer(map(plain, records(100)))
    reader = fluent_bit(down.output(), inputs=[service.input()], service={"grace": 10, "flush": 60})
    reader.wait_until(lambda: reader.metrics().total("fluentbit_input_records_total"), "a pull")
    getattr(reader, end)()
    assert not service.unacknowledged
    assert_exactly_once(down.ids, range(100))


def test_a_reload_waits_neither_for_a_destination_nor_for_a_service_that_is_down(
    fluent_bit: Launcher, service: Service, sink: Sink, down: Destination
) -> None:
    service.offer(map(plain, records(10)))
    reader = fluent_bit(sink.output, down.output(), inputs=[service.input()])
    reader.wait_until(lambda: down.requests >= 3, "retries")
    service.script = lambda verb, request: RESET
    reader.reload()
    assert len(service.unacknowledged) == 10


def test_an_acknowledgement_without_an_answer_holds_up_no_other(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    calls, stuck = itertools.count(), set[int]()

    def script(verb: str, request: Request) -> Reply | None:
        if verb != "acknowledge" or next(calls):
            return None
        stuck.update(map(number_of, json.loads(request.body)["ackIds"]))
        time.sleep(60)
        return RESET

    service.script = script
    service.offer(map(plain, records(3_000)))
    reader = fluent_bit(sink.output, inputs=[service.input()])
    reader.wait_until(lambda: service.unacknowledged.keys() == stuck, "the other requests")
    reader.wait_until(lambda: not service.unacknowledged, "the retry", 15)
    assert_exactly_once(service.deliveries, range(3_000))
    assert_exactly_once(sink.ids(), range(3_000))


def test_the_transient_ids_of_an_exactly_once_subscription_are_retried(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    seen: list[int] = []

    def script(verb: str, request: Request) -> Reply | None:
        ids = json.loads(request.body)["ackIds"] if verb == "acknowledge" else []
        failed = [each for each in ids if number_of(each) % 2 and number_of(each) not in seen]
        seen.extend(map(number_of, ids))
        service.acknowledge(set(ids) - set(failed))
        info = {
            "@type": "type.googleapis.com/google.rpc.ErrorInfo",
            "metadata": dict.fromkeys(failed, "TRANSIENT_FAILURE_UNORDERED_ACK_ID"),
        }
        error = {"code": 400, "status": "INVALID_ARGUMENT", "details": [info]}
        return Reply(400, json.dumps({"error": error}).encode()) if failed else None

    service.script = script
    service.offer(map(plain, records(1_000)))
    drained(fluent_bit(sink.output, inputs=[service.input()]), service)
    assert_exactly_once(seen, [*range(1_000), *range(1, 1_000, 2)])


def test_batches_that_inflate_wait_outside_a_stalled_pipeline(
    fluent_bit: Launcher, service: Service, down: Destination
) -> None:
    line = json.dumps({"id": 0, "log": "x" * 1_000}).encode() + b"\n"
    service.offer([Message(zlib.compress(b"\x1e".join([line] * 1_000)), ZLIB)] * 2_000)
    reader = fluent_bit(
        down.output(retry_limit="no_limits"), inputs=[service.input()], service=DEFAULT_TIMING
    )
    reader.wait_until(lambda: down.requests >= 20, "the flushes")
    time.sleep(3)
    assert 50e6 < reader.metrics().total("fluentbit_input_bytes_total") <= 64e6
    assert peak_memory(reader) < 300e6


def test_a_batch_of_thousands_of_tags_stays_within_the_bound(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    service.offer([batch({"id": n, "tag": f"tag.{n}"} for n in range(20_000))])
    reader = fluent_bit(sink.output, inputs=[service.input(tag_key="tag")], service=DEFAULT_TIMING)
    drained(reader, service)
    assert_exactly_once(sink.ids(), range(20_000))
    assert peak_memory(reader) < 100e6


def test_outstanding_messages_are_bounded(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    service.offer(map(plain, records(20_000)))
    inputs = [service.input(max_outstanding_messages=2_500)]
    # Only the input's own flushes can end this in time.
    reader = fluent_bit(sink.output, inputs=inputs, service={"flush": 600})
    reader.wait_until(lambda: len(service.unacknowledged) < 1_000, "most acknowledgements")
    assert 1_000 < service.most_leased <= 2_500


@pytest.mark.slow
def test_killing_the_reader_loses_nothing(
    fluent_bit: Launcher, service: Service, down: Destination
) -> None:
    rng, down.status, down.latency = random.Random(0), 200, 0.1
    reader = fluent_bit.prepare(down.output(), inputs=[service.input(max_messages=10)])
    interrupted = 0
    for first in range(0, 400_000, 10_000):
        service.offer(batch(records(10, first=first + n)) for n in range(0, 10_000, 10))
        reader.start()
        time.sleep(rng.uniform(0.05, 1))
        reader.kill()
        interrupted += len(set(service.deliveries)) * 10 > len(set(down.ids))
    assert interrupted > 10
    reader.start()
    drained(reader, service)
    assert set(down.ids) == set(range(400_000))
