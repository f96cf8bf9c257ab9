"""Dead letters that are put back arrive once, at the output that failed and no other."""

import shutil

import pytest

from harness.destinations import HTTP_MSGPACK
from harness.endpoint import Endpoints
from harness.fluent_bit import FluentBit, Launcher
from harness.records import record
from storage.disk import ROOT, Command, chunks, drain, reconfigure


def upgrade(shipper: FluentBit) -> None:
    """Gives it what the first release left: record 1 for http.0, and 10 to 12 for audit_log."""
    shutil.copytree(ROOT / "dead-letters/tests/released", shipper.storage / "rejected")


@pytest.mark.parametrize("checksum", ["off", "on"])
def test_the_released_versions_letters_outlive_a_start_and_are_delivered(
    fluent_bit: Launcher, serve: Endpoints, command: Command, checksum: str
) -> None:
    web, audit, other = serve(HTTP_MSGPACK), serve(), serve()
    outputs = web.output(), audit.output(alias="audit_log"), other.output()
    shipper = fluent_bit.prepare(*outputs, service={"storage.checksum": checksum}, filesystem=True)
    upgrade(shipper)
    if checksum == "off":
        shipper.start()
        shipper.stop()

    command.requeue(shipper.storage)
    shipper.start()
    drain(shipper)
    assert [(each.record, each.context) for each in web.entries] == [
        (record(1, 5000), "service-4/scope-2")
    ]
    assert (audit.ids, other.ids) == ([10, 11, 12], [])
    assert not command.show(shipper.storage) and not shipper.complaints()


def test_a_letter_waits_for_an_output_of_its_name(
    fluent_bit: Launcher, serve: Endpoints, command: Command
) -> None:
    web, audit = serve(), serve()
    shipper = fluent_bit.prepare(web.output(), audit.output(), filesystem=True)
    upgrade(shipper)
    command.requeue(shipper.storage)
    shipper.start()
    shipper.wait_until(lambda: shipper.log_lines("stays on disk .* 'audit_log'"), "a warning")
    shipper.wait_until(lambda: len(chunks(shipper)) == 1, "the other letter to be delivered")
    assert (web.ids, audit.ids) == ([1], [])

    reconfigure(shipper, web.output(), audit.output(alias="audit_log"))
    shipper.reload()
    drain(shipper)
    assert (web.ids, audit.ids) == ([1], [10, 11, 12])


def test_stock_delivers_a_requeued_letter_too(
    stock: Launcher, serve: Endpoints, command: Command
) -> None:
    web, audit = serve(), serve()
    shipper = stock.prepare(web.output(), audit.output(alias="audit_log"), filesystem=True)
    upgrade(shipper)
    command.requeue(shipper.storage)
    shipper.start()
    drain(shipper)
    assert (web.ids, audit.ids) == ([1], [10, 11, 12])
