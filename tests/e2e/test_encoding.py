"""Our encoders in place of Fluent Bit's: the same bytes, and gzip that is no larger."""

import itertools
import random
import struct
from collections.abc import Iterator
from pathlib import Path

import msgpack
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue, KeyValueList

from harness import formats
from harness.config import Section
from harness.destinations import (
    AZURE,
    ES,
    HTTP,
    HTTP_LINES,
    HTTP_STREAM,
    LOKI,
    OPENSEARCH,
    OTLP,
    OUTPUTS,
    SPLUNK,
    STACKDRIVER,
    Destination,
)
from harness.endpoint import Endpoint, Endpoints
from harness.fluent_bit import FluentBit, Launcher
from harness.preload import preload
from harness.records import Record, access_log, chunk, group
from harness.shapes import shaped
from signals.receivers import BIGQUERY, INFLUXDB

COUNT = 300
OFF = {"split_fast_encoding": "off"}
OTHER_SERVICE = {"json.escape_unicode": "off", "json.convert_nan_to_null": "on"}
SETTINGS: list[tuple[Destination, Section]] = [
    *((each, {}) for each in (*OUTPUTS, BIGQUERY, INFLUXDB)),
    (INFLUXDB, {"add_integer_suffix": "on", "sequence_tag": "off"}),
    (HTTP_LINES, {"json_date_format": "iso8601", "json_date_key": "log"}),
    (HTTP_LINES, {"json_date_format": "epoch_ms"}),
    (HTTP_STREAM, {"json_date_format": "java_sql_timestamp"}),
    (HTTP_STREAM, {"json_date_key": "false"}),
    (AZURE, {"time_generated": "on"}),
    (ES, {"generate_id": "on", "logstash_format": "on", "replace_dots": "on"}),
    (OPENSEARCH, {"generate_id": "on", "time_key_nanos": "on", "time_key_format": "%a %j %T"}),
    (LOKI, {"remove_keys": "$nested['a.b']", "label_keys": "$id"}),
    (OTLP, {"logs_body_key": "$absent"}),
    (SPLUNK, {"splunk_send_raw": "on"}),
]


def awkward_records() -> Iterator[bytes]:
    """Each text ends in a newline, since hosts before v5.1 may copy what follows it."""
    rng = random.Random(0)
    pieces = [b"plain text " * 3, b'"\\', b"\x7f", b"\x01", "é日🚀".encode(), b"\xe2\x82", b"\xff"]
    for number in range(COUNT):
        text = b"".join(rng.choices(pieces, k=number % 12)) + b"\n"
        fields: list[tuple[object, object]] = [
            ("id", number),
            ("log", text.decode(errors="surrogateescape")),
            ("twice", 1),
            ("whole", (-1) ** number * rng.getrandbits(number % 64)),
            ("ratio", rng.uniform(-9, 9)),
            ("floats", [rng.random() * 10 ** rng.randrange(-9, 22), 2.0, float("nan")]),
            ("nested", {"a.b": [None, True, {"c": -rng.getrandbits(number % 63)}], "bin": b"\0"}),
            ("twice", list(range(500 if number % 100 == 50 else 1))),
        ]
        seconds = 1_700_000_000 + number // 7 * 40_000
        time = msgpack.ExtType(0, struct.pack(">II", seconds, rng.randrange(10**9)))
        metadata = {"trace": number} if number % 5 == 0 else {}
        packer = msgpack.Packer(unicode_errors="surrogateescape")
        yield b"\x92" + packer.pack([time, metadata]) + packer.pack_map_pairs(fields)


def bodies(shipper: FluentBit, endpoint: Endpoint, data: bytes, count: int) -> list[bytes]:
    """As they went over the wire."""
    shipper.send(data)
    assert shipper.settle(count).output("proc_records_total") == count
    assert not shipper.log_lines("slower encoders")
    shipper.stop()
    return [upload.request.body for upload in endpoint.take()]


def accepting(serve: Endpoints, destination: Destination) -> Endpoint:
    """It does not decode, since stock's JSON is not always valid."""
    return serve(destination, script=lambda _: destination.accepted)


@pytest.mark.parametrize("service", [{}, OTHER_SERVICE], ids=["default", "other"])
@pytest.mark.parametrize(("destination", "keys"), SETTINGS, ids=str)
def test_the_bytes_are_stocks(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    destination: Destination,
    keys: Section,
    service: Section,
) -> None:
    data, count = b"".join(awkward_records()), COUNT
    if destination.keeps_groups and fluent_bit.version >= (5,):
        data, count = data + group([{"id": 1, "log": "grouped"}] * 3, 1), count + 3
    endpoint = accepting(serve, destination)
    ours, theirs = (
        bodies(launch(endpoint.output(**keys), service=service), endpoint, data, count)
        for launch in (fluent_bit, stock)
    )
    assert sum(map(len, theirs)) > 50 * COUNT
    assert ours == theirs


def special_fields(rng: random.Random) -> Record:
    """Some of those that `stackdriver` moves out of the payload, each with some of its parts."""

    def some(fields: Record) -> Record:
        return {key: value for key, value in fields.items() if rng.random() < 0.6}

    size = rng.randrange(120)
    text, prefix = "x" * size, "logging.googleapis.com/"
    return {"log": text} | some(
        {
            f"{prefix}insertId": f"id{text}",
            f"{prefix}operation": some({"id": text, "producer": text, "first": True, "other": 1}),
            f"{prefix}sourceLocation": some({"file": text, "line": size, "function": text}),
            f"{prefix}http_request": some({"requestUrl": text, "referer": text, "status": 200}),
            "timestamp": some({"seconds": 1_700_000_000 + size, "nanos": size}),
            "same_size": {"seconds": 1, "nanos": 2},
            "timestampSeconds": 1_600_000_000 + size,
            "timestampNanos": size,
        }
    )


def test_stackdrivers_special_fields_are_as_stocks(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    """Its strings are used again, so each record follows one with other fields and sizes."""
    rng = random.Random(0)
    data = chunk(special_fields(rng) for _ in range(COUNT))
    endpoint = accepting(serve, STACKDRIVER)
    (ours,), (theirs,) = (
        bodies(launch(endpoint.output()), endpoint, data, COUNT) for launch in (fluent_bit, stock)
    )
    for moved in (b'"insertId"', b'"operation"', b'"sourceLocation"', b'"httpRequest"'):
        assert moved in theirs
    assert ours == theirs


@pytest.mark.parametrize("key", ["$log", "$absent"])
def test_empty_values_in_otlp_are_as_stocks(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, key: str
) -> None:
    values: list[object] = [None, "", "a\0b", 0, 0.0, False, [], {}, {"": {"a": None, b"b": 1}}]
    data = chunk({"log": value, "other": value, "": [value]} for value in values)
    endpoint = accepting(serve, OTLP)
    ours, theirs = (
        bodies(launch(endpoint.output(logs_body_key=key)), endpoint, data, len(values))
        for launch in (fluent_bit, stock)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (b"", AnyValue(bytes_value=b"")),
        (msgpack.ExtType(0, b"12345678"), AnyValue(bytes_value=b"12345678")),
        (
            {404: 2},
            AnyValue(
                kvlist_value=KeyValueList(values=[KeyValue(key="404", value=AnyValue(int_value=2))])
            ),
        ),
    ],
    ids=["empty binary", "extension", "number as key"],
)
def test_values_that_break_stocks_otlp_arrive(
    fluent_bit: Launcher, serve: Endpoints, value: object, expected: AnyValue
) -> None:
    endpoint = accepting(serve, OTLP)
    (body,) = bodies(fluent_bit(endpoint.output()), endpoint, chunk([{"log": value}]), 1)
    (resource,) = ExportLogsServiceRequest.FromString(body).resource_logs
    assert [record.body for record in resource.scope_logs[0].log_records] == [expected]


def lines() -> list[Record]:
    return [{"id": number, "log": line} for number, line in enumerate(access_log(900))]


@pytest.mark.parametrize("destination", [each for each in OUTPUTS if each.compression], ids=str)
def test_gzip_holds_the_same_and_is_smaller(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = accepting(serve, destination)
    requests = []
    for launch in (fluent_bit, stock):
        shipper = launch(endpoint.output(compress=destination.compression))
        shipper.send(chunk(lines()))
        shipper.settle(900)
        (upload,) = endpoint.take()
        requests.append(upload.request)
    ours, theirs = requests
    assert formats.inflate(ours) == formats.inflate(theirs)
    assert len(ours.body) < len(theirs.body)


@pytest.mark.parametrize("shape", ["kubernetes", "numbers", "unicode"])
def test_gzip_is_no_larger_for_small_and_large_chunks(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, shape: str
) -> None:
    endpoint = accepting(serve, HTTP)
    for count in (30, 3_000):
        data = chunk(itertools.islice(shaped(shape, access_log(count)), count))
        (ours,), (theirs,) = (
            bodies(launch(endpoint.output(compress="gzip")), endpoint, data, count)
            for launch in (fluent_bit, stock)
        )
        assert len(ours) <= len(theirs)


@pytest.mark.parametrize(
    "keys", [OFF, {"Split_Fast_Encoding": "FALSE"}, {"split_on_payload_too_large": "off"}], ids=str
)
def test_off_keeps_the_hosts_encoders(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, keys: Section
) -> None:
    endpoint = accepting(serve, HTTP)
    ours = bodies(
        fluent_bit(endpoint.output(compress="gzip", **keys)), endpoint, chunk(lines()), 900
    )
    assert ours == bodies(stock(endpoint.output(compress="gzip")), endpoint, chunk(lines()), 900)


def test_a_wrong_value_stops_start_up(fluent_bit: Launcher, serve: Endpoints) -> None:
    log = fluent_bit.refusal(serve().output(split_fast_encoding="fast"))
    assert "invalid value 'fast' for split_fast_encoding: it takes on or off" in log


OTHER_FLOATS = r"""
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const char *changed(const char *format)
{
    return strcmp(format, "%.16g") == 0 ? "%.17g" : format;
}

#define PRINT va_list list; va_start(list, format); \
    int size = vsnprintf(text, room, changed(format), list); va_end(list); return size

int snprintf(char *text, size_t room, const char *format, ...) { PRINT; }
int __snprintf_chk(char *text, size_t room, int on, size_t all, const char *format, ...) { PRINT; }
"""


def test_a_host_that_differs_keeps_its_own_encoders(
    fluent_bit: Launcher, serve: Endpoints, tmp_path: Path
) -> None:
    """The preloaded library makes it a Fluent Bit that prints one more digit."""
    endpoint = serve()
    shipper = fluent_bit(endpoint.output(), env=preload(OTHER_FLOATS, tmp_path))
    shipper.send(chunk([{"id": 0, "ratio": 0.1}]))
    shipper.settle(1)

    assert b'"ratio":0.10000000000000001' in endpoint.uploads[0].request.body
    (warning,) = shipper.complaints()
    assert "encodes numbers in a way that we do not know" in warning


@pytest.mark.parametrize("destination", [HTTP, LOKI], ids=str)
def test_the_deepest_records_fit_the_smallest_stack(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    nested: Record = {}
    for _ in range(60):
        nested = {"inner": nested}
    batch = [{"id": number, "nested": nested} for number in range(3)]
    endpoint = serve(destination)
    shipper = fluent_bit(endpoint.output(compress="gzip"), service={"coro_stack_size": 24576})
    shipper.send(chunk(batch))
    shipper.settle(3)
    assert [entry.record["nested"] for entry in endpoint.entries] == [nested] * 3
