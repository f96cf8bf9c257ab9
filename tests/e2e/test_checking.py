"""An invalid `split_*` value is found before anything depends on it."""

import signal
import subprocess

import pytest

from harness.delivery import assert_delivered, ship
from harness.endpoint import Endpoints
from harness.fluent_bit import Launcher
from harness.records import records


@pytest.mark.parametrize(
    ("key", "value", "is_valid"),
    [
        ("split_max_body_size", "1.048576e+06", True),
        ("split_max_body_size", "large", False),
        ("split_too_large_reply", "teapot", False),
        ("split_fast_encoding", "maybe", False),
    ],
)
def test_a_dry_run_reads_the_keys(
    fluent_bit: Launcher, serve: Endpoints, key: str, value: str, is_valid: bool
) -> None:
    path = fluent_bit.prepare(serve().output(**{key: value})).config_path
    done = subprocess.run(
        [fluent_bit.binary, "--dry-run", "-c", path], capture_output=True, text=True, timeout=30
    )
    assert (done.returncode == 0) == is_valid
    assert (f"invalid value '{value}' for {key}" not in done.stderr) == is_valid


def test_a_reload_with_an_invalid_value_leaves_the_old_configuration_running(
    fluent_bit: Launcher, serve: Endpoints
) -> None:
    endpoint = serve()
    shipper = fluent_bit(endpoint.output(split_max_records=100))
    path = shipper.config_path
    path.write_text(path.read_text().replace("split_max_records: 100", "split_max_records: few"))
    shipper.process.send_signal(signal.SIGHUP)
    shipper.wait_until(lambda: "Reloading is halted" in shipper.log, "the reload to be refused")

    assert "invalid value 'few' for split_max_records" in shipper.log
    assert_delivered(endpoint, ship(shipper, records(200)), 200)
    assert len(endpoint.uploads) == 2
