"""Who the nodes are and who leads them, for the status. A fact that this pass did not see is left out."""

from dataclasses import replace

from brokerconfig.api.cluster import BrokerStatus, QuorumStatus, UnderMinIsr
from brokerconfig.brokers.plan import PassPlan
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.nodes import Node
from brokerconfig.members.observation import Observation

_MOST_PARTITIONS = 20


def add_to(planned: PassPlan, cluster: Cluster, seen: Observation) -> PassPlan:
    health, nodes = seen.health, {node.name: node for node in seen.topology.nodes(cluster)}
    status = dict(planned.status)
    if health.leader:
        status["quorum"] = QuorumStatus(leader=health.leader, voters=list(health.voters))
    if (partitions := health.partitions_under_min_isr) is not None:
        first = list(partitions[:_MOST_PARTITIONS])
        status["under_min_isr"] = UnderMinIsr(count=len(partitions), partitions=first)
    brokers = [
        _described(broker, nodes[broker.name], cluster, seen) if broker.name in nodes else broker
        for broker in planned.brokers
    ]
    return replace(planned, brokers=brokers, status=status)


def _described(broker: BrokerStatus, node: Node, cluster: Cluster, seen: Observation) -> BrokerStatus:
    report = seen.reports.get(node.name)
    rack = report.effective.get(cluster.engine.rack_key) if report else None
    facts = {
        "id": node.id,
        "roles": list(node.roles),
        "group": node.group or None,
        "rack": str(rack) if rack else None,
        "master": node.name in seen.health.masters or None,
    }
    return broker.model_copy(update=facts)
