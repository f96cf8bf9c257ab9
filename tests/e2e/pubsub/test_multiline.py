"""A message is not acknowledged while the `multiline` filter holds one of its lines."""

import contextlib
import json
import time
from typing import Any

import pytest

from harness.config import Section
from harness.fluent_bit import Launcher
from harness.server import Reply, Request, Server
from pubsub.process import start_with_filters
from pubsub.service import Service
from pubsub.wire import plain

MODES: dict[str, Section] = {
    "parser": {"multiline.parser": "java"},
    "partial": {"mode": "partial_message"},
}


def lines(mode: str, number: int) -> list[dict[str, Any]]:
    """The three lines of one record. The last one ends a partial record, but no stack trace."""
    texts = [
        f"java.lang.Error: {number}",
        f"\tat a.A(A.java:{number})",
        f"\tat b.B(B.java:{number})",
    ]
    if mode == "parser":
        return [{"log": text} for text in texts]
    partial = {"partial_message": "true", "partial_id": str(number)}
    return [{"log": it, **partial, "partial_last": str(it is texts[-1]).lower()} for it in texts]


class Pipeline:
    """Each message is appended by itself, and the output never retries."""

    def __init__(
        self, launch: Launcher, service: Service, cleanup: contextlib.ExitStack, keys: Section
    ) -> None:
        self.status = 200
        self.texts: list[str] = []
        port = cleanup.enter_context(contextlib.closing(Server(self._take))).port
        output = {"name": "http", "host": "127.0.0.1", "port": port, "format": "json"}
        self.reader = launch.prepare(
            {**output, "retry_limit": "no_retries"}, inputs=[service.input(max_messages=1)]
        )
        multiline = {"name": "multiline", "match": "*", "multiline.key_content": "log"}
        start_with_filters(self.reader, {**multiline, **keys})

    def _take(self, request: Request) -> Reply:
        if (status := self.status) == 200:
            self.texts.extend(record["log"] for record in json.loads(request.body))
        return Reply(status)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("count", [2, 6], ids=["flushed by the timer", "ended by a later line"])
def test_lines_whose_record_is_given_up_come_again(
    fluent_bit: Launcher, service: Service, cleanup: contextlib.ExitStack, mode: str, count: int
) -> None:
    pipeline = Pipeline(fluent_bit, service, cleanup, {**MODES[mode], "flush_ms": 1_000})
    pipeline.status = 503
    offered = (lines(mode, 0) + lines(mode, 1))[:count]
    service.offer(map(plain, offered))
    pipeline.reader.wait_until(
        lambda: set(service.releases) >= service.unacknowledged.keys(), "a verdict on each"
    )
    assert len(service.unacknowledged) == count

    pipeline.status = 200
    pipeline.reader.wait_until(lambda: not service.unacknowledged, "every acknowledgement")
    assert [line for line in offered if line["log"] not in "".join(pipeline.texts)] == []


@pytest.mark.parametrize("mode", MODES)
def test_only_the_lines_of_an_unfinished_record_wait(
    fluent_bit: Launcher, service: Service, cleanup: contextlib.ExitStack, mode: str
) -> None:
    pipeline = Pipeline(fluent_bit, service, cleanup, {**MODES[mode], "flush_ms": 600_000})
    for number in range(5):
        for line in lines(mode, number)[: 2 if number == 4 else 3]:
            service.offer([plain(line)])
            pipeline.reader.wait_until(
                lambda: service.unacknowledged.keys() <= set(service.deliveries), "a pull"
            )
            time.sleep(0.05)

    pipeline.reader.wait_until(
        lambda: min(service.unacknowledged, default=12) >= 12, "four records"
    )
    time.sleep(1)
    assert service.unacknowledged.keys() == {12, 13}
    assert [text.count("\tat") for text in pipeline.texts] == [2] * 4


@pytest.mark.parametrize("mode", MODES)
def test_lines_that_are_held_at_shutdown_are_not_lost(
    fluent_bit: Launcher, service: Service, cleanup: contextlib.ExitStack, mode: str
) -> None:
    pipeline = Pipeline(fluent_bit, service, cleanup, {**MODES[mode], "flush_ms": 600_000})
    held = lines(mode, 0)[:2]
    service.offer(map(plain, held))
    pipeline.reader.wait_until(lambda: len(service.deliveries) == 2, "both pulls")
    time.sleep(0.5)
    pipeline.reader.stop()

    delivered = "".join(pipeline.texts)
    for number, line in enumerate(held):
        assert line["log"] in delivered or number in service.releases
