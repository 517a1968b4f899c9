"""Starts the operator's parts in order, and stops them in order."""

import asyncio
import contextlib
import gc
import logging
import signal
import ssl
import sys
from collections.abc import AsyncIterator, Coroutine, Iterator
from importlib.metadata import version

import uvloop
from aiohttp import web
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.lease import Lease
from brokerconfig.kube.login import KubeLogin
from brokerconfig.metrics import SHARD
from brokerconfig.runtime import logs
from brokerconfig.runtime.probes import probes_and_metrics
from brokerconfig.runtime.reflector import Reflector
from brokerconfig.runtime.settings import Settings
from brokerconfig.runtime.tls import ServingCertificate
from brokerconfig.runtime.webhooks import Webhooks
from brokerconfig.runtime.wiring import Operator

log = logging.getLogger(__name__)

# For the reviews that are under way when the listener closes.
_FINISH_SECONDS = 10
_VERSION = version("brokerconfig")


def run(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT. If a part fails, the rest stop in order and the exit status is 1."""
    logs.configure(settings.log_level)
    # What was imported stays for good. A full collection stalls the loop, so let it skip all that.
    gc.freeze()
    gc.set_threshold(10_000)
    # The loop waits this long for a busy thread after each of its system calls.
    sys.setswitchinterval(0.0005)
    try:
        uvloop.run(_main(settings))
    except (KubeError, OSError) as error:
        log.critical("%s", error)
        raise SystemExit(1) from None
    except Exception:
        log.critical("the operator has failed", exc_info=True)
        raise SystemExit(1) from None


async def _main(settings: Settings) -> None:
    login = await KubeLogin.load(settings.kubeconfig)
    # Separate clients, so that a renewal of the lease or a list never queues behind the reconcilers' writes.
    async with (
        contextlib.aclosing(KubeClient(login, timeout=5)) as own_client,
        contextlib.aclosing(KubeClient(login, timeout=30, connect_timeout=5)) as watch_client,
        contextlib.aclosing(KubeClient(login)) as client,
    ):
        await _Process(settings, login, own_client, watch_client, Operator(client, settings)).run()


class _Process:
    def __init__(
        self,
        settings: Settings,
        login: KubeLogin,
        client: KubeClient,
        watches: KubeClient,
        operator: Operator,
    ) -> None:
        self._settings = settings
        self._login = login
        self._operator = operator
        self._reflectors = [
            Reflector(watches, kind, namespace, selector, operator.observe, settings.watch_seconds)
            for kind, selector in operator.watched.items()
            for namespace in settings.watch_namespaces or [None]
        ]
        self._stop = asyncio.Event()
        self._webhooks = Webhooks(operator.review, operator.guard)
        self._certificate = ServingCertificate(client, settings)
        self._lease = Lease(
            client, settings.namespace, settings.lease_name, settings.identity, settings.lease_seconds
        )

    async def run(self) -> None:
        settings = self._settings
        self._claim_signals()
        log.info("starting; watching %s", ", ".join(settings.watch_namespaces) or "all namespaces")
        async with (
            _listen(
                probes_and_metrics(self._unhealthy, self._unready, self._gauges),
                settings.bind,
                settings.probe_port,
            ),
            self._part(self._watch()),
            contextlib.nullcontext() if settings.shard else self._admission(),
            self._part(self._lead()),
        ):
            await self._stop.wait()
            log.info("stopping")
            self._webhooks.draining = True

    @contextlib.asynccontextmanager
    async def _admission(self) -> AsyncIterator[None]:
        settings = self._settings
        async with (
            self._part(self._certificate.run()),
            self._part(self._run_kopf()),
            _listen(self._webhooks.app(), settings.bind, settings.webhook_port, self._certificate.context),
            self._drain_on_exit(),
        ):
            yield

    async def _watch(self) -> None:
        async with asyncio.TaskGroup() as group:
            for reflector in self._reflectors:
                group.create_task(reflector.run())

    async def _until_listed(self) -> None:
        for reflector in self._reflectors:
            await reflector.listed.wait()

    def _unlisted(self) -> list[str]:
        return [reflector.obstacle for reflector in self._reflectors if not reflector.listed.is_set()]

    async def _run_kopf(self) -> None:
        await self._until_listed()
        await self._webhooks.run_kopf(self._login, self._settings.identity, self._claim_signals)

    async def _lead(self) -> None:
        await self._until_listed()
        await self._lease.lead(self._reconcile)

    async def _reconcile(self) -> None:
        self._webhooks.leading = True
        try:
            await self._operator.reconcile()
        finally:
            self._webhooks.leading = False

    @contextlib.asynccontextmanager
    async def _part(self, work: Coroutine[None, None, None]) -> AsyncIterator[None]:
        """Run `work` during the block. It is meant to go on for ever, so its end stops the process."""
        task = asyncio.create_task(work)
        task.add_done_callback(lambda _: self._stop.set())
        try:
            yield
        finally:
            if not task.cancel():
                task.result()
                raise RuntimeError(f"{task.get_coro()} has ended by itself")
            with contextlib.suppress(asyncio.CancelledError):
                await task

    @contextlib.asynccontextmanager
    async def _drain_on_exit(self) -> AsyncIterator[None]:
        """The signal comes before our endpoint has left the Service, so calls still arrive."""
        try:
            yield
        finally:
            await asyncio.sleep(self._settings.drain_seconds)

    def _claim_signals(self) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop.set)

    def _gauges(self) -> Iterator[Metric]:
        yield InfoMetricFamily("brokerconfig_build", "1 for each replica.", {"version": _VERSION})
        labels = {SHARD: self._settings.shard} if self._settings.shard else {}
        leader = GaugeMetricFamily("brokerconfig_leader", "1 on the replica that reconciles.")
        leader.add_sample(leader.name, labels, self._webhooks.leading)
        yield leader
        if expiry := self._certificate.expiry:
            yield GaugeMetricFamily(
                "brokerconfig_webhook_certificate_expiry_timestamp_seconds",
                "When the certificate that this replica serves runs out.",
                expiry.timestamp(),
            )
        # Half a list would give counts that are wrong.
        if not self._unlisted():
            yield from self._operator.gauges()

    def _unhealthy(self) -> list[str]:
        stuck = [f"stuck: {work}" for work in self._operator.stuck()]
        return stuck + [f"dead watch: {watch.path}" for watch in self._reflectors if watch.is_dead()]

    def _unready(self) -> list[str]:
        problems = list(dict.fromkeys(self._unlisted()))
        if self._certificate.problem and not self._settings.shard:
            problems.append(self._certificate.problem)
        if self._webhooks.dispatch is None and not self._settings.shard:
            problems.append("the webhooks are not served yet")
        if self._stop.is_set():
            problems.append("stopping")
        return problems


@contextlib.asynccontextmanager
async def _listen(
    app: web.Application, host: str | None, port: int, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=_FINISH_SECONDS)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, ssl_context=tls).start()
        yield
    finally:
        await runner.cleanup()
