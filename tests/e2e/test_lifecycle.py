"""Shutdown, hot reload and `kill -9` in the middle of a split."""

import signal
import time

import pytest

from harness.config import Section
from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import HTTP, OTLP_GRPC, STACKDRIVER, Destination
from harness.endpoint import Endpoint, Endpoints, Upload
from harness.fluent_bit import FluentBit, Launcher
from harness.records import assert_exactly_once, chunk, records

REQUESTS = 200
PAUSE = 0.2

each_threading = pytest.mark.parametrize("workers", [0, 2])


def answer_slowly(_: Upload) -> None:
    time.sleep(PAUSE)


def in_mid_split(
    fluent_bit: Launcher, endpoint: Endpoint, workers: int, service: Section | None = None
) -> FluentBit:
    """A Fluent Bit that is early in a split of 40 seconds."""
    endpoint.script = answer_slowly
    output = endpoint.output(
        split_max_records=COUNT // REQUESTS, split_max_in_flight=1, workers=workers
    )
    shipper = fluent_bit(output, service=service, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    shipper.wait_until(lambda: len(endpoint.uploads) >= 3, "three requests")
    return shipper


def assert_nothing_lost(shipper: FluentBit, endpoint: Endpoint) -> None:
    shipper.wait_until(lambda: len(set(endpoint.ids)) >= COUNT, "every record")
    assert set(endpoint.ids) == set(range(COUNT))


@each_threading
@pytest.mark.parametrize("destination", [HTTP, STACKDRIVER, OTLP_GRPC], ids=str)
def test_shutdown_is_not_held_past_grace_and_a_restart_delivers_the_rest(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, workers: int
) -> None:
    endpoint = serve(destination)
    shipper = in_mid_split(fluent_bit, endpoint, workers)
    before = len(endpoint.uploads)
    shipper.stop()
    # Fluent Bit notices the signal within a second, and grace is one more.
    assert len(endpoint.uploads) - before <= 3 / PAUSE

    endpoint.script = None
    shipper.start()
    assert_nothing_lost(shipper, endpoint)


@each_threading
def test_a_split_that_can_finish_within_grace_does(
    fluent_bit: Launcher, serve: Endpoints, workers: int
) -> None:
    endpoint = serve(script=answer_slowly)
    output = endpoint.output(split_max_records=100, workers=workers)
    shipper = fluent_bit(output, service={"grace": 20})
    shipper.send(chunk(records(1_500)))
    shipper.wait_until(lambda: endpoint.uploads, "a request")
    shipper.stop()
    assert_exactly_once(endpoint.ids, range(1_500))


@each_threading
def test_a_hot_reload_that_waits_for_flushes_lets_the_split_finish(
    fluent_bit: Launcher, serve: Endpoints, workers: int
) -> None:
    endpoint = serve()
    shipper = in_mid_split(fluent_bit, endpoint, workers)
    shipper.process.send_signal(signal.SIGHUP)
    shipper.wait_until(lambda: "[reload] stop everything" in shipper.log, "the reload to begin")
    before = len(endpoint.uploads)
    shipper.wait_until(lambda: len(endpoint.uploads) > before + 3 / PAUSE, "grace to pass")
    endpoint.script = None
    shipper.await_reload(1)
    assert_exactly_once(endpoint.ids, range(COUNT))


@each_threading
def test_a_hot_reload_that_does_not_wait_cuts_the_split_short_and_loses_nothing(
    fluent_bit: Launcher, serve: Endpoints, workers: int
) -> None:
    endpoint = serve()
    shipper = in_mid_split(
        fluent_bit, endpoint, workers, {"hot_reload.ensure_thread_safety": "off"}
    )
    shipper.reload()
    assert len(endpoint.uploads) < REQUESTS / 4

    endpoint.script = None
    assert_nothing_lost(shipper, endpoint)


def test_a_hot_reload_applies_new_keys(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(limit=LIMIT)
    shipper = fluent_bit(endpoint.output(split_max_records=1_000))
    ship(shipper, records(2_000))
    assert len(endpoint.take()) == 2

    path = shipper.config_path
    path.write_text(path.read_text().replace("split_max_records: 1000", "split_max_records: 500"))
    shipper.reload()
    assert_delivered(endpoint, ship(shipper, records(2_000)), 2_000)
    assert len(endpoint.uploads) == 4


@each_threading
def test_kill_9_loses_nothing(fluent_bit: Launcher, serve: Endpoints, workers: int) -> None:
    endpoint = serve()
    shipper = in_mid_split(fluent_bit, endpoint, workers)
    shipper.kill()
    assert len(endpoint.ids) < COUNT

    endpoint.script = None
    shipper.start()
    assert_nothing_lost(shipper, endpoint)
