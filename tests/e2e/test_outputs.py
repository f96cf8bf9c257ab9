"""What holds for every output, in each of its formats and protocols."""

import pytest

from harness.config import Section
from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import HTTP, OTLP, OTLP_HTTP2, OUTPUTS, VARIANTS, Destination
from harness.endpoint import Endpoint, Endpoints, on_request
from harness.fluent_bit import Launcher
from harness.records import Record, assert_exactly_once, chunk, group, record, records

ENCODINGS = [
    *((each, None) for each in VARIANTS),
    *((each, each.compression) for each in VARIANTS if each.compression),
    *((each, "zstd") for each in (HTTP, OTLP, OTLP_HTTP2)),
    (HTTP, "snappy"),
]
each_encoding = pytest.mark.parametrize(
    ("destination", "compress"), ENCODINGS, ids=lambda value: str(value or "plain")
)


def output(endpoint: Endpoint, compress: str | None) -> Section:
    # The default batch of opentelemetry would stay under the limit by itself.
    batch = {"batch_size": COUNT} if endpoint.destination.plugin == "opentelemetry" else {}
    return endpoint.output(**batch, **({"compress": compress} if compress else {}))


def batch_over_the_limit(destination: Destination) -> list[Record]:
    """Large enough that even datadog's 1,000 records, compressed, are over the limit."""
    return records(COUNT, 450 if destination.plugin == "datadog" else 80)


@each_encoding
def test_every_record_arrives_once_and_in_order(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, compress: str | None
) -> None:
    endpoint = serve(destination, limit=LIMIT)
    shipper = fluent_bit({**output(endpoint, compress), "split_max_in_flight": 1})
    metrics = ship(shipper, batch_over_the_limit(destination))

    assert_delivered(endpoint, metrics, COUNT)
    assert endpoint.ids == list(range(COUNT))
    assert endpoint.refused
    assert all(
        ("content-encoding" in each.request.headers) == bool(compress) for each in endpoint.uploads
    )
    assert metrics.output("retries_total") == 0
    assert shipper.complaints() == []


@each_encoding
def test_records_stay_in_their_groups(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, compress: str | None
) -> None:
    batch = batch_over_the_limit(destination)
    groups = [(0, 7_000, 0, 0), (7_000, 7_003, 0, 1), (7_003, 7_003, 1, 0), (7_003, COUNT, 2, 0)]
    endpoint = serve(destination, limit=LIMIT)
    shipper = fluent_bit(output(endpoint, compress))
    shipper.send(b"".join(group(batch[start:end], *ids) for start, end, *ids in groups))
    metrics = shipper.settle(COUNT)

    assert_exactly_once(endpoint.ids, range(COUNT))
    assert endpoint.refused
    assert metrics.output("dropped_records_total") == metrics.output("retries_total") == 0
    assert shipper.complaints() == []
    if destination.keeps_groups:
        entries = sorted(endpoint.entries, key=lambda entry: entry.record["id"])
        assert [entry.context for entry in entries] == [
            f"service-{resource}/scope-{scope}"
            for start, end, resource, scope in groups
            for _ in range(start, end)
        ]


@each_encoding
def test_an_oversized_record_costs_only_itself(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, compress: str | None
) -> None:
    batch = records(COUNT)
    batch[12_345] = record(12_345, 500_000)
    endpoint = serve(destination, limit=LIMIT)
    metrics = ship(fluent_bit(output(endpoint, compress)), batch)

    assert_delivered(endpoint, metrics, COUNT, but=[12_345])
    assert metrics.output("split_oversized_records_total") == 1


@pytest.mark.parametrize("destination", VARIANTS, ids=str)
def test_a_503_in_the_middle_loses_and_duplicates_nothing(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination, limit=LIMIT, script=on_request(4, destination.unavailable))
    metrics = ship(fluent_bit(output(endpoint, None)), records(COUNT))

    assert_delivered(endpoint, metrics, COUNT)
    assert metrics.output("retries_total") == 1


@pytest.mark.parametrize("destination", OUTPUTS, ids=str)
def test_an_oversized_record_can_be_truncated_to_fit(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination
) -> None:
    batch = records(5_000)
    batch[2_500] = record(2_500, 500_000)
    endpoint = serve(destination, limit=LIMIT)
    metrics = ship(fluent_bit(endpoint.output(split_truncate_oversized_record="on")), batch)

    assert_delivered(endpoint, metrics, 5_000)
    marked = [each.record["id"] for each in endpoint.entries if each.record.get("split_truncated")]
    assert marked == [2_500]


@each_encoding
def test_a_chunk_that_fits_goes_out_as_from_stock(
    fluent_bit: Launcher,
    stock: Launcher,
    serve: Endpoints,
    destination: Destination,
    compress: str | None,
) -> None:
    endpoint = serve(destination)
    # Before v5.0 most stock outputs take group markers for records.
    grouped = destination.keeps_groups or stock.version >= (5, 0)
    first = group(records(400), resource=0) if grouped else chunk(records(400))
    requests = []
    # Our gzip is not stock's; test_encoding.py compares what is in it.
    ours = {"split_fast_encoding": "off"} if compress in ("gzip", "on") else {}
    for launch, keys in ((stock, {}), (fluent_bit, ours)):
        shipper = launch({**output(endpoint, compress), **keys})
        shipper.send(first + chunk(records(500, first=400)))
        shipper.wait_until(lambda: endpoint.uploads, "a request")
        shipper.stop()
        assert_exactly_once(endpoint.ids, range(900))
        requests.append([upload.as_sent for upload in endpoint.take()])

    assert requests[0] == requests[1]


@pytest.mark.parametrize("destination", OUTPUTS, ids=str)
def test_switched_off_it_sends_and_loses_what_stock_does(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint = serve(destination, limit=50_000)
    runs = []
    for launch, keys in ((stock, {}), (fluent_bit, {"split_on_payload_too_large": "off"})):
        shipper = launch(endpoint.output(**keys))
        metrics = ship(shipper, records(3_000))
        shipper.stop()
        assert endpoint.refused
        assert not endpoint.accepted
        counters = [metrics.output(f"{name}_total") for name in ("proc_records", "retries")]
        requests = [upload.as_sent for upload in endpoint.take()]
        runs.append((requests, counters, len(shipper.complaints())))

    assert runs[0] == runs[1]
