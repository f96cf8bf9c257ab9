"""Failures that no rule explains: an unknown limit is learned, and a bad record fails alone."""

import contextlib
import shutil
import time
from dataclasses import replace
from pathlib import Path

import pytest

from harness.delivery import LIMIT, assert_final, ship
from harness.destinations import (
    DATADOG,
    ES,
    HTTP,
    LOKI,
    OTLP,
    OTLP_GRPC,
    OTLP_HTTP2,
    OUTPUTS,
    Destination,
    grpc_status,
)
from harness.endpoint import Endpoints, Upload, on_request
from harness.fluent_bit import Launcher
from harness.haproxy import haproxy
from harness.records import chunk, record, records
from harness.server import RESET, Reply


@pytest.mark.parametrize(
    ("destination", "reply"),
    [
        *((destination, Reply(400)) for destination in (*OUTPUTS, OTLP_HTTP2)),
        (OTLP_GRPC, grpc_status(3, "invalid")),
        (HTTP, Reply(422, b"unprocessable")),
        (HTTP, Reply(500, b"null pointer")),
    ],
    ids=lambda each: str(getattr(each, "status", each)),
)
def test_a_record_that_spoils_any_request_is_the_only_one_missing(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, reply: Reply
) -> None:
    endpoint = serve(destination, script=lambda upload: reply if 1_234 in upload.ids else None)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(3_000)))
    assert_final(shipper, endpoint, 3_000, but=[1_234])
    assert len(shipper.log_lines(r"\[split\] (HTTP|gRPC) status")) == 1


def test_twenty_bad_records_among_ten_thousand_are_found_in_one_attempt(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    bad = set(range(0, 10_000, 526))
    endpoint = serve(script=lambda upload: Reply(400) if bad & set(upload.ids) else None)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(10_000)))
    metrics = assert_final(shipper, endpoint, 10_000, but=bad)
    assert metrics.output("retries_total") == 0


@pytest.mark.parametrize("text", ["received message larger than max (N vs. 4194304)", "no"])
def test_a_503_for_size_costs_only_the_record_that_is_too_large(
    fluent_bit: Launcher, serve: Endpoints, text: str
) -> None:
    batch = records(8_000)
    batch[3_500] = record(3_500, 4_300_000)
    loki = replace(
        OTLP, too_large=lambda size, _: Reply(503, text.replace("N", str(size)).encode())
    )
    endpoint = serve(loki, limit=4_194_304)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(batch))
    assert_final(shipper, endpoint, 8_000, but=[3_500])


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "1"}], ids=["bare", "retry-after"])
def test_a_push_above_a_rate_limiters_burst_arrives(
    fluent_bit: Launcher, serve: Endpoints, headers: dict[str, str]
) -> None:
    burst = 1 << 20
    tokens, then = float(burst), time.monotonic()

    def limit_rate(upload: Upload) -> Reply | None:
        nonlocal tokens, then
        tokens, then = min(burst, tokens + (upload.time - then) * burst), upload.time
        if upload.size > tokens:
            return Reply(429, b"Ingestion rate limit exceeded for user fake", headers)
        tokens -= upload.size
        return None

    endpoint = serve(LOKI, script=limit_rate)
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(17_000)))
    assert_final(shipper, endpoint, 17_000)
    assert len(endpoint.uploads) < 40


def test_retry_after_is_honoured_and_uses_up_no_retry(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    replies = iter(
        [Reply(429, headers={"retry-after": "4"}), *[Reply(503, headers={"Retry-After": "1"})] * 2]
    )
    endpoint = serve(script=lambda _: next(replies, None))
    shipper = fluent_bit(endpoint.output())
    shipper.send(chunk(records(100)))
    assert_final(shipper, endpoint, 100)

    first, second, *rest = endpoint.uploads
    assert second.time - first.time >= 4
    assert len(rest) == 2


@pytest.mark.skipif(not shutil.which("haproxy"), reason="haproxy is not installed")
@pytest.mark.parametrize("action", ["deny", "reject", "backend"])
def test_haproxy_refuses_large_bodies_in_ways_of_its_own(
    fluent_bit: Launcher,
    serve: Endpoints,
    cleanup: contextlib.ExitStack,
    tmp_path: Path,
    action: str,
) -> None:
    endpoint = serve(
        screen=lambda request: RESET if int(request.headers["content-length"]) > LIMIT else None
    )
    rule = f"http-request {action} if {{ req.hdr_val(content-length) gt {LIMIT} }}"
    port = cleanup.enter_context(
        haproxy(tmp_path, endpoint.server.port, "" if action == "backend" else rule)
    )
    shipper = fluent_bit(endpoint.output(port=port))
    ship(shipper, records(16_000))
    before = shipper.metrics().output("split_wasted_bytes_total")
    shipper.send(chunk(records(16_000, first=16_000)))

    metrics = assert_final(shipper, endpoint, 32_000)
    assert metrics.output("split_wasted_bytes_total") - before < before / 2


@pytest.mark.parametrize(
    ("destination", "reply"),
    [
        (HTTP, Reply(408)),
        (HTTP, Reply(431)),
        (ES, Reply(504)),
        (OTLP_GRPC, grpc_status(8, "gRPC message exceeds maximum size 400000: 2000000")),
        (OTLP_GRPC, grpc_status(8, "words that we have never seen")),
        (OTLP_GRPC, grpc_status(13, "stream terminated")),
    ],
    ids=["408", "431", "504", "grpc-known", "grpc-unknown", "grpc-internal"],
)
def test_a_limit_that_shows_as_any_failure_is_passed(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, reply: Reply
) -> None:
    endpoint = serve(replace(destination, too_large=lambda *_: reply), limit=400_000)
    batch = {"batch_size": 16_000} if destination is OTLP_GRPC else {}
    shipper = fluent_bit(endpoint.output(**batch))
    shipper.send(chunk(records(16_000)))
    assert_final(shipper, endpoint, 16_000)
    assert endpoint.refused


def test_a_key_can_name_a_grpc_status(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(replace(OTLP_GRPC, too_large=lambda *_: grpc_status(8, "huge")), limit=50_000)
    shipper = fluent_bit(endpoint.output(split_too_large_reply="grpc 8 huge"))
    shipper.send(chunk(records(2_000)))
    assert assert_final(shipper, endpoint, 2_000).output("retries_total") == 0


@pytest.mark.parametrize("destination", [HTTP, ES, DATADOG], ids=str)
@pytest.mark.parametrize(("status", "extra"), [(400, 4), (401, 0), (503, 4)])
def test_an_endpoint_that_refuses_everything_costs_few_more_requests(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    destination: Destination,
    status: int,
    extra: int,
) -> None:
    counts = []
    for launch in (stock, fluent_bit):
        endpoint = serve(destination, script=lambda _: Reply(status))
        metrics = ship(launch(endpoint.output()), records(4_000))
        assert metrics.output("dropped_records_total") == 4_000
        counts.append((metrics.output("retries_total") + 1, len(endpoint.uploads)))
    (attempts, stocks), (our_attempts, ours) = counts
    assert our_attempts == attempts
    assert ours <= stocks + extra * attempts


def test_narrowing_can_be_turned_off(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(script=on_request(1, Reply(400)))
    shipper = fluent_bit(endpoint.output(split_narrow_failures="off"))
    shipper.send(chunk(records(100)))
    assert_final(shipper, endpoint, 100, but=range(100))
    assert len(endpoint.uploads) == 1
