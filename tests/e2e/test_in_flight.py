"""Several requests in flight: how many, in what order, and what a fault or an exit does to them."""

import time

import pytest

from harness.delivery import assert_final, ship
from harness.destinations import CHRONICLE, HTTP, LOKI, OTLP_GRPC, OUTPUTS, Destination
from harness.endpoint import Endpoints, every
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, records
from harness.server import RESET, Reply

FAR = 0.2


# Chronicle blocks its thread for each request.
@pytest.mark.parametrize(
    "destination", [each for each in (*OUTPUTS, OTLP_GRPC) if each is not CHRONICLE], ids=str
)
def test_a_distant_endpoint_gets_requests_side_by_side(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination, latency=FAR)
    shipper = fluent_bit(endpoint.output(split_max_records=100))
    shipper.send(chunk(records(4_000)))
    assert_final(shipper, endpoint, 4_000)
    assert endpoint.most_at_once >= 4
    assert shipper.complaints() == []


@pytest.mark.parametrize(
    ("keys", "most"),
    [
        ({"split_max_in_flight": 1}, 1),
        ({"split_max_in_flight": 5}, 5),
        ({"net.max_worker_connections": 3}, 3),
    ],
    ids=["one", "five", "connections"],
)
def test_the_window_is_bounded(
    fluent_bit: Launcher, serve: Endpoints, keys: dict[str, int], most: int
) -> None:
    endpoint = serve(latency=0.1)
    shipper = fluent_bit(endpoint.output(split_max_records=100, **keys))
    shipper.send(chunk(records(3_000)))
    assert_final(shipper, endpoint, 3_000)
    assert endpoint.most_at_once == most
    assert most > 1 or endpoint.ids == list(range(3_000))


@pytest.mark.parametrize("destination", [HTTP, OTLP_GRPC], ids=str)
def test_no_chunk_is_lost_to_the_limit_on_connections(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination, latency=0.1)
    keys = {"net.max_worker_connections": 2, "workers": 1, "retry_limit": "no_retries"}
    shipper = fluent_bit(endpoint.output(split_max_records=100, **keys))
    for index in range(8):
        shipper.send(chunk(records(500, first=index * 500)), tag=f"test{index}")
    assert_final(shipper, endpoint, 4_000)
    assert endpoint.most_at_once <= 2


@pytest.mark.parametrize(
    "fault", [Reply(503), Reply(429), Reply(400), RESET], ids=lambda reply: str(reply.status)
)
def test_faults_among_requests_in_flight_settle_each_once(
    fluent_bit: Launcher, serve: Endpoints, fault: Reply
) -> None:
    endpoint = serve(latency=0.05, script=every(9, fault))
    shipper = fluent_bit(endpoint.output(split_max_records=200))
    for index in range(3):
        shipper.send(chunk(records(4_000, first=index * 4_000)), tag=f"test{index}")
    assert_final(shipper, endpoint, 12_000)


def test_tenants_go_side_by_side(fluent_bit: Launcher, serve: Endpoints) -> None:
    if fluent_bit.version < (5, 0):
        pytest.skip("before v5.0 the output sends a whole chunk under one record's tenant")
    endpoint = serve(LOKI, latency=FAR)
    shipper = fluent_bit(endpoint.output(tenant_id_key="tenant"))
    shipper.send(chunk({**each, "tenant": f"t{each['id'] % 50}"} for each in records(1_000)))
    assert_final(shipper, endpoint, 1_000)
    assert len(endpoint.uploads) == 50
    assert endpoint.most_at_once >= 4


@pytest.mark.parametrize("workers", [0, 2])
def test_a_chunk_under_a_small_limit_finishes_within_the_default_grace(
    fluent_bit: Launcher, serve: Endpoints, workers: int
) -> None:
    endpoint = serve(limit=64_000, latency=FAR)
    shipper = fluent_bit(endpoint.output(workers=workers), service={"flush": 1, "grace": 5})
    shipper.send(chunk(records(16_000, 100)))
    time.sleep(1.5)
    shipper.stop()
    assert_exactly_once(endpoint.ids, range(16_000))


@pytest.mark.parametrize("workers", [0, 2])
def test_a_backlog_waits_for_the_first_chunk_to_find_the_limit(
    fluent_bit: Launcher, serve: Endpoints, workers: int
) -> None:
    endpoint = serve(limit=256_000, latency=0.02)
    shipper = fluent_bit(endpoint.output(workers=workers), service={"flush": 4})
    for index, data in enumerate([chunk(records(16_000, first=n * 16_000)) for n in range(15)]):
        shipper.send(data, tag=f"test{index}")
    assert_final(shipper, endpoint, 240_000)

    uploaded, accepted = (
        sum(each.size for each in uploads) for uploads in (endpoint.uploads, endpoint.accepted)
    )
    print(f"uploaded {uploaded / accepted:.2f}")
    assert uploaded <= 1.3 * accepted


def test_an_exit_does_not_wait_for_requests_that_are_never_answered(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(latency=0.05)
    shipper = fluent_bit(endpoint.output(split_max_records=100, workers=0))
    ship(shipper, records(2_000))
    before = len(endpoint.uploads)
    endpoint.latency = 60
    shipper.send(chunk(records(2_000)))
    shipper.wait_until(lambda: len(endpoint.uploads) >= before + 4, "requests in flight")
    shipper.stop(timeout=15)
