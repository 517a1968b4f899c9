"""Queues as a resource kind. This is the only file in its folder that calls the brokers."""

import copy
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from brokerconfig.api.base import Manifest
from brokerconfig.api.conditions import is_observed, stands_while_unreachable
from brokerconfig.api.policy import DELETE_FINALIZER, PolicyManifest
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import WORKING, Reason, Status
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.queue_overrides import overridden_queues, override_name
from brokerconfig.discards import holds
from brokerconfig.discards.proposals import CLUSTER, Answer
from brokerconfig.engines.discards import Loss, Transition
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, QueueAdmin, QueueChange
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import BROKER_OVERRIDES, QUEUE_POLICIES, Resource
from brokerconfig.resources.controller.problem_index import ProblemIndex
from brokerconfig.resources.controller.scheduler import SLOWEST_RETRY
from brokerconfig.resources.controller.sharing import in_turns
from brokerconfig.resources.grants import Labels, matches
from brokerconfig.resources.kind import Progress, ResourceKind, Result
from brokerconfig.resources.queues import reserved, statuses
from brokerconfig.resources.queues.capacity import Capacity
from brokerconfig.resources.queues.context import QueueContext, declared_defaults
from brokerconfig.resources.queues.ledger import QUEUES, QueueEntry
from brokerconfig.resources.queues.moves import MovesInView
from brokerconfig.resources.queues.override_reports import OverrideReports
from brokerconfig.resources.queues.plan import Found, QueuePlan, plan_queue
from brokerconfig.resources.queues.policies import Policy, read_policy
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.statuses import events_of, problems_of
from brokerconfig.resources.queues.totals import Totals
from brokerconfig.resources.registry import ClusterRegistry, Endpoints, QueueOverrideReport
from brokerconfig.resources.reserved_queues import ReservedQueues
from brokerconfig.state.resource_ledger import OWNER

_WHILE_MOVING = 2.0


@dataclass(slots=True)
class _BatchState:
    """A second batch has its own. It shares the kind's other fields, so none may be reassigned in a batch."""

    admin: QueueAdmin
    entries: Mapping[str, QueueEntry] = field(default_factory=dict)
    answers: dict[str, list[tuple[Transition, Answer]]] = field(default_factory=dict)
    """What the brokers have said about each queue's losses."""
    existing: Collection[str] = ()
    """The names of all queues, if an override names one that is missing."""
    has_read_reserved: bool = False
    has_released: bool = False
    """A queue has given back some of its namespace's limits."""


class QueueKind(ResourceKind[PolicyManifest, Policy, QueuePlan]):
    name = QUEUES
    entry_type = QueueEntry
    api = QUEUE_POLICIES
    finalizer = DELETE_FINALIZER
    claims: PolicySet
    _admin: QueueAdmin
    _second_admin: QueueAdmin
    _context: QueueContext
    _batch: _BatchState

    def __init__(
        self,
        client: KubeClient,
        cache: Cache,
        registry: ClusterRegistry,
        key: ClusterKey,
        connect: Callable[[Engine], QueueAdmin] = lambda engine: engine.queue_admin(),
    ) -> None:
        self.claims = PolicySet()
        self._policies = cache.policies
        self._overrides = cache.overrides
        self._override_reports = OverrideReports()
        self._registry = registry
        self._key = key
        self._connect = connect
        self._matched = ProblemIndex()
        self._skipped = ProblemIndex()
        self._reserved = ReservedQueues(client)
        self._left_behind = ProblemIndex()
        self._unlisted: Problem | None = None
        self._restart_keys: dict[str, Values] = {}
        self._replica_counts: dict[str, int] = {}
        self._waiting: set[str] = set()
        """The queues on which a policy with limits is not permitted."""

    @property
    def is_needed(self) -> bool:
        return self._policies.has_any_under(self._key) or bool(self._registry.queue_overrides.get(self._key))

    def ids(self) -> Collection[str]:
        return self._policies.ids_under(self._key)

    def manifest(self, id: str) -> PolicyManifest | None:
        return self._policies.get_under(self._key, id)

    def parse(self, manifest: PolicyManifest, labels: Labels | None) -> Policy | None:
        if manifest.is_pattern and manifest.deleting:
            return None
        return read_policy(manifest, self._context, self._context.tenants.access(manifest, labels), labels)

    def connect(self, engine: Engine) -> QueueAdmin:
        self._admin = self._connect(engine)
        return self._admin

    def connect_second(self, engine: Engine) -> QueueAdmin | None:
        # Such an engine's admin knows a queue by what it has seen before, so two could disagree.
        if engine.queues.restart_keys:
            return None
        self._second_admin = self._connect(engine)
        return self._second_admin

    def for_second_batch(self) -> Self:
        second = copy.copy(self)
        second._batch = _BatchState(self._second_admin)
        self._second_admin.expect(self._context.nodes)
        return second

    def objects_about(self, name: str) -> Iterable[str]:
        like = PolicyManifest(self._key.namespace, name, {"clusterRef": {"name": self._key.name}})
        cached = (
            one for one in self._policies.related_to(like) if not one.is_pattern or matches(name, one.subject)
        )
        loaded = (*self.claims.claimants(name), *self.claims.patterns_for(name))
        return [*(one.id for one in cached), *(one.id for one in loaded)]

    async def configure(self, cluster: Cluster, endpoints: Endpoints) -> QueueContext | None:
        context = replace(
            QueueContext.of(cluster, endpoints.nodes),
            inherited=endpoints.inherited,
            declared_defaults=declared_defaults(cluster),
            has_booted=endpoints.cluster_id is not None,
            discard_annotation=cluster.manifest.discard_annotation,
            retry_request=cluster.manifest.retry_request,
            reservations=endpoints.reservations,
            assumed_unmanaged=cluster.spec.external.assume_unmanaged.queues if cluster.spec.external else (),
        )
        if summary := self._registry.broker_plans.get(self._key):
            answering = {target.node.name for target in endpoints.targets}
            silent = [node.name for node in context.nodes if node.name not in answering]
            context = replace(context, inherited=summary.inherited, silent=silent, holds=summary.problems)
        elif endpoints.targets and context.rules.restart_keys:
            return None
        self._context, self._batch = context, _BatchState(self._admin)
        self.claims.overrides = self._registry.queue_overrides.get(self._key)
        self._admin.expect(context.nodes)
        return context

    def edited(self, entries: Mapping[str, QueueEntry]) -> Collection[str]:
        return sorted(self._override_reports.follow(self.claims.overrides or (), entries))

    async def discover(self, outage: Problem | None) -> Iterable[str]:
        matched: list[str] = []
        self._unlisted = outage
        if self.claims.patterns and not outage:
            try:
                existing = await self._batch.admin.names()
                matched = [name async for name in in_turns(existing) if self.claims.patterns_for(name)]
            except UnreachableError as error:
                self._unlisted = Problem(Reason.BROKER_UNREACHABLE, str(error))
        # After the names: the other operator's object is older than a queue that it has created.
        if not outage:
            await self._read_reserved()
        overridden = overridden_queues(self.claims.overrides or ())
        return [*matched, *overridden, *self._matched.names, *self._skipped.names]

    async def read(self, names: Collection[str]) -> Mapping[str, Found]:
        legal = [name for name in names if not self._context.rules.check_name(name)]
        earlier = self._registry.moves.get(self._key)
        answers = await self._batch.admin.read(legal, self._context.catalog) if legal else {}
        records, problems = (earlier, self._registry.moves.get(self._key)), self._registry.move_problems
        moves = MovesInView(records, self._replica_counts, problems.get(self._key) or {})
        found = {
            name: _problem(name, answer)
            if isinstance(answer, OperationError)
            else moves.applied_to(name, answer)
            for name, answer in answers.items()
        }
        if set(overridden_queues(self.claims.overrides or ())).intersection(names) - found.keys():
            self._batch.existing = await self._batch.admin.names()
        return self._marked(names, found)

    async def _read_reserved(self) -> None:
        if self._context.reservations and not self._batch.has_read_reserved:
            await self._reserved.refresh(self._context.reservations)
            self._batch.has_read_reserved = True

    def _marked(self, names: Collection[str], found: Mapping[str, Found]) -> Mapping[str, Found]:
        if (reservations := self._context.reservations) is None:
            return found
        claimants = self._reserved.claimants
        return {name: reserved.marked(reservations, claimants, name, found.get(name)) for name in names}

    def survey(self, entries: Mapping[str, QueueEntry]) -> None:
        self._batch.entries = entries

    async def plan(
        self,
        names: Collection[str],
        found: Mapping[str, Found],
        entry_of: Callable[[str], QueueEntry],
        now: datetime,
    ) -> Sequence[QueuePlan]:
        """Beside another operator, no change rests on a list of its objects from an earlier batch."""
        if self._context.reservations is None:
            return await self._plan(names, found, entry_of, now)
        plans = await self._plan(names, self._marked(names, found), entry_of, now)
        if not self._batch.has_read_reserved and any(plan.change or self._is_edited(plan) for plan in plans):
            await self._read_reserved()
            plans = await self._plan(names, self._marked(names, found), entry_of, now)
        changing = () if any(plan.is_void for plan in plans) else (plan.name for plan in plans if plan.change)
        obstacles = {
            name: why
            for name in changing
            if (why := reserved.obstacle(self._context, name, self._reserved.doubt))
        }
        if not obstacles:
            return plans
        return await self._plan(names, {**self._marked(names, found), **obstacles}, entry_of, now)

    def _is_edited(self, plan: QueuePlan) -> bool:
        return not all(map(is_observed, filter(None, map(self.current, plan.claimants))))

    async def _plan(
        self,
        names: Collection[str],
        found: Mapping[str, Found],
        entry_of: Callable[[str], QueueEntry],
        now: datetime,
    ) -> list[QueuePlan]:
        batch, context, claims, totals = self._batch, self._context, self.claims, None
        if names and context.has_limits:
            totals = Totals(batch.entries, claims.limited.values())
            names = totals.in_order(names, claims)
        capacity, plans = Capacity(batch.entries, len(names)), []
        async for name in in_turns(names):
            facts = entry_of(name), found.get(name), batch.answers.get(name, ())
            plans.append(plan_queue(context, claims, name, *facts, now, totals, capacity))
        batch.has_released |= bool(totals and totals.has_released)
        return plans

    async def ask(self, plans: Sequence[QueuePlan]) -> None:
        questions = {plan.name: plan.question for plan in plans if plan.question is not None}
        losses: Mapping[str, Loss | OperationError]
        try:
            losses = await self._batch.admin.losses(questions)
        except UnreachableError as error:
            losses = dict.fromkeys(questions, OperationError(str(error), lasting=False))
        for name, question in questions.items():
            loss = losses.get(name)
            answer = loss.message if isinstance(loss, OperationError) else [loss] if loss else []
            self._batch.answers.setdefault(name, []).append((question, answer))

    async def apply(self, changes: Mapping[str, QueueChange]) -> Mapping[str, Problem]:
        to_send = []
        for name, change in changes.items():
            if self._context.rules.reassignment and change.replicas and not change.create:
                self._replica_counts[name] = change.replicas
            else:
                to_send.append(change)
        errors = await self._batch.admin.apply(to_send, self._context.nodes) if to_send else {}
        return {name: _problem(name, error) for name, error in errors.items()}

    def events(self, plan: QueuePlan, source: str, part: QueueChange) -> Iterable[Event]:
        return events_of(self._context.catalog, plan, source, part)

    def subject(self, plan: QueuePlan, source: str) -> tuple[Resource, Manifest] | None:
        name = override_name(source)
        if name and (manifest := self._overrides.get(self._key.namespace, name)):
            return BROKER_OVERRIDES, manifest
        found = super().subject(plan, OWNER if name else source)
        if found or not (plan.deletes and plan.owner):
            return found
        # The policy has gone with its finalizer, and the watch may have told the cache already.
        namespace, _, name = plan.owner.id.partition("/")
        reference = {"name": self._key.name, "namespace": self._key.namespace}
        return self.api, Manifest(namespace, name, {"clusterRef": reference}, plan.owner.uid)

    async def finish(
        self, entries: Mapping[str, QueueEntry], outage: Problem | None, starts_sweep: bool, is_sweeping: bool
    ) -> bool:
        # An early sweep finds the policies that wait for room.
        return not ((self._batch.has_released and self._waiting) or (self._unlisted and self.claims.patterns))

    def record(self, result: Result[QueuePlan], stored: QueueEntry) -> float | None:
        plan, failures, suspended = result.plan, result.failures, self._context.suspended
        # Request a restart only once the ledger records the owner.
        if plan.at_start and stored.owner == plan.entry.owner:
            self._restart_keys[plan.name] = plan.at_start
        else:
            self._restart_keys.pop(plan.name, None)
        # A first request goes through `apply`, after the ledger. Here it is kept up, changed or ended.
        if plan.replica_count and self._context.rules.reassignment and not plan.change:
            self._replica_counts[plan.name] = plan.replica_count
        else:
            self._replica_counts.pop(plan.name, None)
        self._waiting.discard(plan.name)
        if any(policy.limits and problem.reason is Reason.NOT_PERMITTED for policy, problem in plan.problems):
            self._waiting.add(plan.name)
        is_reserved = isinstance(plan.found, reserved.Reserved)
        if plan.left_behind or is_reserved or not isinstance(plan.found, Problem):
            left: dict[str, list[Problem]] = {}
            for id, held in plan.left_behind:
                left.setdefault(id, []).append(held)
            self._left_behind.record(plan.name, left)
        skipping = plan.patterns if isinstance(plan.found, reserved.Reserved) and plan.found.found else ()
        self._skipped.record(plan.name, {pattern.id: () for pattern in skipping})
        patterns = plan.patterns if plan.found and not is_reserved else ()
        problems = {pattern.id: problems_of(pattern, plan, failures, suspended) for pattern in patterns}
        self._matched.record(plan.name, problems)
        unsettled = self._override_reports.record(plan, failures, suspended, self._batch.existing)
        if plan.moving and not suspended:
            return _WHILE_MOVING
        unsettled += (held for _, held in plan.left_behind)
        awaits_overrides = plan.overlay.declared is None and plan.overlay.keys
        return (
            SLOWEST_RETRY if awaits_overrides or any(found.reason in WORKING for found in unsettled) else None
        )

    def statuses(self, result: Result[QueuePlan], now: datetime) -> Iterator[tuple[PolicyManifest, Status]]:
        for policy in result.plan.claimants:
            manifest = self.current(policy)
            problems = problems_of(policy, result.plan, result.failures, self._context.suspended)
            leaving = policy.deleting and (result.deleted or not problems)
            if manifest and not leaving and not stands_while_unreachable(manifest, problems):
                yield manifest, statuses.named_status(manifest, policy, result.plan, problems, now)

    def summaries(self, progress: Progress, now: datetime) -> Iterator[tuple[PolicyManifest, Status]]:
        for pattern in self.claims.patterns:
            if (manifest := self.current(pattern)) is None:
                continue
            if pattern.obstacle:
                yield manifest, statuses.pattern_status(manifest, [pattern.obstacle], None, now)
                continue
            if not progress.is_sweeping:
                problems = [self._unlisted] if self._unlisted else self._matched.of(pattern.id)
                problems = holds.merged([*problems, *self._left_behind.of(pattern.id)])
            elif is_observed(manifest):
                continue
            else:
                problems = [Problem(Reason.APPLYING, "going through the queues that it matches")]
            if not stands_while_unreachable(manifest, problems):
                matched, skipped = self._matched.count(pattern.id), self._skipped.reached_by(pattern.id)
                yield manifest, statuses.pattern_status(manifest, problems, matched, now, skipped)

    def publish(self, progress: Progress) -> None:
        self._registry.queue_problems.set(self._key, holds.merged(self._left_behind.of(CLUSTER)) or None)
        self._registry.replica_counts.set(self._key, dict(self._replica_counts) or None)
        self._registry.queue_override_reports.set(self._key, self._override_reports.reports() or None)
        is_known = progress.is_current and self._context.rules.restart_keys
        self._registry.restart_keys.set(self._key, dict(self._restart_keys) if is_known else None)

    def withdraw(self, problem: Problem | None) -> None:
        # Blocked policies request no restart, and must not delay the cluster's own restarts.
        is_lasting = problem and problem.reason is not Reason.CLUSTER_NOT_FOUND and self.is_needed
        self._registry.restart_keys.set(self._key, {} if is_lasting else None)
        self._registry.queue_problems.set(self._key, None)
        self._registry.replica_counts.set(self._key, None)
        blocked = self._registry.queue_overrides.get(self._key) or ()
        reports = {found.name: QueueOverrideReport(found, [problem]) for found in blocked if problem}
        self._registry.queue_override_reports.set(self._key, reports or None)

    def blocked(self, manifest: PolicyManifest, problem: Problem, now: datetime) -> tuple[Status, bool]:
        # Without the cluster no queue can be deleted, and the finalizer would block the namespace's deletion.
        void = problem.reason is Reason.CLUSTER_NOT_FOUND or manifest.spec.get("deletionPolicy") != "Delete"
        return statuses.blocked_status(manifest, problem, now), manifest.has_finalizer and void


def _problem(queue: str, error: OperationError) -> Problem:
    if error.lasting:
        return Problem(Reason.REJECTED, f"the brokers refuse {queue}: {error.message}")
    return Problem(Reason.APPLYING, f"{queue} has to wait: {error.message}")
