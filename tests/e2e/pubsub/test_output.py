"""The output against a server that enforces the service's limits."""

import base64
import itertools
import json
import random
import time
from typing import Any

import pytest

from harness.fluent_bit import Launcher
from harness.records import assert_exactly_once, chunk, group, record, records
from harness.server import RESET, Reply, Request
from pubsub.service import Service, error, on_calls

PREFIX = "fluentd_output_gcloud_pubsub"
IN_ORDER = {"split_max_in_flight": 1}
both_formats = pytest.mark.parametrize("compress", [False, True], ids=["plain", "compressed"])


def ids_in(request: Request) -> set[int]:
    messages = json.loads(request.body)["messages"]
    return {json.loads(base64.b64decode(each["data"]))["id"] for each in messages}


@both_formats
def test_the_defaults_draw_no_refusal(
    fluent_bit: Launcher, service: Service, compress: bool
) -> None:
    noise = base64.b85encode(random.Random(0).randbytes(3_190_000)).decode()
    batch = records(5_000) + records(1_500, 15_000, first=5_000)
    batch += [{"id": 6_500 + n, "log": noise} for n in range(5)] + records(5, 2_440_000, 6_505)
    shipper = fluent_bit(service.output(compress_batches=compress, **IN_ORDER))
    shipper.send(chunk(batch))
    shipper.settle(len(batch))
    assert service.refusals == shipper.complaints() == []
    assert [each for message in service.topics["logs"] for each in message.records()] == batch
    assert max(message.size for message in service.topics["logs"]) <= 4_000_000


@both_formats
def test_a_lower_limit_is_found(fluent_bit: Launcher, service: Service, compress: bool) -> None:
    service.max_body = 30_000
    shipper = fluent_bit(service.output(compress_batches=compress, **IN_ORDER))
    shipper.send(group(records(10_000), resource=0) + chunk(records(10_000, first=10_000)))
    metrics = shipper.settle(20_000)
    assert service.ids() == list(range(20_000))
    assert 1 <= len(service.refusals) <= 5
    assert metrics.output("split_requests_total", outcome="too_large") == len(service.refusals)
    assert not shipper.log_lines("cannot publish")


@both_formats
@pytest.mark.parametrize("fault", [error(503, "UNAVAILABLE"), error(429), RESET], ids=str)
def test_a_fault_in_mid_chunk_loses_and_repeats_nothing(
    fluent_bit: Launcher, service: Service, compress: bool, fault: Reply
) -> None:
    service.script = on_calls("publish", [3, 6], fault)
    shipper = fluent_bit(service.output(compress_batches=compress, **IN_ORDER))
    shipper.send(chunk(records(8_000)))
    metrics = shipper.settle(8_000)
    assert_exactly_once(service.ids(), range(8_000))
    assert metrics.total(f"{PREFIX}_messages_published_per_batch_sum") == 8_000


@both_formats
def test_an_oversized_record_costs_only_itself(
    fluent_bit: Launcher, service: Service, compress: bool
) -> None:
    batch = records(3_000)
    batch[0], batch[1_500] = record(0, 4_000_000), record(1_500, 12_000_000)
    shipper = fluent_bit(service.output(compress_batches=compress, **IN_ORDER))
    shipper.send(chunk(batch))
    metrics = shipper.settle(3_000)
    assert_exactly_once(service.ids(), set(range(3_000)) - {0, 1_500})
    assert metrics.output("dropped_records_total") == 2
    assert metrics.output("split_oversized_records_total") == 2
    assert service.count("publish") == 4 and not service.refusals
    assert shipper.log_lines(r"oversized record dropped: size=4000\d+ limit=4000000 ")


def test_an_oversized_record_can_be_truncated(fluent_bit: Launcher, service: Service) -> None:
    output = service.output(max_message_size="10K", split_truncate_oversized_record="on")
    shipper = fluent_bit(output)
    shipper.send(chunk([record(0), record(1, 50_000), record(2)]))
    shipper.settle(3)
    message = service.topics["logs"][1]
    assert service.ids() == [0, 1, 2]
    assert message.records()[0]["split_truncated"] and 9_800 <= message.size <= 10_000


def test_records_go_to_their_own_topics_and_bad_names_cost_only_themselves(
    fluent_bit: Launcher, service: Service
) -> None:
    names: list[Any] = ["shop", "a%2Fb", "../../x", "shop:publish?", "secret name", None, "x" * 300]
    batch = [{"id": n, "app": names[n % 7]} for n in range(7_000)]
    shipper = fluent_bit(service.output(topic="$TAG[0].$app", autocreate_topic=True, **IN_ORDER))
    shipper.send(chunk(batch), tag="web.access")
    metrics = shipper.settle(7_000)
    assert service.topics.keys() == {"logs", "web.shop", "web.a%2Fb"}
    assert service.ids("web.shop") == list(range(0, 7_000, 7))
    assert service.ids("web.a%2Fb") == list(range(1, 7_000, 7))
    assert metrics.output("dropped_records_total") == 5_000
    assert {s.labels["topic"] for s in metrics.samples if "topic" in s.labels} == {"$TAG[0].$app"}
    assert shipper.log_lines("no valid name") and "secret" not in shipper.log


def test_a_missing_topic_holds_up_no_other(fluent_bit: Launcher, service: Service) -> None:
    shipper = fluent_bit(service.output(topic="$to", retry_limit="no_limits"))
    shipper.send(chunk({"id": n, "to": ["late", "logs"][n % 2]} for n in range(10)))
    shipper.wait_until(service.ids, "the records of the topic that exists")
    service.topics["late"] = []
    shipper.settle(10)
    assert (service.ids("late"), service.ids()) == ([0, 2, 4, 6, 8], [1, 3, 5, 7, 9])
    assert shipper.log_lines(r"cannot publish to \$to: HTTP 404 NOT_FOUND")


def test_a_record_that_draws_an_unexplained_400_costs_only_itself(
    fluent_bit: Launcher, service: Service
) -> None:
    def refuse(verb: str, request: Request) -> Reply | None:
        return error(400, "INVALID_ARGUMENT", "Invalid value") if 1_500 in ids_in(request) else None

    service.script = refuse
    shipper = fluent_bit(service.output())
    shipper.send(chunk(records(3_000)))
    assert shipper.settle(3_000).output("dropped_records_total") == 1
    assert_exactly_once(service.ids(), set(range(3_000)) - {1_500})


def test_a_record_that_the_schema_refuses_costs_only_itself(
    fluent_bit: Launcher, service: Service
) -> None:
    invalid, calls = {0, 1_500, 1_501}, itertools.count(1)
    why = "Invalid data in message: Message failed schema validation."

    def validate(verb: str, request: Request) -> Reply | None:
        if next(calls) == 30:
            return error(503)
        refused = invalid & ids_in(request)
        return error(400, "INVALID_ARGUMENT", why) if refused else None

    service.script = validate
    shipper = fluent_bit(service.output(**IN_ORDER))
    shipper.send(chunk(records(3_000)))
    metrics = shipper.settle(3_000)
    assert service.ids() == [number for number in range(3_000) if number not in invalid]
    assert metrics.output("dropped_records_total") == 3
    assert metrics.output("split_requests_total", outcome="invalid") > 3
    assert len(shipper.log_lines(r"refused \d record\(s\) as invalid")) == 2


def test_no_attribute_field_fails_a_request_or_is_lost(
    fluent_bit: Launcher, service: Service
) -> None:
    values: list[Any] = ["info", 7, "é" * 513, {"a": 1}, None]
    shipper = fluent_bit(service.output(attribute_keys=["level", "region"], tag_attribute="tag"))
    shipper.send(chunk([{"level": value} for value in values] + [{}]))
    shipper.settle(6)
    assert [(m.attributes.get("level"), *m.records()) for m in service.topics["logs"]] == [
        ("info", {}),
        ("7", {}),
        *((None, {"level": value}) for value in values[2:]),
        (None, {}),
    ]
    assert all(message.attributes["tag"] == "test" for message in service.topics["logs"])


def test_each_ordering_key_keeps_its_order_across_chunks(
    fluent_bit: Launcher, service: Service
) -> None:
    delays = itertools.chain([1.0], itertools.repeat(0))

    def slow_at_first(verb: str, request: Request) -> None:
        time.sleep(next(delays))

    service.script = slow_at_first
    shipper = fluent_bit(service.output(ordering_key="$user"))
    for first in range(0, 300, 100):
        shipper.send(chunk({"id": n, "user": f"u{n % 2}"} for n in range(first, first + 100)))
        time.sleep(0.2)
    shipper.settle(300)
    for user in range(2):
        own = [m for m in service.topics["logs"] if m.ordering_key == f"u{user}"]
        assert [message.records()[0]["id"] for message in own] == list(range(user, 300, 2))


def test_the_metrics_are_the_fluentd_plugins(fluent_bit: Launcher, service: Service) -> None:
    shipper = fluent_bit(service.output(compress_batches=True, metric_prefix="own"))
    shipper.send(chunk(records(1_200)))
    metrics = shipper.settle(1_200)
    messages = service.topics["logs"]
    ratios = [1 - len(m.data) / len(b"\x1e".join(m.lines())) for m in messages]
    labels = {"topic": "logs", "algorithm": "zlib"}
    assert metrics.total("own_compression_enabled", topic="logs") == 1
    assert metrics.total("own_messages_published_per_batch_bucket", le="250.0") == 1
    assert metrics.total("own_messages_published_per_batch_bucket", le="1000.0") == 2
    assert metrics.total("own_messages_published_bytes_sum") == sum(
        len(line) for message in messages for line in message.lines()
    )
    assert metrics.total("own_messages_compression_duration_seconds_count", **labels) == 2
    assert metrics.total(
        "own_messages_compressed_size_per_original_size_ratio_sum", **labels
    ) == pytest.approx(sum(ratios))


def test_the_deepest_record_fits_the_smallest_stack(
    fluent_bit: Launcher, service: Service, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("FLUENT_BIT_STACK_SIZE", "24576")
    deep: dict[str, Any] = {}
    for _ in range(61):
        deep = {"inner": deep}
    shipper = fluent_bit(service.output(compress_batches=True, compression_level=9))
    shipper.send(chunk([deep] * 2_000))
    shipper.settle(2_000)
    assert service.topics["logs"][1].records() == [deep] * 1_000


def test_with_splitting_off_the_plugins_own_limits_still_hold(
    fluent_bit: Launcher, service: Service
) -> None:
    shipper = fluent_bit(service.output(split_on_payload_too_large="off"))
    shipper.send(chunk(records(2_500)))
    shipper.settle(2_500)
    assert service.ids() == list(range(2_500)) and not service.refusals


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"compress_batches": True, "attribute_keys": "a"}, "cannot be used with"),
        ({"topic": "logs/$TAG"}, "'topic' cannot be"),
        ({"topic": "logs-${tag}"}, "write 'topic logs-$TAG'"),
        ({"max_messages": "many"}, "'max_messages' must be"),
        ({"split_max_depth": "deep"}, "split_max_depth"),
        ({"host": "127.0.0.1"}, "set 'endpoint'"),
        ({"endpoint": "https://localhost", "tls": "off"}, "'tls' cannot be off"),
    ],
)
def test_bad_keys_stop_start_up(
    fluent_bit: Launcher, service: Service, keys: dict[str, Any], cause: str
) -> None:
    assert cause in fluent_bit.refusal(service.output(**keys))


def test_values_pasted_from_fluentd_into_the_classic_syntax(
    fluent_bit: Launcher, service: Service
) -> None:
    log = fluent_bit.refusal(service.output(topic="logs-${tag}"), syntax="classic")
    assert "write 'topic logs-$TAG'" in log
    output = service.output(topic="${TOPIC}", attribute_keys='"a,b"')
    shipper = fluent_bit(output, syntax="classic", env={"TOPIC": "logs"})
    shipper.send(chunk([{"a": "1", "b": "2"}]))
    shipper.settle(1)
    assert service.topics["logs"][0].attributes == {"a": "1", "b": "2"}
