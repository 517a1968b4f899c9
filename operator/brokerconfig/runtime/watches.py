"""The state of every watch: whether it has listed, and whether it still lives.

kopf tells its handlers neither, so we learn both from its requests, as an aiohttp middleware.
"""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence
from functools import partial
from typing import cast

import aiohttp

from brokerconfig.kube.resources import Json, Resource
from brokerconfig.runtime.reflector import Observer, Reflector
from brokerconfig.runtime.shortcut import Shortcut


class Watches:
    def __init__(
        self, resources: Iterable[Resource], namespaces: Sequence[str], observe: Observer, dead_after: float
    ) -> None:
        scopes: Sequence[str | None] = namespaces or [None]
        self._namespaced = bool(namespaces)
        self._reflectors = {
            kind.path(scope): Reflector(kind, observe) for kind in resources for scope in scopes
        }
        self._dead_after = dead_after
        self._alive_at = dict.fromkeys(self._reflectors, time.monotonic())
        self.filled = asyncio.Event()

    def changed(self, resource: Resource, body: Json, deleted: bool) -> None:
        scope = body["metadata"]["namespace"] if self._namespaced else None
        self._reflectors[resource.path(scope)].changed(body, deleted)

    def unfilled(self) -> list[str]:
        return [path for path, reflector in self._reflectors.items() if not reflector.filled]

    def dead(self) -> list[str]:
        """The watches that have not been reopened lately, as a healthy watch is."""
        return [path for path, at in self._alive_at.items() if time.monotonic() - at > self._dead_after]

    def excuse(self) -> None:
        """Resets the timers, because restarting the operator would not bring the API server back."""
        self._alive_at = dict.fromkeys(self._reflectors, time.monotonic())

    async def follow(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        try:
            response = await send(request)
        except (aiohttp.ClientConnectionError, TimeoutError):
            self.excuse()
            raise
        # The server's URL may have a path of its own, as behind a gateway.
        path = next((path for path in self._reflectors if request.url.path.endswith(path)), None)
        if path is None or response.status != 200:
            return response
        if "watch" in request.url.query:
            self._alive_at[path] = time.monotonic()
            take = partial(self._reflectors[path].changed, deleted=False)
            response.content = cast(aiohttp.StreamReader, Shortcut(response.content, take))
        else:
            self._reflectors[path].listed(
                json.loads(await response.read()), "continue" not in request.url.query
            )
            if not self.unfilled():
                self.filled.set()
        return response
