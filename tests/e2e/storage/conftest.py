"""FLB_DEAD_LETTERS names the command to test. Without it, cargo builds one."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from storage.disk import ROOT, Command


@pytest.fixture(scope="session")
def command(binary: Path) -> Command:
    if program := os.environ.get("FLB_DEAD_LETTERS"):
        return Command(Path(program).resolve(strict=True))
    build = "cargo", "build", "--locked", "--package=flb-dead-letters", "--message-format=json"
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return Command(Path(next(each["executable"] for each in messages if each.get("executable"))))
