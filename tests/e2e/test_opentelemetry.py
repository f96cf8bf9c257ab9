"""OpenTelemetry's batches, scopes and replies, and the signals that are not logs."""

import urllib.request
from collections import Counter
from dataclasses import replace

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness import sandbox
from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import (
    OPENSEARCH,
    OTLP,
    OTLP_GRPC,
    OTLP_HTTP2,
    SPLUNK,
    Destination,
    grpc_status,
)
from harness.endpoint import Endpoints, on_request
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, group, records
from harness.server import Reply

each_protocol = pytest.mark.parametrize("destination", [OTLP, OTLP_HTTP2, OTLP_GRPC], ids=str)


@each_protocol
def test_one_resource_is_cut_inside_its_group(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination, limit=LIMIT)
    shipper = fluent_bit(endpoint.output())
    shipper.send(group(records(10_000, 300), resource=7, scope=3))
    shipper.settle(10_000)

    assert_exactly_once(endpoint.ids, range(10_000))
    assert endpoint.refused
    assert {entry.context for entry in endpoint.entries} == {"service-7/scope-3"}


@each_protocol
@pytest.mark.parametrize("batch_size", [1_000, 250])
def test_batches_never_resend_an_earlier_scope_or_hide_a_failure(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, batch_size: int
) -> None:
    endpoint = serve(destination, script=on_request(2, destination.unavailable))
    shipper = fluent_bit(endpoint.output(batch_size=batch_size))
    expected: list[str] = []
    data = b""
    for index, count in enumerate([130, 2_400, 1, 1_000, 999, 3_470]):
        resource, scope = divmod(index, 3)
        data += group(records(count, first=len(expected)), resource, scope)
        expected += [f"service-{resource}/scope-{scope}"] * count
    shipper.send(data)
    metrics = shipper.settle(len(expected))

    assert_exactly_once(endpoint.ids, range(len(expected)))
    assert all(entry.context == expected[entry.record["id"]] for entry in endpoint.entries)
    # As in stock, `batch_size` counts within a scope.
    scopes = [Counter(entry.context for entry in each.entries) for each in endpoint.uploads]
    assert max(max(each.values()) for each in scopes) <= batch_size
    assert metrics.output("split_resent_records_total") == 0


@pytest.mark.parametrize(
    ("destination", "reply"),
    [
        (OTLP, Reply(400, b"http: request body too large")),
        (OTLP_GRPC, grpc_status(11, "Error, message length too large: found 2118890 bytes")),
    ],
    ids=["collector-400", "grpc-11"],
)
def test_other_ways_to_say_too_large(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, reply: Reply
) -> None:
    endpoint = serve(replace(destination, too_large=lambda size, limit: reply), limit=LIMIT)
    metrics = ship(fluent_bit(endpoint.output(batch_size=COUNT)), records(COUNT))
    assert_delivered(endpoint, metrics, COUNT)


def test_a_partial_success_is_not_resent(fluent_bit: Launcher, serve: Endpoints) -> None:
    response = ExportLogsServiceResponse()
    response.partial_success.rejected_log_records = 1
    response.partial_success.error_message = "a record is too large"
    endpoint = serve(replace(OTLP, accepted=Reply(200, response.SerializeToString())))
    ship(fluent_bit(endpoint.output()), records(500))
    assert len(endpoint.uploads) == 1


def many_metrics() -> bytes:
    request = ExportMetricsServiceRequest()
    scope = request.resource_metrics.add().scope_metrics.add()
    for number in range(200):
        gauge = scope.metrics.add(name=f"gauge_{number}", description="test").gauge
        gauge.data_points.add(time_unix_nano=1_700_000_000 * 10**9, as_double=number)
    return request.SerializeToString()


def many_spans() -> bytes:
    request = ExportTraceServiceRequest()
    resource = request.resource_spans.add()
    resource.resource.attributes.add(key="service.name").value.string_value = "test"
    scope = resource.scope_spans.add()
    scope.scope.name = "test"
    for number in range(1, 201):
        scope.spans.add(
            name=f"span-{number}",
            trace_id=number.to_bytes(16),
            span_id=number.to_bytes(8),
            start_time_unix_nano=1_700_000_000 * 10**9,
            end_time_unix_nano=1_700_000_001 * 10**9,
        )
    return request.SerializeToString()


@pytest.mark.parametrize("limit", [None, 1_000], ids=["accepted", "refused"])
@pytest.mark.parametrize(
    ("destination", "signal"),
    [(SPLUNK, "metrics"), (OPENSEARCH, "traces")],
    ids=str,
)
def test_metrics_and_traces_pass_through_untouched(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    destination: Destination,
    signal: str,
    limit: int | None,
) -> None:
    endpoint = serve(destination, limit=limit, script=lambda _: destination.accepted)
    payload = many_metrics() if signal == "metrics" else many_spans()
    runs = []
    for launch, keys in ((stock, {}), (fluent_bit, {"split_max_body_size": 500})):
        port = sandbox.free_port()
        shipper = launch(
            endpoint.output(retry_limit="no_retries", **keys),
            inputs=[{"name": "opentelemetry", "listen": "127.0.0.1", "port": port}],
        )
        url, headers = (
            f"http://127.0.0.1:{port}/v1/{signal}",
            {"Content-Type": "application/x-protobuf"},
        )
        urllib.request.urlopen(urllib.request.Request(url, payload, headers)).close()
        shipper.wait_until(lambda: endpoint.uploads, "a request")
        shipper.stop()
        complaints = [line for line in shipper.complaints() if "does not apply" not in line]
        runs.append(([upload.as_sent for upload in endpoint.take()], len(complaints)))

    assert runs[0] == runs[1]
