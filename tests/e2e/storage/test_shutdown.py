"""A stopping engine leaves on disk what it could not deliver, for only those who still need it."""

import pytest

from harness.destinations import OTLP
from harness.endpoint import Endpoints
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, records
from storage.disk import (
    NO_RETRY_SOON,
    await_failures,
    chunks,
    drain,
    journals,
    reconfigure,
    unavailable,
)

COUNT = 500


@pytest.mark.parametrize("grace", [5, -1])
@pytest.mark.parametrize(("workers", "records_a_request"), [(0, COUNT), (2, 100)])
def test_sigterm_in_an_outage_keeps_the_chunk_for_the_output_that_lacks_it(
    fluent_bit: Launcher, serve: Endpoints, workers: int, records_a_request: int, grace: int
) -> None:
    healthy, down = serve(), serve(script=unavailable)
    outputs = (
        healthy.output(workers=workers, split_max_records=records_a_request),
        down.output(workers=workers),
    )
    shipper = fluent_bit(*outputs, service={**NO_RETRY_SOON, "grace": grace}, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    shipper.settle(COUNT)
    await_failures(shipper, 1)
    shipper.stop()
    assert len(chunks(shipper)) == len(shipper.log_lines("stays on disk for the next start")) == 1

    down.script = None
    shipper.start()
    drain(shipper)
    assert_exactly_once(healthy.ids, range(COUNT))
    assert_exactly_once(down.ids, range(COUNT))


def test_stock_loses_that_chunk(stock: Launcher, serve: Endpoints) -> None:
    service = {**NO_RETRY_SOON, "grace": 5}
    shipper = stock(serve(script=unavailable).output(), service=service, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    await_failures(shipper, 1)
    shipper.stop()
    assert not chunks(shipper)


def test_an_output_that_is_not_adopted_is_not_sent_the_chunk_again(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    down = serve(script=unavailable)
    file = {"name": "file", "file": "copy.log", "path": "."}
    shipper = fluent_bit(file, down.output(), service=NO_RETRY_SOON, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    shipper.settle(COUNT)
    shipper.kill()

    down.script = None
    shipper.start()
    drain(shipper)
    assert_exactly_once(down.ids, range(COUNT))
    assert len((shipper.folder / "copy.log").read_text().splitlines()) == COUNT


def test_an_output_whose_last_reply_comes_after_grace_has_finished(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    slow = serve(latency=4)
    shipper = fluent_bit(slow.output(workers=1), filesystem=True)
    shipper.send(chunk(records(COUNT)))
    shipper.stop()
    assert chunks(shipper)

    shipper.start()
    drain(shipper)
    assert_exactly_once(slow.ids, range(COUNT))


def test_a_chunk_that_only_a_removed_output_lacked_goes_away(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    healthy, down = serve(), serve(script=unavailable)
    shipper = fluent_bit(down.output(), healthy.output(), service=NO_RETRY_SOON, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    shipper.settle(COUNT)
    shipper.stop()
    assert journals(shipper)

    reconfigure(shipper, healthy.output())
    shipper.start()
    drain(shipper)
    assert_exactly_once(healthy.ids, range(COUNT))


@pytest.mark.parametrize("retry_limit", [1, "no_limits"])
def test_reloads_in_an_outage_neither_wait_for_it_nor_lose_anything(
    fluent_bit: Launcher, serve: Endpoints, retry_limit: object
) -> None:
    down, mended = serve(script=unavailable), serve()
    service = {**NO_RETRY_SOON, "storage.max_chunks_up": 4, "storage.backlog.mem_limit": "1K"}
    shipper = fluent_bit(down.output(retry_limit=retry_limit), service=service, filesystem=True)
    for number in range(6):
        shipper.send(chunk(records(COUNT, first=number * COUNT)), tag=f"app.{number}")
    await_failures(shipper, 6)
    shipper.reload()
    # Most of the chunks are now in a backlog that is not queued yet.
    reconfigure(shipper, mended.output())
    shipper.reload()

    drain(shipper)
    assert_exactly_once(mended.ids, range(6 * COUNT))


def test_a_reload_does_not_wait_out_one_outputs_back_off_behind_anothers_flush(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    slow, down = serve(latency=3), serve(script=unavailable)
    shipper = fluent_bit(slow.output(), down.output(), service=NO_RETRY_SOON, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    await_failures(shipper, 1)
    down.script = None
    shipper.reload()
    drain(shipper)
    assert_exactly_once(slow.ids, range(COUNT))
    assert_exactly_once(down.ids, range(COUNT))


def test_a_chunk_in_memory_is_given_up_as_in_stock(fluent_bit: Launcher, serve: Endpoints) -> None:
    shipper = fluent_bit(serve(script=unavailable).output(), service=NO_RETRY_SOON)
    shipper.send(chunk(records(COUNT)))
    await_failures(shipper, 1)
    shipper.reload()
    assert shipper.log_lines("cannot be retried")


def test_traces_outlive_a_restart(fluent_bit: Launcher, serve: Endpoints) -> None:
    down = serve(OTLP, script=unavailable)
    source = {"name": "event_type", "type": "traces", "interval_sec": 1}
    shipper = fluent_bit(down.output(), inputs=[source], service=NO_RETRY_SOON, filesystem=True)
    await_failures(shipper, 1)
    shipper.stop()
    assert chunks(shipper)
    refused = {upload.request.body for upload in down.take()}

    down.script = lambda _: OTLP.accepted
    shipper.config.inputs = []
    reconfigure(shipper, down.output())
    shipper.start()
    drain(shipper)
    assert max(refused, key=len) in {upload.request.body for upload in down.uploads}
