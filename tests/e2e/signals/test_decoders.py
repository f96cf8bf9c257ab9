"""The decoders of metrics and traces take and refuse the same keys as stock's."""

import contextlib
import socket

import msgpack
import pytest

from harness import sandbox
from harness.fluent_bit import FluentBit, Launcher
from signals.exports import Export, points, relay, spans

KEY = b"\xa4name"
SPELLINGS = {
    "as it is": (KEY, True),
    "with a wider length": (b"\xd9\x04name", True),
    "cut short": (b"\xa3nam", False),
    "longer": (b"\xa5names", False),
    "with a NUL": (b"\xa5name\0", False),
    "empty": (b"\xa0", False),
    "binary": (b"\xc4\x04name", False),
    "past the end": (b"\xdb\x7f\xff\xff\xffname", False),
}


def forwarded(launch: Launcher, export: Export) -> tuple[bytes, int]:
    """The export's chunk, and the number of its signal."""
    port = sandbox.free_port()
    with socket.create_server(("127.0.0.1", port)) as server:
        server.settimeout(30)
        relay(launch, {"name": "forward", "host": "127.0.0.1", "port": port}, [export])
        with server.accept()[0] as connection, connection.makefile("rb", buffering=0) as stream:
            _, chunk, options = next(msgpack.Unpacker(stream))
    return chunk, options["fluent_signal"]


def is_taken(shipper: FluentBit, chunk: bytes, signal: int) -> bool:
    with socket.create_connection(("127.0.0.1", shipper.input_port), timeout=30) as connection:
        connection.sendall(msgpack.packb(["test", chunk, {"chunk": "1", "fluent_signal": signal}]))
        with contextlib.suppress(ConnectionError):
            return bool(connection.recv(64))
    return False


@pytest.mark.parametrize("export", [points(3), spans(range(3))], ids=["metrics", "traces"])
def test_only_a_whole_key_is_known(fluent_bit: Launcher, stock: Launcher, export: Export) -> None:
    chunk, signal = forwarded(stock, export)
    before, _, after = chunk.rpartition(KEY)
    for launch in (stock, fluent_bit):
        shipper = launch({"name": "null"})
        for name, (key, is_known) in SPELLINGS.items():
            assert is_taken(shipper, before + key + after, signal) == is_known, name
