"""Spans and data points through `opentelemetry`, decoded by OpenTelemetry's own classes."""

import time
from dataclasses import replace

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from harness import sandbox
from harness.delivery import assert_delivered
from harness.destinations import OTLP_GRPC, SPLUNK, Destination, google_error, grpc_status
from harness.endpoint import Endpoints, every, on_request
from harness.fluent_bit import Launcher
from harness.formats import inflate
from harness.records import assert_exactly_once
from harness.server import Reply
from harness.wait import wait_until
from signals.exports import Export, histograms, otlp_input, points, post, relay, span_context, spans
from signals.receivers import METRICS, PROTOCOLS, TRACES, at_most, otlp, otlp_points, otlp_spans

LIMIT = 100_000
ONE_CHUNK = {"flush": 1}
"""Long enough for ten exports of traces to be merged."""

each_protocol = pytest.mark.parametrize("protocol", PROTOCOLS, ids=str)
each_signal = pytest.mark.parametrize("signal", ["traces", "metrics"])


def ten_exports(sizes: dict[int, int] | None = None) -> list[Export]:
    return [spans(range(first, first + 200), sizes) for first in range(0, 2_000, 200)]


def workload(signal: str, protocol: Destination) -> tuple[Destination, list[Export], int]:
    if signal == "traces":
        return otlp(protocol, otlp_spans), ten_exports(), 2_000
    return otlp(protocol, otlp_points), [points(3_000)], 3_000


def too_many_points(protocol: Destination) -> Reply:
    message = "A maximum of 200 points can be written in a single request."
    return grpc_status(3, message) if protocol is OTLP_GRPC else google_error(message)


@each_protocol
@each_signal
@pytest.mark.parametrize("obstacle", ["100 KB", "200 points", "100 KB and 503s"])
def test_everything_arrives_once_as_stock_would_send_it(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    protocol: Destination,
    signal: str,
    obstacle: str,
) -> None:
    destination, exports, count = workload(signal, protocol)
    reference = serve(destination)
    shipper = relay(stock, reference.output(), exports, service=ONE_CHUNK)
    shipper.wait_until(lambda: len(reference.ids) == count, "stock to deliver without a limit")

    if obstacle == "200 points":
        endpoint = serve(destination, script=at_most(200, too_many_points(protocol)))
    else:
        script = every(5, destination.unavailable) if "503" in obstacle else None
        endpoint = serve(destination, limit=LIMIT, script=script)
    metrics = relay(fluent_bit, endpoint.output(), exports, service=ONE_CHUNK).settle(count)

    assert_delivered(endpoint, metrics, count)
    assert len(endpoint.accepted) < len(endpoint.uploads) < 60
    whole = {entry.record["id"]: entry for entry in reference.entries}
    assert all(entry == whole[entry.record["id"]] for entry in endpoint.entries)
    if signal == "traces":
        assert all(each.context == span_context(each.record["id"]) for each in endpoint.entries)


@each_protocol
@each_signal
def test_one_503_in_five_small_requests(
    fluent_bit: Launcher, serve: Endpoints, protocol: Destination, signal: str
) -> None:
    destination, exports, count = workload(signal, protocol)
    endpoint = serve(destination, script=every(5, destination.unavailable))
    output = endpoint.output(split_max_records=200)
    metrics = relay(fluent_bit, output, exports, service=ONE_CHUNK).settle(count)

    assert_delivered(endpoint, metrics, count)
    assert len(endpoint.uploads) - len(endpoint.accepted) >= 2
    assert max(len(upload.entries) for upload in endpoint.uploads) <= 200


def test_stock_loses_the_merged_exports(stock: Launcher, serve: Endpoints) -> None:
    endpoint = serve(TRACES, limit=LIMIT)
    shipper = relay(stock, endpoint.output(), ten_exports(), service=ONE_CHUNK)
    shipper.wait_until(lambda: endpoint.refused, "a refusal")
    shipper.stop()
    assert len(endpoint.ids) < 1_000


@each_protocol
@each_signal
@pytest.mark.parametrize("compress", [{}, {"compress": "gzip"}], ids=["plain", "gzip"])
def test_a_payload_that_fits_is_sent_as_by_stock(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    protocol: Destination,
    signal: str,
    compress: dict[str, str],
) -> None:
    destination, exports, _ = workload(signal, protocol)
    endpoint = serve(destination)
    runs = []
    for launch in (stock, fluent_bit):
        output = endpoint.output(add_label="region north", **compress)
        shipper = relay(launch, output, exports[:1])
        shipper.wait_until(lambda: endpoint.uploads, "a request")
        shipper.stop()
        # The gzip stream itself is ours, and so is its length.
        runs.append(
            [inflate(each.request) if compress else each.request for each in endpoint.take()]
        )
        assert not shipper.complaints()
    assert runs[0] == runs[1]


@each_protocol
def test_one_oversized_span_costs_only_itself(
    fluent_bit: Launcher, serve: Endpoints, protocol: Destination
) -> None:
    endpoint = serve(otlp(protocol, otlp_spans), limit=LIMIT)
    shipper = relay(fluent_bit, endpoint.output(), ten_exports({777: 150_000}), service=ONE_CHUNK)
    metrics = shipper.settle(2_000)

    assert_delivered(endpoint, metrics, 2_000, but=[777])
    assert metrics.output("split_oversized_records_total") == 1
    assert metrics.total("fluentbit_routing_logs_records_total") == 0


def test_a_span_that_draws_a_bare_400_costs_only_itself(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(TRACES, script=lambda upload: Reply(400) if 1_234 in upload.ids else None)
    metrics = relay(fluent_bit, endpoint.output(), ten_exports(), service=ONE_CHUNK).settle(2_000)
    assert_delivered(endpoint, metrics, 2_000, but=[1_234])


@pytest.mark.parametrize("key", ["split_max_body_size", "split_max_raw_size"])
def test_a_limit_that_is_set_is_never_exceeded(
    fluent_bit: Launcher, serve: Endpoints, key: str
) -> None:
    endpoint = serve(TRACES)
    output = endpoint.output(compress="gzip", **{key: 20_000})
    metrics = relay(fluent_bit, output, ten_exports(), service=ONE_CHUNK).settle(2_000)

    assert_delivered(endpoint, metrics, 2_000)
    sizes = [each.raw_size if "raw" in key else each.size for each in endpoint.uploads]
    assert 12_000 < max(sizes) <= 20_000


def test_a_limit_on_points_is_learned_and_spares_the_other_signals(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    refusal = Reply(400, b"Maximum number of datapoints per request exceeded: 1000.")
    endpoint = serve(METRICS, script=at_most(1_000, refusal))
    port = sandbox.free_port()
    shipper = fluent_bit(endpoint.output(), inputs=[otlp_input(port)])
    sizes = [60, 2, 400, 2, 400, 20, 200, 2]
    for number, size in enumerate(sizes, 1):
        post(port, points(3_000, size=size))
        metrics = shipper.settle(number * 3_000)

    assert 500 <= metrics.output("split_limit", measure="records") <= 1_000
    assert len(endpoint.uploads) - len(endpoint.accepted) < len(sizes)
    endpoint.take()
    endpoint.destination, endpoint.script = TRACES, None
    post(port, spans(range(2_000)))
    shipper.settle(len(sizes) * 3_000 + 2_000)
    assert len(endpoint.uploads) == 1


def test_a_histogram_point_stays_whole(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(METRICS, limit=20_000)
    metrics = relay(fluent_bit, endpoint.output(), [histograms(500)]).settle(500)

    assert_delivered(endpoint, metrics, 500)
    assert {len(entry.record["whole"][0].bucket_counts) for entry in endpoint.entries} == {9}


def test_each_series_arrives_in_time_order(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(METRICS, limit=LIMIT, script=on_request(2, Reply(503)))
    exports = [points(2_000, at=time.time() - 60 + value, value=value) for value in range(4)]
    relay(fluent_bit, endpoint.output(workers=2), exports).settle(8_000)

    values: dict[int, list[float]] = {}
    for entry in endpoint.entries:
        values.setdefault(entry.record["id"], []).append(entry.record["whole"][0].as_double)
    assert values == {number: [0, 1, 2, 3] for number in range(2_000)}


def test_a_partial_success_is_counted_and_not_resent(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    response = ExportTraceServiceResponse()
    response.partial_success.rejected_spans = 7
    endpoint = serve(replace(TRACES, accepted=Reply(200, response.SerializeToString())))
    metrics = relay(fluent_bit, endpoint.output(), [spans(range(200))]).settle(200)

    assert len(endpoint.uploads) == 1
    assert metrics.output("dropped_records_total") == 7


def test_spans_that_are_given_up_are_counted(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(TRACES, script=lambda _: Reply(503))
    metrics = relay(fluent_bit, endpoint.output(), [spans(range(200))]).settle(200)
    assert_delivered(endpoint, metrics, 200, but=range(200))


def test_a_restart_resumes(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(TRACES)
    endpoint.script = lambda _: Reply(503) if len(endpoint.accepted) >= 4 else None
    output = endpoint.output(split_max_records=200, retry_limit="no_limits")
    shipper = relay(fluent_bit, output, [spans(range(2_000))], filesystem=True)
    shipper.wait_until(lambda: shipper.metrics().output("retries_total"), "a retry")
    shipper.kill()

    endpoint.script = None
    shipper.start()
    shipper.wait_until(lambda: len(set(endpoint.ids)) == 2_000, "every span")
    shipper.stop()
    assert_exactly_once(endpoint.ids, range(2_000))


@pytest.mark.parametrize(
    ("destination", "key", "lines"),
    [
        (SPLUNK, {"split_max_body_size": "1M"}, 1),
        (SPLUNK, {}, 0),
        (METRICS, {"split_truncate_oversized_record": "on"}, 1),
        (METRICS, {"split_max_body_size": "1M"}, 0),
    ],
    ids=["splunk-size", "splunk", "otlp-truncate", "otlp-size"],
)
def test_a_key_that_cannot_apply_is_named_once(
    fluent_bit: Launcher,
    serve: Endpoints,
    destination: Destination,
    key: dict[str, str],
    lines: int,
) -> None:
    endpoint = serve(destination, script=lambda _: destination.accepted)
    port = sandbox.free_port()
    shipper = fluent_bit(endpoint.output(**key), inputs=[otlp_input(port)])
    for requests in range(2):
        post(port, points(5))
        wait_until(lambda: len(endpoint.uploads) > requests, "a request")  # noqa: B023

    said = shipper.log_lines("does not apply to metrics")
    assert len(said) == len(shipper.complaints()) == lines
    assert all(name in line for name in key for line in said)
