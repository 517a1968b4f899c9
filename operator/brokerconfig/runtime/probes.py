"""The kubelet's probes, and `/metrics`.

They run on the main loop. So a blocked loop fails the probes, and nothing writes what a scrape is reading.
"""

import logging
from collections.abc import Callable, Iterable, Sequence

from aiohttp import web
from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest

from brokerconfig.metrics.activity import ACTIVITY

log = logging.getLogger(__name__)

Problems = Callable[[], Sequence[str]]

# The format that `generate_latest` writes, and that every Prometheus reads.
_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def probes_and_metrics(
    unhealthy: Problems, unready: Problems, gauges: Callable[[], Iterable[Metric]]
) -> web.Application:
    class Gauges:
        def collect(self) -> Iterable[Metric]:
            return gauges()

    registry = CollectorRegistry()
    for collector in (Gauges(), ACTIVITY, ProcessCollector(registry=None)):
        registry.register(collector)

    async def healthz(_: web.Request) -> web.Response:
        if problems := unhealthy():
            # The kubelet records only the status, and is about to end the process that knows why.
            log.error("not healthy: %s", "; ".join(problems))
        return _answer(problems)

    async def readyz(_: web.Request) -> web.Response:
        return _answer(unready())

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(registry), headers={"Content-Type": _CONTENT_TYPE})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    return app


def _answer(problems: Sequence[str]) -> web.Response:
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")
