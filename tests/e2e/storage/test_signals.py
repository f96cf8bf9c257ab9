"""The journal and dead letters of spans and data points."""

import pytest

from harness.endpoint import Endpoints
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once
from harness.server import Reply
from signals.exports import points, relay, spans
from signals.receivers import METRICS, TRACES
from storage.disk import NO_RETRY_SOON, Command, await_failures, down_after, drain

COUNT = 1_000

each_signal = pytest.mark.parametrize("is_traces", [True, False], ids=["traces", "metrics"])


@each_signal
def test_a_restart_sends_only_the_rest(
    fluent_bit: Launcher, serve: Endpoints, is_traces: bool
) -> None:
    endpoint = serve(TRACES if is_traces else METRICS, script=down_after(3, Reply(503)))
    export = spans(range(COUNT)) if is_traces else points(COUNT)
    output = endpoint.output(split_max_records=100)
    shipper = relay(fluent_bit, output, [export], service=NO_RETRY_SOON, filesystem=True)
    await_failures(shipper, 1)
    shipper.kill()
    assert len(endpoint.ids) == 300

    endpoint.script = None
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))


@each_signal
def test_a_chunk_that_ran_out_of_retries_is_kept_whole_and_can_be_requeued(
    fluent_bit: Launcher, serve: Endpoints, command: Command, is_traces: bool
) -> None:
    endpoint = serve(TRACES if is_traces else METRICS, script=down_after(3, Reply(503)))
    export = spans(range(COUNT)) if is_traces else points(COUNT)
    output = endpoint.output(split_max_records=100, retry_limit="no_retries")
    service = {"storage.keep.rejected": "on"}
    shipper = relay(fluent_bit, output, [export], service=service, filesystem=True)
    shipper.settle(COUNT)
    assert [line["reason"] for line in command.show(shipper.storage)] == ["failed_chunk"]

    endpoint.script = None
    endpoint.take()
    command.requeue(shipper.storage)
    shipper.reload()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))
