"""Fluent Bit's CPU time for traces, metrics, lines and rows, side by side, against a local nginx.

FLUENT_BIT_BINARY is Fluent Bit built with this project's flag, and FLUENT_BIT_STOCK_BINARY the same
version without. The variants of a row run at once, and take turns to receive the same input. Each
figure is of the output's worker thread alone, after one round in which the limit is learned.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests/e2e"))

from benches.fluent_bit import answer, cpu_ms, million_instructions, positive, row

from harness import sandbox
from harness.config import Section
from harness.destinations import SIGN_IN, Destination
from harness.fluent_bit import FluentBit, version
from harness.nginx import nginx
from harness.records import chunk, records
from signals.exports import Export, otlp_input, points, post, spans
from signals.receivers import BIGQUERY, INFLUXDB, METRICS, REMOTE_WRITE, TRACES

FLUSH_SECONDS = 0.01


@dataclass
class Case:
    name: str
    destination: Destination
    count: int
    """The units of one input, which makes one chunk and about a megabyte of requests."""
    make: Callable[[int], Export | bytes]
    path_key: str = "uri"
    """A key whose value becomes part of the request's path."""


CASES = [
    Case("traces", TRACES, 5_000, lambda count: spans(range(count)), "traces_uri"),
    Case("metrics", METRICS, 10_000, points, "metrics_uri"),
    Case("remote-write", REMOTE_WRITE, 10_000, points),
    Case("influxdb-metrics", INFLUXDB, 10_000, points),
    Case("influxdb-logs", INFLUXDB, 10_000, lambda count: chunk(records(count))),
    Case("bigquery", BIGQUERY, 10_000, lambda count: chunk(records(count)), "table_id"),
]


class Variant:
    """One Fluent Bit, and what it costs."""

    def __init__(self, binary: Path, output: Section, folder: Path, instructions: bool) -> None:
        self.port = sandbox.free_port()
        self.shipper = FluentBit(
            binary,
            folder,
            {**output, "workers": 1},
            more_inputs=[otlp_input(self.port)],
            service={"flush": FLUSH_SECONDS},
            wrapper=["valgrind", "--tool=callgrind", "--separate-threads=yes"] * instructions,
        )

    def send(self, data: Export | bytes) -> None:
        if isinstance(data, bytes):
            self.shipper.send(data)
        else:
            post(self.port, data)

    def await_more_than(self, size: float) -> float:
        """Stock counts no spans or points, but it counts a chunk's bytes once it is delivered."""

        def delivered() -> float:
            return self.shipper.metrics().output("proc_bytes_total")

        self.shipper.wait_until(lambda: delivered() > size, "delivery", timeout=900)
        if self.shipper.metrics().output("dropped_records_total"):
            sys.exit(f"units were lost:\n{self.shipper.log[-3000:]}")
        return delivered()


def measure(case: Case, count: int, options: argparse.Namespace) -> list[float]:
    """What a unit costs stock, us, and us under a limit: microseconds, or 1,000 instructions."""
    data = case.make(count)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        accept = answer(case.destination.accepted)
        directives = f"""
            keepalive_requests 1000000;
            client_max_body_size 0;
            location = /token {{ {answer(SIGN_IN["/token"])} }}
            location ~ limited {{ client_max_body_size 256k; {accept} }}
            location / {{ {accept} }}
        """
        sink = stack.enter_context(nginx(folder / "nginx", directives, tls_port=443))
        output = case.destination.output(sink, folder)
        limited = {**output, case.path_key: "/limited"}
        variants = [
            Variant(binary, section, folder / str(index), options.instructions)
            for index, (binary, section) in enumerate(
                [(options.stock, output), (options.binary, output), (options.binary, limited)]
            )
        ]
        for variant in variants:
            variant.shipper.start()
            stack.callback(variant.shipper.kill)
            variant.send(data)
            size = variant.await_more_than(0)
            if options.instructions:
                zero = ["vgdb", f"--pid={variant.shipper.process.pid}", "zero"]
                subprocess.run(zero, check=True, capture_output=True)
        if options.scale >= 1 and "413" not in (folder / "nginx/access.log").read_text().split():
            sys.exit("nginx did not enforce its limit")

        before = [0 if options.instructions else cpu_ms(each.shipper).worker for each in variants]
        # One variant works at a time, and has flushed each input before it gets the next.
        pause = 2 * FLUSH_SECONDS + 1.5 * before[0] / 1e3
        for done in range(options.rounds):
            for variant in variants[done % 3 :] + variants[: done % 3]:
                variant.send(data)
                time.sleep(pause)
                if options.instructions:
                    variant.await_more_than(size * (done + 1.5))
        for variant in variants:
            variant.await_more_than(size * (options.rounds + 0.5))

        costs = []
        for variant, start in zip(variants, before, strict=True):
            if options.instructions:
                variant.shipper.stop(timeout=120)
            end = (million_instructions if options.instructions else cpu_ms)(variant.shipper)
            costs.append((end.worker - start) * 1e3 / count / options.rounds)
        return costs


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--case", action="append", choices=[case.name for case in CASES], help="may repeat")
    add("--scale", type=float, default=1, help="makes each chunk this many times as large")
    add("--launches", type=positive, default=3, help="default: %(default)s")
    add("--rounds", type=positive, default=30, help="in a launch; default: %(default)s")
    add("--instructions", action="store_true", help="count instructions under Callgrind")
    options = parser.parse_args()
    try:
        options.binary = Path(os.environ["FLUENT_BIT_BINARY"]).resolve()
        options.stock = Path(os.environ["FLUENT_BIT_STOCK_BINARY"]).resolve()
    except KeyError as variable:
        parser.error(f"set {variable}")

    sandbox.enter()
    print(f"Fluent Bit v{'.'.join(map(str, version(options.binary)))}\n")
    unit = "1,000 instructions" if options.instructions else "CPU µs"
    columns = f"{unit} a unit, stock", "Over stock", "Under 256 KiB, over no limit"
    row("Signal", "Units a chunk", *columns, heading=True)
    for case in CASES:
        if not options.case or case.name in options.case:
            count = max(1, round(case.count * options.scale))
            launches = [measure(case, count, options) for _ in range(options.launches)]
            stock, ours, limited = map(statistics.fmean, zip(*launches, strict=True))
            ratios = f"{ours / stock:.3f}", f"{limited / ours:.3f}"
            row(case.name, f"{count:,}", f"{stock:.2f}", *ratios)


if __name__ == "__main__":
    main()
