"""Records a second to a distant endpoint, and the cost of a backlog at start-up.

FLUENT_BIT_BINARY is Fluent Bit built with this project's flag. The baseline is
FLUENT_BIT_STOCK_BINARY, or without it the same binary with splitting switched off.

The variants of a row run at once. Each tails the same file, with the default `flush` of a second.
"""

import argparse
import contextlib
import itertools
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from harness import sandbox
from harness.config import Section
from harness.destinations import DATADOG, ES, HTTP, LOKI, OUTPUTS, SIGN_IN, Destination
from harness.fluent_bit import FluentBit
from harness.records import access_log
from harness.server import Reply, Request, Server

SMALL_LIMIT = 64_000
BACKLOG_LIMIT = 256 * 1024
BACKLOG_BYTES = 140_000_000
WARM_UP_SECONDS = 5
MARK = "@@"
"""Starts each line, so that records can be counted without decoding a body."""


class Sink:
    """Answers after `latency` seconds, and refuses a body over `limit` with a bare 413."""

    def __init__(self, destination: Destination, latency: float, limit: int | None) -> None:
        self._destination, self._latency, self._limit = destination, latency, limit
        self._lock = threading.Lock()
        self._acceptances: dict[int, Reply] = {}
        self.records = self.uploaded = self.accepted = 0
        tls = sandbox.server_tls("http/1.1") if destination.tls else None
        self.server = Server(self._handle, port=destination.port, tls=tls)

    def _handle(self, request: Request) -> Reply:
        for ending, reply in SIGN_IN.items():
            if request.path.endswith(ending):
                return reply
        due = time.monotonic() + self._latency
        fits = self._limit is None or len(request.body) <= self._limit
        count = request.body.count(MARK.encode()) if fits else 0
        # An itemized reply takes long to write, so one for nearly as many records stands in.
        rounded = count - count % 64 or count
        if fits and rounded not in self._acceptances:
            self._acceptances[rounded] = self._destination.acceptance(rounded)
        time.sleep(max(0, due - time.monotonic()))
        with self._lock:
            self.records += count
            self.uploaded += len(request.body)
            self.accepted += len(request.body) * fits
        return self._acceptances[rounded] if fits else Reply(413)


class Bench:
    def __init__(self, folder: Path, lines: list[str]) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self._ours = Path(os.environ["FLUENT_BIT_BINARY"])
        self._stock = os.environ.get("FLUENT_BIT_STOCK_BINARY")
        self._log = folder / "input.log"
        text = "".join(f"{MARK}{line}\n" for line in lines)
        repeats = BACKLOG_BYTES // len(text)
        self._log.write_text(text * repeats)
        self._records = repeats * len(lines)

    @contextlib.contextmanager
    def _ship(
        self, destination: Destination, sink: Sink, tail: Section, *, stock: bool = False
    ) -> Iterator[FluentBit]:
        folder = self._folder / str(next(self._numbers))
        folder.mkdir()
        off = {"split_on_payload_too_large": "off"} if stock and not self._stock else {}
        shipper = FluentBit(
            Path(self._stock) if stock and self._stock else self._ours,
            folder,
            {**destination.output(sink.server.port, folder), **off},
            inputs=[{"name": "tail", "path": str(self._log), "read_from_head": "on", **tail}],
            service={"flush": 1, "log_level": "error"},
        )
        with contextlib.closing(sink.server), contextlib.ExitStack() as stack:
            shipper.start()
            stack.callback(shipper.kill)
            yield shipper

    def rates(
        self,
        destination: Destination,
        latency: float,
        variants: Sequence[tuple[int | None, bool]],
        seconds: float,
    ) -> list[float]:
        """Records a second for each variant, which is a limit and whether it is stock."""
        with contextlib.ExitStack() as stack:
            sinks = [Sink(destination, latency, limit) for limit, _ in variants]
            for sink, (_, stock) in zip(sinks, variants, strict=True):
                stack.enter_context(
                    self._ship(destination, sink, {"mem_buf_limit": "5MB"}, stock=stock)
                )
            time.sleep(WARM_UP_SECONDS)
            before = [sink.records for sink in sinks]
            time.sleep(seconds)
            if any(sink.records >= self._records for sink in sinks):
                sys.exit("the input ran out; give fewer --seconds")
            return [
                (sink.records - start) / seconds for sink, start in zip(sinks, before, strict=True)
            ]

    def backlog(self) -> tuple[float, float]:
        """The process's CPU under a limit over that with none, and bytes uploaded over accepted."""
        with contextlib.ExitStack() as stack:
            sinks = [Sink(HTTP, 0, limit) for limit in (BACKLOG_LIMIT, None)]
            shippers = [stack.enter_context(self._ship(HTTP, sink, {})) for sink in sinks]
            shippers[0].wait_until(
                lambda: all(sink.records == self._records for sink in sinks), "the backlog", 600
            )
            limited, unlimited = map(FluentBit.cpu_ms, shippers)
            return limited / unlimited, sinks[0].uploaded / sinks[0].accepted


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*titles: str) -> None:
    print()
    row(*titles)
    row("---", *["---:"] * (len(titles) - 1))


def distance(bench: Bench, seconds: float) -> None:
    header("Output", "Latency", "Stock", "Ours", "Ours at 64 KB", "Over no limit", "Over stock")
    for destination, ms in itertools.product((HTTP, DATADOG, LOKI, ES), (20, 200, 500)):
        variants = [(None, True), (None, False), (SMALL_LIMIT, False)]
        stock, free, limited = rates = bench.rates(destination, ms / 1000, variants, seconds)
        ratios = f"{limited / free:.2f}", f"{free / stock:.2f}"
        row(f"`{destination.plugin}`", f"{ms} ms", *(f"{rate:,.0f}" for rate in rates), *ratios)


def outputs(bench: Bench, seconds: float) -> None:
    header("Output", "At 200 ms with no limit, over stock")
    for destination in OUTPUTS:
        variants = [(None, True), (None, False)]
        # An output with a fixed port cannot have two sinks at once.
        runs = [variants[:1], variants[1:]] if destination.port else [variants]
        stock, ours = (rate for run in runs for rate in bench.rates(destination, 0.2, run, seconds))
        row(f"`{destination.plugin}`", f"{ours / stock:.2f}")


def backlog(bench: Bench, seconds: float) -> None:
    header("140 MB under 256 KiB", "CPU over no limit", "Uploaded over accepted")
    for run in range(1, 4):
        row(f"Run {run}", *(f"{ratio:.2f}" for ratio in bench.backlog()))


def main() -> None:
    tables = {table.__name__: table for table in (distance, outputs, backlog)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=list(tables), help=", ".join(tables))
    parser.add_argument("--log", type=Path, help="a log to repeat, instead of generated lines")
    parser.add_argument("--seconds", type=float, default=12, help="of each measurement")
    options = parser.parse_args()
    lines = options.log.read_text().splitlines() if options.log else access_log(10_000)

    sandbox.enter()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), lines)
        for name in options.tables:
            tables[name](bench, options.seconds)


if __name__ == "__main__":
    main()
