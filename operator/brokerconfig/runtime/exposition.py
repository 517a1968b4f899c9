"""`/metrics`. It is rendered on the main loop, which is the only writer of what it reads."""

from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from brokerconfig.metrics.activity import ACTIVITY

# The format that `generate_latest` writes, and that every Prometheus reads.
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Exposition(Collector):
    def __init__(self, gauges: Callable[[], Iterable[Metric]]) -> None:
        self._gauges = gauges
        self._version = version("brokerconfig")
        self._registry = CollectorRegistry()
        for collector in (self, ACTIVITY, ProcessCollector(registry=None)):
            self._registry.register(collector)

    def collect(self) -> Iterator[Metric]:
        build = GaugeMetricFamily("brokerconfig_build_info", "1 for each replica.", labels=["version"])
        build.add_metric([self._version], 1)
        yield build
        yield from self._gauges()

    async def serve(self, _: web.Request) -> web.Response:
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": _CONTENT_TYPE})
