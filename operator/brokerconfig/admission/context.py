"""What an object is judged against, and the judgement."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from brokerconfig.admission.inheritance import InheritanceCache
from brokerconfig.api.base import Manifest
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.flattening import flatten
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config.clusters import Cluster, read_cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.layers import Layer
from brokerconfig.engines.nodes import Node
from brokerconfig.platforms.topology import Topology
from brokerconfig.resources.queues.access import Access, access_of
from brokerconfig.resources.queues.context import QueueContext, passed_on
from brokerconfig.resources.queues.misfits import misfits
from brokerconfig.resources.queues.ownership import choose_owner
from brokerconfig.resources.queues.policies import read_policy, values_of
from brokerconfig.resources.queues.policy_set import PolicySet
from brokerconfig.resources.queues.stalls import predict_stall
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


@dataclass(frozen=True, slots=True)
class Siblings:
    """The present state of the cluster that an object belongs to."""

    now: datetime
    topology: Topology
    cluster: Manifest | None = None
    overrides: Sequence[Manifest] = ()
    ledger: Ledger = field(default_factory=Ledger)
    policies: Sequence[Manifest] = ()
    read: Callable[[Manifest], Cluster] = read_cluster
    inheritance: InheritanceCache = field(default_factory=InheritanceCache)

    def readable_cluster(self) -> Cluster | None:
        try:
            return self.read(self.cluster) if self.cluster else None
        except InvalidSpecError:
            return None

    def nodes(self, cluster: Cluster) -> list[Node]:
        return self.topology.expected_nodes(cluster, self.ledger)

    def queue_context(self, cluster: Cluster) -> QueueContext:
        """Includes what queues inherit by the specs. Nodes are assumed only if each holds its own queues."""
        nodes = self.nodes(cluster)
        inherited = self.inheritance.get(cluster, self.overrides, nodes, self.ledger, self.now)
        return replace(QueueContext.of(cluster, self._queue_nodes(cluster, nodes)), inherited=inherited)

    def _queue_nodes(self, cluster: Cluster, assumed: Sequence[Node]) -> Sequence[Node]:
        if cluster.engine.queues.restart_keys:
            return assumed
        # How many replicas fit is unknown while a pool is absent or stopped.
        nodes = self.topology.nodes(cluster)
        return nodes if len({node.pool for node in nodes}) == len(cluster.spec.pools) else []

    def idle_keys(self, catalog: Catalog, layer: Layer) -> Iterator[Finding]:
        """Keys that act only through a queue's key, which no policy sets."""
        for name in layer.values:
            through = key.acts_through if (key := catalog.find(name)) else ""
            configs = (flatten(policy.spec.get("config") or {}, "").entries for policy in self.policies)
            if through and all(written != through for entries in configs for written, _ in entries):
                message = (
                    f"does nothing unless a queue has {through}; no QueuePolicy sets that, though a "
                    "reassignment does"
                )
                yield Finding(layer.paths[name], message)

    def stalled_policies(self, cluster: Cluster, desired: Desired) -> Iterator[str]:
        """The policies whose queues the brokers could not hold with this configuration."""
        context = replace(
            QueueContext.of(cluster, self.nodes(cluster)), inherited=passed_on(cluster, desired)
        )
        for id, objection in misfits(context, self._policy_manifests()):
            yield f"QueuePolicy {id} will stall: {objection}"

    def stalled_roll(self, cluster: Cluster) -> str | None:
        """Why a roll of the cluster would stall with WouldInterrupt, as far as its policies tell."""
        if cluster.spec.rollout.when_unsafe == "Proceed":
            return None
        context = self.queue_context(cluster)
        return predict_stall(context, self._policy_set(context), self._policy_manifests())

    def refused_policies(self, cluster: Cluster, before: Desired, after: Desired) -> Iterator[str]:
        """The policies whose keys the brokers accept now, but will refuse after the edit."""
        plain = QueueContext.of(cluster, self.nodes(cluster))
        now, later = (replace(plain, inherited=passed_on(cluster, version)) for version in (before, after))
        if now.inherited == later.inherited:
            return
        policy_set, refusals = self._policy_set(later), {}
        for queue in policy_set.queues:
            if owner := choose_owner(policy_set.claimants(queue), ""):
                values = {**values_of(policy_set.patterns_on(queue, owner)), **owner.values}
                if (why := later.refusal(values)) and not now.refusal(values):
                    refusals[owner.id] = why
        if refusals:
            why = next(iter(refusals.values()))
            yield f"the brokers may then refuse any edit of QueuePolicy {some_of(refusals)}: {why}"

    def _policy_set(self, context: QueueContext) -> PolicySet:
        policy_set = PolicySet()
        for manifest in self._policy_manifests():
            # No namespace's labels are read for this, so a status must show that a tenant has access.
            access = access_of(manifest, context.grants, None)
            if access is Access.UNKNOWN and (
                manifest.is_pattern or manifest.status.get("owner") == manifest.id
            ):
                access = Access.FULL
            policy_set.put(manifest.id, read_policy(manifest, context, access))
        return policy_set

    def _policy_manifests(self) -> list[PolicyManifest]:
        return [manifest for manifest in self.policies if isinstance(manifest, PolicyManifest)]


@dataclass(slots=True)
class Judgement:
    faults: list[Finding] = field(default_factory=list)
    warnings: list[Finding | str] = field(default_factory=list)
