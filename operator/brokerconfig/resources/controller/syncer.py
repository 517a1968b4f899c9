"""Syncs the queues of one cluster. All of its state can be read again after a crash."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.api.cluster import Drift
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import WORKING, Reason
from brokerconfig.config.clusters import Cluster
from brokerconfig.discards import holds
from brokerconfig.discards.proposals import CLUSTER
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import QueueAdmin
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.resources.controller.batch import Batch, QueueResult
from brokerconfig.resources.controller.pattern_status import PatternStatus
from brokerconfig.resources.controller.plan_cache import PlanCache
from brokerconfig.resources.controller.policy_loader import PolicyLoader
from brokerconfig.resources.controller.publishing import Publisher
from brokerconfig.resources.controller.scheduler import QueueScheduler
from brokerconfig.resources.controller.sharing import each, in_turns
from brokerconfig.resources.queues.context import QueueContext, declared_defaults
from brokerconfig.resources.queues.outcomes import problems_of
from brokerconfig.resources.queues.statuses import is_applied, is_observed
from brokerconfig.resources.registry import BrokerPlanSummary, Endpoints
from brokerconfig.state.queue_ledger import NO_ENTRY
from brokerconfig.state.queue_store import QueueLedgerStore

log = logging.getLogger(__name__)

_AFTER_CONFLICT = 0.1
_WHILE_MOVING = 2.0
_AFTER_TROUBLE = 5.0
_SLOWEST_RETRY = 30.0
_EVENTS_AT_ONCE = 32
_MOST_UNSENT_EVENTS = 10_000
# A stream of edits must not keep the brokers from ever restarting.
_LONGEST_UNREAD = 10.0


class QueueSyncer:
    def __init__(
        self,
        client: KubeClient,
        cache: Cache,
        key: ClusterKey,
        admin: QueueAdmin,
        publisher: Publisher,
        clock: Callable[[], datetime],
    ) -> None:
        self._clock = clock
        self._client = client
        self._cache = cache
        self._key = key
        self._admin = admin
        self._publisher = publisher
        self._loader = PolicyLoader(client, cache, key)
        self._policy_set = self._loader.policy_set
        self._store = QueueLedgerStore(client, key)
        self._scheduler = QueueScheduler()
        self._pattern_status = PatternStatus()
        self._plan_cache = PlanCache(self._policy_set, self._store)
        self._context: QueueContext | None = None
        self._sweep_at = 0.0
        self._unlisted: Problem | None = None
        self._throttled = False
        self._throttle_unsure = False
        self._at_start: dict[str, Values] = {}
        self._left_behind: dict[str, Sequence[tuple[str, Problem]]] = {}
        self._has_swept = False
        self._unread_since: float | None = None

    @property
    def at_start(self) -> Mapping[str, Values] | None:
        """Each owned queue's restart keys. None until all queues and edits have been checked."""
        is_behind = self._unread_since is not None and _now() - self._unread_since < _LONGEST_UNREAD
        return self._at_start if self._has_swept and not is_behind else None

    @property
    def cluster_problems(self) -> Sequence[Problem]:
        return holds.merged(self._left_behind_by(CLUSTER))

    @property
    def is_idle(self) -> bool:
        """The cluster has no policies, no ledger entries and no cleanup left."""
        has_policies = self._cache.policies.has_any_under(self._key)
        owes = self._store.unsaved or self._throttled or self._publisher.unsent_events
        return not (has_policies or self._store.entries or owes)

    def touch(self, ids: Collection[str]) -> None:
        self._loader.touch(ids)
        manifests = map(self._cache.policies.get, ids)
        if self._unread_since is None and any(
            manifest and not is_observed(manifest) for manifest in manifests
        ):
            self._unread_since = _now()

    async def await_burst(self) -> None:
        await self._loader.await_burst()

    def sweep_soon(self) -> None:
        self._sweep_at = 0.0

    async def close(self) -> None:
        await self._admin.close()

    async def step(
        self,
        cluster: Cluster,
        nodes: Sequence[Node],
        endpoints: Endpoints,
        broker_plan: BrokerPlanSummary | None = None,
    ) -> float:
        """Runs one batch, and returns the seconds until the next.

        Raises NotOursError and UnreadableLedgerError.
        """
        context = self._context_of(cluster, nodes, endpoints, broker_plan)
        starts_sweep = self._sweep_at <= _now() and not (self._sweep_at and self._scheduler.is_sweeping)
        if starts_sweep:
            await self._store.load()
            self._sweep_at = _now() + _interval(context.drift)
        if self.is_idle:
            return _interval(context.drift)
        if endpoints.cluster_id:
            self._store.belong_to(endpoints.cluster_id)
        changes = await self._loader.catch_up(context, all_labels=starts_sweep)
        self._plan_cache.forget(changes.queues)
        if changes.patterns:
            self._plan_cache.reset()
        self._scheduler.prioritize(changes.queues)
        self._scheduler.sweep(changes.routine, _now())
        self._pattern_status.keep_only(self._policy_set.patterns)

        outage = await self._reach(endpoints)
        if starts_sweep or changes.patterns:
            await self._start_sweep(outage)
        queues = self._scheduler.take(_now())
        try:
            batch = Batch(self._client, self._admin, self._store, context, self._policy_set, self._clock())
            results = await batch.run(queues, outage, self._plan_cache)
            if not context.suspended:
                await self._throttle(outage, starts_sweep)
            await self._report(context, results)
            await self._send_events()
            if not context.suspended:
                await self._save()
        except Conflict:
            self._scheduler.prioritize(queues)
            self.sweep_soon()
            return _AFTER_CONFLICT
        self._has_swept |= not (self._scheduler.is_sweeping or self._scheduler.has_edits)
        if not self._is_busy():
            self._unread_since = None
        due = self._scheduler.next_due(_now())
        return max(0, min(self._sweep_at, self._sweep_at if due is None else due) - _now())

    def _context_of(
        self,
        cluster: Cluster,
        nodes: Sequence[Node],
        endpoints: Endpoints,
        broker_plan: BrokerPlanSummary | None,
    ) -> QueueContext:
        context = QueueContext.of(cluster, nodes)
        context = replace(
            context,
            inherited=endpoints.inherited,
            declared_defaults=declared_defaults(cluster),
            has_booted=endpoints.cluster_id is not None,
            discard_annotation=cluster.manifest.discard_annotation,
        )

        if broker_plan:
            answering = {target.node.name for target in endpoints.targets}
            silent = [node.name for node in context.nodes if node.name not in answering]
            context = replace(
                context, inherited=broker_plan.inherited, silent=silent, holds=broker_plan.problems
            )
        before, self._context = self._context, context
        if before and (before.catalog, before.grants) != (context.catalog, context.grants):
            self.touch(self._cache.policies.ids_under(self._key))
        if before != context:
            self._plan_cache.reset()
            self.sweep_soon()
        return context

    async def _reach(self, endpoints: Endpoints) -> Problem | None:
        self._admin.expect(self._context.nodes if self._context else ())
        try:
            await self._admin.reach(endpoints.targets, endpoints.cluster_id)
        except UnreachableError as error:
            return Problem(Reason.BROKER_UNREACHABLE, str(error))
        return None

    async def _start_sweep(self, outage: Problem | None) -> None:
        matched: list[str] = []
        self._unlisted = outage
        if self._policy_set.patterns and not outage:
            try:
                existing = await self._admin.names()
                matched = [name async for name in in_turns(existing) if self._policy_set.patterns_for(name)]
            except UnreachableError as error:
                self._unlisted = Problem(Reason.BROKER_UNREACHABLE, str(error))
        if self._unlisted and self._policy_set.patterns:
            self._look_again()
        self._scheduler.sweep(
            [*matched, *self._pattern_status.queues, *self._policy_set.queues, *self._store.entries], _now()
        )

    async def _report(self, context: QueueContext, results: Sequence[QueueResult]) -> None:
        async def report(result: QueueResult) -> None:
            result.unfinished |= not await self._publisher.named(result, context.suspended)
            self._record_result(context, result)

        await each(results, report)
        for pattern in self._policy_set.patterns:
            problems = [self._unlisted] if self._unlisted else self._pattern_status.problems(pattern.id)
            problems = holds.merged([*problems, *self._left_behind_by(pattern.id)])
            known = None if self._scheduler.is_sweeping else problems
            if not await self._publisher.pattern(pattern, known, self._pattern_status.matched(pattern.id)):
                self._look_again()

    async def _send_events(self) -> None:
        """Events wait for all other work, unless too many are queued. Each has been logged already."""
        await self._publisher.send_events(max(0, self._publisher.unsent_events - _MOST_UNSENT_EVENTS))
        while self._publisher.unsent_events and not self._loader.is_behind:
            if (due := self._scheduler.next_due(_now())) is not None and due <= _now():
                return
            await self._publisher.send_events(_EVENTS_AT_ONCE)

    def _left_behind_by(self, reporter: str) -> list[Problem]:
        return [problem for found in self._left_behind.values() for id, problem in found if id == reporter]

    def _is_busy(self) -> bool:
        return self._scheduler.has_edits or self._loader.is_behind

    def _record_result(self, context: QueueContext, result: QueueResult) -> None:
        plan = result.plan
        # Request a restart only once the ledger records the owner.
        if plan.at_start and self._store.entries.get(plan.name, NO_ENTRY).owner == plan.entry.owner:
            self._at_start[plan.name] = plan.at_start
        else:
            self._at_start.pop(plan.name, None)
        if plan.left_behind:
            self._left_behind[plan.name] = plan.left_behind
        elif not isinstance(plan.found, Problem):
            self._left_behind.pop(plan.name, None)
        patterns = plan.patterns if plan.found else ()
        self._pattern_status.record(
            plan.name,
            {
                pattern.id: problems_of(pattern, plan, result.failures, context.suspended)
                for pattern in patterns
            },
        )
        # The sweep retries refusals. It also rechecks the queues that were settled before an outage.
        waiting = [failure for failure in result.failures.values() if failure.reason in WORKING]
        waiting += [
            problem for _, problem in (*plan.problems, *plan.left_behind) if problem.reason is Reason.APPLYING
        ]
        remains = plan.change and not result.deleted and plan.parts().keys() - result.failures.keys()
        unread = isinstance(plan.found, Problem) and plan.found.reason in WORKING and self._is_awaited(result)
        if plan.moving and not context.suspended:
            self._scheduler.retry(plan.name, _now(), _WHILE_MOVING)
        elif result.unfinished or waiting or unread or (remains and not context.suspended):
            self._scheduler.retry(plan.name, _now(), _SLOWEST_RETRY)
        else:
            self._scheduler.settled(plan.name)
            if not result.failures:
                self._plan_cache.note(plan)

    def _is_awaited(self, result: QueueResult) -> bool:
        owner = result.plan.owner
        manifest = self._cache.policies.get(owner.id) if owner else None
        return manifest is not None and not is_applied(manifest)

    async def _throttle(self, outage: Problem | None, recheck: bool) -> None:
        """Each sweep checks the throttle too, so that a crash or an absent broker does not leave it set."""
        moving = any(entry.temporary is not None for entry in self._store.entries.values())
        self._throttle_unsure |= recheck or moving != self._throttled
        # With the ledger lost, only the sweep finds the moves that are under way.
        if (
            outage
            or not self._throttle_unsure
            or (not moving and not self._throttled and self._scheduler.is_sweeping)
        ):
            return
        try:
            await self._admin.throttle(moving)
            self._throttled, self._throttle_unsure = moving, False
        except UnreachableError as error:
            log.warning("the replication throttle of %s was not checked: %s", self._key, error)
            self._throttle_unsure = False
            self._look_again()

    async def _save(self) -> None:
        """Saves what was only observed, once the syncer is not busy."""
        if self._store.unsaved and not self._is_busy():
            try:
                await self._store.store()
            except Conflict:
                raise
            except KubeError as error:
                log.warning("the queue ledger of %s was not written: %s", self._key, error)

    def _look_again(self) -> None:
        self._sweep_at = min(self._sweep_at, _now() + _AFTER_TROUBLE)


def _now() -> float:
    return asyncio.get_running_loop().time()


def _interval(drift: Drift) -> float:
    try:
        return max(1.0, parse_duration(drift.interval).total_seconds())
    except ValueError:
        return parse_duration(Drift().interval).total_seconds()  # the cluster's own status names the fault
