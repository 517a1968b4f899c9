"""What the spec, its annotations and the queues' policies ask to have moved."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.moves import Moving
from brokerconfig.engines.nodes import Node
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.topology import Topology
from brokerconfig.state.moves import MovePurpose, Moves, Transfer


@dataclass(frozen=True, slots=True)
class Requests:
    drain: Mapping[str, int]
    """The ids by name. Such a broker may be gone."""
    counts: Mapping[str, int]
    rebalance: bool

    @classmethod
    def of(cls, cluster: Cluster, moving: Moving, record: Moves, seen: Observation) -> "Requests":
        # The ledger knows the ids of a pool that has been removed.
        recorded = {name: id for name, id in record.drained.items() if name in cluster.drain}
        drain = dict(sorted((drained_ids(cluster, seen.topology) | recorded).items()))
        is_automatic = cluster.spec.balance.policy == "Automatic" and record.balanced is not None
        present = {node.id for node in holders(cluster, moving, seen)}
        has_joined = is_automatic and not present <= {*(record.balanced or ()), *drain.values()}
        return cls(drain, seen.replica_counts, has_joined or has_new_request(cluster))

    @property
    def leaving(self) -> frozenset[int]:
        return frozenset(self.drain.values())

    def still_wants(self, transfer: Transfer) -> bool:
        change, leaving = transfer.change, self.leaving
        if transfer.purpose is MovePurpose.UNKNOWN:
            return True
        if not leaving.isdisjoint(set(change.target) - set(change.before)):
            return False
        if transfer.purpose is MovePurpose.DRAIN:
            return set(change.before) - set(change.target) <= leaving
        if transfer.purpose is MovePurpose.REBALANCE:
            return self.rebalance
        # Only another number cancels: a policy may be unread for a moment.
        return self.counts.get(change.queue) in (None, len(change.target))


def holders(cluster: Cluster, moving: Moving, seen: Observation) -> list[Node]:
    return moving.holders(seen.topology.nodes(cluster))


def drained_ids(cluster: Cluster, topology: Topology) -> dict[str, int]:
    return {name: id for name in sorted(cluster.drain) if (id := topology.id_of(cluster, name)) is not None}


def with_targets(layout: Layout, members: Collection[int], uncordoned: Collection[int]) -> Layout:
    """Corrects which brokers accept replicas.

    One that has been scaled away stays registered while it stops, and can take no throttle. One that is
    `uncordoned` still reports its cordon.
    """
    brokers = {
        id: space._replace(accepts=id in members and (space.is_up if id in uncordoned else space.accepts))
        for id, space in layout.brokers.items()
    }
    return replace(layout, brokers=brokers)


def has_new_request(cluster: Cluster) -> bool:
    return cluster.rebalance_request not in ("", cluster.manifest.status.get("rebalanced"))


def with_balanced(cluster: Cluster, record: Moves, layout: Layout) -> Moves:
    """When the policy is first seen, an empty broker counts as new: it may have come with the same edit."""
    if cluster.spec.balance.policy != "Automatic":
        return replace(record, balanced=None)
    if record.balanced is not None:
        return record
    in_use = {broker for partition in layout.partitions for broker in partition.replicas}
    return replace(record, balanced=tuple(sorted(in_use or layout.brokers)))
