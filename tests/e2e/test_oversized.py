"""What can be saved of an oversized record: its beginning and end."""

import pytest

from harness.delivery import LIMIT, assert_delivered, ship
from harness.destinations import HTTP_MSGPACK
from harness.endpoint import Endpoints
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, group, record, records


@pytest.mark.parametrize("known", [False, True], ids=["learned-limit", "configured-limit"])
@pytest.mark.parametrize(
    "text", ["plain text ", "é€𝄞", '"\\\n\x01'], ids=["ascii", "utf8", "escaped"]
)
def test_truncation_shortens_the_longest_string_and_marks_the_record(
    fluent_bit: Launcher, serve: Endpoints, text: str, known: bool
) -> None:
    long = text * 100_000
    batch = records(1_000)
    batch[500] = {"id": 500, "log": "short", "detail": {"trace": long, "code": 7}}
    endpoint = serve(limit=LIMIT)
    keys = {"split_max_body_size": LIMIT} if known else {}
    shipper = fluent_bit(endpoint.output(split_truncate_oversized_record="on", **keys))
    metrics = ship(shipper, batch)

    assert_delivered(endpoint, metrics, 1_000)
    (arrived,) = (entry.record for entry in endpoint.entries if "split_truncated" in entry.record)
    kept = arrived["detail"]["trace"]
    assert len(kept) > 5_000
    head, tail = kept.split("[...]")
    assert long.startswith(head) and long.endswith(tail) and abs(len(head) - len(tail)) < 5
    del arrived["date"]
    assert arrived == {**batch[500], "detail": {"trace": kept, "code": 7}, "split_truncated": True}
    assert metrics.output("split_truncated_records_total") == 1


def test_a_truncated_record_keeps_its_group(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(HTTP_MSGPACK, limit=LIMIT)
    shipper = fluent_bit(endpoint.output(split_truncate_oversized_record="on"))
    shipper.send(group([record(0), record(1, 500_000), record(2)], resource=1))
    shipper.settle(3)
    assert_exactly_once(endpoint.ids, range(3))
    assert {entry.context for entry in endpoint.entries} == {"service-1/scope-0"}


def test_a_record_that_truncation_cannot_help_is_oversized_as_before(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    batch = records(1_000)
    batch[500] = {**batch[500], "samples": list(range(100_000))}
    endpoint = serve(limit=LIMIT)
    metrics = ship(fluent_bit(endpoint.output(split_truncate_oversized_record="on")), batch)

    assert_delivered(endpoint, metrics, 1_000, but=[500])
    assert metrics.output("split_oversized_records_total") == 1
    assert metrics.output("split_truncated_records_total") == 0
