"""A destination's service in miniature: it decodes, stores, refuses and fails on demand."""

import contextlib
import dataclasses
import functools
import itertools
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import formats, sandbox
from harness.config import Section
from harness.destinations import HTTP, SIGN_IN, Destination
from harness.formats import Entry
from harness.server import Reply, Request, Server


class Upload:
    """One request that carries records, and what became of it."""

    def __init__(self, request: Request, destination: Destination) -> None:
        self.request = request
        self.time = time.monotonic()
        self.size = len(request.body)
        self.too_large = False
        self.stored: list[Entry] = []
        self._decode = destination.decode

    @property
    def as_sent(self) -> Request:
        """The request, less the current time that logdna puts in its path."""
        return dataclasses.replace(self.request, path=re.sub(r"now=\d+", "", self.request.path))

    @property
    def raw_size(self) -> int:
        return len(formats.inflate(self.request))

    @functools.cached_property
    def entries(self) -> list[Entry]:
        return self._decode(formats.inflate(self.request))

    @property
    def ids(self) -> list[int]:
        return [entry.record["id"] for entry in self.entries]


Script = Callable[[Upload], Reply | None]
"""Sees each upload within the limit. With a reply, only what it put in `stored` is stored."""


def on_request(number: int, reply: Reply) -> Script:
    """Answers the request with this number, counted from 1 among those within the limit."""
    count = itertools.count(1)
    return lambda _: reply if next(count) == number else None


def every(period: int, reply: Reply) -> Script:
    count = itertools.count(1)
    return lambda _: reply if next(count) % period == 0 else None


class Endpoint:
    """`limit` is on wire bytes. It, `script` and `latency` may be changed at any time."""

    def __init__(
        self,
        destination: Destination,
        folder: Path,
        *,
        limit: int | None = None,
        script: Script | None = None,
        screen: Callable[[Request], Reply | None] | None = None,
        latency: float = 0,
        forgets_after: float | None = None,
    ) -> None:
        self.latency = latency
        self.most_at_once = 0
        self._at_once = 0
        self.destination, self.limit, self.script = destination, limit, script
        self.uploads: list[Upload] = []
        self._folder = folder
        self._lock = threading.Lock()
        protocol = "h2" if destination.http2 else "http/1.1"
        tls = sandbox.server_tls(protocol) if destination.tls else None
        self.server = Server(
            self._handle, port=destination.port, tls=tls, screen=screen, forgets_after=forgets_after
        )

    def output(self, **keys: object) -> Section:
        """The output section that sends here."""
        return {**self.destination.output(self.server.port, self._folder), **keys}

    @property
    def accepted(self) -> list[Upload]:
        return [upload for upload in self.uploads if upload.stored]

    @property
    def refused(self) -> list[Upload]:
        return [upload for upload in self.uploads if upload.too_large]

    @property
    def entries(self) -> list[Entry]:
        return [entry for upload in self.uploads for entry in upload.stored]

    @property
    def ids(self) -> list[int]:
        return [entry.record["id"] for entry in self.entries]

    def take(self) -> list[Upload]:
        """Returns the uploads so far and forgets them."""
        with self._lock:
            taken, self.uploads = self.uploads, []
        return taken

    def _handle(self, request: Request) -> Reply:
        for ending, reply in SIGN_IN.items():
            if request.path.endswith(ending):
                return reply
        upload = Upload(request, self.destination)
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
            try:
                reply = self._judge(upload)
            finally:
                self.uploads.append(upload)
        time.sleep(max(0, upload.time + self.latency - time.monotonic()))
        with self._lock:
            self._at_once -= 1
        return reply

    def _judge(self, upload: Upload) -> Reply:
        limit, script = self.limit, self.script
        if limit is not None and upload.size > limit:
            upload.too_large = True
            return self.destination.too_large(upload.size, limit)
        if script and (reply := script(upload)):
            return reply
        assert upload.entries, "a request holds no record"
        upload.stored = upload.entries
        return self.destination.acceptance(len(upload.stored))


class Endpoints:
    """Starts endpoints for one test."""

    def __init__(self, folder: Path, cleanup: contextlib.ExitStack) -> None:
        self._folder, self._cleanup = folder, cleanup

    def __call__(self, destination: Destination = HTTP, **options: Any) -> Endpoint:
        """Takes the options of `Endpoint`."""
        endpoint = Endpoint(destination, self._folder, **options)
        self._cleanup.callback(self._finish, endpoint)
        return endpoint

    @staticmethod
    def _finish(endpoint: Endpoint) -> None:
        sizes = [f"{each.size}:{len(each.stored)}" for each in endpoint.uploads]
        print(f"--- the first of {len(sizes)} uploads, as bytes:records stored\n", *sizes[:100])
        endpoint.server.close()
