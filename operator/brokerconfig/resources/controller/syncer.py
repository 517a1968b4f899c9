"""Syncs one kind of resource in one cluster. All of its state can be read again after a crash."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import partial

from brokerconfig.api.cluster import Drift
from brokerconfig.api.conditions import is_applied, is_observed
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import WORKING, Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import ResourceAdmin
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.reporting import Reporter
from brokerconfig.resources.controller.batch import AnyResult, Batch
from brokerconfig.resources.controller.claim_loader import ClaimChanges, ClaimLoader, namespace_of
from brokerconfig.resources.controller.publishing import Publisher
from brokerconfig.resources.controller.scheduler import FEW_EDITS, SLOWEST_RETRY, Scheduler
from brokerconfig.resources.controller.second_worker import SecondWorker
from brokerconfig.resources.controller.sharing import each
from brokerconfig.resources.kind import AnyKind, Progress
from brokerconfig.resources.registry import Endpoints
from brokerconfig.state.store import ResourceLedger

log = logging.getLogger(__name__)

_AFTER_CONFLICT = 0.1
_AFTER_TROUBLE = 5.0
_WITHOUT_SECOND_WORKER = 30.0
"""After it has reached no broker, as under a limit on connections."""
_NO_NAMESPACE = ""
"""For the scheduler: work that is no team's edit, such as an override's end."""
_EVENTS_AT_ONCE = 32
_MOST_UNSENT_EVENTS = 10_000
# The broker reconciler may wait for `is_current`, and a stream of edits must not hold its restarts forever.
_LONGEST_UNREAD = 10.0


class Syncer:
    def __init__(
        self,
        client: KubeClient,
        reporter: Reporter,
        kind: AnyKind,
        cluster: Cluster,
        clock: Callable[[], datetime],
    ) -> None:
        self.cluster = cluster
        self._loader = ClaimLoader(client, kind)
        self._client = client
        self._kind = kind
        self._clock = clock
        self._key = ClusterKey(cluster.manifest.namespace, cluster.name)
        self._admin = kind.connect(cluster.engine)
        self._second_admin = kind.connect_second(cluster.engine)
        self._second_worker = SecondWorker()
        self._second_worker_from = 0.0
        self._planning = asyncio.Lock()
        self._publisher = Publisher(reporter, kind, clock)
        self._ledger = ResourceLedger(client, self._key, kind.name, kind.entry_type)
        self._scheduler = Scheduler()
        self._context: object = None
        self._final: dict[str, tuple[object, object]] = {}
        """What was found and stored for each resource whose plan is final. A sweep reads it, but no more."""
        self._unreported: dict[str, tuple[AnyResult, bool]] = {}
        """The results whose statuses are still to be written, each with whether its resource is retried."""
        self._sweep_at = 0.0
        self._has_swept = False
        self._unread_since: float | None = None

    @property
    def progress(self) -> Progress:
        is_behind = self._unread_since is not None and _now() - self._unread_since < _LONGEST_UNREAD
        return Progress(
            self._scheduler.is_sweeping or self._is_sweep_requested, self._has_swept and not is_behind
        )

    @property
    def is_idle(self) -> bool:
        """Nothing is declared, the ledger has no entries, and no cleanup is left."""
        owes = self._ledger.unsaved or self._unreported or self._publisher.unsent_events
        return not (self._kind.is_needed or self._ledger.entries or owes)

    @property
    def _is_sweep_requested(self) -> bool:
        return not self._sweep_at

    def touch(self, ids: Collection[str]) -> None:
        self._loader.touch(ids)
        if self._second_worker.is_open and set(map(namespace_of, ids)).difference(self._scheduler.backlogged):
            self._second_worker.wake()
        manifests = filter(None, map(self._kind.manifest, ids))
        if self._unread_since is None and not all(map(is_observed, manifests)):
            self._unread_since = _now()
            self._kind.publish(self.progress)

    async def await_burst(self) -> None:
        if not self._unreported:
            await self._loader.await_burst()

    def sweep_soon(self) -> None:
        self._sweep_at = 0.0

    async def close(self) -> None:
        self._kind.withdraw(None)
        for admin in filter(None, (self._admin, self._second_admin)):
            await admin.close()

    async def step(
        self, cluster: Cluster, endpoints: Endpoints, is_latest: Callable[[], bool]
    ) -> float | None:
        """Runs one batch, and returns the seconds until the next, or None if the kind is not ready.

        `is_latest` says whether `cluster` still is. Raises NotOursError and UnreadableLedgerError.
        """
        before, self.cluster = self.cluster, cluster
        is_upgraded = before.catalog.version != cluster.catalog.version
        if is_upgraded or before.spec.queue_access != cluster.spec.queue_access:
            self.touch(self._kind.ids())
        try:
            if not self._admin or (context := await self._kind.configure(cluster, endpoints)) is None:
                return None
            if context != self._context:
                self._context = context
                self._final.clear()
                self.sweep_soon()
            delay = await self._step(self._admin, endpoints, is_latest)
        except Conflict:
            self.sweep_soon()
            delay = _AFTER_CONFLICT
        self._kind.publish(self.progress)
        return delay

    async def _step(self, admin: ResourceAdmin, endpoints: Endpoints, is_latest: Callable[[], bool]) -> float:
        kind, ledger, scheduler, spec = self._kind, self._ledger, self._scheduler, self.cluster.spec
        starts_sweep = self._is_sweep_requested or (self._sweep_at <= _now() and not scheduler.is_sweeping)
        if starts_sweep:
            await ledger.load()
            self._sweep_at = _now() + _interval(spec.drift)
        if self.is_idle:
            return _interval(spec.drift)
        doubt = self._doubt(endpoints)
        if endpoints.cluster_id and not doubt:
            ledger.belong_to(endpoints.cluster_id)
        changes = await self._loader.catch_up(self.cluster, all_labels=starts_sweep)
        changes.edited.update(dict.fromkeys(kind.edited(ledger.entries), _NO_NAMESPACE))
        self._schedule(changes)

        outage = endpoints.outage or doubt or await _reach(admin, endpoints)
        if starts_sweep or changes.patterns:
            scheduler.sweep([*await kind.discover(outage), *kind.claims.names, *ledger.entries], _now())
        has_second_worker = bool(self._second_admin) and _now() >= self._second_worker_from
        names = scheduler.take_short() if self._unreported else scheduler.take(_now(), has_second_worker)
        under_way = {*names, *self._unreported}
        second = partial(self._run_second_batch, under_way, endpoints, outage, is_latest)
        is_long = has_second_worker and len(under_way) > FEW_EDITS
        try:
            async with self._second_worker.running(second) if is_long else contextlib.nullcontext():
                results = await self._batch(kind).run(names, outage, self._is_unchanged)
                finished = await kind.finish(ledger.entries, outage, starts_sweep, scheduler.is_sweeping)
                await self._report(results)
                await self._publisher.send_events(max(0, self._publisher.unsent_events - _MOST_UNSENT_EVENTS))
            if not await self._publisher.summaries(self.progress) or not finished:
                self._sweep_early()
            await self._send_events()
            await self._save()
        except Conflict:
            scheduler.put_back()  # a sweep follows, for the rest
            raise
        self._has_swept |= not (scheduler.is_sweeping or scheduler.has_edits)
        if not self._is_busy():
            self._unread_since = None
        due = _now() if self._unreported else scheduler.next_due(_now())
        return max(0, min(self._sweep_at, self._sweep_at if due is None else due) - _now())

    async def _run_second_batch(
        self,
        under_way: Collection[str],
        endpoints: Endpoints,
        outage: Problem | None,
        is_latest: Callable[[], bool],
    ) -> None:
        """The edits of the namespaces that have no part in the backlog, and need not wait for its batch."""
        assert self._second_admin
        scheduler, loader = self._scheduler, self._loader
        self._schedule(await loader.catch_up_for_second_batch(self.cluster, scheduler.backlogged, under_way))
        # Asked after the loading. Otherwise edits made after a `suspend` could be applied.
        if self._is_sweep_requested or not is_latest() or _now() < self._second_worker_from:
            return
        # An edit must not overtake that of a pattern, or of a policy that is to take the queue over.
        edits = scheduler.take_for_second_batch(lambda name: name in under_way or loader.is_behind_on(name))
        if not edits:
            return
        kind = self._kind.for_second_batch()
        if not outage and await _reach(self._second_admin, endpoints):
            scheduler.prioritize(edits)
            self._second_worker_from = _now() + _WITHOUT_SECOND_WORKER
            return
        try:
            results = await self._batch(kind).run(list(edits), outage, self._is_unchanged)
        except Conflict:
            scheduler.prioritize(edits)
            raise
        if not await kind.finish(self._ledger.entries, outage, False, scheduler.is_sweeping):
            self._sweep_early()
        recorded = [(result, self._record(kind, result)) for result in results]
        await each(recorded, lambda pair: self._write_statuses(*pair))

    def _batch(self, kind: AnyKind) -> Batch:
        suspended = self.cluster.spec.suspend
        return Batch(self._client, kind, self._ledger, suspended, self._clock(), self._planning)

    def _schedule(self, changes: ClaimChanges) -> None:
        for name in list(self._final) if changes.patterns else (*changes.edited, *changes.routine):
            self._final.pop(name, None)
        self._scheduler.prioritize(changes.edited)
        self._scheduler.sweep(changes.routine, _now())

    def _sweep_early(self) -> None:
        self._sweep_at = min(self._sweep_at, _now() + _AFTER_TROUBLE)

    def _is_unchanged(self, name: str, found: object) -> bool:
        if name in self._final and self._final[name] != (found, self._ledger.entry(name)):
            del self._final[name]
        return name in self._final

    def _doubt(self, endpoints: Endpoints) -> Problem | None:
        """Why an external cluster may not be the one that is meant."""
        spec = self.cluster.spec
        # A suspended cluster records no id, and is only read.
        if not endpoints.is_recorded and not spec.suspend:
            return Problem(Reason.APPLYING, "its BrokerCluster has not recorded the cluster's id yet")
        # This ledger still has the first id if the cluster's own ledger was lost.
        if (
            spec.external
            and not spec.external.cluster_id
            and self._ledger.is_of_another(endpoints.cluster_id)
        ):
            fix = f"correct the address, or set spec.external.clusterId to {endpoints.cluster_id}"
            return Problem(Reason.CLUSTER_MISMATCH, f"its BrokerCluster now leads to another cluster; {fix}")
        return None

    async def _report(self, results: Sequence[AnyResult]) -> None:
        """Statuses take most of a batch's time, so they give way to an edit from another namespace."""
        is_mid_batch = bool(self._unreported)
        # Record the whole batch first, because one status may cover several of its resources.
        for result in results:
            self._unreported[result.plan.name] = result, self._record(self._kind, result)
        backlogged = self._scheduler.backlogged
        first = {result.plan.name: None for result in results if is_mid_batch}
        rest = [name for name in self._unreported if name not in first]

        async def report(name: str) -> None:
            await self._write_statuses(*self._unreported.pop(name))

        def gives_way() -> bool:
            others_wait = any(part.has_edits_outside(backlogged) for part in (self._loader, self._scheduler))
            return self._is_sweep_requested or (others_wait and not self._second_worker.is_busy)

        await each(first, report)
        # The others then get as many, or a stream of edits would keep the next full batch from beginning.
        await each(rest[: len(first)], report)
        await each(rest[len(first) :], report, until=gives_way)

    async def _write_statuses(self, result: AnyResult, is_retried: bool) -> None:
        name = result.plan.name
        if not await self._publisher.statuses(result) and not is_retried:
            self._final.pop(name, None)
            self._scheduler.retry(name, _now(), SLOWEST_RETRY)
        elif not is_retried:
            self._scheduler.settled(name)

    def _record(self, kind: AnyKind, result: AnyResult) -> bool:
        """Returns whether the resource is to be retried."""
        self._publisher.announce(result)
        plan, stored = result.plan, self._ledger.entry(result.plan.name)
        if (poll := kind.record(result, stored)) or self._needs_retry(result):
            self._scheduler.retry(plan.name, _now(), poll or SLOWEST_RETRY)
            return True
        is_done = not (result.failures or plan.change or plan.problems or plan.finalizers)
        if is_done and plan.is_final and plan.entry == self._ledger.entries.get(plan.name):
            self._final[plan.name] = plan.found, stored
        return False

    def _needs_retry(self, result: AnyResult) -> bool:
        """The sweep retries refusals. It also rechecks the resources that were applied before an outage."""
        plan = result.plan
        if isinstance(plan.found, Problem) and plan.found.reason in WORKING and plan.owner:
            manifest = self._kind.manifest(plan.owner.id)
            if manifest and not is_applied(manifest):
                return True
        remains = plan.change and not result.deleted and plan.parts().keys() - result.failures.keys()
        return bool(
            result.unfinished
            or (remains and not self.cluster.spec.suspend)
            or any(failure.reason in WORKING for failure in result.failures.values())
            or any(problem.reason is Reason.APPLYING for _, problem in plan.problems)
        )

    async def _send_events(self) -> None:
        """Events wait for all other work. Each has been logged already."""
        while self._publisher.unsent_events and not (self._is_sweep_requested or self._is_busy()):
            if (due := self._scheduler.next_due(_now())) is not None and due <= _now():
                return
            await self._publisher.send_events(_EVENTS_AT_ONCE)

    def _is_busy(self) -> bool:
        return self._scheduler.has_edits or self._loader.is_behind or bool(self._unreported)

    async def _save(self) -> None:
        """Saves what was only observed, once the syncer is not busy."""
        if self._ledger.unsaved and not self._is_busy() and not self.cluster.spec.suspend:
            try:
                await self._ledger.store({})
            except Conflict:
                raise
            except KubeError as error:
                log.warning("the %s ledger of %s was not written: %s", self._kind.name, self._key, error)


async def _reach(admin: ResourceAdmin, endpoints: Endpoints) -> Problem | None:
    try:
        await admin.reach(endpoints.targets, endpoints.cluster_id)
    except UnreachableError as error:
        return Problem(Reason.BROKER_UNREACHABLE, str(error))
    return None


def _now() -> float:
    return asyncio.get_running_loop().time()


def _interval(drift: Drift) -> float:
    try:
        return max(1.0, parse_duration(drift.interval).total_seconds())
    except ValueError:
        return parse_duration(Drift().interval).total_seconds()  # the cluster's own status names the fault
