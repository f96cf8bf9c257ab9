"""Fluent Bit's CPU time with the journal over that without it, side by side, under a 64 KB limit.

FLUENT_BIT_BINARY is Fluent Bit built with this project's flag and the shared library, in which a
preloaded library switches the journal off. Both get the same lines through the forward input, keep
them in filesystem storage, and send them as JSON to a local nginx.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests/e2e"))

from harness import sandbox  # noqa: E402
from harness.destinations import HTTP  # noqa: E402
from harness.fluent_bit import FluentBit  # noqa: E402
from harness.nginx import nginx  # noqa: E402
from harness.records import access_log, chunk  # noqa: E402
from harness.wait import wait_until  # noqa: E402

SERVER = "keepalive_requests 1000000; location / { client_max_body_size 64k; return 200; }"
CHUNKS = 5


def cost(shipper: FluentBit, data: bytes, chunks: int) -> float:
    before = shipper.cpu_ms()
    for index in range(chunks):
        shipper.send(data, tag=f"bench.{index}")
    wait_until(lambda: not any(shipper.storage.glob("*/*.flb")), "the chunks to be delivered")
    return shipper.cpu_ms() - before


def launch(binary: Path, off: Path, data: bytes, outputs: int, rounds: int) -> list[float]:
    """The ratio in each round, after one in which the limit is learned."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        output = HTTP.output(stack.enter_context(nginx(folder / "nginx", SERVER)), folder)
        shippers = []
        for name, env in ("on", {}), ("off", {"LD_PRELOAD": str(off)}):
            shipper = FluentBit(
                binary, folder / name, *[output] * outputs, filesystem=True, env=env
            )
            shipper.start()
            stack.callback(shipper.kill)
            shippers.append(shipper)

        ratios = []
        chunks = min(200, CHUNKS * 2_000_000 // len(data))
        for number in range(rounds + 1):
            step = 1 if number % 2 else -1
            on, without = [cost(shipper, data, chunks) for shipper in shippers[::step]][::step]
            ratios.append(on / without)
        if any(shipper.log_lines("failed to flush|dropped") for shipper in shippers):
            sys.exit("records were not delivered")
        return ratios[1:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--launches", type=int, default=5)
    parser.add_argument("--rounds", type=int, default=20)
    options = parser.parse_args()
    binary = Path(os.environ["FLUENT_BIT_BINARY"]).resolve()
    if b"libflb_output_split.so" not in subprocess.check_output(["ldd", binary]):
        sys.exit("this needs a Fluent Bit built with -DFLB_OUTPUT_SPLIT_STATIC=Off")
    sandbox.enter()

    print("| Chunks | Outputs | CPU with the journal, over without | Range of the launches |")
    print("|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as folder:
        off = Path(folder) / "off.so"
        flags = ["-O2", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-I{ROOT / 'include'}"]
        subprocess.run(["cc", *flags, "-o", off, ROOT / "benches/journal_off.c"], check=True)
        for lines in 9_000, 100:
            data = chunk({"log": line} for line in access_log(lines))
            for outputs in 1, 2:
                medians = [
                    statistics.median(launch(binary, off, data, outputs, options.rounds))
                    for _ in range(options.launches)
                ]
                print(
                    f"| {len(data) / 1000:,.0f} KB | {outputs} | {statistics.median(medians):.3f} "
                    f"| {min(medians):.3f} to {max(medians):.3f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
