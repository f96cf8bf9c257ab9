"""One Fluent Bit process: its configuration, input, log and metrics."""

import contextlib
import functools
import os
import re
import signal
import socket
import subprocess
import urllib.request
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgpack
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from harness.config import Config, Section, Syntax
from harness.sandbox import free_port
from harness.wait import listening, wait_until

_RELOADED = "[reload] start everything"


@functools.cache
def version(binary: Path) -> tuple[int, ...]:
    banner = subprocess.run([binary, "--version"], capture_output=True, text=True, check=True)
    return tuple(int(part) for part in re.findall(r"\d+", banner.stdout)[:3])


class Metrics:
    """One scrape of the Prometheus endpoint."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples: list[Sample] = [
            sample for family in text_string_to_metric_families(text) for sample in family.samples
        ]

    def total(self, metric: str, /, **labels: str) -> float:
        """The sum over the series of `metric` that carry these labels; 0 if there is none."""
        return sum(
            sample.value
            for sample in self.samples
            if sample.name == metric and labels.items() <= sample.labels.items()
        )

    def output(self, metric: str, /, **labels: str) -> float:
        return self.total(f"fluentbit_output_{metric}", **labels)


class FluentBit:
    """Without `inputs` it has a forward input, through which `send` hands it whole chunks.

    FLUENT_BIT_STACK_SIZE sets the coroutine stack size, and FLUENT_BIT_WORKERS the workers of
    every output that does not name its own.
    """

    def __init__(
        self,
        binary: Path,
        folder: Path,
        *outputs: Section,
        inputs: Sequence[Section] | None = None,
        more_inputs: Sequence[Section] = (),
        service: Section | None = None,
        filesystem: bool = False,
        syntax: Syntax = "yaml",
        wrapper: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.storage = folder / "storage"
        self.input_port = free_port()
        self.monitor_port = free_port()
        self._log = folder / "fluent-bit.log"
        self._log.touch()
        self._env = {**os.environ, **(env or {})}
        self._process: subprocess.Popen[bytes] | None = None

        forward = {
            "name": "forward",
            "listen": "127.0.0.1",
            "port": self.input_port,
            "buffer_chunk_size": "8M",
            "buffer_max_size": "1G",
        }
        storage = {"storage.type": "filesystem"} if filesystem else {}
        workers = os.environ.get("FLUENT_BIT_WORKERS")
        common = {"match": "*", **({"workers": workers} if workers else {})}
        self.config = Config(
            service={
                "flush": 0.1,
                "grace": 1,
                "scheduler.base": 1,
                "scheduler.cap": 1,
                "hot_reload": "on",
                "http_server": "on",
                "http_listen": "127.0.0.1",
                "http_port": self.monitor_port,
                **({"storage.path": str(self.storage)} if filesystem else {}),
                **(service or {}),
            },
            inputs=[
                {**each, **storage}
                for each in (*([forward] if inputs is None else inputs), *more_inputs)
            ],
            outputs=[{"name": each["name"], **common, **each} for each in outputs],
        )
        self.config_path = self.config.write(folder, syntax)
        stack = os.environ.get("FLUENT_BIT_STACK_SIZE")
        self._command = [*wrapper, str(binary), *(["-s", stack] if stack else [])]

    @property
    def process(self) -> subprocess.Popen[bytes]:
        assert self._process, "Fluent Bit has not been started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def cpu_ms(self, threads: str = "") -> float:
        """The CPU time so far of the threads whose names start so."""
        return sum(
            int((task / "schedstat").read_text().split()[0]) / 1e6
            for task in Path(f"/proc/{self.process.pid}/task").iterdir()
            if (task / "comm").read_text().startswith(threads)
        )

    def spawn(self) -> None:
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [*self._command, "-c", str(self.config_path)],
                cwd=self.folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def start(self) -> None:
        """Also starts it again after `stop` or `kill`, with the same storage and log."""
        self.spawn()
        self.wait_until(lambda: listening(self.monitor_port), "Fluent Bit to start")

    def stop(self, timeout: float = 30) -> None:
        """Asks it to exit, and checks that it does so cleanly."""
        self.process.terminate()
        try:
            status = self.process.wait(timeout)
        finally:
            self.kill()
        assert status == 0, f"Fluent Bit exited with status {status}"

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def reload(self) -> None:
        before = self.log.count(_RELOADED)
        self.process.send_signal(signal.SIGHUP)
        self.await_reload(before + 1)

    def await_reload(self, number: int) -> None:
        self.wait_until(
            lambda: self.log.count(_RELOADED) >= number and listening(self.monitor_port),
            "the reload",
        )

    def send(self, chunk: bytes, tag: str = "test") -> None:
        """Returns once the input has stored `chunk`, which it never divides."""
        with socket.create_connection(("127.0.0.1", self.input_port), timeout=300) as connection:
            connection.sendall(msgpack.packb([tag, chunk, {"chunk": "1"}]))
            if not connection.recv(64):
                raise ConnectionError("the forward input did not acknowledge the chunk")

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    def log_lines(self, pattern: str) -> list[str]:
        return [line for line in self.log.splitlines() if re.search(pattern, line)]

    def complaints(self) -> list[str]:
        """Warnings and errors, but for the engine's notice that it is shutting down."""
        return self.log_lines(r"\[( warn|error)\] (?!\[engine\] service will shutdown)")

    def metrics(self) -> Metrics:
        """Fluent Bit refreshes these once a second, and has none before the first time."""
        url = f"http://127.0.0.1:{self.monitor_port}/api/v2/metrics/prometheus"
        try:
            with urllib.request.urlopen(url, timeout=30) as reply:
                return Metrics(reply.read().decode())
        except OSError:
            return Metrics("")

    def settle(self, records: int, timeout: float = 60) -> Metrics:
        """Waits until the outputs have processed or dropped this many records in all."""
        metrics = Metrics("")

        def settled() -> bool:
            nonlocal metrics
            metrics = self.metrics()
            done = metrics.output("proc_records_total") + metrics.output("dropped_records_total")
            return done >= records

        self.wait_until(settled, f"{records} records to be processed or dropped", timeout)
        return metrics

    def wait_until(self, condition: Callable[[], object], what: str, timeout: float = 60) -> None:
        """Fails at once if Fluent Bit exits meanwhile."""

        def check() -> object:
            assert self.running, f"Fluent Bit exited with status {self.process.returncode}"
            return condition()

        wait_until(check, what, timeout)


class Launcher:
    """Starts Fluent Bits of one binary for one test, and stops them afterwards."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self._folder = folder
        self._all: list[FluentBit] = []

    @property
    def version(self) -> tuple[int, ...]:
        return version(self.binary)

    def prepare(self, *outputs: Section, **options: Any) -> FluentBit:
        """Takes the arguments of `FluentBit`."""
        self._all.append(
            FluentBit(self.binary, self._folder / str(len(self._all)), *outputs, **options)
        )
        return self._all[-1]

    def __call__(self, *outputs: Section, **options: Any) -> FluentBit:
        instance = self.prepare(*outputs, **options)
        instance.start()
        return instance

    def refusal(self, *outputs: Section, **options: Any) -> str:
        """The log of a configuration that must stop start-up."""
        instance = self.prepare(*outputs, **options)
        instance.spawn()
        assert instance.process.wait(30) > 0, "Fluent Bit did not exit with an error status"
        return instance.log

    def close(self) -> None:
        with contextlib.ExitStack() as stack:
            for instance in self._all:
                stack.callback(self._finish, instance)

    @staticmethod
    def _finish(instance: FluentBit) -> None:
        try:
            if instance.running:
                instance.stop()
        finally:
            print(f"--- the end of the log in {instance.folder}")
            print(*(line[:300] for line in instance.log_lines(r"^(\[|==)")[-40:]), sep="\n")
