"""Fluent Bit's own CPU time with this project and without, side by side, against a local nginx.

FLUENT_BIT_BINARY is Fluent Bit built with this project's flag and the shared library. The
baseline is FLUENT_BIT_STOCK_BINARY, or without it the same binary with splitting switched off.

All the variants of a row run at once, and take turns to receive the same chunks. A ratio is of the
whole process's CPU time and, in brackets, of the output's worker thread alone. It is taken over
the rounds of several launches, each after two in which the limit is learned and connections open.
"""

import argparse
import contextlib
import itertools
import os
import re
import socket
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import msgpack

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/e2e"))

from harness import sandbox  # noqa: E402
from harness.config import Section  # noqa: E402
from harness.destinations import CHRONICLE, HTTP, OUTPUTS, SIGN_IN, Destination  # noqa: E402
from harness.endpoint import Endpoint  # noqa: E402
from harness.fluent_bit import FluentBit, version  # noqa: E402
from harness.nginx import nginx  # noqa: E402
from harness.records import access_log, chunk  # noqa: E402
from harness.server import Reply  # noqa: E402
from harness.shapes import SHAPES, shaped  # noqa: E402

FULL_CHUNK = 2_000_000
SMALL_CHUNK = 10_000
SIZES = {"2 MB": FULL_CHUNK, "10 KB": SMALL_CHUNK}
SMALL_CHUNKS = 200
"""In a round."""
WARM_UP = 2
"""Rounds that do not count."""
HOSTS_ENCODERS = {"split_fast_encoding": "off"}


@dataclass
class Load:
    """What a variant receives in each round."""

    chunks: list[bytes]
    records: int

    @property
    def megabytes(self) -> float:
        return sum(map(len, self.chunks)) / 1e6

    def send(self, shipper: FluentBit) -> None:
        for index, data in enumerate(self.chunks):
            shipper.send(data, tag=f"bench.{index}")  # Under one tag, small chunks would merge.

    def send_all_at_once(self, shipper: FluentBit) -> None:
        """Leaves the output with a connection for each chunk, so that no round pays a handshake."""
        messages = (msgpack.packb([f"bench.{n}", data]) for n, data in enumerate(self.chunks))
        with socket.create_connection(("127.0.0.1", shipper.input_port)) as connection:
            connection.sendall(b"".join(messages))

    def await_delivery(self, shipper: FluentBit, times: int) -> None:
        metrics = shipper.settle(times * self.records, timeout=900)
        if metrics.output("proc_records_total") != times * self.records:
            sys.exit(f"records were lost:\n{shipper.log[-3000:]}")


@dataclass
class Variant:
    binary: Path
    load: Load
    limited: bool = False
    keys: Section = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)


def make_load(options: argparse.Namespace, shape: str, size: int) -> Load:
    """Chunks of about `size` bytes."""
    records = shaped(shape, options.lines)
    sample = list(itertools.islice(records, 2_000))
    each = max(1, size * len(sample) // len(chunk(sample)))
    count = options.chunks if size == FULL_CHUNK else SMALL_CHUNKS
    return Load([chunk(itertools.islice(records, each)) for _ in range(count)], count * each)


def answer(reply: Reply) -> str:
    return f"return {reply.status} '{reply.body.decode()}';"


@contextlib.contextmanager
def sinks(destination: Destination, folder: Path, items: int) -> Iterator[dict[bool, Section]]:
    """Output sections for an nginx without a limit and one with 256 KiB, by `limited`.

    Under /long, the first answers as the service would for this many records.
    """
    sign_in = "".join(f"location ~ {end}$ {{ {answer(reply)} }}" for end, reply in SIGN_IN.items())
    accept = answer(destination.accepted)
    (folder / "long.json").write_bytes(destination.acceptance(items).body)
    # Chronicle's port is fixed, so its limited variant goes to another region's name instead.
    directives = f"""
        keepalive_requests 1000000;
        client_max_body_size 0;
        {sign_in}
        location / {{ if ($host ~ ^europe) {{ rewrite ^ /limited last; }} {accept} }}
        location /long/ {{ error_page 405 =200 /long.json; return 405; }}
        location = /long.json {{ root {folder}; }}
        location = /limited {{ client_max_body_size 256k; {accept} }}
    """
    # Outside a location, `return` would answer before nginx looks at the size.
    limited = f"keepalive_requests 1000000; location / {{ client_max_body_size 256k; {accept} }}"
    tls_port = sandbox.free_port()
    with (
        nginx(folder / "open", directives, tls_port=443) as open_port,
        nginx(folder / "limited", limited, tls_port=tls_port) as limited_port,
    ):
        ports = (443, tls_port) if destination.tls else (open_port, limited_port)
        region = {"region": "EU"} if destination is CHRONICLE else {}
        yield {
            False: destination.output(ports[0], folder),
            True: {**destination.output(ports[1], folder), **region},
        }
    accepted = re.findall(r"^2\d\d (\d+)", (folder / "limited/access.log").read_text(), re.M)
    if any(int(size) > 256 * 1024 for size in accepted):
        sys.exit("nginx did not enforce its limit")


class Cost(NamedTuple):
    process: float
    worker: float


def cpu_ms(shipper: FluentBit) -> Cost:
    return Cost(shipper.cpu_ms(), shipper.cpu_ms("flb-out-"))


def million_instructions(shipper: FluentBit) -> Cost:
    """From the profiles that Callgrind leaves at exit, one for each thread."""
    threads = [
        (text, int(total) / 1e6)
        for text in (path.read_text() for path in shipper.folder.glob("callgrind.out.*"))
        for total in re.findall(r"^totals: (\d+)", text, re.MULTILINE)[:1]
    ]
    (worker,) = (n for text, n in threads if re.search(r"\) output_thread$", text, re.MULTILINE))
    return Cost(sum(n for _, n in threads), worker)


def measure(
    destination: Destination, variants: Mapping[str, Variant], options: argparse.Namespace
) -> dict[str, list[Cost]]:
    """A process's memory layout can cost it a few percent, so each variant gets several."""
    launches = [launch(destination, variants, options) for _ in range(options.launches)]
    return {name: [cost for each in launches for cost in each[name]] for name in variants}


def launch(
    destination: Destination, variants: Mapping[str, Variant], options: argparse.Namespace
) -> dict[str, list[Cost]]:
    """Each variant's cost per MB of chunk in each round, or its mean count of instructions."""
    callgrind = ["valgrind", "--tool=callgrind", "--separate-threads=yes"]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        load = next(iter(variants.values())).load
        outputs = stack.enter_context(sinks(destination, folder, load.records // len(load.chunks)))
        compress = (
            {"compress": destination.compression}
            if options.compress and destination.compression
            else {}
        )
        shippers = {}
        for index, (name, variant) in enumerate(variants.items()):
            shippers[name] = shipper = FluentBit(
                variant.binary,
                folder / str(index),
                {**outputs[variant.limited], **compress, **variant.keys, "workers": 1},
                wrapper=callgrind if options.instructions else [],
                env=variant.env,
            )
            shipper.start()
            stack.callback(shipper.kill)

        names = list(variants)
        spent: dict[str, list[Cost]] = {name: [] for name in names}
        for done in range(WARM_UP + options.rounds):
            names = names[1:] + names[:1]
            for name in names:
                load = variants[name].load
                (load.send_all_at_once if done < WARM_UP else load.send)(shippers[name])
            for name in names:
                variants[name].load.await_delivery(shippers[name], times=done + 1)
                if not options.instructions:
                    spent[name].append(cpu_ms(shippers[name]))
                elif done == WARM_UP - 1:
                    zero = ["vgdb", f"--pid={shippers[name].process.pid}", "zero"]
                    subprocess.run(zero, check=True, capture_output=True)

        costs = {}
        for name, shipper in shippers.items():
            if options.instructions:
                shipper.stop(timeout=120)
                rounds = [(Cost(0, 0), million_instructions(shipper))]
            else:
                rounds = list(itertools.pairwise(spent[name][WARM_UP - 1 :]))
            megabytes = variants[name].load.megabytes * options.rounds / len(rounds)
            costs[name] = [
                Cost(*((b - a) / megabytes for a, b in zip(start, end, strict=True)))
                for start, end in rounds
            ]
        return costs


def mean(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.fmean, zip(*costs, strict=True)))


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cell(cost: Cost) -> str:
    return f"{cost.process:.2f} ({cost.worker:.2f})"


def quotient(costs: Sequence[Cost], baseline: Sequence[Cost]) -> Cost:
    return Cost(*(a / b for a, b in zip(mean(costs), mean(baseline), strict=True)))


def ratio(costs: Sequence[Cost], baseline: Sequence[Cost]) -> str:
    return cell(quotient(costs, baseline))


def row(*cells: str, heading: bool = False) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
    if heading:
        print(f"|---|{'---:|' * (len(cells) - 1)}")


def build_halving(folder: Path) -> Path:
    library = folder / "halving.so"
    source = ROOT / "benches/fluent_bit_halving.c"
    flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
    flags += [f"-I{ROOT / each}" for each in ("include", "fluent-bit/common")]
    subprocess.run(["cc", *flags, "-o", library, source, "-lmsgpackc", "-ldl"], check=True)
    return library


def stock_variant(binary: Path, load: Load) -> Variant:
    if stock := os.environ.get("FLUENT_BIT_STOCK_BINARY"):
        return Variant(Path(stock).resolve(), load)
    return Variant(binary, load, keys={"split_on_payload_too_large": "off"})


def chosen_outputs(options: argparse.Namespace) -> list[Destination]:
    return [each for each in OUTPUTS if not options.output or each.plugin in options.output]


def methods_table(binary: Path, unit: str, options: argparse.Namespace) -> None:
    if b"libflb_output_split.so" not in subprocess.check_output(["ldd", binary]):
        sys.exit(
            "halving replaces the shared library's functions, but this binary has the static one"
        )
    full = make_load(options, (options.shape or ["line"])[0], FULL_CHUNK)
    with tempfile.TemporaryDirectory() as folder:
        halving = {"LD_PRELOAD": str(build_halving(Path(folder)))}
        variants = {
            "Stock, no limit": stock_variant(binary, full),
            "No limit": Variant(binary, full),
            "256 KiB": Variant(binary, full, limited=True),
            "256 KiB, halving on 413": Variant(binary, full, True, HOSTS_ENCODERS, halving),
            "No limit, Fluent Bit's encoders": Variant(binary, full, keys=HOSTS_ENCODERS),
        }
        costs = measure(HTTP, variants, options)
    row("`http` to nginx", unit, "Over stock", "Over no limit", "Over 256 KiB", heading=True)
    for name, each in costs.items():
        ratios = (ratio(each, costs[other]) for other in list(costs)[:3])
        row(name, cell(mean(each)), *ratios)


def limit_table(binary: Path, unit: str, options: argparse.Namespace) -> None:
    full = make_load(options, (options.shape or ["line"])[0], FULL_CHUNK)
    variants = {
        "stock": stock_variant(binary, full),
        "open": Variant(binary, full),
        "limited": Variant(binary, full, limited=True),
    }
    row("Output", f"{unit}, stock", "No limit", "256 KiB", "Over no limit", heading=True)
    for destination in chosen_outputs(options):
        costs = measure(destination, variants, options)
        each = (cell(mean(cost)) for cost in costs.values())
        row(f"`{destination.plugin}`", *each, ratio(costs["limited"], costs["open"]))


def encoding_table(binary: Path, options: argparse.Namespace) -> None:
    """Stock's cost over ours, so that more is better.

    Small chunks are judged by the median round. Now and then one needs more connections than were
    opened before, and their TLS handshakes cost several times what the chunks do.
    """
    shapes = options.shape or ["line", "kubernetes", "numbers", "unicode"]
    for name, size in SIZES.items():
        variants = {}
        for shape in shapes:
            load = make_load(options, shape, size)
            variants[f"stock {shape}"] = stock_variant(binary, load)
            variants[shape] = Variant(binary, load)
        row(f"Stock over ours, {name} chunks", *shapes, "Geometric mean", heading=True)
        for destination in chosen_outputs(options):
            if options.compress and not destination.compression:
                continue
            costs = measure(destination, variants, options)
            if size == SMALL_CHUNK:
                costs = {variant: [median(rounds)] for variant, rounds in costs.items()}
            gains = [quotient(costs[f"stock {shape}"], costs[shape]) for shape in shapes]
            overall = Cost(*map(statistics.geometric_mean, zip(*gains, strict=True)))
            row(f"`{destination.plugin}`", *map(cell, [*gains, overall]))
        print()


def replies_table(binary: Path, unit: str, options: argparse.Namespace) -> None:
    """The other tables answer `es` and `opensearch` with one item, whatever they send."""
    full = make_load(options, (options.shape or ["line"])[0], FULL_CHUNK)
    # With its default buffer, stock would take a reply of this length for a failure.
    long = {"path": "/long", "buffer_size": "false"}
    variants = {"stock": stock_variant(binary, full), "ours": Variant(binary, full)}
    for name, short in list(variants.items()):
        variants[f"{name}, long"] = replace(short, keys={**short.keys, **long})
    row(unit, "Stock", "Ours", "Stock, full reply", "Ours, full reply", heading=True)
    for destination in (each for each in chosen_outputs(options) if each.itemized):
        costs = measure(destination, variants, options)
        row(f"`{destination.plugin}`", *(cell(mean(each)) for each in costs.values()))


def gzip_bytes(variant: Variant) -> int:
    """Of all the bodies that `http` sends for the load."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        endpoint = Endpoint(HTTP, folder, script=lambda _: HTTP.accepted)
        stack.callback(endpoint.server.close)
        shipper = FluentBit(
            variant.binary, folder, endpoint.output(compress="gzip", **variant.keys)
        )
        shipper.start()
        stack.callback(shipper.kill)
        variant.load.send(shipper)
        variant.load.await_delivery(shipper, times=1)
        return sum(upload.size for upload in endpoint.take())


def gzip_table(binary: Path, options: argparse.Namespace) -> None:
    shapes = options.shape or list(SHAPES)
    row("Bytes of gzip, ours over stock's", *shapes, heading=True)
    for name, size in SIZES.items():
        loads = (make_load(options, shape, size) for shape in shapes)
        sizes = (
            gzip_bytes(Variant(binary, it)) / gzip_bytes(stock_variant(binary, it)) for it in loads
        )
        row(f"{name} chunks", *(f"{each:.2f}" for each in sizes))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add(
        "--shape",
        action="append",
        choices=SHAPES,
        help="the kind of record; may repeat for the encoding table, and the others take the first",
    )
    add("--log", type=Path, help="take the lines from this file instead of generating them")
    add(
        "--table",
        choices=["methods", "limit", "replies", "encoding", "gzip"],
        help="print only this table",
    )
    add(
        "--output",
        action="append",
        choices=[each.plugin for each in OUTPUTS],
        metavar="NAME",
        help="measure only this output in the tables of outputs; may repeat",
    )
    add("--compress", action="store_true", help="use gzip where the output has it")
    add("--launches", type=positive, default=5, help="default: %(default)s")
    add("--rounds", type=positive, default=3, help="in a launch; default: %(default)s")
    add("--chunks", type=positive, default=5, help="2 MB chunks a round; default: %(default)s")
    add(
        "--instructions",
        action="store_true",
        help="count instructions under Callgrind: slow, but the worker's count is steady",
    )
    options = parser.parse_args()
    if not os.environ.get("FLUENT_BIT_BINARY"):
        parser.error("set FLUENT_BIT_BINARY to a Fluent Bit built with this project's flag")
    binary = Path(os.environ["FLUENT_BIT_BINARY"]).resolve()
    try:
        options.lines = (
            options.log.read_text(errors="replace").splitlines()
            if options.log
            else access_log(10_000)
        )
    except OSError as error:
        parser.error(str(error))
    if not options.lines:
        parser.error(f"{options.log} is empty")

    sandbox.enter()
    unit = "Million instructions per MB" if options.instructions else "CPU ms per MB"
    print(
        f"Fluent Bit v{'.'.join(map(str, version(binary)))}; {options.launches} launches of "
        f"{options.rounds} rounds; {'gzip' if options.compress else 'no compression'}\n"
    )
    if options.table in (None, "methods"):
        methods_table(binary, unit, options)
        print()
    if options.table in (None, "limit"):
        limit_table(binary, unit, options)
        print()
    if options.table in (None, "replies"):
        replies_table(binary, unit, options)
        print()
    if options.table in (None, "encoding"):
        encoding_table(binary, options)
    if options.table in (None, "gzip"):
        gzip_table(binary, options)


if __name__ == "__main__":
    main()
