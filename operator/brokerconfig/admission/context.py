"""What an object is judged against, and the judgement."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.flattening import flatten
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.nodes import Node
from brokerconfig.planning.clusters import Cluster, read_cluster
from brokerconfig.planning.desired import Desired
from brokerconfig.planning.layers import Layer
from brokerconfig.planning.ledger import Ledger
from brokerconfig.planning.parsing import InvalidSpecError
from brokerconfig.planning.queues.access import Access
from brokerconfig.planning.queues.policies import read_policy
from brokerconfig.planning.queues.terms import Terms, passed_on
from brokerconfig.planning.workloads import StatefulSet

_ASSUMED_PODS = 3


@dataclass(frozen=True, slots=True)
class Siblings:
    """The present state of the cluster that an object belongs to."""

    now: datetime
    cluster: Manifest | None = None
    overrides: Sequence[Manifest] = ()
    stateful_sets: Mapping[str, StatefulSet] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)
    policies: Sequence[Manifest] = ()
    read: Callable[[Manifest], Cluster] = read_cluster

    def readable_cluster(self) -> Cluster | None:
        try:
            return self.read(self.cluster) if self.cluster else None
        except InvalidSpecError:
            return None

    def nodes(self, cluster: Cluster) -> list[Node]:
        """A StatefulSet that is not there yet may come with the same apply, so one is assumed."""
        assumed = {
            pool.stateful_set: StatefulSet(
                pool.stateful_set, cluster.name, pool.stateful_set, range(_ASSUMED_PODS)
            )
            for pool in cluster.spec.pools
        }
        found = {name: one for name, one in self.stateful_sets.items() if one.ordinals and one.service}
        return cluster.nodes({**assumed, **found})

    def idle_keys(self, catalog: Catalog, layer: Layer) -> Iterator[Finding]:
        """Keys that act only through a queue's key, which no policy sets."""
        for name in layer.values:
            through = key.acts_through if (key := catalog.find(name)) else ""
            configs = (flatten(one.spec.get("config") or {}, "").entries for one in self.policies)
            if through and all(written != through for entries in configs for written, _ in entries):
                message = (
                    f"does nothing unless a queue has {through}; no QueuePolicy sets that, though a "
                    "reassignment does"
                )
                yield Finding(layer.paths[name], message)

    def stalled_policies(self, cluster: Cluster, desired: Desired) -> Iterator[str]:
        """Those whose queues brokers that are configured so cannot hold."""
        terms = replace(Terms.of(cluster, self.nodes(cluster)), inherited=passed_on(cluster, desired))
        for one in self.policies if terms.inherited else ():
            if isinstance(one, PolicyManifest) and not one.is_pattern:
                policy = read_policy(one, terms, Access.FULL)
                if objection := terms.objection(policy.values, policy.replicas or one.status.get("replicas")):
                    yield f"QueuePolicy {one.id} will stall: {objection}"


@dataclass(slots=True)
class Judgement:
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding | str] = field(default_factory=list)
