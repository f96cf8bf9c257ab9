"""The index that spares the encoders of metrics their walks changes no byte."""

import pytest

from harness.destinations import Destination
from harness.endpoint import Endpoints
from harness.fluent_bit import Launcher
from signals.exports import awkward_metrics, relay
from signals.receivers import METRICS, REMOTE_WRITE


@pytest.mark.parametrize("destination", [METRICS, REMOTE_WRITE], ids=lambda each: each.plugin)
def test_what_is_found_is_what_stock_finds(
    fluent_bit: Launcher, stock: Launcher, serve: Endpoints, destination: Destination
) -> None:
    endpoint, export = serve(destination), awkward_metrics()
    runs = []
    for launch in (stock, fluent_bit):
        shipper = relay(launch, endpoint.output(), [export])
        shipper.wait_until(lambda: endpoint.uploads, "a request")
        shipper.stop()
        runs.append([each.request for each in endpoint.take()])
    assert runs[0] == runs[1]
