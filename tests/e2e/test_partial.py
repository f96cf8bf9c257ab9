"""Replies that store part of a request: each record gets its own fate, and is counted by it."""

import random
from collections.abc import Callable
from dataclasses import replace

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsPartialSuccess,
    ExportLogsServiceResponse,
)

from harness.delivery import assert_final
from harness.destinations import (
    ES,
    HTTP_LINES,
    LOGDNA,
    LOKI,
    OPENSEARCH,
    OTLP,
    OTLP_GRPC,
    OTLP_HTTP2,
    SPLUNK,
    STACKDRIVER,
    Destination,
    bulk_reply,
    google_error,
    json_reply,
)
from harness.endpoint import Endpoints, Script, Upload
from harness.fluent_bit import Launcher
from harness.records import chunk, records
from harness.server import Reply

each_bulk_api = pytest.mark.parametrize("destination", [ES, OPENSEARCH], ids=str)


def by_record(status: Callable[[int], int], reply: Callable[[list[int]], Reply]) -> Script:
    """Stores the records that get a 2xx, and makes a reply of all their statuses."""

    def script(upload: Upload) -> Reply:
        statuses = [status(number) for number in upload.ids]
        pairs = zip(upload.entries, statuses, strict=True)
        upload.stored = [entry for entry, status in pairs if status < 300]
        return reply(statuses)

    return script


def as_items(statuses: list[int]) -> Reply:
    return bulk_reply(*statuses)


@each_bulk_api
def test_a_reply_longer_than_buffer_size_is_no_failure(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(8_000)))
    assert_final(shipper, endpoint, 8_000)
    assert len(destination.acceptance(8_000).body) > 1_000_000
    assert shipper.complaints() == []


@each_bulk_api
def test_only_throttled_items_are_sent_again(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    rng = random.Random(0)
    script = by_record(lambda _: 429 if rng.random() < 0.2 else 201, as_items)
    endpoint = serve(destination, script=script)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(5_000)))
    assert_final(shipper, endpoint, 5_000)

    first, second, *_ = endpoint.uploads
    assert len(second.entries) == len(first.entries) - len(first.stored)


@each_bulk_api
def test_rejected_items_are_dropped_and_logged_by_kind(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    bad = [7, 1_500]
    endpoint = serve(destination, script=by_record(lambda n: 400 if n in bad else 201, as_items))
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(2_000)))
    assert_final(shipper, endpoint, 2_000, but=bad)

    assert len(endpoint.uploads) == 1
    (line,) = shipper.log_lines(r"\[split\]")
    assert "2 of 2000" in line and "mapper_parsing_exception: 2" in line
    assert "secret" not in line


@pytest.mark.parametrize("destination", [SPLUNK, HTTP_LINES], ids=str)
@pytest.mark.parametrize(("code", "first"), [(13, 0), (12, 0), (7, 1), (15, 0)])
def test_splunk_loses_only_the_bad_event(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, code: int, first: int
) -> None:
    def stop_at_it(upload: Upload) -> Reply | None:
        if 100 not in upload.ids:
            return None
        index = upload.ids.index(100)
        upload.stored = [] if code == 15 else upload.entries[:index]
        return json_reply(400, {"text": "Bad", "code": code, "invalid-event-number": first + index})

    endpoint = serve(destination, script=stop_at_it)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(5_000)))
    assert_final(shipper, endpoint, 5_000, but=[100])


def test_splunk_is_not_sent_again_what_it_stored_before_it_got_busy(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    def take_2000(upload: Upload) -> Reply | None:
        if len(upload.entries) <= 2_000:
            return None
        upload.stored = upload.entries[:2_000]
        return json_reply(503, {"text": "Server is busy", "code": 9, "invalid-event-number": 2_000})

    endpoint = serve(SPLUNK, script=take_2000)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(5_000)))
    assert_final(shipper, endpoint, 5_000)


TOO_OLD = (
    "entry for stream '{job=\"fluent-bit\"}' has timestamp too old: 2023-11-14T22:13:20Z, "
    "oldest acceptable timestamp is: 2023-11-15T00:00:00Z"
)
TOO_LONG = (
    "Max entry size '262144' bytes exceeded for stream '{job=\"fluent-bit\"}' "
    "while adding an entry with length '405019' bytes"
)
BEHIND = (
    "entry with timestamp 2023-11-14 22:13:20 +0000 UTC ignored, reason: 'entry too far behind',\n"
)


def rpc_status(message: str) -> bytes:
    """A `google.rpc.Status` with only a message, of 128 bytes or more."""
    return bytes([0x12, len(message) & 0x7F | 0x80, len(message) >> 7]) + message.encode()


@pytest.mark.parametrize(
    ("destination", "body", "refused"),
    [
        (LOKI, f"905 errors like: {TOO_OLD}".encode(), 905),
        (LOKI, f"900 errors like: {TOO_OLD}; {TOO_LONG}; 4 errors like: new words".encode(), 905),
        (LOKI, f"{BEHIND * 10}user 'fake', total ignored: 905 out of 1000".encode(), 905),
        (OTLP, rpc_status(TOO_OLD), 1),
        (OTLP_HTTP2, rpc_status(f"17 errors like: {TOO_OLD}"), 17),
    ],
    ids=["grouped", "mixed", "ingester", "otlp", "otlp-http2"],
)
def test_lokis_counts_are_the_true_ones(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, body: bytes, refused: int
) -> None:
    script = by_record(lambda n: 400 if n < refused else 200, lambda _: Reply(400, body))
    endpoint = serve(destination, script=script)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(1_000)))
    assert_final(shipper, endpoint, 1_000, but=range(refused))
    assert len(endpoint.uploads) == 1


def partial_success(statuses: list[int]) -> bytes:
    partial = ExportLogsPartialSuccess(
        rejected_log_records=statuses.count(400), error_message="old"
    )
    return ExportLogsServiceResponse(partial_success=partial).SerializeToString()


def in_a_grpc_frame(statuses: list[int]) -> Reply:
    message = partial_success(statuses)
    return replace(OTLP_GRPC.accepted, body=len(message).to_bytes(5) + message)


def entry_errors(statuses: list[int]) -> Reply:
    denied = {"code": 7, "message": "Permission 'logging.logEntries.create' denied on resource"}
    errors = {str(n): denied for n, status in reversed(list(enumerate(statuses))) if status == 400}
    kind = "type.googleapis.com/google.logging.v2.WriteLogEntriesPartialErrors"
    details = [{"@type": kind, "logEntryErrors": errors}]
    return replace(google_error("Permission denied", details=details), status=403)


@pytest.mark.parametrize(
    ("destination", "reply"),
    [
        (OTLP, lambda statuses: Reply(200, partial_success(statuses))),
        (OTLP_GRPC, in_a_grpc_frame),
        (STACKDRIVER, entry_errors),
        (LOGDNA, lambda statuses: json_reply(207, {"status": statuses})),
    ],
    ids=["otlp", "grpc", "cloud-logging", "logdna"],
)
def test_other_services_rejections_are_counted_and_nothing_is_resent(
    fluent_bit: Launcher,
    serve: Endpoints,
    destination: Destination,
    reply: Callable[[list[int]], Reply],
) -> None:
    bad = range(5, 1_000, 10)
    endpoint = serve(destination, script=by_record(lambda n: 400 if n in bad else 200, reply))
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(1_000)))
    assert_final(shipper, endpoint, 1_000, but=bad)
    assert len(endpoint.uploads) == 1
