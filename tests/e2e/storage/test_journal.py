"""A chunk that was partly sent goes on where it stopped, unless that could skip a record."""

import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness.config import Section
from harness.destinations import HTTP, LOKI, OTLP_GRPC, Destination
from harness.endpoint import Endpoint, Endpoints, Upload
from harness.fluent_bit import FluentBit, Launcher
from harness.records import assert_exactly_once, chunk, records
from harness.server import Reply
from storage.disk import (
    NO_RETRY_SOON,
    await_failures,
    chunks,
    down_after,
    drain,
    journals,
    reconfigure,
)

COUNT = 2_000
REQUEST = 100
SENT = 7 * REQUEST


def partly_sent(
    fluent_bit: Launcher, endpoint: Endpoint, service: Section | None = None, **keys: object
) -> FluentBit:
    """A Fluent Bit that was killed after `SENT` records, and an endpoint that is up again."""
    endpoint.script = down_after(SENT // REQUEST, endpoint.destination.unavailable)
    output = endpoint.output(split_max_records=REQUEST, **keys)
    shipper = fluent_bit(output, service={**NO_RETRY_SOON, **(service or {})}, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    await_failures(shipper, 1)
    shipper.kill()
    assert len(endpoint.ids) == SENT
    endpoint.script = None
    return shipper


@pytest.mark.parametrize("sync", ["normal", "full"])
@pytest.mark.parametrize("destination", [HTTP, LOKI, OTLP_GRPC], ids=str)
def test_a_restart_sends_only_the_rest(
    fluent_bit: Launcher, serve: Endpoints, destination: Destination, sync: str
) -> None:
    endpoint = serve(destination)
    shipper = partly_sent(fluent_bit, endpoint, {"storage.sync": sync, "storage.checksum": "on"})
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))
    metrics = shipper.settle(COUNT - SENT)
    assert metrics.output("proc_records_total") == COUNT - SENT
    assert metrics.output("split_resumed_records_total") == SENT


def test_tuning_and_moving_an_output_keeps_its_progress(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint, added = serve(), serve()
    shipper = partly_sent(fluent_bit, endpoint)
    tuned = endpoint.output(alias="new", compress="gzip", workers=1, split_max_body_size="20k")
    reconfigure(shipper, added.output(), tuned)
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))
    assert_exactly_once(added.ids, range(COUNT))


@pytest.mark.parametrize("change", ["port", "uri", "header"])
def test_an_output_that_points_elsewhere_gets_everything(
    fluent_bit: Launcher, serve: Endpoints, change: str
) -> None:
    endpoint = serve()
    shipper = partly_sent(fluent_bit, endpoint, uri="/a", header="Tenant a")
    endpoint.take()
    if change == "port":
        endpoint = serve()
    uri, header = "/b" if change == "uri" else "/a", "b" if change == "header" else "a"
    reconfigure(shipper, endpoint.output(uri=uri, header=f"Tenant {header}"))
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))


def test_another_chunk_of_the_same_name_and_size_is_sent_whole(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve()
    shipper = partly_sent(fluent_bit, endpoint)
    endpoint.take()
    (path,) = chunks(shipper)
    text = records(COUNT)[1_000]["log"].encode()
    path.write_bytes(path.read_bytes().replace(text, text.upper()))
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))


DAMAGE: dict[str, tuple[Callable[[bytes], bytes], int]] = {
    "empty": (lambda _: b"", SENT),
    "noise": (lambda data: random.Random(0).randbytes(len(data)), SENT),
    "torn": (lambda data: data[:-5], REQUEST),
    "flipped": (lambda data: data[:43] + bytes([data[43] ^ 0x40]) + data[44:], REQUEST),
    "doubled": (lambda data: data + data, 0),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_journal_costs_duplicates_and_no_record(
    fluent_bit: Launcher, serve: Endpoints, damage: str
) -> None:
    endpoint = serve()
    shipper = partly_sent(fluent_bit, endpoint)
    (journal,) = journals(shipper)
    change, duplicates = DAMAGE[damage]
    journal.write_bytes(change(journal.read_bytes()))
    shipper.start()
    drain(shipper)
    assert set(endpoint.ids) == set(range(COUNT))
    assert len(endpoint.ids) == COUNT + duplicates


def test_stock_passes_over_the_journal(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints
) -> None:
    endpoint = serve()
    ours = partly_sent(fluent_bit, endpoint)
    endpoint.take()
    theirs = stock(endpoint.output(), service={"storage.path": str(ours.storage)}, filesystem=True)
    theirs.wait_until(lambda: not chunks(ours), "stock to deliver the chunk")
    theirs.stop()
    assert_exactly_once(endpoint.ids, range(COUNT))
    assert journals(ours) and not theirs.complaints()

    ours.start()
    assert not journals(ours)


def test_a_full_disk_costs_no_record(
    cleanup: ExitStack, fluent_bit: Launcher, serve: Endpoints, tmp_path: Path
) -> None:
    disk = tmp_path / "disk"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    cleanup.callback(lambda: subprocess.run(["umount", disk], check=True))

    def fill(_: Upload) -> None:
        with pytest.raises(OSError, match="No space"), (disk / ".filler").open("ab") as filler:
            filler.write(bytes(2 << 20))

    endpoint = serve(script=fill)
    output = endpoint.output(split_max_records=REQUEST)
    shipper = fluent_bit(output, service={"storage.path": str(disk)}, filesystem=True)
    shipper.send(chunk(records(COUNT)))
    shipper.settle(COUNT)
    assert_exactly_once(endpoint.ids, range(COUNT))
    assert len(shipper.log_lines("cannot write to a journal")) == 1


def test_an_evicted_chunk_takes_its_journal_along(fluent_bit: Launcher, serve: Endpoints) -> None:
    endpoint = serve(script=down_after(1, Reply(503)))
    output = endpoint.output(split_max_records=REQUEST, **{"storage.total_limit_size": "300k"})
    shipper = fluent_bit(output, service=NO_RETRY_SOON, filesystem=True)
    shipper.send(chunk(records(COUNT)), tag="first")
    await_failures(shipper, 1)
    (first,) = chunks(shipper)
    assert journals(shipper)

    shipper.send(chunk(records(COUNT)), tag="second")
    shipper.wait_until(lambda: not first.exists() and not journals(shipper), "the eviction")


IN_FLIGHT = 4
PER_CHUNK = 20_000


class Flaky:
    """Takes a chunk in about five seconds, unless it is down."""

    def __init__(self, serve: Endpoints, destination: Destination) -> None:
        self.is_down = False
        self.endpoint = serve(destination, script=self._answer)
        self._arrived: Counter[int] = Counter()

    def _answer(self, _: Upload) -> Reply | None:
        time.sleep(0.025)
        return self.endpoint.destination.unavailable if self.is_down else None

    def output(self, workers: int) -> Section:
        keys = {"split_max_records": REQUEST, "split_max_in_flight": IN_FLIGHT}
        return self.endpoint.output(workers=workers, **keys)

    @property
    def arrived(self) -> Counter[int]:
        self._arrived.update(
            entry.record["id"] for upload in self.endpoint.take() for entry in upload.stored
        )
        return self._arrived

    @property
    def duplicates(self) -> int:
        return self.arrived.total() - len(self._arrived)


@pytest.mark.parametrize("rounds", [4, pytest.param(50, marks=pytest.mark.slow)])
@pytest.mark.parametrize("ending", ["signals", "kill"])
def test_stops_at_random_moments(
    fluent_bit: Launcher, serve: Endpoints, ending: str, rounds: int
) -> None:
    rng = random.Random(rounds)
    with_workers, without = both = Flaky(serve, HTTP), Flaky(serve, LOKI)
    outputs = with_workers.output(workers=2), without.output(workers=0)
    shipper = fluent_bit(*outputs, service=NO_RETRY_SOON, filesystem=True)
    sent, cut_off, stops = 0, 0, Counter[str]()
    for _ in range(rounds):
        if not chunks(shipper):
            shipper.send(chunk(records(PER_CHUNK, size=20, first=sent)))
            sent += PER_CHUNK
        time.sleep(rng.uniform(0, 2))
        for each in both:
            each.is_down = rng.random() < 0.3
        time.sleep(rng.uniform(0, 0.5))

        how = "kill" if ending == "kill" else rng.choice(["stop", "stop", "reload"])
        stops[f"{how} in an outage" if any(each.is_down for each in both) else how] += 1
        getattr(shipper, how)()
        for each in both:
            each.is_down = False
        if how != "reload":
            cut_off += bool(chunks(shipper))
            shipper.start()

    drain(shipper)
    print(f"{sent} records, {dict(stops)}, {cut_off} of them in mid-chunk")
    print("duplicates:", with_workers.duplicates, without.duplicates)
    assert cut_off
    assert all(set(each.arrived) == set(range(sent)) for each in both)
    in_flight = cut_off * IN_FLIGHT * REQUEST if ending == "kill" else 0
    assert all(each.duplicates <= in_flight for each in both)
