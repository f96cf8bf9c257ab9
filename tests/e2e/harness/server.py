"""A loopback server for HTTP/1.1 and HTTP/2 that can also misbehave."""

import contextlib
import http.client
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from io import BufferedReader

import h2.config
import h2.connection
import h2.events
import h2.exceptions

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"


@dataclass
class Request:
    method: str
    path: str
    headers: Mapping[str, str]
    """Names are in lower case."""
    body: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    trailers: Mapping[str, str] = field(default_factory=dict)


RESET = Reply(0)
"""No answer: the connection is reset."""


class Server:
    """Answers each request with `handle`, on a thread per connection.

    `screen` sees an HTTP/1.1 request before its body. If it gives a reply, that is sent and the
    connection is reset in mid-upload. Such a server has a narrow receive window, as a distant
    one has; otherwise loopback would swallow the whole upload first.

    `forgets_after` is the seconds after which an idle HTTP/1.1 connection is forgotten, as by a
    load balancer: the client is told nothing, and its next request there is reset.
    """

    def __init__(
        self,
        handle: Callable[[Request], Reply],
        *,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        screen: Callable[[Request], Reply | None] | None = None,
        forgets_after: float | None = None,
    ) -> None:
        self._forgets_after = forgets_after
        self._handle, self._tls, self._screen = handle, tls, screen
        self._faults: list[Exception] = []
        self._listener = socket.socket()
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if screen:
            self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
            self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        self._listener.bind(("127.0.0.1", port))
        self._listener.listen(1024)
        self.port: int = self._listener.getsockname()[1]
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def close(self) -> None:
        """Raises what a handler raised, so that a body it could not decode fails the test."""
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        if self._faults:
            raise self._faults[0]

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError, h2.exceptions.StreamClosedError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._tls:
                connection = self._tls.wrap_socket(connection, server_side=True)
            with connection, connection.makefile("rb") as reader:
                if reader.peek().startswith(_PREFACE):
                    self._serve_http2(connection, reader)
                else:
                    self._serve_http1(connection, reader)
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def _answer(self, request: Request) -> Reply:
        try:
            return self._handle(request)
        except Exception as fault:
            self._faults.append(fault)
            return Reply(400, b"the test server could not handle this request")

    def _serve_http1(self, connection: socket.socket, reader: BufferedReader) -> None:
        used = None
        while line := reader.readline():
            if used and self._forgets_after and time.monotonic() > used + self._forgets_after:
                return
            method, path, _ = line.decode().split(" ")
            headers = http.client.parse_headers(reader)
            request = Request(method, path, {key.lower(): value for key, value in headers.items()})
            early = self._screen(request) if self._screen else None
            if not early:
                length = int(headers.get("content-length", 0))
                request.body = reader.read(length)
                if len(request.body) < length:
                    return
            reply = early or self._answer(request)
            if reply is RESET:
                return
            lines = [
                f"HTTP/1.1 {reply.status} {http.client.responses.get(reply.status, 'Unknown')}",
                f"Content-Length: {len(reply.body)}",
                *(f"{key}: {value}" for key, value in reply.headers.items()),
            ]
            connection.sendall("\r\n".join([*lines, "", ""]).encode() + reply.body)
            if early:
                return
            used = time.monotonic()

    def _serve_http2(self, connection: socket.socket, reader: BufferedReader) -> None:
        peer = h2.connection.H2Connection(
            h2.config.H2Configuration(client_side=False, validate_inbound_headers=False)
        )
        peer.initiate_connection()
        streams: dict[int, tuple[dict[str, str], bytearray]] = {}
        peer.receive_data(reader.read(len(_PREFACE)))
        # A second preface is a protocol error, which `h2` would take for a frame of 5 MB.
        while (data := reader.read1(1 << 20)) and not data.startswith(_PREFACE):
            for event in peer.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    headers = {key.decode(): value.decode() for key, value in event.headers}
                    streams[event.stream_id] = headers, bytearray()
                elif isinstance(event, h2.events.DataReceived):
                    streams[event.stream_id][1].extend(event.data)
                    peer.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    stream = event.stream_id
                    headers, body = streams.pop(stream)
                    request = Request(headers[":method"], headers[":path"], headers, bytes(body))
                    reply = self._answer(request)
                    if reply is RESET:
                        return
                    head = [(":status", str(reply.status)), *reply.headers.items()]
                    peer.send_headers(stream, head, end_stream=not (reply.body or reply.trailers))
                    if reply.body:
                        peer.send_data(stream, reply.body, end_stream=not reply.trailers)
                    if reply.trailers:
                        peer.send_headers(stream, list(reply.trailers.items()), end_stream=True)
            connection.sendall(peer.data_to_send())
