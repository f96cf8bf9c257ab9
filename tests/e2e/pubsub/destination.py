"""An HTTP destination that can be down, for the reading Fluent Bit."""

import contextlib
import json
import time

from harness.config import Section
from harness.server import Reply, Request, Server


class Destination:
    def __init__(self, cleanup: contextlib.ExitStack, status: int = 200) -> None:
        self.status = status
        self.latency = 0.0
        self.requests = 0
        self.ids: list[int] = []
        self._port = cleanup.enter_context(contextlib.closing(Server(self._take))).port

    def output(self, **keys: object) -> Section:
        where = {"host": "127.0.0.1", "port": self._port}
        return {"name": "http", **where, "format": "json", "log_level": "error", **keys}

    def _take(self, request: Request) -> Reply:
        time.sleep(self.latency)
        self.requests += 1
        if (status := self.status) == 200:
            self.ids.extend([record["id"] for record in json.loads(request.body)])
        return Reply(status)
