"""Every configuration in the Pub/Sub page runs, and the page names every key."""

import re
import subprocess
from pathlib import Path

import pytest

from harness.fluent_bit import Launcher
from harness.records import chunk
from pubsub.identity import Google
from pubsub.sink import Event, Sink
from test_documentation import FENCE, ROOT, parse_classic, parse_yaml

PAGE = (ROOT / "docs/pubsub.md").read_text()
(_, WRITER), (_, READER), (_, CLASSIC) = FENCE.findall(PAGE)


def test_the_first_two_examples_carry_a_record_with_its_tag_and_time(
    fluent_bit: Launcher, google: Google, sink: Sink
) -> None:
    writer = fluent_bit(*parse_yaml(WRITER).outputs, env=google.metadata_env)
    writer.send(chunk([{"id": 1}]), tag="app.web")
    writer.settle(1)
    google.service.offer(google.service.topics["logs"])
    reader = parse_yaml(READER)
    output = {**reader.outputs[0], "path": str(sink.path.parent), "file": sink.path.name}
    fluent_bit(output, inputs=reader.inputs, env=google.metadata_env).settle(1)
    assert list(sink.events()) == [Event("app.web", "1700000000.000000000", {"id": 1})]


def test_the_classic_example_has_a_topic_for_each_application(
    fluent_bit: Launcher, google: Google
) -> None:
    (output,) = parse_classic(CLASSIC).outputs
    writer = fluent_bit({**output, "key": str(google.key_file)}, syntax="classic")
    google.service.topics.update({"logs-shop": [], "logs-other": []})
    labelled = {"kubernetes": {"labels": {"app": "shop"}}, "level": "a", "region": "b"}
    writer.send(chunk([labelled, {"id": 1}]), tag="kube.shop")
    writer.settle(2)
    assert google.service.ids("logs-other") == [1]
    (message,) = google.service.topics["logs-shop"]
    assert message.attributes == {"level": "a", "region": "b"}


@pytest.mark.parametrize("kind", ["-i", "-o"])
def test_every_key_is_in_the_page(binary: Path, kind: str) -> None:
    text = subprocess.check_output([binary, kind, "gcloud_pubsub", "-h"], text=True)
    own = text[text.index("\nproject ") : text.index("NETWORKING")]
    keys = set(re.findall(r"^([a-z_]+)  ", own, re.MULTILINE))
    assert "metric_prefix" in keys
    assert {key for key in keys if f"`{key}`" not in PAGE and not key.startswith("split_")} == set()
