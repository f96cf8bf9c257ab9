"""Series through `prometheus_remote_write`, mostly into real servers."""

import contextlib
import time
from collections import Counter
from pathlib import Path

import pytest

from harness import sandbox
from harness.delivery import assert_delivered
from harness.endpoint import Endpoints, Upload, every, on_request
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once
from harness.server import Reply
from signals import databases
from signals.exports import BOUNDS, histograms, otlp_input, points, post, relay
from signals.receivers import REMOTE_WRITE, at_most, in_turn

HOUR = 3_600


@pytest.fixture
def prometheus(tmp_path: Path, cleanup: contextlib.ExitStack) -> int:
    return cleanup.enter_context(databases.prometheus(tmp_path))


@pytest.mark.parametrize("obstacle", ["100 KB", "200 points", "100 KB and 503s"])
def test_prometheus_gets_every_sample_once_and_in_order(
    fluent_bit: Launcher, serve: Endpoints, prometheus: int, obstacle: str
) -> None:
    forward, statuses = databases.forward_to(prometheus), Counter[int]()

    def note(upload: Upload) -> Reply | None:
        reply = forward(upload)
        statuses[reply.status if reply else 0] += 1
        return reply

    limit, scripts = {
        "100 KB": (100_000, []),
        "200 points": (None, [at_most(200, Reply(400, b"too many samples"))]),
        "100 KB and 503s": (100_000, [every(5, Reply(503))]),
    }[obstacle]
    endpoint = serve(REMOTE_WRITE, limit=limit, script=in_turn(*scripts, note))
    scrapes = [points(3_000, at=time.time() - 60 + value, value=value) for value in range(5)]
    metrics = relay(fluent_bit, endpoint.output(), scrapes).settle(15_000)

    stored = databases.prometheus_samples(prometheus)
    assert sorted(stored) == [(number, value) for number in range(3_000) for value in range(5)]
    assert len(endpoint.ids) == metrics.output("proc_records_total") == 15_000
    assert statuses.keys() == {204}
    assert len(endpoint.accepted) < len(endpoint.uploads)


def test_a_sample_that_prometheus_refuses_costs_only_itself(
    fluent_bit: Launcher, serve: Endpoints, prometheus: int
) -> None:
    endpoint = serve(REMOTE_WRITE, script=databases.forward_to(prometheus))
    port = sandbox.free_port()
    shipper = fluent_bit(endpoint.output(), inputs=[otlp_input(port)])
    post(port, points(1, first=1_234, at=time.time() - 30, value=2))
    shipper.settle(1)
    post(port, points(3_000))
    metrics = shipper.settle(3_001)

    stored = databases.prometheus_samples(prometheus)
    assert sorted(stored) == [(number, 1 + (number == 1_234)) for number in range(3_000)]
    assert metrics.output("dropped_records_total") == 1


def test_victoria_metrics_with_a_limit_of_its_own(
    fluent_bit: Launcher, tmp_path: Path, cleanup: contextlib.ExitStack
) -> None:
    port = cleanup.enter_context(databases.victoria_metrics(tmp_path, 100_000))
    shipper = relay(fluent_bit, REMOTE_WRITE.output(port, tmp_path), [points(3_000)])
    metrics = shipper.settle(3_000)

    shipper.wait_until(lambda: len(databases.victoria_metrics_ids(port)) >= 3_000, "the index")
    assert_exactly_once(databases.victoria_metrics_ids(port), range(3_000))
    assert metrics.output("split_requests_total", outcome="too_large") > 0
    assert metrics.output("dropped_records_total") == 0


def test_a_histogram_stays_in_one_request(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(REMOTE_WRITE, limit=10_000)
    relay(fluent_bit, endpoint.output(), [histograms(500)]).settle(500)

    assert len(endpoint.accepted) > 5
    members = [Counter(upload.ids) for upload in endpoint.accepted]
    assert_exactly_once((number for each in members for number in each), range(500))
    assert {count for each in members for count in each.values()} == {len(BOUNDS) + 3}


def test_resuming_survives_samples_that_go_stale(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(REMOTE_WRITE)
    endpoint.script = lambda _: Reply(503) if len(endpoint.ids) >= 700 else None
    port = sandbox.free_port()
    output = endpoint.output(split_max_records=100, retry_limit="no_limits")
    shipper = fluent_bit(output, inputs=[otlp_input(port)])
    deadline = time.time() + 3
    export = points(500, at=deadline - HOUR)
    later = points(1_500, first=500).resource_metrics[0].scope_metrics[0]
    export.resource_metrics[0].scope_metrics[0].metrics.extend(later.metrics)
    post(port, export)

    shipper.wait_until(lambda: time.time() > deadline, "the first samples to go stale")
    assert len(endpoint.ids) == 700
    endpoint.script = None
    assert_delivered(endpoint, shipper.settle(2_000), 2_000)


def test_stale_samples_are_left_out_as_by_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(REMOTE_WRITE)
    export = points(500)
    stale = points(300, first=1_000, at=time.time() - 2 * HOUR).resource_metrics[0].scope_metrics[0]
    export.resource_metrics[0].scope_metrics[0].metrics.extend(stale.metrics)
    relay(stock, endpoint.output(), [export]).wait_until(lambda: endpoint.uploads, "a request")
    expected = [upload.request for upload in endpoint.take()]

    metrics = relay(fluent_bit, endpoint.output(), [export]).settle(500)
    assert [upload.request for upload in endpoint.uploads] == expected
    assert_delivered(endpoint, metrics, 500)


def test_samples_that_go_stale_while_they_wait_are_counted_as_dropped(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(REMOTE_WRITE, script=lambda _: Reply(503))
    port = sandbox.free_port()
    shipper = fluent_bit(endpoint.output(retry_limit="no_limits"), inputs=[otlp_input(port)])
    post(port, points(300, at=time.time() + 2 - HOUR))
    assert_delivered(endpoint, shipper.settle(300), 300, but=range(300))


def test_a_retry_holds_up_only_chunks_that_share_a_series(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(REMOTE_WRITE, script=on_request(1, Reply(503)))
    port = sandbox.free_port()
    slow_retry = {"scheduler.base": 3, "scheduler.cap": 3}
    shipper = fluent_bit(endpoint.output(), inputs=[otlp_input(port)], service=slow_retry)
    for first, value in [(0, 1), (0, 2), (1, 3)]:
        post(port, points(1, first=first, at=1.0 * int(time.time()) - 10 + value))
        time.sleep(0.3)
    shipper.settle(3)

    assert endpoint.ids == [1, 0, 0]
    assert endpoint.entries[1].record["time"] < endpoint.entries[2].record["time"]


def test_a_chunk_that_is_given_up_holds_up_no_other(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(REMOTE_WRITE, script=lambda each: Reply(503) if 1 in each.ids else None)
    port = sandbox.free_port()
    shipper = fluent_bit(endpoint.output(), inputs=[otlp_input(port)])
    post(port, points(2))
    shipper.wait_until(lambda: endpoint.uploads, "a request")
    post(port, points(1))
    assert shipper.settle(3, timeout=30).output("proc_records_total") >= 1


def test_a_chunk_that_waits_is_sent_at_shutdown(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(REMOTE_WRITE, script=lambda each: Reply(503) if 1 in each.ids else None)
    port = sandbox.free_port()
    output = endpoint.output(retry_limit="no_limits", split_max_depth=0)
    shipper = fluent_bit(output, inputs=[otlp_input(port)], service={"grace": 5})
    post(port, points(2, at=time.time() - 100))
    shipper.wait_until(lambda: endpoint.uploads, "a request")
    post(port, points(1, at=(last := int(time.time()))))
    time.sleep(0.5)
    shipper.stop()
    assert last * 1_000 in [entry.record["time"] for entry in endpoint.entries]
