"""OTLP exports of spans and data points with unique ids, and a Fluent Bit that takes them."""

import random
import time
import urllib.request
from collections.abc import Iterable, Mapping
from typing import Any

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.metrics.v1.metrics_pb2 import AGGREGATION_TEMPORALITY_CUMULATIVE

from harness import sandbox
from harness.config import Section
from harness.fluent_bit import FluentBit, Launcher

Export = ExportTraceServiceRequest | ExportMetricsServiceRequest

BOUNDS = [1, 2, 5, 10, 20, 50, 100, 200]


def _attributes(**pairs: object) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=str(v))) for key, v in pairs.items()]


def padding(number: int, size: int) -> str:
    """Text that compresses to no less than half."""
    return random.Random(number).randbytes(size // 2).hex()


def span_context(number: int) -> str:
    return f"service-{number // 100}/scope-{number // 50}"


def spans(ids: range, sizes: Mapping[int, int] | None = None) -> ExportTraceServiceRequest:
    """Spans of 195 bytes, or of `sizes`, with 100 to a resource and 50 to a scope."""
    export = ExportTraceServiceRequest()
    for number in ids:
        service, name = span_context(number).split("/")
        if number % 100 == 0 or number == ids.start:
            resource = export.resource_spans.add(schema_url=f"https://example.test/{service}")
            resource.resource.attributes.extend(_attributes(**{"service.name": service}))
        if number % 50 == 0 or number == ids.start:
            scope = resource.scope_spans.add(schema_url=f"https://example.test/{name}")
            scope.scope.name = name
        scope.spans.add(
            name=f"span-{number}",
            trace_id=(number + 1).to_bytes(16),
            span_id=(number + 1).to_bytes(8),
            start_time_unix_nano=1_700_000_000 * 10**9,
            end_time_unix_nano=1_700_000_001 * 10**9,
            attributes=_attributes(id=number, text=padding(number, (sizes or {}).get(number, 108))),
        )
    return export


def points(
    count: int, *, at: float | None = None, value: float = 1, first: int = 0, size: int = 60
) -> ExportMetricsServiceRequest:
    """One point for each of `count` series: counters and gauges, with 500 series to a metric."""
    export = ExportMetricsServiceRequest()
    resource = export.resource_metrics.add()
    resource.resource.attributes.extend(_attributes(**{"service.name": "service-0"}))
    scope = resource.scope_metrics.add()
    scope.scope.name = "scope-0"
    nanoseconds = round((at or time.time() - 60) * 1000) * 10**6
    for number in range(first, first + count):
        if number % 500 == 0 or number == first:
            metric = scope.metrics.add(name=f"test_{number // 500}", description="A test", unit="1")
            if number // 500 % 2:
                metric.sum.is_monotonic = True
                metric.sum.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
        data = metric.sum if metric.HasField("sum") else metric.gauge
        data.data_points.add(
            time_unix_nano=nanoseconds,
            as_double=value,
            attributes=_attributes(id=number, text=padding(number, size)),
        )
    return export


def histograms(count: int) -> ExportMetricsServiceRequest:
    export = points(0)
    metric = export.resource_metrics[0].scope_metrics[0].metrics.add(name="latency")
    metric.histogram.aggregation_temporality = AGGREGATION_TEMPORALITY_CUMULATIVE
    for number in range(count):
        metric.histogram.data_points.add(
            time_unix_nano=time.time_ns() - 60 * 10**9,
            count=len(BOUNDS) + 1,
            sum=number,
            explicit_bounds=BOUNDS,
            bucket_counts=[1] * (len(BOUNDS) + 1),
            attributes=_attributes(id=number, text=padding(number, 60)),
        )
    return export


def awkward_metrics() -> ExportMetricsServiceRequest:
    """What makes Fluent Bit's encoders find something when they search.

    Each point has a start time or flags of its own, each histogram comes twice, and some series
    differ only in where one label ends, so that the remote write encoder takes them for one.
    """
    export = histograms(40)
    metrics = export.resource_metrics[0].scope_metrics[0].metrics
    metrics.add().CopyFrom(metrics[0])
    gauge = metrics.add(name="alike").gauge
    for number in range(100):
        digits = f"{number // 2:03}"
        gauge.data_points.add(
            time_unix_nano=time.time_ns() - (60 + number) * 10**9,
            start_time_unix_nano=number,
            flags=int(number % 3 == 0),
            as_int=number,
            attributes=_attributes(id=digits[: 1 + number % 2], text=digits[1 + number % 2 :]),
        )
    return export


def otlp_input(port: int) -> Section:
    return {"name": "opentelemetry", "listen": "127.0.0.1", "port": port, "buffer_max_size": "1G"}


def post(port: int, export: Export) -> None:
    signal = "traces" if isinstance(export, ExportTraceServiceRequest) else "metrics"
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/{signal}",
        export.SerializeToString(),
        {"Content-Type": "application/x-protobuf"},
    )
    urllib.request.urlopen(request, timeout=300).close()


def relay(
    launch: Launcher, output: Section, exports: Iterable[Export], **options: Any
) -> FluentBit:
    """Starts a Fluent Bit with `output`, and gives it `exports`."""
    port = sandbox.free_port()
    shipper = launch(output, more_inputs=[otlp_input(port)], **options)
    for export in exports:
        post(port, export)
    return shipper
