"""What can be saved of an oversized record: a dead letter, or its beginning and end."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

from harness.delivery import COUNT, LIMIT, assert_delivered, ship
from harness.destinations import HTTP_MSGPACK
from harness.endpoint import Endpoints, on_request
from harness.fluent_bit import Launcher
from harness.records import Record, assert_exactly_once, chunk, group, record, records
from harness.server import Reply

KEEP = {"storage.keep.rejected": "on", "storage.rejected.path": "rejected"}


def dead_letters(storage: Path) -> list[Path]:
    return sorted((storage / "rejected").glob("*.flb"))


def read_back(path: Path) -> list[Record]:
    """The entries of a dead letter, by the script that the manual gives."""
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    script = page.split("```python\n")[1].split("```")[0]
    printed = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    return [ast.literal_eval(line) for line in printed.splitlines()]


@pytest.mark.parametrize("filesystem", [False, True], ids=["memory", "filesystem"])
def test_each_is_kept_once_alone_and_with_its_group(
    fluent_bit: Launcher, serve: Endpoints, tmp_path: Path, filesystem: bool
) -> None:
    batch = records(COUNT)
    huge = [100, 101, 15_000]
    for number in huge:
        batch[number] = record(number, 300_000)
    endpoint = serve(limit=LIMIT, script=on_request(5, Reply(503)))
    service = {**KEEP, "storage.path": str(tmp_path / "storage")}
    shipper = fluent_bit(endpoint.output(), service=service, filesystem=filesystem)
    shipper.send(group(batch[:10_000], resource=4, scope=2) + chunk(batch[10_000:]))
    shipper.settle(COUNT)
    shipper.stop()

    assert_exactly_once(endpoint.ids, set(range(COUNT)) - set(huge))
    start = {
        "resource": {"attributes": {"service.name": "service-4"}},
        "scope": {"name": "scope-2"},
    }
    kept = [read_back(path) for path in dead_letters(tmp_path / "storage")]
    assert len(kept) == 3
    for entries in ([start, batch[100], {}], [start, batch[101], {}], [batch[15_000]]):
        assert entries in kept


def test_dead_letters_stay_within_their_size_limit(fluent_bit: Launcher, serve: Endpoints) -> None:
    if fluent_bit.version < (5, 0):
        pytest.skip("storage.rejected.limit came with v5.0")
    batch = records(1_000)
    huge = range(100, 600, 100)
    for number in huge:
        batch[number] = record(number, 300_000)
    endpoint = serve(limit=LIMIT)
    service = {**KEEP, "storage.rejected.limit": "700k"}
    shipper = fluent_bit(endpoint.output(), service=service, filesystem=True)

    assert_delivered(endpoint, ship(shipper, batch), 1_000, but=huge)
    shipper.stop()
    assert len(dead_letters(shipper.storage)) == 2


def test_nothing_is_kept_unless_asked(fluent_bit: Launcher, serve: Endpoints) -> None:
    shipper = fluent_bit(serve(limit=LIMIT).output(), filesystem=True)
    metrics = ship(shipper, [record(0), record(1, 300_000)])
    shipper.stop()
    assert metrics.output("dropped_records_total") == 1
    assert not list(shipper.storage.rglob("*.flb"))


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
