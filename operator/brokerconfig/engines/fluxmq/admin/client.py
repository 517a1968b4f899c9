"""HTTP calls to a node's admin port. A reload's reply can hold secrets, so no error quotes a body."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

import aiohttp

from brokerconfig.engines.fluxmq.config.catalogs import broker_catalog
from brokerconfig.engines.fluxmq.config.rules import ADMIN
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import Target

_TIMEOUT = aiohttp.ClientTimeout(total=10, connect=2)
_LONGEST_REPLY = 32 * 2**20
_PAGE = 5000

Listed = Sequence[Mapping[str, Any]]


class RefusedError(Exception):
    def __init__(self, message: str, code: str = "") -> None:
        super().__init__(message)
        self.code = code


class ReplyTooLongError(UnreachableError):
    pass


class FluxClient:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None
        self._ports: dict[str, int] = {}

    async def greet(self, target: Target) -> dict[str, Any]:
        """Finds the port of the file that it runs, and returns its view of the cluster."""
        addresses = (broker_catalog().effective(ADMIN, values) for values in target.configs or [{}])
        ports = (int(str(address).rpartition(":")[2]) for address in addresses)
        *earlier, last = [target.port] if target.port else dict.fromkeys(ports)
        for port in earlier:
            with contextlib.suppress(UnreachableError):
                return await self._greet(target, port)
        return await self._greet(target, last)

    async def reload(self, target: Target) -> dict[str, Any]:
        """The reply has an `error` if the node refuses its file."""
        return await self._request(target, "POST", "api/v1/reload", also=(400,))

    async def uptime(self, target: Target) -> float:
        """In seconds."""
        return float((await self._request(target, "GET", "api/v1/stats"))["uptime_seconds"])

    async def queues(self, target: Target) -> Listed:
        """Raises RefusedError."""
        return list((await self.call(target, "ListQueues", {})).get("queues", ()))

    async def call(self, target: Target, method: str, body: Mapping[str, Any]) -> dict[str, Any]:
        """A method of the queue service. Raises RefusedError."""
        path = f"fluxmq.queue.v1.QueueService/{method}"
        reply = await self._request(target, "POST", path, body, also=(400, 404, 409, 412, 500))
        if "code" in reply:
            raise RefusedError(str(reply.get("message", reply["code"]))[:400], str(reply["code"]))
        return reply

    async def sessions(self, target: Target) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        token = ""
        while True:
            query = urlencode({"limit": _PAGE, "page_token": token})
            page = await self._request(target, "GET", f"api/v1/sessions?{query}")
            found += page.get("sessions") or ()
            earlier, token = token, str(page.get("next_page_token", ""))
            if token <= earlier:
                return found

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def _greet(self, target: Target, port: int) -> dict[str, Any]:
        self._ports[target.node.name] = port
        return await self._request(target, "GET", "api/v1/cluster")

    async def _request(
        self, target: Target, verb: str, path: str, body: object = None, also: tuple[int, ...] = ()
    ) -> dict[str, Any]:
        if self._session is None:
            # A connection that is kept would outlive its pod, and hold up that pod's stop.
            self._session = aiohttp.ClientSession(
                timeout=_TIMEOUT, connector=aiohttp.TCPConnector(force_close=True), auto_decompress=False
            )
        host, port = f"[{target.host}]" if ":" in target.host else target.host, self._ports[target.node.name]
        url, headers = f"http://{host}:{port}/{path}", {"Accept-Encoding": "identity"}
        data = bytearray()
        try:
            async with self._session.request(
                verb, url, json=body, headers=headers, allow_redirects=False
            ) as response:
                if response.status not in (200, *also):
                    raise UnreachableError(f"port {port} answers /{path} with status {response.status}")
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > _LONGEST_REPLY:
                        raise ReplyTooLongError(f"the answer to /{path} is too long")
            reply = json.loads(data)
        except TimeoutError:
            raise UnreachableError(f"port {port} does not answer in time") from None
        except aiohttp.ClientConnectionError:
            raise UnreachableError(f"port {port} refuses or drops the connection") from None
        except (aiohttp.ClientError, ValueError, RecursionError):
            reply = None
        if not isinstance(reply, dict):
            raise UnreachableError(f"port {port} is not FluxMQ's admin port")
        return reply
