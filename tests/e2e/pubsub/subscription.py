"""The stand-in's subscription: leases that expire, and an ack id for each delivery."""

import base64
import itertools
import json
import threading
import time
from collections import deque
from collections.abc import Iterable

from pubsub.wire import Message

ACK_DEADLINE = 10
_LONGEST_WAIT = 60
_LARGEST_REPLY = 10_000_000


def number_of(ack_id: str) -> int:
    return int(ack_id.partition("-")[0])


class Subscription:
    """Messages are numbered in the order in which they are offered."""

    def __init__(self) -> None:
        self.unacknowledged: dict[int, Message] = {}
        self.deliveries: list[int] = []
        self.releases: list[int] = []
        self.most_leased = 0
        self.largest_pull = 1000
        """The service gives no more, however many are asked for."""
        self._encoded: dict[int, str] = {}
        self._ready: deque[int] = deque()
        self._deadlines: dict[int, float] = {}
        self._next_expiry = 0.0
        self._numbers = itertools.count()
        self._lock = threading.Condition()

    def offer(self, messages: Iterable[Message]) -> None:
        numbered = {next(self._numbers): each for each in messages}
        for number, message in numbered.items():
            self._encoded[number] = json.dumps(
                {
                    "data": base64.b64encode(message.data).decode(),
                    "attributes": message.attributes,
                    "messageId": str(number),
                    "publishTime": "2023-11-14T22:13:20.500Z",
                }
            )
        with self._lock:
            self.unacknowledged.update(numbered)
            self._ready.extend(numbered)
            self._lock.notify_all()

    def leased(self) -> list[int]:
        """The messages that a reader holds."""
        with self._lock:
            return [n for n, deadline in self._deadlines.items() if deadline > time.monotonic()]

    def pull(self, most: int, wait: bool) -> bytes:
        end = time.monotonic() + (_LONGEST_WAIT if wait else 0)
        received: list[str] = []
        with self._lock:
            while not self._any_ready() and time.monotonic() < end:
                self._lock.wait(0.2)
            size, deadline = 0, time.monotonic() + ACK_DEADLINE
            most = min(most, self.largest_pull)
            while self._ready and len(received) < most and size < _LARGEST_REPLY:
                number = self._ready.popleft()
                if number in self.unacknowledged:
                    self._deadlines[number] = deadline
                    self.deliveries.append(number)
                    size += len(self._encoded[number])
                    ack_id = f"{number}-{len(self.deliveries):0180}"  # As long as the service's.
                    received.append(f'{{"ackId":"{ack_id}","message":{self._encoded[number]}}}')
            self.most_leased = max(self.most_leased, len(self._deadlines))
        return f'{{"receivedMessages":[{",".join(received)}]}}'.encode() if received else b"{}"

    def _any_ready(self) -> bool:
        if (now := time.monotonic()) > self._next_expiry:
            self._next_expiry = now + 0.5
            for number in [n for n, deadline in self._deadlines.items() if deadline <= now]:
                del self._deadlines[number]
                self._ready.append(number)
        return bool(self._ready)

    def acknowledge(self, ack_ids: Iterable[str]) -> None:
        with self._lock:
            for number in map(number_of, ack_ids):
                for table in (self.unacknowledged, self._encoded, self._deadlines):
                    table.pop(number, None)

    def set_deadline(self, ack_ids: Iterable[str], seconds: int) -> None:
        with self._lock:
            for number in filter(self._deadlines.__contains__, map(number_of, ack_ids)):
                if seconds:
                    self._deadlines[number] = time.monotonic() + seconds
                else:
                    del self._deadlines[number]
                    self._ready.append(number)
                    self.releases.append(number)
            self._lock.notify_all()
