"""Quotas as a resource kind.

They have no objects of their own. The broker reconciler resolves the BrokerOverrides and writes their
statuses, so this kind takes what is declared from the registry, and reports its problems there.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.problems import Event, Problem
from brokerconfig.api.status import Reason
from brokerconfig.catalog.values import Value, show
from brokerconfig.config.clusters import Cluster
from brokerconfig.discards.proposals import CLUSTER
from brokerconfig.engines.clients import QuotaAdmin, QuotaChange, QuotaEntity
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError
from brokerconfig.kube.resources import BROKER_CLUSTERS
from brokerconfig.resources.claims import Claim, Claims
from brokerconfig.resources.controller.drift import Action, undone
from brokerconfig.resources.controller.problem_index import ProblemIndex
from brokerconfig.resources.controller.scheduler import SLOWEST_RETRY
from brokerconfig.resources.kind import Progress, ResourceKind, Result
from brokerconfig.resources.quotas.plan import (
    QUOTAS,
    Found,
    QuotaEntry,
    QuotaPlan,
    leave_to_other_operator,
    plan_quotas,
    problems_of,
    running_quota,
)
from brokerconfig.resources.registry import ClusterRegistry, DeclaredQuotas, Endpoints, QuotaReport
from brokerconfig.state.resource_ledger import OWNER
from brokerconfig.state.store import ResourceLedger, load_ledger, store_ledger
from brokerconfig.wording import some_of


class QuotaKind(ResourceKind[Manifest, Claim, QuotaPlan]):
    name = QUOTAS
    entry_type = QuotaEntry
    api = BROKER_CLUSTERS
    _admin: QuotaAdmin

    def __init__(self, client: KubeClient, cache: Cache, registry: ClusterRegistry, key: ClusterKey) -> None:
        self.claims = Claims()
        self._client = client
        self._cache = cache
        self._registry = registry
        self._key = key
        self._declared: DeclaredQuotas | None = None
        self._reservations: Reservations | None = None
        self._wanted: dict[str, dict[str, Value]] = {}
        self._problems = ProblemIndex()
        self._has_migrated = False

    @property
    def is_needed(self) -> bool:
        declared = self._registry.declared_quotas.get(self._key)
        return bool((declared and declared.values) or self._problems.names)

    def manifest(self, id: str) -> Manifest | None:
        return self._cache.clusters.get(*self._key)

    def connect(self, engine: Engine) -> QuotaAdmin | None:
        if admin := engine.quota_admin():
            self._admin = admin
        return admin

    async def configure(self, cluster: Cluster, endpoints: Endpoints) -> object:
        declared = self._registry.declared_quotas.get(self._key)
        if declared is None or declared.suspended != cluster.spec.suspend:
            return None
        is_settled = self._registry.quota_reports.get(self._key) == QuotaReport(declared, [])
        if is_settled and not (declared.values or self._declared):
            return None  # a cluster without quotas reads their ledger once, and not after every edit
        if not self._has_migrated:
            try:
                await _migrate(self._client, self._key)
            except Conflict:
                raise
            except KubeError as error:
                message = f"the ledger of quotas cannot be written: {error}"
                self._report_block(Problem(Reason.APPLYING, message))
                raise
            self._has_migrated = True
        if declared != self._declared:
            self._declared, self._wanted = declared, {}
            for (client, key), value in declared.values.items():
                self._wanted.setdefault(client, {})[key] = value
        self._reservations = endpoints.reservations
        return declared, endpoints.reservations

    async def discover(self, outage: Problem | None) -> Iterable[str]:
        return [*self._wanted, *self._problems.names]

    async def read(self, names: Collection[str]) -> Mapping[str, Found]:
        return await self._admin.read()

    async def plan(
        self,
        names: Collection[str],
        found: Mapping[str, Found],
        entry_of: Callable[[str], QuotaEntry],
        now: datetime,
    ) -> Sequence[QuotaPlan]:
        return [self._plan(name, found.get(name), entry_of(name), now) for name in names]

    def _plan(self, client: str, found: Found, entry: QuotaEntry, now: datetime) -> QuotaPlan:
        assert self._declared
        if self._reservations and (why := self._reservations.quota(QuotaEntity.parse(client))):
            return leave_to_other_operator(client, found, why)
        return plan_quotas(client, self._wanted.get(client, {}), self._declared, entry, found, now)

    async def apply(self, changes: Mapping[str, QuotaChange]) -> Mapping[str, Problem]:
        return {
            client: Problem(Reason.REJECTED, f"{some_of(changes[client])} was refused: {why}")
            for client, why in (await self._admin.alter(changes)).items()
        }

    def events(self, plan: QuotaPlan, source: str, part: QuotaChange) -> Iterator[Event]:
        for key, value in part.items():
            change = f"{key} was {'unset' if value is None else f'set to {show(value)}'} on {plan.name}"
            if plan.actions[key] is Action.REPAIR:
                yield Event("DriftRepaired", undone(change, running_quota(plan, key)), warning=True)
            else:
                yield Event("LiveKeyApplied", f"{change}, with no restart")

    def record(self, result: Result[QuotaPlan], stored: QuotaEntry) -> float | None:
        assert self._declared
        plan, failure = result.plan, result.failures.get(OWNER)
        problems = list(problems_of(plan, self._wanted.get(plan.name, {}), failure, self._declared.suspended))
        self._problems.record(plan.name, {CLUSTER: problems} if problems else {})
        return SLOWEST_RETRY if problems and isinstance(plan.found, Problem) else None

    def publish(self, progress: Progress) -> None:
        if self._declared and not progress.is_sweeping:
            report = QuotaReport(self._declared, self._problems.of(CLUSTER))
            self._registry.quota_reports.set(self._key, report)

    def withdraw(self, problem: Problem | None) -> None:
        """The broker reconciler itself reports a cluster that is missing or invalid."""
        if problem and problem.reason in (Reason.CONFLICT, Reason.LEDGER_UNREADABLE):
            self._report_block(problem)

    def _report_block(self, problem: Problem) -> None:
        if declared := self._registry.declared_quotas.get(self._key):
            # Our ledger may hold quotas that are due for removal. Somebody else's Secret holds none.
            matters = declared.values or problem.reason is not Reason.CONFLICT
            problems = [replace(problem, slots=frozenset(declared.values))] if matters else []
            self._registry.quota_reports.set(self._key, QuotaReport(declared, problems))


async def _migrate(client: KubeClient, key: ClusterKey) -> None:
    """Moves the quotas that we own from the cluster's ledger to the quota ledger. Call it before acting.

    The copy is written first, so after a crash or a Conflict the move can simply be repeated.
    """
    stored = await load_ledger(client, key)
    if not stored.ledger.quotas:
        return
    ledger = ResourceLedger(client, key, QUOTAS, QuotaEntry)
    await ledger.load()
    for quota in stored.ledger.quotas:
        applied = ledger.entry(quota.client).applied
        ledger.note(quota.client, QuotaEntry({**applied, quota.key: quota.applied}))
    await ledger.store({})
    await store_ledger(client, key, stored, replace(stored.ledger, quotas=()))
