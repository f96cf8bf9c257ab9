"""The input against a server that keeps deadlines and can fail."""

import itertools
import json
import shutil
import threading
import time
import urllib.request
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from harness import sandbox
from harness.fluent_bit import FluentBit, Launcher
from harness.nginx import nginx
from harness.records import assert_exactly_once, chunk, records
from harness.server import RESET, Request
from pubsub.process import peak_memory
from pubsub.service import Service, error, on_calls
from pubsub.sink import Event, Sink
from pubsub.subscription import ACK_DEADLINE
from pubsub.wire import ZLIB, Message, batch, plain

PREFIX = "fluentd_input_gcloud_pubsub"
PUBLISHED = "1700000000.500000000"


def test_tags_times_and_attributes(fluent_bit: Launcher, service: Service, sink: Sink) -> None:
    messages = [
        plain({"id": 0, "tag": "own", "time": "1600000000.123456789"}, level="info"),
        batch([{"id": 1}, {"id": 2, "time": "noon"}]),
        plain({"id": 3}, source="attribute"),
    ]
    service.offer(messages)
    keys = {"tag_key": "tag", "tag_attribute": "source", "attribute_keys": "level", "topic": "logs"}
    reader = fluent_bit(sink.output, inputs=[service.input(**keys)])
    metrics = reader.settle(4)
    assert sorted(sink.events(), key=lambda event: event.body["id"]) == [
        Event("own", "1600000000.123456789", {"id": 0, "level": "info"}),
        Event("pubsub", PUBLISHED, {"id": 1}),
        Event("pubsub", PUBLISHED, {"id": 2, "time": "noon"}),
        Event("attribute", PUBLISHED, {"id": 3}),
    ]
    assert metrics.total(f"{PREFIX}_messages_pulled_sum", subscription="reader") == 3
    assert metrics.total(f"{PREFIX}_messages_pulled_bytes_sum") == sum(m.size for m in messages)
    reader.wait_until(lambda: not service.unacknowledged, "the acknowledgements")
    assert not reader.complaints()


def test_a_tag_that_no_output_matches_holds_nothing_up(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    service.offer([batch({"id": n, "tag": ["kept", "other"][n % 2]} for n in range(4))])
    reader = fluent_bit({**sink.output, "match": "kept"}, inputs=[service.input(tag_key="tag")])
    reader.wait_until(lambda: not service.unacknowledged, "the acknowledgement")
    assert (sink.ids(), service.deliveries) == ([0, 2], [0])


def test_a_fluent_bit_parser(
    fluent_bit: Launcher, service: Service, sink: Sink, tmp_path: Path
) -> None:
    parsers = tmp_path / "parsers.conf"
    parsers.write_text(
        "[PARSER]\n  Name words\n  Format regex\n  Regex ^(?<at>\\d+) (?<word>\\w+)$\n"
        "  Time_Key at\n  Time_Format %Y%m%d\n"
    )
    service.offer(
        [Message(b"no match"), Message(zlib.compress(b"19700102 a\n\x1e19700103 b"), ZLIB)]
    )
    inputs = [service.input(parser="words")]
    reader = fluent_bit(sink.output, inputs=inputs, service={"parsers_file": str(parsers)})
    reader.wait_until(lambda: service.unacknowledged.keys() == {0}, "the acknowledgement")
    assert list(sink.events()) == [
        Event("pubsub", "86400.000000000", {"word": "a"}),
        Event("pubsub", "172800.000000000", {"word": "b"}),
    ]


@pytest.mark.parametrize("action", ["exception", "warning"])
def test_a_bad_message_affects_only_itself(
    fluent_bit: Launcher, service: Service, action: str
) -> None:
    def nested(levels: int) -> bytes:
        return b'{"a":' * levels + b"1" + b"}" * levels

    packer = zlib.compressobj(1)
    bomb = b"".join(packer.compress(b" " * 1_000_000) for _ in range(1_000)) + packer.flush()
    bad = [
        Message(b"secret"),
        Message(batch(records(100)).data[:-9], ZLIB),
        Message(b"{}", {"compression_algorithm": "zstd"}),
        Message(bomb, ZLIB),
        Message(nested(1_000)),
    ]
    good = [plain({"id": n}) for n in range(len(bad))]
    service.offer([*itertools.chain(*zip(bad, good, strict=True)), Message(nested(100)), good[0]])
    reader = fluent_bit(service.output(), inputs=[service.input(parse_error_action=action)])
    metrics = reader.settle(7)
    relayed = [record.get("id") for each in service.topics["logs"] for record in each.records()]
    assert Counter(relayed) == Counter([0, 1, 2, 3, 4, None, 0])
    kept = bad if action == "exception" else bad[1:4]
    reader.wait_until(lambda: list(service.unacknowledged.values()) == kept, "acknowledgements")
    assert metrics.total(f"{PREFIX}_pull_errors_total", retryable="false") == len(bad)
    assert len(reader.log_lines("cannot read message")) == len(bad) and "secret" not in reader.log
    assert peak_memory(reader) < 200e6


def blocked_relay(fluent_bit: Launcher, service: Service) -> FluentBit:
    """Reads 200 batches into a buffer that cannot drain until the topic `late` exists."""
    service.offer(batch(records(1_000, first=n * 1_000)) for n in range(200))
    output = service.output(topic="late", compress_batches=True, retry_limit="no_limits")
    relay = fluent_bit(output, inputs=[service.input(mem_buf_limit="1M", max_messages=30)])
    relay.wait_until(lambda: "paused" in relay.log and service.count("publish"), "the pause")
    return relay


def test_back_pressure_pauses_pulling_and_extends_deadlines(
    fluent_bit: Launcher, service: Service
) -> None:
    relay = blocked_relay(fluent_bit, service)
    time.sleep(1)
    pulls = service.count("pull")
    time.sleep(ACK_DEADLINE)
    taken = relay.metrics().total("fluentbit_input_records_total")
    assert len(service.unacknowledged) == 200 and taken < 20_000
    assert service.count("pull") == pulls
    assert set(service.leased()) == set(service.deliveries) & service.unacknowledged.keys() != set()

    service.topics["late"] = []
    relay.settle(200_000)
    assert_exactly_once(service.ids("late"), range(200_000))
    assert_exactly_once(service.deliveries, range(200))


def test_shutdown_releases_what_was_not_delivered(fluent_bit: Launcher, service: Service) -> None:
    relay = blocked_relay(fluent_bit, service)
    assert service.leased()
    relay.stop()
    assert not service.leased() and len(service.unacknowledged) == 200


def test_blocking_pulls_hold_up_neither_the_engine_nor_a_reload_nor_shutdown(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    waiting = service.input(pull_threads=4)
    reader = fluent_bit(sink.output, more_inputs=[waiting])
    reader.wait_until(lambda: service.count("pull") == 4, "four pulls in flight")
    reader.send(chunk(records(1)))
    service.offer([plain({"id": 1})])
    reader.settle(2, timeout=20)
    assert service.count("pull") == 5
    reader.reload()
    reader.wait_until(lambda: service.count("pull") == 9, "four new pulls")
    reader.stop(timeout=20)
    assert sorted(sink.ids()) == [0, 1] and not reader.log_lines(r"\[error\]")


def test_acknowledgements_stay_under_the_size_limit(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    service.offer(plain({"id": n}) for n in range(20_000))
    reader = fluent_bit(sink.output, inputs=[service.input(max_messages=5_000, pull_threads=2)])
    reader.settle(20_000)
    reader.wait_until(lambda: not service.unacknowledged, "every acknowledgement")
    assert_exactly_once(sink.ids(), range(20_000))
    assert not service.refusals


@pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not installed")
def test_a_large_reply_in_chunked_encoding_as_google_sends_it(
    fluent_bit: Launcher, service: Service, sink: Sink, tmp_path: Path
) -> None:
    sent = records(300, 100_000)
    service.offer(map(plain, sent))
    # A filter that may change the body makes nginx drop its length.
    rechunk = f"location / {{ proxy_pass {service.url}; sub_filter_types *; sub_filter @ @; }}"
    with nginx(tmp_path / "nginx", rechunk) as port:
        url = f"http://127.0.0.1:{port}"
        idle = b'{"maxMessages": 0, "returnImmediately": true}'
        with urllib.request.urlopen(
            f"{url}/v1/projects/p/subscriptions/reader:pull", idle
        ) as reply:
            assert reply.headers["Transfer-Encoding"] == "chunked"
        reader = fluent_bit(sink.output, inputs=[service.input(endpoint=url)])
        reader.settle(len(sent))
        reader.stop()
    assert sorted((each.body for each in sink.events()), key=lambda body: body["id"]) == sent
    assert not reader.complaints()


def test_connections_are_kept(fluent_bit: Launcher, service: Service, sink: Sink) -> None:
    # The server has a thread for each connection.
    threads: set[threading.Thread] = set()
    service.script = lambda verb, request: threads.add(threading.current_thread())
    service.offer(plain({"id": n}) for n in range(2_000))
    inputs = [service.input(max_messages=100, max_outstanding_messages=100)]
    fluent_bit(sink.output, inputs=inputs).settle(2_000)
    assert len(threads) == 2


def test_errors_back_off_and_are_counted(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    pulls = iter([error(503), RESET, error(403, "PERMISSION_DENIED"), error(429)])
    acknowledgements = on_calls("acknowledge", [1], error(500))

    def script(verb: str, request: Request) -> Any:
        return next(pulls, None) if verb == "pull" else acknowledgements(verb, request)

    service.script = script
    service.offer([plain({"id": 0})])
    reader = fluent_bit(sink.output, inputs=[service.input()])
    reader.wait_until(lambda: not service.unacknowledged, "the second acknowledgement")
    errors = f"{PREFIX}_pull_errors_total"
    reader.wait_until(lambda: reader.metrics().total(errors) == 5, "the metrics")
    metrics = reader.metrics()
    starts = [at for at, verb in service.calls if verb == "pull"][:5]
    for attempt, (before, after) in enumerate(itertools.pairwise(starts)):
        assert after - before >= 0.25 * 2**attempt
    assert metrics.total(f"{PREFIX}_pull_errors_total", retryable="true") == 4
    assert metrics.total(f"{PREFIX}_pull_errors_total", retryable="false") == 1
    assert service.deliveries == [0]


def test_the_rpc_stops_and_starts_pulling(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    port = sandbox.free_port()

    def ask(command: str, host: str = "127.0.0.1") -> Any:
        url = f"http://{host}:{port}/api/in_gcloud_pubsub/pull/{command}"
        with urllib.request.urlopen(url, timeout=20) as reply:
            return json.load(reply)

    reader = fluent_bit(sink.output, inputs=[service.input(enable_rpc=True, rpc_port=port)])
    assert ask("stop") == {"ok": True}
    assert ask("status") == {"ok": True, "status": "stopped"}
    service.offer([plain({"id": 0})])
    time.sleep(1)
    assert not sink.ids() and not service.leased()
    assert ask("start") == {"ok": True}
    reader.settle(1)
    reader.reload()
    assert ask("status") == {"ok": True, "status": "started"}
    with pytest.raises(OSError, match="refused"):
        ask("status", host="127.0.0.2")


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"tag": None}, "'tag' is required"),
        ({"subscription": None}, "'subscription' is required"),
        ({"threaded": True}, "'threaded' cannot be used"),
        ({"parser": "none"}, "there is no parser 'none'"),
        ({"pull_interval": "soon"}, "'pull_interval' must be"),
    ],
)
def test_bad_keys_stop_start_up(
    fluent_bit: Launcher, service: Service, sink: Sink, keys: dict[str, Any], cause: str
) -> None:
    section = {key: value for key, value in service.input(**keys).items() if value is not None}
    assert cause in fluent_bit.refusal(sink.output, inputs=[section])


def test_a_batch_with_numbers_that_json_lacks_is_read(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    sent = [*records(998), {"id": 998, "v": float("nan")}, {"id": 999, "v": float("-inf")}]
    service.offer([batch(sent)])
    fluent_bit(sink.output, inputs=[service.input()]).settle(1_000)
    assert [each.body.get("v") for each in sink.events()] == [None] * 998 + ["NaN", "-Infinity"]


def test_a_time_past_2038_is_kept_as_the_host_can(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    service.offer([plain({"time": 2_208_988_800})])
    fluent_bit(sink.output, inputs=[service.input()]).settle(1)
    as_time = Event("pubsub", "2208988800.000000000", {})
    as_field = Event("pubsub", PUBLISHED, {"time": 2_208_988_800})
    assert list(sink.events()) == [as_time if fluent_bit.version >= (5, 1) else as_field]


def test_a_duration_named_time_passes_both_plugins_unchanged(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    writer = fluent_bit(service.output())
    writer.send(chunk([{"path": "/x", "time": 0.023}]))
    writer.settle(1)
    service.offer(service.topics["logs"])
    fluent_bit(sink.output, inputs=[service.input()]).settle(1)
    assert list(sink.events()) == [Event("pubsub", PUBLISHED, {"path": "/x", "time": 0.023})]


def test_pulls_grow_with_a_backlog_and_an_idle_subscription_costs_none(
    fluent_bit: Launcher, service: Service, sink: Sink
) -> None:
    reader = fluent_bit(sink.output, inputs=[service.input()])
    time.sleep(3)
    assert [verb for _, verb in service.calls] == ["pull"]

    # Each of these pulls is only answered once all have been made.
    together = threading.Barrier(8, timeout=30)
    numbers = itertools.count()

    def script(verb: str, request: Request) -> None:
        if verb == "pull" and 20 <= next(numbers) < 28:
            together.wait()

    service.script, service.largest_pull = script, 100
    service.offer(plain({"id": n}) for n in range(5_000))
    reader.settle(5_000)
    assert_exactly_once(sink.ids(), range(5_000))
