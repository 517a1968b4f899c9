"""Reads an external cluster from the command line, with the reconciler's own steps. It writes nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import AdminAccess, ClusterSpec
from brokerconfig.brokers.bootstrap.attaching import attach
from brokerconfig.brokers.observe.endpoints import endpoints
from brokerconfig.brokers.observe.losses import LossCache
from brokerconfig.brokers.observe.observing import as_external
from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.brokers.observe.targets import targets
from brokerconfig.brokers.plan import PassPlan, plan
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.config.grants import Grants
from brokerconfig.config.overrides import possible_layers
from brokerconfig.discards.proposals import Answer
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.client_config import ClientConfig
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.groups import GroupAdmin, GroupConfig
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.observations import Feature, Report, UnreachableError, answer_or_reason
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.engines.queues import OperationError, Queue
from brokerconfig.engines.user_listing import UserListing, list_users
from brokerconfig.engines.users import FirstAcl, Principal, Security
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.interface import Workloads
from brokerconfig.platforms.topology import Pod, Topology
from brokerconfig.resources.queues.context import QueueContext, declared_defaults
from brokerconfig.resources.registry import Endpoints
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.store import StoredLedger
from brokerconfig.wording import some_of

# The reply about this many queues has a few megabytes.
_QUEUES_AT_ONCE = 1000
_PRINCIPALS_AT_ONCE = 500


class RunningCluster:
    """`observe` comes first. A call that does not return its failure raises UnreachableError."""

    seen: Observation
    reservations: Reservations | None = None
    """Set if the brokers show that another operator runs them. Its objects are not at hand."""
    _endpoints: Endpoints

    def __init__(self, engine: Engine, client: ClientConfig, workloads: Workloads, now: datetime) -> None:
        self.engine, self.client, self.now, self._workloads = engine, client, now, workloads
        self._admin, self._queues, self._quotas = engine.admin(), engine.queue_admin(), engine.quota_admin()
        self._users, self._groups = engine.user_admin(), engine.group_admin()
        self._losses = LossCache()

    async def aclose(self) -> None:
        await self._admin.close()
        await self._queues.close()
        for admin in (self._quotas, self._users, self._groups):
            if admin:
                await admin.close()

    async def least_spec(self, name: str, version: str = "", cluster_id: str = "") -> dict[str, Any]:
        """Observes the brokers, and returns the spec of a BrokerCluster that only attaches to them."""
        external = {"bootstrap": list(map(str, self.client.addresses)), "clusterId": cluster_id}
        spec = {"engine": self.engine.name, "version": version or self.engine.versions[-1]}
        await self.observe(read_cluster(Manifest("default", name, {**spec, "external": external})))
        external["clusterId"] = self.seen.topology.cluster_id
        fitting = version or fitting_version(self.engine, self.seen.reports.values())
        if fitting not in ("", spec["version"]):
            spec["version"] = fitting
            # Only the catalog differs, and finding the brokers again would list every partition.
            cluster = read_cluster(Manifest("default", name, {**spec, "external": external}))
            await self._read(_as_planned(cluster), (), self.seen.topology, self.seen.pods)
        return {**spec, "external": external}

    async def observe(self, cluster: Cluster, overrides: Sequence[Manifest] = ()) -> None:
        cluster = _as_planned(cluster)
        await self._read(
            cluster, overrides, *await self._workloads.members(cluster, Ledger(), {}, self._admin)
        )

    async def _read(
        self, cluster: Cluster, overrides: Sequence[Manifest], topology: Topology, pods: Mapping[str, Pod]
    ) -> None:
        ledger, workloads = Ledger(), self._workloads
        layers = possible_layers(cluster, overrides, ledger)
        snapshot = Snapshot(StoredLedger(ledger), topology, pods, {}, layers, {}, {})
        asked = [
            replace(target, credentials=self.client.credentials, suspended=True)
            for target in targets(cluster, snapshot, workloads.allowed_hosts, Grants())
        ]
        answers = await self._admin.read(asked, cluster.catalog, topology.cluster_id)
        # The partitions' health decides only when a change is made, and takes long to read.
        seen = self.seen = Observation(
            self.now,
            topology,
            pods,
            reports={
                name: as_external(found) for name, found in answers.items() if isinstance(found, Report)
            },
            silences={name: found for name, found in answers.items() if isinstance(found, str)},
            replica_groups=await self._admin.replica_groups((), uncached=True) if cluster.drain else {},
        )
        if not seen.reports:
            silences = some_of((f"broker {name}: {why}" for name, why in seen.silences.items()), 3)
            raise UnreachableError(f"no broker answers at the address that it advertises; {silences}")
        answering = [target for target in asked if target.node.name in seen.reports]
        recorded = attach(ledger, topology.cluster_id, topology.nodes(cluster))
        self._endpoints = endpoints(cluster, recorded, answering, seen)
        if (other := cluster.engine.other_operator) and (external := cluster.spec.external):
            self.reservations = other.reservations(seen.reports.values(), (), external.assume_unmanaged)

    def limit(self, feature: Feature) -> str:
        """Why the operator may not set this, if it may not."""
        limits = [report.limits for report in self.seen.reports.values()]
        limits += [self.reservations.limits] if self.reservations else []
        return next((found[feature] for found in limits if feature in found), "")

    def quota_limit(self, client: str) -> str:
        reserved = self.reservations.quota(QuotaEntity.parse(client)) if self.reservations else ""
        return self.limit(Feature.QUOTAS) or reserved

    def silences(self) -> dict[str, str]:
        """Why each of these brokers gave no report."""
        silent = (node.name for node in self._endpoints.nodes if node.name not in self.seen.reports)
        return {
            name: self.seen.silences.get(name, "it is not registered with its cluster") for name in silent
        }

    async def plan_brokers(self, cluster: Cluster, overrides: Sequence[Manifest]) -> PassPlan:
        """The first pass of an operator that attaches. It is not carried out."""
        while True:
            seen = replace(self.seen, losses=self._losses.fresh(self.now))
            planned = plan(_as_planned(cluster), overrides, Ledger(), seen)
            if planned.question is None:
                return planned
            await self._losses.ask(self._admin, planned.question, cluster.catalog, self.now)

    async def layout(self, cluster: Cluster) -> Layout | str:
        """Or why it cannot be read."""
        return await answer_or_reason(
            self._admin.layout(cluster.engine.queues.catalog(cluster.catalog.version))
        )

    def queue_context(self, cluster: Cluster) -> QueueContext:
        return replace(
            QueueContext.of(_as_planned(cluster), self._endpoints.nodes),
            inherited=self._endpoints.inherited,
            declared_defaults=declared_defaults(cluster),
        )

    async def queue_names(self) -> Sequence[str]:
        """Comes before the other calls about queues."""
        self._queues.expect(self._endpoints.nodes)
        await self._queues.reach(self._endpoints.targets, self._endpoints.cluster_id)
        return await self._queues.names()

    async def queues(self, names: Sequence[str], context: QueueContext) -> dict[str, Queue | OperationError]:
        found: dict[str, Queue | OperationError] = {}
        for start in range(0, len(names), _QUEUES_AT_ONCE):
            found |= await self._queues.read(names[start : start + _QUEUES_AT_ONCE], context.catalog)
        return found

    async def losses(self, questions: Transitions) -> dict[str, Answer]:
        found = await answer_or_reason(self._queues.losses(questions))
        return {name: found if isinstance(found, str) else _answer(found.get(name)) for name in questions}

    async def quotas(self) -> Mapping[str, Mapping[str, float]] | str:
        """Every quota, or why they cannot be read."""
        if self._quotas is None:
            return {}
        try:
            await self._quotas.reach(self._endpoints.targets, self._endpoints.cluster_id)
            return await self._quotas.read()
        except UnreachableError as error:
            return str(error)

    async def security(self, spec: ClusterSpec) -> Security:
        """Comes before the other calls about users. Those are for an engine that has `users`."""
        assert self._users
        await self._users.reach(self._endpoints.targets, self._endpoints.cluster_id)
        return await self._users.security(spec, self._endpoints.nodes)

    async def principal_names(self) -> Sequence[str]:
        assert self._users
        return sorted(await self._users.names())

    async def principals(self, names: Sequence[str]) -> dict[str, Principal]:
        assert self._users
        found: dict[str, Principal] = {}
        for start in range(0, len(names), _PRINCIPALS_AT_ONCE):
            found |= await self._users.read(dict.fromkeys(names[start : start + _PRINCIPALS_AT_ONCE]))
        return found

    async def first_acls(self, acls: Collection[Acl]) -> Mapping[Acl, FirstAcl]:
        assert self._users
        return await self._users.first_acls(acls)

    async def groups(
        self, names: Collection[str], catalog: Catalog
    ) -> Mapping[str, GroupConfig | OperationError]:
        return await (await self._group_admin()).read(names, catalog)

    async def active_groups(self) -> dict[str, Sequence[str]]:
        """Each with the queues that it reads now."""
        found = await (await self._group_admin()).activity(["*"], ())
        return {name: group.active_queues for name, group in found.items() if group.active_queues}

    async def _group_admin(self) -> GroupAdmin:
        assert self._groups
        await self._groups.reach(self._endpoints.targets, self._endpoints.cluster_id)
        return self._groups

    async def user_listing(self, cluster: Cluster) -> UserListing:
        if (admin := self.engine.user_admin()) is None:
            return UserListing()
        found = self._endpoints
        return await list_users(admin, found.targets, found.cluster_id, cluster.spec, found.nodes)


def fitting_version(engine: Engine, reports: Collection[Report]) -> str:
    """The oldest version that knows the most of the reported keys. Empty if the brokers tell none."""
    names = {name for report in reports for name in report.effective}

    def strangers(version: str) -> int:
        catalog = engine.catalog(version)
        return sum(catalog.find(name) is None for name in names)

    return min(engine.versions, key=strangers) if names else ""


def _as_planned(cluster: Cluster) -> Cluster:
    """The login is the user's own, and a suspended cluster is planned as it would be without that."""
    return replace(cluster, spec=cluster.spec.model_copy(update={"suspend": False, "admin": AdminAccess()}))


def _answer(loss: Loss | OperationError | None) -> Answer:
    return loss.message if isinstance(loss, OperationError) else [loss] if loss else []
