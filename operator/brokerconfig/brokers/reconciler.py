"""One pass over one cluster."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.durations import parse_duration
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason, Status
from brokerconfig.brokers import generated_login, last_valid, overview, statuses
from brokerconfig.brokers.apply import ActionOutcome, Actor
from brokerconfig.brokers.events import live_events
from brokerconfig.brokers.live.contests import AcceptedRepairs
from brokerconfig.brokers.observe.dns_ttl import AskDns, TtlWatch
from brokerconfig.brokers.observe.endpoints import endpoints
from brokerconfig.brokers.observe.layouts import add_layout
from brokerconfig.brokers.observe.losses import LossCache
from brokerconfig.brokers.observe.observing import observe
from brokerconfig.brokers.observe.other_operators import OtherOperatorLookup
from brokerconfig.brokers.observe.reachability import check_reachability
from brokerconfig.brokers.observe.snapshots import Snapshot, SnapshotReader
from brokerconfig.brokers.observe.targets import targets
from brokerconfig.brokers.observe.upgrades import validate_upgrade
from brokerconfig.brokers.pacing import Pace
from brokerconfig.brokers.plan import PassPlan, plan
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.engines.interface import Admin, Engine
from brokerconfig.kube.cache import Cache, ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, NotOursError
from brokerconfig.kube.reporting import Reporter, transition_events
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, Resource
from brokerconfig.platforms.interface import Platforms, Workloads
from brokerconfig.resources.queues.context import passed_on
from brokerconfig.resources.queues.override_reports import for_statuses
from brokerconfig.resources.queues.stalls import with_policies
from brokerconfig.resources.quotas.plan import quota_problems
from brokerconfig.resources.registry import BrokerPlanSummary, ClusterRegistry, Endpoints
from brokerconfig.state.ledger import UnreadableLedgerError

_AFTER_CONFLICT = 0.1
_WHILE_STALLED = 10.0
_FIRST_QUOTA_REPORT = timedelta(seconds=5)
_BETWEEN_TAKEOVERS = timedelta(seconds=30)


@dataclass(slots=True)
class _Memory:
    """Cached between passes to make them cheaper. Losing it is harmless."""

    engine: str
    admin: Admin
    dns: TtlWatch
    since: datetime
    other_operator: OtherOperatorLookup
    pace: Pace = field(default_factory=Pace)
    losses: LossCache = field(default_factory=LossCache)
    repairs: AcceptedRepairs = field(default_factory=AcceptedRepairs)
    uncached: bool = False
    reloaded: dict[str, datetime] = field(default_factory=dict)


@dataclass
class ClusterReconciler:
    client: KubeClient
    cache: Cache
    platforms: Platforms
    registry: ClusterRegistry
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)
    connect: Callable[[Engine], Admin] = lambda engine: engine.admin()
    ask_dns: AskDns | None = None
    watch_namespaces: Sequence[str] = ()
    shard: str | None = None
    lease: str | None = None
    """As namespace/name."""

    def __post_init__(self) -> None:
        self._reporter = Reporter(self.client, self.cache)
        self._memories: dict[ClusterKey, _Memory] = {}
        self._took_over: dict[ClusterKey, datetime] = {}

    async def reconcile(self, key: ClusterKey) -> float | None:
        """Returns the seconds until the next pass."""
        memory = self._memories.get(key)
        reader = SnapshotReader(self.client, self.cache, key, fresh=bool(memory and memory.uncached))
        manifest, overrides = await reader.cluster(), await reader.overrides()
        if manifest is None:
            await self.release(key)
            message = f"there is no BrokerCluster {key.name} in this namespace"
            await self._report(None, overrides, PassPlan([Problem(Reason.CLUSTER_NOT_FOUND, message)]))
            return None
        try:
            return await self._pass(key, reader, read_cluster(manifest), overrides)
        except Conflict:
            return _AFTER_CONFLICT
        except InvalidSpecError as error:
            problem = Problem(Reason.INVALID_CONFIG, str(error))
        except NotOursError as error:
            problem = Problem(Reason.CONFLICT, str(error))
        except UnreadableLedgerError as error:
            problem = Problem(Reason.LEDGER_UNREADABLE, f"the Secret {names.ledger_name(key.name)} {error}")
        self.registry.endpoints.set(key, Endpoints(None, ()))
        self.registry.declared_quotas.set(key, None)
        self.registry.queue_overrides.set(key, None)
        await self._report(manifest, overrides, PassPlan([problem]))
        return _WHILE_STALLED

    async def release(self, key: ClusterKey) -> None:
        """Forgets the cluster and writes nothing: it is gone, or another shard has it."""
        self.registry.forget(key)
        self._took_over.pop(key, None)
        if memory := self._memories.pop(key, None):
            await memory.admin.close()

    async def close(self) -> None:
        for key in list(self._memories):
            await self.release(key)

    async def _pass(
        self, key: ClusterKey, reader: SnapshotReader, cluster: Cluster, overrides: Sequence[Manifest]
    ) -> float:
        memory = await self._memory(key, cluster.engine)
        observed = cluster
        workloads, snapshot = await self._snapshot(reader, memory.admin, cluster, overrides)
        if event := await generated_login.create_if_missing(self.client, cluster, snapshot):
            await self._reporter.events(BROKER_CLUSTERS, cluster.manifest, [event], self.clock())
            return 0
        # An invalid spec may not say which pools exist, or how to reach them.
        if cluster.faults or last_valid.awaits_restart(cluster, snapshot.stored.ledger):
            observed = last_valid.cluster(cluster, snapshot.stored.ledger) or cluster
        if observed is not cluster:
            workloads, snapshot = await self._snapshot(reader, memory.admin, observed, overrides)
        ledger = snapshot.stored.ledger
        asked = targets(observed, snapshot, workloads.allowed_hosts, self.platforms.grants(key.namespace))
        seen = await observe(workloads, memory.admin, observed, snapshot, asked, self.clock(), reader.fresh)
        seen = await check_reachability(memory.admin, observed, ledger, asked, seen)
        seen = await validate_upgrade(memory.admin, observed, ledger, seen)
        seen = await memory.other_operator.add_to(observed, seen)
        answering = [target for target in asked if target.node.name in seen.reports]
        if answering and seen.reports[answering[0].node.name].lookup_ttl is not None:
            dns_ttl = await memory.dns.read(answering[0].node.fqdn, ledger.dns_ttl, seen.now)
            seen = replace(seen, dns_ttl=dns_ttl)
        self.registry.moves.set(key, ledger.moves)
        self.registry.endpoints.set(key, endpoints(observed, ledger, answering, seen))
        policies = self.cache.policies.under(key)
        seen = replace(seen, policies=policies, health=with_policies(seen.health, policies))

        has_queues = cluster.engine.queues.restart_keys and self.cache.policies.has_any_under(key)
        queues = self.registry.restart_keys.get(key) if has_queues else {}
        seen = replace(
            seen, reloaded=memory.reloaded, queues=queues, unseen_repairs=memory.repairs.unseen(seen.now)
        )
        seen = replace(seen, replica_counts=self.registry.replica_counts.get(key) or {})
        seen = await add_layout(memory.admin, observed, ledger, seen)
        while True:
            planned = plan(cluster, overrides, ledger, replace(seen, losses=memory.losses.fresh(seen.now)))
            if planned.question is None:
                break
            await memory.losses.ask(memory.admin, planned.question, cluster.catalog, seen.now)
        memory.uncached = planned.wants_uncached
        if planned.wants_uncached and not seen.uncached:
            return 0

        outcome = ActionOutcome()
        self.registry.move_problems.set(key, planned.queue_problems or None)
        if planned.actions:
            self.registry.moves.set(key, planned.actions.ledger.moves)
            actor = Actor(self.client, workloads, memory.admin, key, snapshot, planned.actions)
            outcome = await actor.act(cluster.engine.live.by_file)
            if (
                observed.is_external
                and planned.actions.ledger.cluster_id != ledger.cluster_id
                and not outcome.problems
            ):
                return 0  # the queues wait for the recorded id
        memory.repairs.note(planned.repaired_drift, outcome.altered, seen.now)
        memory.reloaded |= dict.fromkeys(outcome.reloaded, seen.now)
        planned = replace(planned, problems=[*outcome.problems, *planned.problems])
        if cluster.engine.queues.restart_keys:
            summary = BrokerPlanSummary(passed_on(cluster, planned.desired), planned.problems)
            self.registry.broker_plans.set(key, summary)
        self.registry.declared_quotas.set(key, planned.quotas)
        self.registry.queue_overrides.set(key, planned.queue_overrides)
        events = [*outcome.events, *live_events(cluster.catalog, planned, seen.reports, outcome.altered)]
        await self._reporter.events(BROKER_CLUSTERS, cluster.manifest, events, self.clock())
        report = self.registry.quota_reports.get(key)
        # Without this wait, each start of the operator would turn applied quotas to Applying and back.
        awaits_quotas = planned.quotas and planned.quotas.has_overrides and report is None
        if awaits_quotas and seen.now < memory.since + _FIRST_QUOTA_REPORT:
            return 1
        of_queues = self.registry.queue_problems.get(key) or ()
        of_users = self.registry.user_problems.get(key) or ()
        reported = [*planned.problems, *of_queues, *of_users, *quota_problems(planned.quotas, report)]
        planned = overview.add_to(planned, observed, seen)
        of_overrides, standing = for_statuses(
            planned.queue_overrides or (), self.registry.queue_override_reports.get(key) or {}, overrides
        )
        await self._report(
            cluster.manifest,
            [override for override in overrides if override.name not in standing],
            replace(
                planned, problems=reported, override_problems={**planned.override_problems, **of_overrides}
            ),
            planned_at=seen.now,
        )
        drift = cluster.spec.drift
        interval = _WHILE_STALLED if cluster.faults else parse_duration(drift.interval).total_seconds()
        problems = [*planned.problems, *itertools.chain(*planned.override_problems.values())]
        return memory.pace.delay(
            problems, outcome.altered, planned.wake_times, interval, self.clock(), observed.is_external
        )

    async def _snapshot(
        self, reader: SnapshotReader, admin: Admin, cluster: Cluster, overrides: Sequence[Manifest]
    ) -> tuple[Workloads, Snapshot]:
        workloads = self.platforms.of(cluster.manifest).for_pass(
            self.client, reader.key, uncached=reader.fresh
        )
        return workloads, await reader.snapshot(workloads, admin, cluster, overrides)

    async def _report(
        self,
        manifest: Manifest | None,
        overrides: Sequence[Manifest],
        planned: PassPlan,
        planned_at: datetime | None = None,
    ) -> None:
        """An override that has expired since `planned_at` has not fallen back yet."""
        now = self.clock()
        if manifest:
            status = statuses.cluster_status(manifest, planned, now)
            signed = status.model_copy(update=self._writer(manifest, now))
            await self._write(BROKER_CLUSTERS, manifest, signed)
        for override in overrides:
            of_override = statuses.override_status(override, planned, planned_at or now)
            await self._write(BROKER_OVERRIDES, override, of_override)

    def _writer(self, manifest: Manifest, now: datetime) -> dict[str, str | None]:
        """While `shards` changes, two Deployments reconcile a cluster, and each write wakes the other."""
        key = ClusterKey(manifest.namespace, manifest.name)
        if manifest.status.get("lease") not in (None, self.lease):
            if key in self._took_over and now < self._took_over[key] + _BETWEEN_TAKEOVERS:
                return {field: manifest.status.get(field) for field in ("shard", "lease")}
            self._took_over[key] = now
        return {"shard": self.shard, "lease": self.lease}

    async def _write(self, resource: Resource, manifest: Manifest, status: Status) -> None:
        if await self._reporter.status(resource, manifest, status):
            events = self._reporter.without_repeats(manifest, status, transition_events(manifest, status))
            await self._reporter.events(resource, manifest, events, self.clock())

    async def _memory(self, key: ClusterKey, engine: Engine) -> _Memory:
        if key in self._memories and self._memories[key].engine != engine.name:
            await self.release(key)
        if key not in self._memories:
            admin = self.connect(engine)
            lookup = OtherOperatorLookup(self.client, self.watch_namespaces)
            self._memories[key] = _Memory(engine.name, admin, TtlWatch(self.ask_dns), self.clock(), lookup)
        return self._memories[key]
