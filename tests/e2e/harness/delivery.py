"""The steps and checks that most tests share."""

import time
from collections.abc import Collection, Sequence

from harness.endpoint import Endpoint
from harness.fluent_bit import FluentBit, Metrics
from harness.records import Record, assert_exactly_once, chunk

LIMIT = 200_000
COUNT = 20_000
RETRY_SECONDS = 2.5
"""Longer than the scheduler takes for a retry, as the harness configures it."""


def ship(shipper: FluentBit, batch: Sequence[Record], *, before: int = 0) -> Metrics:
    """Sends `batch` as one chunk and waits for it, `before` records having been sent already."""
    shipper.send(chunk(batch))
    return shipper.settle(before + len(batch))


def assert_delivered(
    endpoint: Endpoint, metrics: Metrics, count: int, *, but: Collection[int] = ()
) -> None:
    """Records 0 to `count` arrived once, but for these, and the engine's counters say so."""
    assert_exactly_once(endpoint.ids, (n for n in range(count) if n not in but))
    counted = metrics.output("proc_records_total"), metrics.output("dropped_records_total")
    assert counted == (count - len(but), len(but)), f"processed and dropped are {counted}"


def assert_final(
    shipper: FluentBit, endpoint: Endpoint, count: int, *, but: Collection[int] = ()
) -> Metrics:
    """As `assert_delivered`, once every chunk is done with and any retry would have come."""
    shipper.settle(count, timeout=120)
    time.sleep(RETRY_SECONDS)
    metrics = shipper.metrics()
    assert_delivered(endpoint, metrics, count, but=but)
    return metrics
