"""The kubelet's probes. They run on the main loop, so a blocked loop fails them too."""

import logging
from collections.abc import Callable, Sequence

from aiohttp import web

log = logging.getLogger(__name__)

Problems = Callable[[], Sequence[str]]


def probes(unhealthy: Problems, unready: Problems) -> web.Application:
    async def healthz(_: web.Request) -> web.Response:
        if problems := unhealthy():
            # The kubelet records only the status, and is about to end the process that knows why.
            log.error("not healthy: %s", "; ".join(problems))
        return _answer(problems)

    async def readyz(_: web.Request) -> web.Response:
        return _answer(unready())

    app = web.Application()
    app.router.add_get("/healthz", healthz)
    app.router.add_get("/readyz", readyz)
    return app


def _answer(problems: Sequence[str]) -> web.Response:
    return web.Response(status=503 if problems else 200, text="\n".join(problems or ["ok"]) + "\n")
