"""The API server, as a lean client uses it: open connections and plain JSON."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import aiohttp

from brokerconfig.kube.login import KubeLogin

T = TypeVar("T")
Json = dict[str, Any]

GROUP = "brokerconfig.dev"
WRITERS = 8


def ours(namespace: str, plural: str, group: str = GROUP) -> str:
    return f"/apis/{group}/v1alpha1/namespaces/{namespace}/{plural}"


def is_applied(body: Json) -> bool:
    status = body.get("status") or {}
    return status.get("observedGeneration") == body["metadata"]["generation"] and any(
        (condition["type"], condition["status"]) == ("Applied", "True")
        for condition in status.get("conditions") or ()
    )


class Api:
    def __init__(self, server: str, session: aiohttp.ClientSession) -> None:
        self._server = server
        self._session = session

    @classmethod
    @contextlib.asynccontextmanager
    async def connect(cls, kubeconfig: Path) -> AsyncIterator["Api"]:
        login = await KubeLogin.load(kubeconfig)
        async with login.session() as session:
            yield cls(login.server, session)

    async def call(self, method: str, path: str, body: object = None) -> Json:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body)
        async with self._session.request(
            method, self._server + path, data=data, headers={"Content-Type": kind}
        ) as response:
            answer = await response.read()
            if response.status >= 300:
                raise RuntimeError(f"{method} {path}: {answer.decode()}")
            parsed: Json = json.loads(answer)
            return parsed

    async def items(self, path: str) -> list[Json]:
        return list((await self.call("GET", path))["items"])

    async def changes(self, path: str, version: str) -> AsyncIterator[Json]:
        """Each object as it changes after this version. A watch that is dropped is taken up again."""
        while True:
            url = f"{self._server}{path}?watch=true&resourceVersion={version}"
            async with self._session.get(url, timeout=aiohttp.ClientTimeout()) as response:
                async for line in response.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        raise RuntimeError(f"the watch of {path} failed: {event['object']['message']}")
                    version = event["object"]["metadata"]["resourceVersion"]
                    yield event["object"]


class Progress:
    """Follows a collection, and tells when each generation of each object was first seen Applied."""

    def __init__(self) -> None:
        self.applied: dict[str, tuple[int, float]] = {}
        self._awaited: dict[tuple[str, int], asyncio.Future[None]] = {}

    @classmethod
    @contextlib.asynccontextmanager
    async def of(cls, api: Api, path: str) -> AsyncIterator["Progress"]:
        progress = cls()
        version = (await api.call("GET", f"{path}?limit=1"))["metadata"]["resourceVersion"]
        async with asyncio.TaskGroup() as group:
            following = group.create_task(progress._follow(api.changes(path, version)))
            yield progress
            following.cancel()

    def has_applied(self, name: str, generation: int) -> bool:
        return self.applied.get(name, (0, 0))[0] >= generation

    async def until_applied(self, written: Json) -> float:
        """Takes the answer to a write. Returns the time at which it was Applied."""
        name, generation = written["metadata"]["name"], written["metadata"]["generation"]
        if not self.has_applied(name, generation):
            self._awaited[name, generation] = asyncio.get_running_loop().create_future()
            await self._awaited[name, generation]
        return self.applied[name][1]

    async def _follow(self, changes: AsyncIterator[Json]) -> None:
        async for body in changes:
            name, generation = body["metadata"]["name"], body["metadata"]["generation"]
            if is_applied(body) and not self.has_applied(name, generation):
                self.applied[name] = generation, time.monotonic()
                if waiter := self._awaited.pop((name, generation), None):
                    waiter.set_result(None)


async def by_writers(items: Iterable[T], write: Callable[[T], Awaitable[object]]) -> None:
    shared = iter(items)

    async def writer() -> None:
        for item in shared:
            await write(item)

    await asyncio.gather(*(writer() for _ in range(WRITERS)))


async def until(
    what: str, probe: Callable[[], Awaitable[object]], every: float, patience: float = 600
) -> None:
    deadline = time.monotonic() + patience
    while not await probe():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience:g} s for {what}")
        await asyncio.sleep(every)
