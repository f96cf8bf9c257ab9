"""How receivers of traces, metrics, lines and rows read a request, and how they answer."""

import json
import re
import struct
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from harness.destinations import (
    CHRONICLE,
    OTLP,
    OTLP_GRPC,
    OTLP_HTTP2,
    Destination,
    json_reply,
)
from harness.endpoint import Script
from harness.formats import Entry
from harness.server import Reply


def _labels(pairs: Any) -> dict[str, str]:
    return {pair.key: pair.value.string_value for pair in pairs}


def _entry(leaf: Any, resource: Any, scope: Any, *more: Any) -> Entry:
    """`whole` is the span or point together with everything around it."""
    service = _labels(resource.resource.attributes).get("service.name")
    around = (resource.resource, resource.schema_url, scope.scope, scope.schema_url, *more)
    record = {"id": int(_labels(leaf.attributes)["id"]), "whole": (leaf, *around)}
    return Entry(record, f"{service}/{scope.scope.name}")


def otlp_spans(body: bytes) -> list[Entry]:
    return [
        _entry(span, resource, scope)
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def otlp_points(body: bytes) -> list[Entry]:
    entries = []
    for resource in ExportMetricsServiceRequest.FromString(body).resource_metrics:
        for scope in resource.scope_metrics:
            for metric in scope.metrics:
                data = getattr(metric, metric.WhichOneof("data") or "")
                points = list(data.data_points)
                data.ClearField("data_points")
                entries += [_entry(point, resource, scope, metric) for point in points]
    return entries


def otlp(protocol: Destination, decode: Callable[[bytes], list[Entry]]) -> Destination:
    def unframe(body: bytes) -> list[Entry]:
        assert struct.unpack(">BI", body[:5]) == (0, len(body) - 5)
        return decode(body[5:])

    return replace(protocol, decode=unframe if protocol is OTLP_GRPC else decode)


PROTOCOLS = (OTLP, OTLP_HTTP2, OTLP_GRPC)
TRACES = otlp(OTLP, otlp_spans)
METRICS = otlp(OTLP, otlp_points)


def _write_request() -> Any:
    """Prometheus publishes no Python classes for remote write."""
    kind = descriptor_pb2.FieldDescriptorProto
    messages: Mapping[str, Mapping[str, Any]] = {
        "Label": {"name": kind.TYPE_STRING, "value": kind.TYPE_STRING},
        "Sample": {"value": kind.TYPE_DOUBLE, "timestamp": kind.TYPE_INT64},
        "TimeSeries": {"labels": "Label", "samples": "Sample"},
        "WriteRequest": {"timeseries": "TimeSeries"},
    }
    file = descriptor_pb2.FileDescriptorProto(name="remote.proto", syntax="proto3")
    for name, fields in messages.items():
        message = file.message_type.add(name=name)
        for number, (field, of) in enumerate(fields.items(), 1):
            if isinstance(of, str):
                message.field.add(
                    name=field, number=number, type_name=of, label=kind.LABEL_REPEATED
                )
            else:
                message.field.add(name=field, number=number, type=of)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("WriteRequest"))


WriteRequest = _write_request()


def samples(body: bytes) -> list[Entry]:
    entries = []
    for series in WriteRequest.FromString(body).timeseries:
        labels = {label.name: label.value for label in series.labels}
        entries += [
            Entry({**labels, "id": int(labels["id"]), "time": sample.timestamp})
            for sample in series.samples
        ]
    return entries


REMOTE_WRITE = Destination(
    "prometheus_remote_write",
    "prometheus_remote_write",
    samples,
    {"uri": "/api/v1/write"},
    compression=None,
    accepted=Reply(204),
)


def lines(body: bytes) -> list[Entry]:
    return [
        Entry({"id": int(re.findall(r"\bid=(\d+)", line)[0]), "line": line})
        for line in body.decode().splitlines()
    ]


INFLUXDB = Destination(
    "influxdb",
    "influxdb",
    lines,
    {"database": "test"},
    compression=None,
    accepted=Reply(204),
    too_large=lambda size, limit: json_reply(413, {"error": "Request Entity Too Large"}),
)


def rows(body: bytes) -> list[Entry]:
    return [Entry(row["json"]) for row in json.loads(body)["rows"]]


def insert_reply(reasons: Mapping[int, str] | None = None, stopped: Collection[int] = ()) -> Reply:
    """BigQuery lists the rows at fault first, then those that it stopped for their sake."""
    errors = [
        {
            "index": index,
            "errors": [{"reason": reason, "location": "", "debugInfo": "", "message": ""}],
        }
        for index, reason in [*(reasons or {}).items(), *((index, "stopped") for index in stopped)]
    ]
    body = {"kind": "bigquery#tableDataInsertAllResponse"} | (
        {"insertErrors": errors} if errors else {}
    )
    return Reply(200, json.dumps(body, indent=2).encode(), {"Content-Type": "application/json"})


BIGQUERY = replace(
    CHRONICLE,
    id="bigquery",
    plugin="bigquery",
    decode=rows,
    keys={"google_service_credentials": "{credentials}", "dataset_id": "test", "table_id": "test"},
    accepted=insert_reply(),
)


def at_most(count: int, refusal: Reply) -> Script:
    """A limit on the number of points or rows in a request."""
    return lambda upload: refusal if len(upload.entries) > count else None


def in_turn(*scripts: Script) -> Script:
    """The first of these to give a reply answers."""
    return lambda upload: next(filter(None, (script(upload) for script in scripts)), None)
