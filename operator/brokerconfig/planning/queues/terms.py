"""What a BrokerCluster means for its queues."""

from collections.abc import Sequence
from dataclasses import dataclass

from brokerconfig.api.cluster import Drift, QueueGrant
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.queues import QueueRules
from brokerconfig.planning.clusters import Cluster


@dataclass(frozen=True, slots=True)
class Terms:
    rules: QueueRules
    catalog: Catalog
    grants: Sequence[QueueGrant]
    drift: Drift
    suspended: bool
    nodes: Sequence[Node]
    """Empty while no StatefulSet is known."""

    @classmethod
    def of(cls, cluster: Cluster, nodes: Sequence[Node]) -> "Terms":
        rules, spec = cluster.engine.queues, cluster.spec
        return cls(
            rules, rules.catalog(cluster.catalog.version), spec.queue_access, spec.drift, spec.suspend, nodes
        )

    def too_many(self, replicas: int | None) -> str | None:
        most = self.rules.most_replicas(self.nodes)
        if not self.nodes or replicas is None or replicas <= most:
            return None
        return f"spec.replicas: the cluster can hold {most}, not {replicas}; lower it, or add brokers"
