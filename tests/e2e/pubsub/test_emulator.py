"""Both plugins against Google's emulator and Google's own client."""

import contextlib
import random
import struct
import time

import msgpack
import pytest

from harness.fluent_bit import Launcher
from harness.records import Record, assert_exactly_once, records
from pubsub.destination import Destination
from pubsub.emulator import Emulator
from pubsub.sink import Event, Sink
from pubsub.wire import ZLIB, Message, batch, plain

pytestmark = pytest.mark.filterwarnings("ignore:The return_immediately flag is deprecated")

CHUNK = 10_000


def event(number: int) -> Event:
    time = f"{1_700_000_000 + number}.{number * 997:09}"
    return Event(f"app.{number // CHUNK % 7}", time, {"id": number, "log": f'é "{number}"\x1e'})


def packed(each: Event) -> bytes:
    time = msgpack.ExtType(0, struct.pack(">II", *map(int, each.time.split("."))))
    return msgpack.packb([[time, {}], each.body])


@pytest.mark.parametrize("count", [20_000, pytest.param(1_000_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("compress", [False, True], ids=["plain", "compressed"])
def test_googles_client_and_a_second_fluent_bit_each_read_every_record_once(
    fluent_bit: Launcher, emulator: Emulator, sink: Sink, count: int, compress: bool
) -> None:
    topic = emulator.topic()
    emulator.subscribe(topic, f"{topic}-python")
    writing = emulator.output(
        topic, compress_batches=compress, tag_attribute="tag", time_key="time"
    )
    writer = fluent_bit(writing, env=emulator.env)
    reading = emulator.input(topic, tag_attribute="tag")
    reader = fluent_bit(sink.output, inputs=[reading], env=emulator.env)

    # The emulator slows down with its backlog, so the readers keep up as the records go in.
    ids: list[int] = []
    step = min(count, 5 * CHUNK)
    for start in range(0, count, step):
        for first in range(start, start + step, CHUNK):
            events = [event(number) for number in range(first, first + CHUNK)]
            writer.send(b"".join(map(packed, events)), tag=events[0].tag)
        writer.settle(start + step, timeout=300)
        for message in emulator.drain(f"{topic}-python"):
            assert ("compression_algorithm" in message.attributes) == compress
            assert all(line.endswith(b"}\n") for line in message.lines())
            for record in message.records():
                tag, at, body = event(record["id"])
                assert (message.attributes["tag"], record) == (tag, {**body, "time": float(at)})
                ids.append(record["id"])
    assert_exactly_once(ids, range(count))

    reader.settle(count, timeout=300)
    assert writer.complaints() == reader.complaints() == []
    reader.stop()
    assert all(each == event(each.body["id"]) for each in sink.events())
    assert_exactly_once((each.body["id"] for each in sink.events()), range(count))


def test_messages_from_googles_client_are_read(
    fluent_bit: Launcher, emulator: Emulator, sink: Sink
) -> None:
    topic = emulator.topic()
    sent: list[Record] = [{**each, "more": {"é😀": [1.5, None, True]}} for each in records(6_000)]
    batches = [batch(sent[first : first + 1_000]) for first in range(1_000, 6_000, 1_000)]
    emulator.publish(topic, [*batches[:2], *map(plain, sent[:1_000]), *batches[2:]])
    fluent_bit(sink.output, inputs=[emulator.input(topic)], env=emulator.env).settle(6_000)
    assert sorted((each.body for each in sink.events()), key=lambda body: body["id"]) == sent


@pytest.mark.parametrize("kills", [5, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("when", ["delivered", "buffered"])
def test_killing_the_reader_loses_nothing(
    fluent_bit: Launcher, emulator: Emulator, sink: Sink, kills: int, when: str
) -> None:
    topic, rng, count = emulator.topic(deadline=10), random.Random(kills), 0
    reader = fluent_bit.prepare(
        sink.output,
        inputs=[emulator.input(topic, max_messages=5, acknowledge_when=when)],
        filesystem=when == "buffered",
        service={"flush": 0.3},
        env=emulator.env,
    )
    interrupted = 0
    for _ in range(kills):
        firsts = range(count, count + 20_000, 20)
        emulator.publish(topic, (batch(records(20, first=first)) for first in firsts))
        count += 20_000
        reader.start()
        time.sleep(rng.uniform(0.05, 0.7))
        reader.kill()
        interrupted += len(set(sink.ids())) < count
    assert interrupted, "every kill came after the last record"

    reader.start()
    reader.wait_until(lambda: len(set(sink.ids())) >= count, "every record", timeout=120)
    assert set(sink.ids()) == set(range(count))


def test_an_outage_of_the_destination_loses_nothing_and_only_bad_batches_stay(
    fluent_bit: Launcher, emulator: Emulator, cleanup: contextlib.ExitStack
) -> None:
    topic, down = emulator.topic(deadline=10), Destination(cleanup, 503)
    odd = batch([*records(999, first=3_000), {"id": 3_999, "v": float("nan"), "time": 0.023}])
    emulator.publish(topic, [*map(plain, records(3_000)), odd, Message(b"corrupt", ZLIB)])
    inputs = [emulator.input(topic, parse_error_action="warning")]
    reader = fluent_bit(down.output(), inputs=inputs, env=emulator.env, service={"grace": 5})
    time.sleep(16)
    down.status = 200
    reader.wait_until(lambda: len(down.ids) >= 4_000, "every record")
    unreadable = "cannot read message .*, left unacknowledged"
    seen = len(reader.log_lines(unreadable))
    reader.wait_until(lambda: len(reader.log_lines(unreadable)) > seen, "the batch to come again")
    reader.stop()
    assert_exactly_once(down.ids, range(4_000))
