"""What a cluster's broker reconciler and its resource kinds tell each other."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from brokerconfig.api.cluster import Drift
from brokerconfig.api.conditions import is_applied
from brokerconfig.api.problems import Problem, Slot
from brokerconfig.api.user import GroupStatus, UserManifest
from brokerconfig.catalog.values import Value
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import Level
from brokerconfig.config.queue_overrides import QueueOverride
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.engines.targets import Target
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.state.moves import Moves

T = TypeVar("T")
_Wake = Callable[[ClusterKey], None]


@dataclass(frozen=True, slots=True)
class Endpoints:
    cluster_id: str | None
    targets: Sequence[Target]
    """The brokers that answered on the last pass."""
    inherited: Sequence[Values] = ()
    """The distinct sets of values that a queue inherits from the brokers."""
    nodes: Sequence[Node] = ()
    """All the nodes that should exist."""
    outage: Problem | None = None
    """Why an external cluster is not to be dialled now."""
    is_recorded: bool = True
    """False until an external cluster's id is in the ledger. Nothing may be written before that."""
    reservations: Reservations | None = None


@dataclass(frozen=True, slots=True)
class BrokerPlanSummary:
    """What the last broker plan means for queues that each broker stores separately."""

    inherited: Sequence[Values]
    problems: Sequence[Problem]


@dataclass(frozen=True, slots=True)
class DeclaredQuotas:
    """The quotas by client and key, after priorities and expiry, under the cluster's last valid spec."""

    values: Mapping[Slot, Value]
    drift: Drift
    suspended: bool
    has_overrides: bool
    """Some override targets a client, even if it has expired."""
    retries: Mapping[str, Sequence[str]]
    """By client: the retry requests of the BrokerCluster, and of the overrides that target the client."""

    @classmethod
    def of(cls, cluster: Cluster, desired: Desired) -> "DeclaredQuotas":
        targeted = any(outcome.written.layer.level is Level.CLIENT for outcome in desired.overrides.values())
        retries = {client: [cluster.manifest.retry_request] for client, _ in desired.quotas}
        for outcome in desired.overrides.values():
            if outcome.retry_request and outcome.in_force:
                for client in retries.keys() & outcome.in_force.layer.scope:
                    retries[client].append(outcome.retry_request)
        has_overrides = bool(desired.quotas) or targeted
        return cls(desired.quotas, cluster.spec.drift, cluster.spec.suspend, has_overrides, retries)


@dataclass(frozen=True, slots=True)
class QuotaReport:
    checked: DeclaredQuotas
    problems: Sequence[Problem]


@dataclass(frozen=True, slots=True)
class QueueOverrideReport:
    checked: QueueOverride
    problems: Sequence[Problem]


@dataclass(frozen=True, slots=True)
class GroupReport:
    """What one BrokerUser's status says of its consumer groups."""

    uid: str
    generation: int
    groups: Sequence[GroupStatus] = ()
    problems: Sequence[Problem] = ()


class GroupReports:
    """By cluster and BrokerUser. A user with no declared or active group has none."""

    def __init__(self, wake: Callable[[ClusterKey, str], None]) -> None:
        self._wake = wake
        self._reports: dict[ClusterKey, dict[str, GroupReport]] = {}
        self._complete: set[ClusterKey] = set()

    def about(self, key: ClusterKey, user: UserManifest) -> GroupReport | None:
        """Until its groups are read, an applied user's status stands, so that a restart writes nothing."""
        if report := self.of(key).get(user.id):
            return report if report.uid == user.uid else None
        is_awaited = user.spec.get("groups") or key not in self._complete
        if is_awaited and (shown := user.status.get("groups")) and is_applied(user):
            return GroupReport(user.uid, user.generation, tuple(map(GroupStatus.model_validate, shown)))
        return None

    def complete(self, key: ClusterKey, users: Iterable[UserManifest]) -> None:
        """Every active group is reported by now."""
        if key not in self._complete:
            self._complete.add(key)
            for user in users:
                if user.status.get("groups") and user.id not in self.of(key):
                    self._wake(key, user.id)

    def forget(self, key: ClusterKey) -> None:
        self._complete.discard(key)

    def of(self, key: ClusterKey) -> Mapping[str, GroupReport]:
        return self._reports.get(key, {})

    def set(self, key: ClusterKey, id: str, report: GroupReport | None) -> None:
        reports = self._reports.setdefault(key, {})
        before = reports.pop(id, None)
        if report:
            reports[id] = report
        elif not reports:
            del self._reports[key]
        if before != report:
            self._wake(key, id)


class Shared(Generic[T]):
    """A value for each cluster, or None until it is known. A change of its `essence` wakes the reader."""

    def __init__(self, wake: _Wake, essence: Callable[[T], object] = lambda value: value) -> None:
        self._wake = wake
        self._essence: Callable[[T | None], object] = lambda value: None if value is None else essence(value)
        self._values: dict[ClusterKey, T] = {}

    def get(self, key: ClusterKey) -> T | None:
        return self._values.get(key)

    def set(self, key: ClusterKey, value: T | None) -> None:
        before = self._values.pop(key, None)
        if value is not None:
            self._values[key] = value
        if self._essence(before) != self._essence(value):
            self._wake(key)


class ClusterRegistry:
    def __init__(
        self,
        wake_kinds: _Wake = lambda key: None,
        wake_brokers: _Wake = lambda key: None,
        wake_user: Callable[[ClusterKey, str], None] = lambda key, id: None,
    ) -> None:
        self.endpoints = Shared[Endpoints](
            wake_kinds,
            lambda found: (
                [(target.host, target.port) for target in found.targets],
                found.inherited,
                found.nodes,
                found.outage,
                found.is_recorded,
                found.reservations,
            ),
        )
        self.broker_plans = Shared[BrokerPlanSummary](wake_kinds)
        self.declared_quotas = Shared[DeclaredQuotas](wake_kinds)
        self.quota_reports = Shared[QuotaReport](wake_brokers)
        self.queue_overrides = Shared[Sequence[QueueOverride]](wake_kinds, lambda found: found or None)
        self.queue_override_reports = Shared[Mapping[str, QueueOverrideReport]](wake_brokers)
        """By name, once each of the override's queues has been planned."""
        self.queue_problems = Shared[Sequence[Problem]](wake_brokers)
        """The discards that deleted policies have left for the BrokerCluster to report."""
        self.user_problems = Shared[Sequence[Problem]](wake_brokers)
        """Why the access of deleted BrokerUsers has not been revoked."""
        self.group_reports = GroupReports(wake_user)
        self.restart_keys = Shared[Mapping[str, Values]](wake_brokers)
        """Each owned queue's restart keys, once the cluster's policies have been read."""
        self.replica_counts = Shared[Mapping[str, int]](wake_brokers)
        """The queues whose policy asks for another number of replicas. The broker reconciler moves them."""
        self.moves = Shared[Moves](lambda key: None)
        """Set before the brokers are told, so that no queue's plan takes a move for drift."""
        self.move_problems = Shared[Mapping[str, Problem]](lambda key: None)

    def forget(self, key: ClusterKey) -> None:
        of_moves = self.moves, self.move_problems
        for shared in (
            self.endpoints,
            self.broker_plans,
            self.declared_quotas,
            self.quota_reports,
            self.queue_overrides,
            *of_moves,
        ):
            shared.set(key, None)
