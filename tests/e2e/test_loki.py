"""Loki's tenants, which the output sends one request each from interleaved records."""

import pytest

from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import LOKI
from harness.endpoint import Endpoint, Endpoints, Upload, on_request
from harness.fluent_bit import Launcher
from harness.records import Record, chunk, records
from harness.server import Reply

TENANTS = ["red", "green", "blue"]


@pytest.fixture(autouse=True)
def one_request_per_tenant(fluent_bit: Launcher) -> None:
    if fluent_bit.version < (5, 0):
        pytest.skip("before v5.0 the output sends a whole chunk under one record's tenant")


def interleaved() -> list[Record]:
    """Every fourth record names no tenant."""
    return [
        {**each, "tenant": TENANTS[n % 4]} if n % 4 < 3 else each
        for n, each in enumerate(records(COUNT))
    ]


def tenant(upload: Upload) -> str:
    return upload.request.headers["x-scope-orgid"]


def assert_under_their_own_tenants(endpoint: Endpoint) -> None:
    for upload in endpoint.uploads:
        assert {[*TENANTS, "fallback"][n % 4] for n in upload.ids} == {tenant(upload)}


def test_each_record_arrives_once_under_its_tenant(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(LOKI, limit=LIMIT, script=on_request(6, Reply(503)))
    shipper = fluent_bit(endpoint.output(tenant_id_key="tenant", tenant_id="fallback"))

    assert_delivered(endpoint, ship(shipper, interleaved()), COUNT)
    assert_under_their_own_tenants(endpoint)
    assert len(endpoint.uploads) < 40


def test_tenants_that_fit_get_one_request_each_as_from_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(LOKI)
    runs = []
    for launch in (stock, fluent_bit):
        ship(launch(endpoint.output(tenant_id_key="tenant", tenant_id="fallback")), interleaved())
        runs.append(sorted((tenant(each), each.request.body) for each in endpoint.take()))

    assert len(runs[0]) == 4
    assert runs[0] == runs[1]


def test_with_partial_error_a_chunk_is_retried_whole_as_by_stock(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(LOKI, script=lambda upload: Reply(400) if tenant(upload) == "red" else None)
    output = endpoint.output(
        tenant_id_key="tenant", tenant_id="fallback", tenant_id_key_error_handling="partial_error"
    )
    runs = []
    as_stock = {"split_narrow_failures": "off", "split_max_in_flight": 1}
    for launch, keys in ((stock, {}), (fluent_bit, as_stock)):
        ship(launch({**output, **keys}), interleaved())
        runs.append([upload.as_sent for upload in endpoint.take()])

    assert len(runs[0]) == 8
    assert runs[0] == runs[1]


def test_a_throttled_tenant_does_not_hold_up_the_others(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve(
        LOKI, limit=LIMIT, script=lambda upload: Reply(429) if tenant(upload) == "red" else None
    )
    shipper = fluent_bit(
        endpoint.output(tenant_id_key="tenant", tenant_id="fallback", retry_limit="no_limits")
    )
    shipper.send(chunk(interleaved()))
    shipper.wait_until(lambda: len(endpoint.ids) >= COUNT * 3 // 4, "the other tenants")
    endpoint.script = None

    assert_delivered(endpoint, shipper.settle(COUNT), COUNT)
    assert_under_their_own_tenants(endpoint)
