"""What the Pub/Sub tests need of a Fluent Bit beyond the harness."""

from pathlib import Path

import yaml

from harness.config import Section
from harness.fluent_bit import FluentBit

DEFAULT_TIMING = {"flush": 1, "grace": 5, "scheduler.base": 5, "scheduler.cap": 2000}
"""Fluent Bit's own, which the harness shortens."""


def peak_memory(process: FluentBit) -> int:
    """In bytes."""
    status = Path(f"/proc/{process.process.pid}/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def start_with_filters(process: FluentBit, *filters: Section) -> FluentBit:
    config = yaml.safe_load(process.config_path.read_text())
    config["pipeline"]["filters"] = list(filters)
    process.config_path.write_text(yaml.safe_dump(config, sort_keys=False))
    process.start()
    return process
