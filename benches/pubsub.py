"""Records per CPU second of the Pub/Sub plugins, beside stock `http` and Google's Python client.

FLUENT_BIT_BINARY is Fluent Bit built with this project's flag. `http` runs in
FLUENT_BIT_STOCK_BINARY, or without it in the same binary with splitting switched off.

A figure is the median of the rounds, and leaves out start-up. An output's CPU time is that of its
worker threads, which like the Python publisher are handed records; "whole process" adds the
forward input that feeds them. The input's is that of the whole process, with a null output.
Python uses `json` and `zlib` at its default level, as the Fluentd plugin does. Both outputs
send to nginx; the input and Python talk to Google's emulator.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import sys
import tempfile
import time
import urllib.request
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(ROOT / "tests/e2e"), str(ROOT)]

from benches.fluent_bit import positive, row  # noqa: E402

from harness import sandbox  # noqa: E402
from harness.config import Section  # noqa: E402
from harness.fluent_bit import FluentBit, Metrics, version  # noqa: E402
from harness.nginx import nginx  # noqa: E402
from harness.records import Record, access_log, chunk  # noqa: E402
from harness.server import Server  # noqa: E402
from harness.shapes import shaped  # noqa: E402
from pubsub.emulator import SCRIPT, Emulator, running  # noqa: E402
from pubsub.service import Service  # noqa: E402
from pubsub.wire import batch, plain  # noqa: E402

BATCH = 1_000
BACKLOG = 300_000
FORMATS = {"plain": False, "compressed": True}


def grouped(records: Sequence[Record], size: int) -> Iterator[Sequence[Record]]:
    return (records[first : first + size] for first in range(0, len(records), size))


@dataclass
class Run:
    cpu: float
    output_cpu: float
    wall: float
    metrics: Metrics


@dataclass
class Bench:
    binary: Path
    stock: Path | None
    folder: Path
    nginx_port: int
    emulator: Emulator

    @contextlib.contextmanager
    def started(self, binary: Path, output: Section, **options: Any) -> Iterator[FluentBit]:
        process = FluentBit(
            binary,
            Path(tempfile.mkdtemp(dir=self.folder)),
            output,
            env=self.emulator.env,
            **options,
        )
        process.start()
        try:
            yield process
        finally:
            process.kill()

    @staticmethod
    def timed(process: FluentBit, records: int, action: Callable[[], object]) -> Run:
        def cpu(thread_name: str = "") -> float:
            return process.cpu_ms(thread_name) / 1e3

        before, output_before, start = cpu(), cpu("flb-out-"), time.monotonic()
        action()
        # Scrapes cost Fluent Bit CPU time, so they are few.
        while (metrics := process.metrics()).output("proc_records_total") < records:
            if metrics.output("dropped_records_total") or time.monotonic() > start + 900:
                sys.exit(f"records were lost\n{process.log[-3000:]}")
            time.sleep(0.5)
        wall = time.monotonic() - start
        return Run(cpu() - before, cpu("flb-out-") - output_before, wall, metrics)

    def write(self, binary: Path, output: Section, chunks: Sequence[bytes], records: int) -> Run:
        with self.started(binary, output) as writer:

            def send() -> None:
                # Chunks of one tag would be joined.
                for index, data in enumerate(chunks):
                    writer.send(data, tag=f"bench.{index}")

            return self.timed(writer, records, send)

    def http(self, chunks: Sequence[bytes], records: int, compress: bool) -> Run:
        output = {
            "name": "http",
            "host": "127.0.0.1",
            "port": self.nginx_port,
            "format": "json_lines",
            "json_date_key": "false",
            "log_level": "error",
            **({"compress": "gzip"} if compress else {}),
            **({} if self.stock else {"split_on_payload_too_large": "off"}),
        }
        return self.write(self.stock or self.binary, output, chunks, records)

    def publish(self, chunks: Sequence[bytes], records: int, compress: bool) -> Run:
        url = f"http://127.0.0.1:{self.nginx_port}"
        output = self.emulator.output("logs", endpoint=url, compress_batches=compress)
        return self.write(self.binary, output, chunks, records)

    def pull(self, chunks: Sequence[bytes], records: int, compress: bool) -> Run:
        """Drains a backlog, which the output first publishes while the input is stopped."""
        topic, port = self.emulator.topic(), sandbox.free_port()
        inputs = [self.emulator.input(topic, enable_rpc=True, rpc_port=port)]

        def rpc(command: str) -> None:
            url = f"http://127.0.0.1:{port}/api/in_gcloud_pubsub/pull/{command}"
            urllib.request.urlopen(url, timeout=60).close()

        with self.started(self.binary, {"name": "null"}, inputs=inputs) as reader:
            rpc("stop")
            output = self.emulator.output(topic, compress_batches=compress)
            self.write(self.binary, output, chunks, records)
            return self.timed(reader, records, lambda: rpc("start"))

    def python_publish(self, topic: str, records: Sequence[Record], compress: bool) -> float:
        before = time.process_time()
        messages = map(batch, grouped(records, BATCH)) if compress else map(plain, records)
        self.emulator.publish(topic, messages)
        return time.process_time() - before

    def python_pull(self, subscription: str, records: int) -> float:
        before = time.process_time()
        if sum(len(each.records()) for each in self.emulator.drain(subscription)) != records:
            sys.exit("the Python subscriber lost records")
        return time.process_time() - before


def main_table(bench: Bench, lines: Sequence[str], options: argparse.Namespace) -> None:
    rates: dict[tuple[str, str], list[float]] = defaultdict(list)
    notes = {}
    for _, (name, compress) in itertools.product(range(options.rounds), FORMATS.items()):
        # The emulator is slow with plain messages.
        count = options.records if compress else options.records // 10
        records = list(itertools.islice(shaped("line", lines), count))
        chunks = [chunk(each) for each in grouped(records, 8 * BATCH)]
        theirs = bench.emulator.topic()
        published = bench.publish(chunks, count, compress)
        pulled = bench.pull(chunks, count, compress)
        posted = bench.http(chunks, count, compress)
        seconds = {
            "Output": published.output_cpu,
            "`http`": posted.output_cpu,
            "Whole process": published.cpu,
            "one with `http`": posted.cpu,
            "Python publisher": bench.python_publish(theirs, records, compress),
            "Input": pulled.cpu,
            "Python subscriber": bench.python_pull(theirs, count),
        }
        for who, cpu in seconds.items():
            rates[who, name].append(count / cpu)

        sent = published.metrics.total("fluentd_output_gcloud_pubsub_messages_published_bytes_sum")
        stored = pulled.metrics.total("fluentd_input_gcloud_pubsub_messages_pulled_bytes_sum")
        notes[name] = (
            f"Compression saves {1 - stored / sent:.1%} of the message bytes."
            if compress
            else f"With its defaults the input drains {count / pulled.wall:,.0f} messages a second."
        )

    row("Records per CPU second", "Ours", "Theirs", "Ratio", heading=True)
    pairs = [
        ("Output", "`http`"),
        ("Whole process", "one with `http`"),
        ("Output", "Python publisher"),
        ("Input", "Python subscriber"),
    ]
    for (who, rival), name in itertools.product(pairs, FORMATS):
        own, other = (statistics.median(rates[each, name]) for each in (who, rival))
        title = f"{who} against {rival}, {name}"
        row(title, f"{own:,.0f}", f"{other:,.0f}", f"{own / other:.1f}")
    print("", *notes.values(), sep="\n")


def shapes_table(bench: Bench, lines: Sequence[str], options: argparse.Namespace) -> None:
    columns = [f"{who}, {name}" for name in FORMATS for who in ("`http`", "Output", "Input")]
    row("CPU ms per MB of chunk", *columns, heading=True)
    for shape in ("tiny", "flat", "nested"):
        source = shaped(shape, lines)
        size = len(chunk(itertools.islice(source, BATCH))) / BATCH
        for title, each, chunks in (("10 records", 10, 500), ("40 MB", int(40e6 / size), 1)):
            costs = []
            for compress in FORMATS.values():
                count = each if compress else min(each, options.records // 5)
                load = [chunk(itertools.islice(source, count)) for _ in range(chunks)]
                total = count * chunks
                seconds = [
                    bench.http(load, total, compress).output_cpu,
                    bench.publish(load, total, compress).output_cpu,
                    bench.pull(load, total, compress).cpu,
                ]
                costs += [f"{cpu * 1e9 / sum(map(len, load)):.1f}" for cpu in seconds]
            row(f"{shape} records, chunks of {title}", *costs)


def backlog_table(binary: Path, folder: Path, lines: Sequence[str], rounds: int) -> None:
    """Times the input, with its own and Fluent Bit's defaults, until all is acknowledged."""
    messages = [plain(each) for each in itertools.islice(shaped("line", lines), BACKLOG)]
    row("Messages a second, 50 ms away", "Median", heading=True)
    for largest in (1000, 200):
        rates = []
        for _ in range(rounds):
            service = Service()
            service.latency, service.largest_pull = 0.05, largest
            service.offer(messages)
            with contextlib.closing(Server(service)) as server:
                service.url = f"http://127.0.0.1:{server.port}"
                place, inputs = Path(tempfile.mkdtemp(dir=folder)), [service.input()]
                reader = FluentBit(
                    binary, place, {"name": "null"}, inputs=inputs, service={"flush": 1}
                )
                with contextlib.ExitStack() as stack:
                    reader.start()
                    stack.callback(reader.kill)
                    while service.unacknowledged and reader.running:
                        time.sleep(0.02)
                    if service.unacknowledged:
                        sys.exit(f"Fluent Bit exited\n{reader.log[-3000:]}")
                    rates.append(BACKLOG / (time.monotonic() - service.calls[0][0]))
        row(f"At most {largest:,} in a reply", f"{statistics.median(rates):,.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--log", type=Path, help="take the lines from this file instead of generating them")
    add("--records", type=positive, default=1_500_000, help="in a round; default: %(default)s")
    add("--rounds", type=positive, default=3, help="default: %(default)s")
    add("--shapes", action="store_true", help="time tiny and huge chunks of other records instead")
    add("--backlog", action="store_true", help="time the input against a distant stand-in instead")
    options = parser.parse_args()
    if not os.environ.get("FLUENT_BIT_BINARY"):
        parser.error("set FLUENT_BIT_BINARY to a Fluent Bit built with this project's flag")
    try:
        text = options.log.read_text(errors="replace") if options.log else None
    except OSError as error:
        parser.error(str(error))
    lines = access_log(10_000) if text is None else text.splitlines()
    if not lines:
        parser.error(f"{options.log} is empty")
    if not options.backlog and not SCRIPT.exists():
        parser.error(f"Google's Pub/Sub emulator is not at {SCRIPT}; set PUBSUB_EMULATOR")

    sandbox.enter()
    warnings.filterwarnings("ignore", "The return_immediately flag is deprecated")
    binary = Path(os.environ["FLUENT_BIT_BINARY"]).resolve()
    if options.backlog:
        with tempfile.TemporaryDirectory() as folder:
            return backlog_table(binary, Path(folder), lines, options.rounds)
    stock = os.environ.get("FLUENT_BIT_STOCK_BINARY")
    with (
        tempfile.TemporaryDirectory() as folder,
        nginx(
            Path(folder), "keepalive_requests 1000000; client_max_body_size 0; return 200;"
        ) as port,
        running() as emulator,
    ):
        print(f"Fluent Bit v{'.'.join(map(str, version(binary)))}\n")
        bench = Bench(
            binary, Path(stock).resolve() if stock else None, Path(folder), port, emulator
        )
        (shapes_table if options.shapes else main_table)(bench, lines, options)


if __name__ == "__main__":
    main()
