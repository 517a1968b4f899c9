"""What a BrokerCluster means for its queues."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.cluster import Drift, QueueGrant
from brokerconfig.api.problems import Problem
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.other_operators import Reservations
from brokerconfig.engines.queues import QueueRules
from brokerconfig.resources.controller.drift import Difference
from brokerconfig.resources.limits import binds_queues
from brokerconfig.resources.queues.access import Tenants


def passed_on(cluster: Cluster, desired: Desired | None) -> list[Values]:
    """`QueueContext.inherited`, as the specs declare it."""
    brokers = desired.brokers.values() if desired else ()
    if cluster.is_external:
        return _guesses(cluster) if brokers else []
    return inherited_from(cluster, ({**wanted.identity, **wanted.values} for wanted in brokers))


def declared_defaults(cluster: Cluster) -> list[Values]:
    shared, *of_pools = cluster.layers
    if cluster.is_external:
        return _guesses(cluster)[:1]
    return inherited_from(cluster, ({**shared.values, **pool.values} for pool in of_pools))


def _guesses(cluster: Cluster) -> list[Values]:
    """What an external cluster's spec declares, first with no retention limit and then with the usual one.

    The brokers' own files are unknown, so every other key is left out.
    """
    declared, rules, version = cluster.layers[0].values, cluster.engine.queues, cluster.catalog.version
    builtin, usual = rules.inherited(version, {}), rules.inherited(version, declared)
    unlimited = rules.inherited(version, {**cluster.engine.retention.unlimited, **declared})
    keys = [key for key, value in unlimited.items() if value != builtin.get(key)]
    return [{key: guess[key] for key in keys if key in guess} for guess in (unlimited, usual)]


def inherited_from(cluster: Cluster, brokers: Iterable[Values]) -> list[Values]:
    """`QueueContext.inherited` on brokers that have these keys."""
    variants: list[Values] = []
    for values in brokers:
        if (variant := cluster.engine.queues.inherited(cluster.catalog.version, values)) not in variants:
            variants.append(variant)
    return variants


@dataclass(frozen=True, slots=True)
class QueueContext:
    rules: QueueRules
    catalog: Catalog
    grants: Sequence[QueueGrant]
    drift: Drift
    suspended: bool
    nodes: Sequence[Node]
    """Empty while no StatefulSet is known."""
    inherited: Sequence[Values] = ()
    """The distinct sets of values that a queue inherits. If `rules.restart_keys`, the declared values."""
    silent: Sequence[str] = ()
    """The brokers that do not answer. Only if `rules.restart_keys`."""
    holds: Sequence[Problem] = ()
    """The problems that the broker reconciler reports. Only if `rules.restart_keys`."""
    discard_annotation: str = ""
    """The BrokerCluster's annotation. It approves the discards that a deleted policy causes."""
    declared_defaults: Sequence[Values] = ()
    """The values that queues inherit by the cluster's spec, whether or not the brokers run them yet."""
    has_booted: bool = True
    """Before the first boot, no broker holds a message."""
    retry_request: str = ""
    """The BrokerCluster's."""
    reservations: Reservations | None = None
    """Set if another operator runs the cluster."""
    assumed_unmanaged: Sequence[str] = ()
    """The globs of the queues that may be changed while that operator's objects cannot be read."""
    is_external: bool = False
    """A preview can then only guess `inherited`."""
    tenants: Tenants = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "tenants", Tenants(self.grants, self.rules))

    @classmethod
    def of(cls, cluster: Cluster, nodes: Sequence[Node]) -> "QueueContext":
        rules, spec = cluster.engine.queues, cluster.spec
        catalog = rules.catalog(cluster.catalog.version)
        return cls(
            rules,
            catalog,
            spec.queue_access,
            spec.drift,
            spec.suspend,
            nodes,
            is_external=cluster.is_external,
        )

    @property
    def has_limits(self) -> bool:
        return any(binds_queues(grant.limits) for grant in self.grants)

    def difference(self, key: str, declared: object, running: object, retry_request: str) -> Difference:
        """`retry_request` is that of the policy which declares the value."""
        return Difference(key, declared, running, (self.retry_request, retry_request))

    def restart_defaults(self, queue: str) -> Values:
        """Each key that takes a restart, with its value while it is unset."""
        return self.rules.restart_keys.defaults(queue) if self.rules.restart_keys else {}

    def is_set_by_creation(self, key: str) -> bool:
        return self.rules.restart_keys is not None and self.rules.restart_keys.is_set_by_creation(key)

    def objection(self, values: Values, replicas: int | None) -> Finding | None:
        """Why the brokers cannot hold such a queue."""
        brokers = len(self.nodes)
        misfits = (self.rules.misfit(values, replicas, inherited, brokers) for inherited in self.inherited)
        return next(filter(None, misfits), None)

    def refusal(self, values: Values) -> Finding | None:
        """Why the brokers will refuse these keys, which must include those of the queue's patterns."""
        refusals = (self.rules.refusal(self.catalog, values, inherited) for inherited in self.inherited)
        return next(filter(None, refusals), None)

    def interruption(
        self, values: Values, replicas: int | None, inherited: Sequence[Values] = ()
    ) -> Finding | None:
        """Why such a queue needs every replica for writes, and so holds up every roll."""
        # A single broker restarts regardless of its queues.
        if self.rules.most_replicas(self.nodes) == 1:
            return None
        variants = inherited or self.inherited or [{}]
        findings = (self.rules.interruption({**variant, **values}, replicas) for variant in variants)
        return next(filter(None, findings), None)

    def misfit(self, values: Values, replicas: int | None, running: int | None = None) -> Finding | None:
        """Why a queue cannot get these keys and replicas. With no `replicas`, it keeps those `running`."""
        if self.nodes and replicas and replicas > (most := self.rules.most_replicas(self.nodes)):
            message = f"the cluster can hold {most}, not {replicas}; lower it, or add brokers"
            return Finding("spec.replicas", message)
        return self.objection(values, replicas or running)
