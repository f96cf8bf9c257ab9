"""Dead letters hold just what was not delivered, and come back as they were."""

import subprocess
from pathlib import Path

import pytest

from harness.config import Section
from harness.delivery import LIMIT, assert_delivered, ship
from harness.destinations import HTTP_MSGPACK
from harness.endpoint import Endpoints, Upload, on_request
from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, group, record, records
from harness.server import Reply
from storage.disk import (
    NO_RETRY_SOON,
    Command,
    await_failures,
    down_after,
    drain,
    reconfigure,
)

KEEP = {"storage.keep.rejected": "on"}
COUNT = 2_000


def reasons(command: Command, storage: Path) -> list[tuple[int, str]]:
    return [(line["record"]["id"], line["reason"]) for line in command.show(storage)]


@pytest.mark.parametrize("filesystem", [False, True], ids=["memory", "filesystem"])
def test_an_oversized_record_is_kept_shown_requeued_and_delivered_once(
    fluent_bit: Launcher, serve: Endpoints, command: Command, tmp_path: Path, filesystem: bool
) -> None:
    batch = records(COUNT)
    huge = [100, 101, 1_500]
    for number in huge:
        batch[number] = record(number, 300_000)
    limited, other = serve(HTTP_MSGPACK, limit=LIMIT, script=on_request(2, Reply(503))), serve()
    storage = tmp_path / "storage"
    service = {**KEEP, "storage.path": str(storage), "storage.checksum": "on"}
    in_order = limited.output(split_max_in_flight=1)
    shipper = fluent_bit(other.output(), in_order, service=service, filesystem=filesystem)
    shipper.storage = storage
    shipper.send(group(batch[:1_000], resource=4, scope=2) + chunk(batch[1_000:]), tag="a/b:c")
    shipper.settle(2 * COUNT)

    lines = command.show(storage)
    assert [line["record"] for line in lines] == [batch[number] for number in huge]
    assert {(each["tag"], each["output"], each["reason"]) for each in lines} == {
        ("a/b:c", "http.1", "oversized")
    }
    assert ["group" in line for line in lines] == [True, True, False]

    limited.limit = None
    command.requeue(storage)
    # The output that failed now has the other's name.
    reconfigure(shipper, limited.output(), other.output())
    shipper.reload()
    drain(shipper)
    assert_exactly_once(limited.ids, range(COUNT))
    assert_exactly_once(other.ids, range(COUNT))
    contexts = {entry.record["id"]: entry.context for entry in limited.entries}
    assert [contexts[number] for number in huge] == [contexts[0], contexts[0], contexts[1_999]]
    assert not command.show(storage)


def test_a_rejected_record_is_kept_alone(
    fluent_bit: Launcher, serve: Endpoints, command: Command
) -> None:
    def refuse_one(upload: Upload) -> Reply | None:
        return Reply(400) if 1_234 in upload.ids else None

    endpoint = serve(script=refuse_one)
    shipper = fluent_bit(endpoint.output(), service=KEEP, filesystem=True)
    assert_delivered(endpoint, ship(shipper, records(COUNT)), COUNT, but=[1_234])
    assert reasons(command, shipper.storage) == [(1_234, "rejected")]


@pytest.mark.parametrize("retry_limit", [1, "no_retries"])
def test_only_the_records_that_ran_out_of_retries_are_kept(
    fluent_bit: Launcher, serve: Endpoints, command: Command, retry_limit: object
) -> None:
    endpoint = serve(script=down_after(7, Reply(503)))
    output = endpoint.output(split_max_records=100, retry_limit=retry_limit)
    shipper = fluent_bit(output, service=KEEP, filesystem=True)
    ship(shipper, records(COUNT))
    shipper.stop()
    unsent = sorted(set(range(COUNT)) - set(endpoint.ids))
    assert len(unsent) == COUNT - 700
    assert reasons(command, shipper.storage) == [(number, "out_of_retries") for number in unsent]

    endpoint.script = None
    command.requeue(shipper.storage)
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(COUNT))


def test_a_chunk_that_stays_on_disk_leaves_no_letter_and_a_restart_no_second_one(
    fluent_bit: Launcher, serve: Endpoints, command: Command
) -> None:
    batch = records(COUNT)
    batch[0] = record(0, 300_000)
    endpoint = serve(script=down_after(7, Reply(503)))
    output = endpoint.output(split_max_records=100, split_max_body_size=LIMIT)
    service = {**KEEP, **NO_RETRY_SOON, "grace": 10}
    shipper = fluent_bit(output, service=service, filesystem=True)
    shipper.send(chunk(batch))
    await_failures(shipper, 1)
    shipper.stop()
    assert reasons(command, shipper.storage) == [(0, "oversized")]

    (letter,) = shipper.storage.glob("rejected/letters/*")
    letter.unlink()
    endpoint.script = None
    shipper.start()
    drain(shipper)
    assert_exactly_once(endpoint.ids, range(1, COUNT))
    assert not command.show(shipper.storage)


def test_small_letters_stay_within_the_limit_on_disk(
    fluent_bit: Launcher, serve: Endpoints, command: Command
) -> None:
    batch = [record(number, 5_000 if number % 2 else 80) for number in range(600)]
    endpoint = serve()
    service = {**KEEP, "storage.rejected.limit": "1M"}
    shipper = fluent_bit(
        endpoint.output(split_max_body_size="4k"), service=service, filesystem=True
    )
    assert_delivered(endpoint, ship(shipper, batch), 600, but=range(1, 600, 2))

    used = subprocess.check_output(["du", "-s", "-B1", shipper.storage / "rejected"]).split()[0]
    assert 950_000 < int(used) <= 1_000_000
    assert len(command.show(shipper.storage)) > 100
    assert shipper.log_lines("storage.rejected.limit leaves no room")


@pytest.mark.parametrize(
    ("service", "retry_limit", "kept"),
    [({}, "no_limits", 1), ({}, 5, 0), ({"Storage.Keep.Rejected": "Off"}, "no_limits", 0)],
)
def test_they_are_kept_unasked_for_whoever_retries_for_ever(
    fluent_bit: Launcher,
    serve: Endpoints,
    command: Command,
    service: Section,
    retry_limit: object,
    kept: int,
) -> None:
    output = serve().output(retry_limit=retry_limit, split_max_body_size=LIMIT)
    shipper = fluent_bit(output, service=service, filesystem=True, syntax="classic")
    assert ship(shipper, [record(0), record(1, 300_000)]).output("dropped_records_total") == 1
    assert len(command.show(shipper.storage)) == kept


def test_a_letter_that_fails_again_is_kept_again_and_is_processed_only_once(
    fluent_bit: Launcher, serve: Endpoints, command: Command
) -> None:
    endpoint = serve()
    hashing = {"logs": [{"name": "content_modifier", "action": "hash", "key": "user"}]}
    small = endpoint.output(processors=hashing, split_max_body_size=LIMIT)
    shipper = fluent_bit({**small, "retry_limit": "no_limits"}, filesystem=True)
    ship(shipper, [{**record(0), "user": "a"}, {**record(1, 300_000), "user": "a"}])

    for output, kept in (small, 1), (endpoint.output(processors=hashing), 0):
        command.requeue(shipper.storage)
        reconfigure(shipper, output)
        shipper.reload()
        drain(shipper)
        assert len(command.show(shipper.storage)) == kept
    first, second = (entry.record["user"] for entry in endpoint.entries)
    assert first == second != "a"


def test_the_engine_still_copies_the_chunk_of_an_output_that_does_not_split(
    fluent_bit: Launcher, serve: Endpoints, command: Command
) -> None:
    output = serve(script=lambda _: Reply(400)).output(split_on_payload_too_large="off")
    shipper = fluent_bit(output, service=KEEP, filesystem=True)
    ship(shipper, records(2))
    assert reasons(command, shipper.storage) == [(0, "failed_chunk"), (1, "failed_chunk")]
