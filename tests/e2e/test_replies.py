"""Each service's own limits, and its replies that only look like "too large"."""

import json
from collections.abc import Callable
from dataclasses import replace

import pytest

from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import (
    AZURE,
    DATADOG,
    ES,
    HTTP,
    LOKI,
    NRLOGS,
    OPENSEARCH,
    OTLP_GRPC,
    SPLUNK,
    STACKDRIVER,
    Destination,
    google_error,
    grpc_status,
    json_reply,
)
from harness.endpoint import Endpoints, Upload, on_request
from harness.fluent_bit import Launcher
from harness.records import record, records
from harness.server import Reply


@pytest.mark.parametrize(
    ("destination", "compress", "limit", "size"),
    [
        (AZURE, "off", 1_048_576, 80),
        (AZURE, "on", 1_048_576, 200),
        (NRLOGS, "gzip", 1_000_000, 200),
        (STACKDRIVER, "off", 10_485_760, 600),
    ],
    ids=str,
)
def test_a_built_in_limit_is_kept_without_a_refusal(
    fluent_bit: Launcher,
    serve: Endpoints,
    destination: Destination,
    compress: str,
    limit: int,
    size: int,
) -> None:
    endpoint = serve(destination, limit=limit)
    metrics = ship(fluent_bit(endpoint.output(compress=compress)), records(COUNT, size))
    assert_delivered(endpoint, metrics, COUNT)
    assert len(endpoint.accepted) > 1
    assert not endpoint.refused


def test_azure_also_keeps_its_limit_on_inflated_bytes(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(AZURE, limit=1_048_576)
    batch = [{"id": n, "log": "a" * 10_000} for n in range(6_000)]
    assert_delivered(endpoint, ship(fluent_bit(endpoint.output(compress="on")), batch), 6_000)
    assert max(upload.raw_size for upload in endpoint.uploads) <= 50 * 1_048_576


@pytest.mark.parametrize(("count", "size"), [(6_000, 40), (1_500, 8_000)], ids=["small", "large"])
@pytest.mark.parametrize("compress", ["false", "gzip"])
def test_datadog_gets_at_most_1000_records_and_5_megabytes(
    fluent_bit: Launcher, serve: Endpoints, count: int, size: int, compress: str
) -> None:
    endpoint = serve(DATADOG)
    metrics = ship(fluent_bit(endpoint.output(compress=compress)), records(count, size))
    assert_delivered(endpoint, metrics, count)
    assert max(len(upload.entries) for upload in endpoint.uploads) <= 1_000
    assert max(upload.raw_size for upload in endpoint.uploads) <= 5_000_000


def test_a_lone_record_over_a_built_in_limit_is_still_offered(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    batch = records(100)
    batch[50] = record(50, 1_500_000)
    endpoint = serve(AZURE)
    assert_delivered(endpoint, ship(fluent_bit(endpoint.output()), batch), 100)


def entry_too_large_for_google(index: int) -> Reply:
    message = "Log entry with size 395.6K exceeds maximum size of 256.0K"
    details = {
        "@type": "type.googleapis.com/google.logging.v2.WriteLogEntriesPartialErrors",
        "logEntryErrors": {str(index): {"code": 3, "message": message}},
    }
    return google_error(message, details=[details])


def entry_too_large_for_loki(index: int) -> Reply:
    return Reply(
        400,
        b"Max entry size '262144' bytes exceeded for stream '{job=\"fluent-bit\"}' "
        b"while adding an entry with length '405019' bytes",
    )


@pytest.mark.parametrize(
    ("destination", "refusal"),
    [(STACKDRIVER, entry_too_large_for_google), (LOKI, entry_too_large_for_loki)],
    ids=["stackdriver", "loki"],
)
def test_a_400_for_one_entry_loses_only_it_and_resends_nothing(
    fluent_bit: Launcher,
    serve: Endpoints,
    destination: Destination,
    refusal: Callable[[int], Reply],
) -> None:
    def store_the_others(upload: Upload) -> Reply | None:
        upload.stored = [entry for entry in upload.entries if entry.record["id"] != 400]
        return refusal(upload.ids.index(400)) if 400 in upload.ids else None

    batch = records(1_000)
    batch[400] = record(400, 405_000)
    endpoint = serve(destination, script=store_the_others)
    assert_delivered(endpoint, ship(fluent_bit(endpoint.output()), batch), 1_000, but=[400])
    assert len(endpoint.uploads) == 1


@pytest.mark.parametrize("bad", [[75], [0], [1_040], [75, 76, 900]], ids=str)
def test_splunk_goes_on_after_the_event_that_it_names(
    fluent_bit: Launcher, serve: Endpoints, bad: list[int]
) -> None:
    def stop_at_a_bad_event(upload: Upload) -> Reply | None:
        for index, number in enumerate(upload.ids):
            if number in bad:
                upload.stored = upload.entries[:index]
                error = {"text": "Invalid data format", "code": 6, "invalid-event-number": index}
                return json_reply(400, error)
        return None

    endpoint = serve(SPLUNK, script=stop_at_a_bad_event)
    metrics = ship(fluent_bit(endpoint.output()), records(1_041))
    assert_delivered(endpoint, metrics, 1_041, but=bad)
    assert len(endpoint.uploads) <= len(bad) + 1


def rejected_by_elasticsearch(operation: int, maximum: int) -> Reply:
    reason = (
        "rejected execution of coordinating operation [coordinating_and_primary_bytes=150000, "
        f"replica_bytes=0, all_bytes=150000, coordinating_operation_bytes={operation}, "
        f"max_coordinating_and_primary_bytes={maximum}]"
    )
    return json_reply(429, {"error": {"type": "es_rejected_execution_exception", "reason": reason}})


OUT_OF_MEMORY = json_reply(
    429,
    {
        "error": {
            "type": "circuit_breaking_exception",
            "reason": "[parent] Data too large, data for [<http_request>] would be "
            "[1031000000/983.2mb], which is larger than the limit of [1020054732/972.7mb]",
        }
    },
)
RATE_LIMITED = Reply(
    429,
    b"Ingestion rate limit exceeded for user fake (limit: 4194304 bytes/sec) while attempting to "
    b"ingest '500' lines totaling '50000' bytes, reduce log volume or contact your administrator",
)


@pytest.mark.parametrize(
    ("destination", "reply"),
    [
        (ES, OUT_OF_MEMORY),
        (OPENSEARCH, OUT_OF_MEMORY),
        (ES, rejected_by_elasticsearch(80_000, 200_000)),
        (LOKI, RATE_LIMITED),
        (OTLP_GRPC, grpc_status(8, "too many requests for the size of this queue")),
        (HTTP, Reply(429, b"request size quota exceeded: payload too large for now")),
    ],
    ids=["es-memory", "opensearch-memory", "es-busy", "loki", "grpc", "http"],
)
def test_back_pressure_that_mentions_size_backs_off_without_splitting(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, reply: Reply
) -> None:
    endpoint = serve(destination, script=on_request(1, reply))
    metrics = ship(fluent_bit(endpoint.output()), records(500))
    assert_delivered(endpoint, metrics, 500)
    assert [len(upload.entries) for upload in endpoint.uploads] == [500, 500]
    assert metrics.output("retries_total") == 1


def test_a_429_for_a_request_that_could_never_fit_is_split(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(replace(ES, too_large=rejected_by_elasticsearch), limit=LIMIT)
    metrics = ship(fluent_bit(endpoint.output()), records(COUNT))
    assert_delivered(endpoint, metrics, COUNT)
    assert metrics.output("retries_total") == 0


def test_http_with_body_key_passes_through(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    batch = [
        {"body": json.dumps([each]), "headers": {"x-id": str(each["id"])}} for each in records(50)
    ]
    endpoint = serve()
    runs = []
    for launch, keys in ((stock, {}), (fluent_bit, {"split_max_body_size": 20})):
        metrics = ship(
            launch(endpoint.output(body_key="$body", headers_key="$headers", **keys)), batch
        )
        assert_delivered(endpoint, metrics, 50)
        runs.append([upload.as_sent for upload in endpoint.take()])
    assert runs[0] == runs[1]


def test_a_token_request_inside_a_flush_is_not_taken_for_data(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    if fluent_bit.version < (5, 0):
        pytest.skip("the http output has OAuth 2.0 from v5.0")
    endpoint = serve(limit=LIMIT, script=on_request(3, Reply(401)))
    oauth2 = {
        "oauth2.enable": "on",
        "oauth2.token_url": f"http://127.0.0.1:{endpoint.server.port}/token",
        "oauth2.client_id": "test",
        "oauth2.client_secret": "test",
    }
    metrics = ship(fluent_bit({**endpoint.output(), **oauth2}), records(COUNT))
    assert_delivered(endpoint, metrics, COUNT)
    assert {upload.request.headers["authorization"] for upload in endpoint.uploads} == {"Bearer t"}
