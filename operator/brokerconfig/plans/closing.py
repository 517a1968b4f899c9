"""The brokers that a change of `spec.drain` closes to writes, or opens again."""

from collections.abc import Collection, Iterator

from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import Desired
from brokerconfig.config.merging import Wanted
from brokerconfig.plans.model import Change, ChangeKind, Scope


def closed_brokers(cluster: Cluster, desired: Desired) -> list[str]:
    """Once the drain has begun. Whether the queues let it begin, only the brokers can tell."""
    if (closing := cluster.engine.closing) is None:
        return []
    groups: dict[str, list[Wanted]] = {}
    for wanted in desired.brokers.values():
        if cluster.engine.roles.stores_messages(wanted.node):
            groups.setdefault(wanted.node.group, []).append(wanted)
    closed: list[str] = []
    for members in groups.values():
        named = [wanted for wanted in members if wanted.node.name in cluster.drain]
        if len(named) == len(members) or any(
            closing.is_lasting_master(one.node, one.values) for one in named
        ):
            closed += (wanted.node.name for wanted in members)
    return closed


def closing_changes(cluster: Cluster, desired: Desired, were_closed: Collection[str]) -> Iterator[Change]:
    """One for each broker and key."""
    closed = closed_brokers(cluster, desired)
    for key, value in cluster.engine.closing.values.items() if cluster.engine.closing else ():
        for name, wanted in desired.brokers.items():
            usual = cluster.catalog.effective(key, wanted.values)
            if usual != value and (name in closed) != (name in were_closed):
                old, new = (usual, value) if name in closed else (value, usual)
                yield Change(ChangeKind.LIVE, Scope.BROKER, (name,), key, old, new)
