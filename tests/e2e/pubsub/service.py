"""A stand-in for Pub/Sub that enforces the limits which Google's emulator does not."""

import base64
import itertools
import json
import re
import time
import urllib.parse
from collections.abc import Callable, Iterable
from typing import Any

from harness.config import Section
from harness.server import Reply, Request
from pubsub.subscription import Subscription
from pubsub.wire import Message

_PATH = re.compile(r"/v1/projects/([\w-]+)/(?:topics|subscriptions)/([\w.~%-]+)(?::(\w+))?")
_NAME = re.compile(r"(?!goog)[A-Za-z][\w.~+%-]{2,254}", re.ASCII)

Script = Callable[[str, Request], Reply | None]
"""Sees each call by its verb, and may answer in the service's place."""


def error(status: int, code: str = "", message: str = "") -> Reply:
    body = {"error": {"code": status, "message": message, "status": code}}
    return Reply(status, json.dumps(body).encode())


def ok(**body: Any) -> Reply:
    return Reply(200, json.dumps(body).encode())


def on_calls(verb: str, numbers: Iterable[int], reply: Reply) -> Script:
    """Answers these calls of `verb`, counted from 1, with `reply`."""
    count, chosen = itertools.count(1), set(numbers)
    return lambda called, _: reply if called == verb and next(count) in chosen else None


class Service(Subscription):
    """It has the topic `logs`, and one subscription of any name that `offer` fills."""

    def __init__(self) -> None:
        super().__init__()
        self.url = ""
        self.latency = 0.0
        """The seconds of a round trip, of which half pass before a call takes effect."""
        self.max_body = 10_485_760
        self.script: Script = lambda verb, request: None
        self.topics: dict[str, list[Message]] = {"logs": []}
        self.projects: set[str] = set()
        self.calls: list[tuple[float, str]] = []
        self.refusals: list[str] = []

    def output(self, **keys: Any) -> Section:
        return {**self._connection(), "topic": "logs", **keys}

    def input(self, **keys: Any) -> Section:
        reading = {"tag": "pubsub", "subscription": "reader"}
        return {**self._connection(), **reading, **keys}

    def _connection(self) -> Section:
        return {"name": "gcloud_pubsub", "endpoint": self.url, "project": "test-project"}

    def ids(self, topic: str = "logs") -> list[int]:
        return [record["id"] for message in self.topics[topic] for record in message.records()]

    def count(self, verb: str) -> int:
        return sum(called == verb for _, called in self.calls)

    def __call__(self, request: Request) -> Reply:
        time.sleep(self.latency / 2)
        reply = self._answer(request)
        time.sleep(self.latency / 2)
        return reply

    def _answer(self, request: Request) -> Reply:
        path = _PATH.fullmatch(request.path)
        assert path, f"unexpected path {request.path}"
        name, verb = urllib.parse.unquote(path[2]), path[3] or "create"
        assert request.method == ("PUT" if verb == "create" else "POST")
        self.projects.add(path[1])
        self.calls.append((time.monotonic(), verb))
        if reply := self.script(verb, request):
            return reply
        if not _NAME.fullmatch(name):
            return self._refuse("Invalid resource name given")
        limit = self.max_body if verb == "publish" else 524_288
        if len(request.body) > limit:
            return self._refuse(f"Request payload size exceeds the limit: {limit} bytes.")
        body = json.loads(request.body)
        if verb == "publish":
            with self._lock:
                return self._publish(name, body["messages"])
        if verb == "pull":
            return Reply(200, self.pull(body["maxMessages"], wait=not body["returnImmediately"]))
        if verb == "create":
            self.topics.setdefault(name, [])
        elif verb == "acknowledge":
            self.acknowledge(body["ackIds"])
        else:
            self.set_deadline(body["ackIds"], body["ackDeadlineSeconds"])
        return ok()

    def _refuse(self, why: str) -> Reply:
        self.refusals.append(why)
        return error(400, "INVALID_ARGUMENT", why)

    def _publish(self, topic: str, encoded: list[dict[str, Any]]) -> Reply:
        if topic not in self.topics:
            return error(404, "NOT_FOUND", "Resource not found")
        messages = [
            Message(
                base64.b64decode(each["data"], validate=True),
                each.get("attributes", {}),
                each.get("orderingKey", ""),
            )
            for each in encoded
        ]
        pairs = [pair for each in messages for pair in each.attributes.items()]
        faults = {
            "The value for message_count is too large.": len(messages) > 1000,
            "The value for request_size is too large.": sum(m.size for m in messages) > 10_000_000,
            "A message is empty.": not all(m.data or m.attributes for m in messages),
            "Too many attributes.": any(len(m.attributes) > 100 for m in messages),
            "An attribute is too long.": any(
                len(key.encode()) > 256 or len(value.encode()) > 1024 for key, value in pairs
            ),
            "Ordering keys differ.": len({m.ordering_key for m in messages}) != 1,
            "An ordering key is too long.": any(len(m.ordering_key) > 1024 for m in messages),
        }
        for why in filter(faults.get, faults):
            return self._refuse(why)
        self.topics[topic] += messages
        return ok(messageIds=[f"{n:016}" for n in range(len(messages))])
