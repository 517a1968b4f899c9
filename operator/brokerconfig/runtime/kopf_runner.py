"""kopf, confined to watching and to dispatching admission requests, and restarted if it stops."""

import asyncio
import itertools
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import Any, cast

import aiohttp
import kopf

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.login import KubeLogin
from brokerconfig.kube.resources import Json, Resource
from brokerconfig.runtime.settings import Settings
from brokerconfig.runtime.watches import Watches
from brokerconfig.runtime.webhooks import Webhooks

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


class KopfRunner:
    def __init__(
        self,
        settings: Settings,
        login: KubeLogin,
        client: KubeClient,
        watched: Mapping[Resource, str | None],
        watches: Watches,
        webhooks: Webhooks,
        reclaim_signals: Callable[[], None],
    ) -> None:
        self._settings = settings
        self._login = login
        self._client = client
        self._watched = watched
        self._watches = watches
        self._webhooks = webhooks
        self._reclaim_signals = reclaim_signals
        self._callers: set[asyncio.Task[Any]] = set()

    async def run(self) -> None:
        # kopf gives up on some errors in a stream. All replicas would get those at the same moment, and
        # were they to exit, nobody would answer the webhooks.
        while True:
            await self._wait_for_kinds()
            try:
                await self._run_once()
            except Exception as error:
                log.warning("the watches stopped, and will start again: %r", error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _wait_for_kinds(self) -> None:
        """kopf looks for kinds only once, and the CRDs may be installed along with us."""
        for resource in self._watched:
            while True:
                try:
                    if await self._client.serves(resource):
                        break
                    log.warning("waiting for the CRD of %s to be installed", resource.kind)
                except KubeError as error:
                    log.warning("waiting for the API server: %s", error)
                    if error.status is None:
                        self._watches.excuse()
                await asyncio.sleep(_RETRY_SECONDS)

    async def _run_once(self) -> None:
        async with self._login.session(self._supervise, self._watches.follow) as session:
            # Not kopf.operator(): on its way out, that cancels every task in the process.
            roots = await kopf.spawn_tasks(
                registry=self._registry(session),
                settings=self._kopf_settings(),
                identity=cast(Any, self._settings.identity),
                standalone=True,
                clusterwide=not self._settings.watch_namespaces,
                namespaces=self._settings.watch_namespaces,
            )
            self._reclaim_signals()
            try:
                done, _ = await asyncio.wait(roots, return_when=asyncio.FIRST_COMPLETED)
            finally:
                await _cancel(set(roots))
                # When one watcher fails, kopf leaves the others running.
                await _cancel(set(self._callers))
            for task in done:
                if not task.cancelled():
                    task.result()

    async def _supervise(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        task = asyncio.current_task()
        if task and task not in self._callers:
            self._callers.add(task)
            task.add_done_callback(self._callers.discard)
        response = await send(request)
        if response.status == 401:
            # The login has looked for a newer token already. kopf would close the session for good.
            response.release()
            raise aiohttp.ClientConnectionError("401: the API server refuses our credentials")
        return response

    def _registry(self, session: aiohttp.ClientSession) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            return kopf.AiohttpSession(server=self._login.server, aiohttp_session=session)

        for resource in self._watched:
            self._register_watch(registry, resource)
        self._webhooks.register(registry)
        return registry

    def _register_watch(self, registry: kopf.OperatorRegistry, resource: Resource) -> None:
        @kopf.on.event(
            resource.group, resource.version, resource.plural, id=resource.plural, registry=registry
        )
        async def on_event(event: kopf.RawEvent, **_: Any) -> None:
            # An event with no type repeats a list's item, which `Watches.follow` has passed on.
            if event["type"] is not None:
                self._watches.changed(resource, cast(Json, event["object"]), event["type"] == "DELETED")

    def _kopf_settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.process.ultimate_exiting_timeout = None
        settings.posting.enabled = False
        settings.scanning.disabled = True
        settings.admission.server = self._attach_webhooks
        # We add no finalizer, but kopf removes any that has the name given here, by default a shared one.
        settings.persistence.finalizer = "brokerconfig.dev/unused"
        settings.persistence.diffbase_storage = _NoDiffBase()
        settings.networking.error_backoffs = _EndlessBackoffs()
        settings.networking.connect_timeout = 5
        settings.networking.request_timeout = 30
        # The server ends each watch on time, so one that stays quiet for longer has been cut off.
        settings.watching.server_timeout = self._settings.watch_seconds
        settings.watching.inactivity_timeout = self._settings.watch_seconds * 4 / 3
        # Small pages and short-lived workers keep a long list from stalling the loop or swelling the heap.
        settings.watching.chunk_size = 100
        settings.queueing.idle_timeout = 0.05
        for resource, selector in self._watched.items():
            if selector:
                settings.watching.label_selectors[resource.group, resource.version, resource.plural] = (
                    selector
                )
        return settings

    async def _attach_webhooks(self, fn: kopf.WebhookFn) -> AsyncIterator[kopf.WebhookClientConfig]:
        """Replaces kopf's webhook server. Ours outlives kopf, and needs only kopf's dispatcher."""
        self._webhooks.dispatch = fn
        yield {}
        await asyncio.Event().wait()


class _EndlessBackoffs:
    def __iter__(self) -> Iterator[float]:
        return itertools.chain([0.2, 0.5, 1], itertools.repeat(2))


class _NoDiffBase(kopf.DiffBaseStorage):
    """Spares kopf a deep copy of each event, for a diff that no handler of ours reads."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


async def _cancel(tasks: set[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
