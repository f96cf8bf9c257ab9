"""Libraries that change how a Fluent Bit's C library behaves."""

import shutil
import subprocess
from pathlib import Path

import pytest


def preload(source: str, folder: Path) -> dict[str, str]:
    """Compiles the C, and returns the environment that loads it."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = folder / "preload.so"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-o", str(library), "-"]
    subprocess.run(command, input=source, text=True, check=True)
    return {"LD_PRELOAD": str(library)}
