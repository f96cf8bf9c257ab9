"""Looking into storage.path, and changing a configuration between runs."""

import itertools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.config import Section
from harness.endpoint import Script, Upload
from harness.fluent_bit import FluentBit
from harness.server import Reply

ROOT = Path(__file__).parents[3]

NO_RETRY_SOON = {"scheduler.base": 600, "scheduler.cap": 600}
"""With these, only a shutdown or a start makes another attempt."""


@dataclass
class Command:
    """flb-dead-letters."""

    path: Path

    def show(self, path: Path) -> list[dict[str, Any]]:
        lines = subprocess.check_output([self.path, "show", path]).splitlines()
        return sorted(map(json.loads, lines), key=lambda line: line["record"].get("id", 0))

    def requeue(self, storage: Path) -> None:
        subprocess.run([self.path, "requeue", storage], check=True)


def unavailable(_: Upload) -> Reply:
    return Reply(503)


def down_after(requests: int, reply: Reply) -> Script:
    count = itertools.count()
    return lambda _: reply if next(count) >= requests else None


def chunks(shipper: FluentBit) -> list[Path]:
    """Those that wait to be sent, requeued letters among them."""
    files = shipper.storage.glob("*/[!.]*.*")
    return [path for path in files if path.parent.name != "rejected"]


def journals(shipper: FluentBit) -> list[Path]:
    return list(shipper.storage.glob("*/.*.journal"))


def await_failures(shipper: FluentBit, count: int) -> None:
    failures = "failed to flush chunk"
    shipper.wait_until(lambda: shipper.log.count(failures) >= count, f"{count} failed attempts")


def drain(shipper: FluentBit) -> None:
    """Waits until the engine has deleted every chunk, after which nothing more can be sent."""
    shipper.wait_until(lambda: not chunks(shipper) + journals(shipper), "the chunks to go")


def reconfigure(shipper: FluentBit, *outputs: Section) -> None:
    """The next start or reload has these outputs."""
    shipper.config.outputs = [{"name": each["name"], "match": "*", **each} for each in outputs]
    shipper.config.write(shipper.folder, "yaml")
