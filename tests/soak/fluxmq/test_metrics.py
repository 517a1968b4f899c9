"""FluxMQ's metrics, through the collector that the chart puts beside each node."""

import sys

import pytest

from devtools.sandbox.images import collector
from devtools.waiting import wait_for
from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.fluxmq.cluster import PODS, FluxMQ
from tests.e2e.platforms import restrict
from tests.e2e.scraping import scrape, values
from tests.soak.fluxmq.test_chart import PUBLISH

pytestmark = [pytest.mark.real_fluxmq, pytest.mark.timeout(1800)]


def test_each_node_is_scraped(sandbox):  # noqa: F811
    sandbox.load(collector.image())
    with fresh_namespace(sandbox, "fluxmq-metrics") as namespace:
        restrict(namespace)
        flux = FluxMQ(namespace, real=True)
        flux.install(metrics={"enabled": True})
        flux.policy("audit")
        flux.await_applied("queuepolicy/audit")
        for pod in PODS:
            sandbox.run(sys.executable, "-c", PUBLISH, flux.release.address(pod), "1883", "1")

        def received():
            scraped = scrape(namespace)
            return {pod: sum(values(scraped[pod], "mqtt_messages_received_total")) for pod in scraped}

        wait_for("each node to count its message", lambda: received() == dict.fromkeys(PODS, 1), interval=2)
