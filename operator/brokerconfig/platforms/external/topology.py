"""An external cluster's nodes, as it has listed them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import ClassVar

from brokerconfig.api.problems import Problem
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.discovery import Member
from brokerconfig.engines.nodes import Node
from brokerconfig.platforms.topology import NewTemplate, Pod, PodTemplate
from brokerconfig.state.ledger import Ledger

_NO_HOST = "unknown.invalid"
_ASSUMED_ID = "assumed"
_LONG_AGO = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True, slots=True)
class ExternalBrokers:
    """A `Topology` with no pools and no pod templates."""

    workload_kind: ClassVar[str] = "external cluster"

    members: Sequence[Node] = ()
    cluster_id: str = ""
    trouble: Sequence[Problem] = ()
    """Why the cluster could not be asked. `members` are then those of the last answer."""

    @classmethod
    def assumed(cls, cluster: Cluster, more: Iterable[str] = ()) -> "ExternalBrokers":
        """The brokers that the status lists. Without a status, the engine's usual ones and `more`."""
        if (attaching := cluster.engine.attaching) is None:
            return cls()
        listed = [broker["name"] for broker in cluster.manifest.status.get("brokers") or ()]
        members = list(filter(None, map(attaching.member_named, listed)))
        guessed = filter(None, map(attaching.member_named, dict.fromkeys([*attaching.usual_names, *more])))
        return cls(
            [node_of(member, cluster.manifest.namespace) for member in members or guessed], _ASSUMED_ID
        )

    def nodes(self, cluster: Cluster) -> list[Node]:
        return list(self.members)

    def id_of(self, cluster: Cluster, name: str) -> int | None:
        member = cluster.engine.attaching.member_named(name) if cluster.engine.attaching else None
        return member.id if member else None

    def template(self, cluster: Cluster, pool: str) -> PodTemplate:
        return PodTemplate(workload="", revision="", containers="", mounted=None, rolls_itself=False)

    def is_complete(self, cluster: Cluster) -> bool:
        return not self.trouble

    def awaited(self, cluster: Cluster) -> list[Problem]:
        return list(self.trouble)

    def without_new_nodes(self, ledger: Ledger) -> "ExternalBrokers":
        return replace(self, members=[node for node in self.members if node.name in ledger.brokers])

    def expected(self, cluster: Cluster, ledger: Ledger) -> "ExternalBrokers":
        if self.members:
            return self
        known = known_nodes(ledger)
        return ExternalBrokers(known, _ASSUMED_ID) if known else self.assumed(cluster)

    def with_new_template(self, change: NewTemplate) -> "ExternalBrokers":
        return self

    def replaced_by_platform(self, cluster: Cluster, pods: Mapping[str, Pod]) -> list[Node]:
        return []

    def nodes_of_empty_pools(self, cluster: Cluster, ledger: Ledger) -> list[Node]:
        return []

    def is_pinned(self, cluster: Cluster, node: Node) -> bool:
        return False


def known_nodes(ledger: Ledger) -> list[Node]:
    return [entry.node for entry in ledger.brokers.values()] if ledger.external else []


def node_of(member: Member, namespace: str, known: Iterable[Node] = ()) -> Node:
    """A broker that is down keeps the host that it last advertised."""
    earlier = (node.fqdn for node in known if node.name == member.name)
    host = member.address.host if member.address else next(earlier, _NO_HOST)
    return Node(
        member.name, namespace, "", member.id, member.id, member.roles, host, member.group, member.memo
    )


def pod_of(member: Member) -> Pod:
    host, port = member.address or ("", None)
    return Pod(member.name, "", member.name, "", _LONG_AGO, ip=host, port=port, running=True, ready=True)
