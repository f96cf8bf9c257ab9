"""A real HAProxy on loopback."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import sandbox
from harness.wait import listening, wait_until


@contextlib.contextmanager
def haproxy(folder: Path, backend_port: int, rules: str = "") -> Iterator[int]:
    """Passes requests on by these `rules`, and gives its port."""
    port = sandbox.free_port()
    config = folder / "haproxy.cfg"
    config.write_text(f"""
        global
            maxconn 500
        defaults
            mode http
            timeout connect 30s
            timeout client 60s
            timeout server 60s
        listen logs
            bind 127.0.0.1:{port}
            {rules}
            server sink 127.0.0.1:{backend_port}\n""")
    with subprocess.Popen(["haproxy", "-db", "-f", config]) as process:
        try:
            wait_until(lambda: listening(port), "HAProxy to start", 10)
            yield port
        finally:
            process.kill()
