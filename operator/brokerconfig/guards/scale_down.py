"""Whether a scale-down would strand messages, replicas or a voter."""

from collections.abc import Mapping, Sequence

from brokerconfig.api.cluster import BrokerState
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.nodes import Node
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.topology import ScaleDown
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of


def stops_the_cluster(cluster: Cluster, nodes: Sequence[Node], change: ScaleDown) -> bool:
    """No broker is left to miss them, and a stopped pool comes back as it was."""
    staying = (node for node in nodes if node.name not in change.pods)
    is_stopped = change.after == 0 and not change.removes_pool
    return is_stopped and not any(map(cluster.engine.roles.stores_messages, staying))


def refusal(
    cluster: Cluster, ledger: Ledger, seen: Observation, change: ScaleDown, stranded: Mapping[str, str]
) -> str:
    """Empty if the pods may go. `stranded` is what the brokers say, which beats the ledger and the status."""
    leaving = (node for node in seen.topology.nodes(cluster) if node.name in change.pods)
    found = {
        node.name: (stranded[node.name] if node.name in stranded else _presumed(cluster, ledger, seen, node))
        or _is_counted_on(cluster, ledger, node)
        for node in leaving
    }
    if not (needed := [name for name, what in found.items() if what]):
        return ""
    subject = f"{seen.topology.workload_kind} {change.workload} cannot lose {some_of(needed)}"
    causes = some_of((f"{name} {found[name]}" for name in needed), 3)
    return f"{subject}: {causes}. {_fix(cluster, change, needed)}"


def _is_counted_on(cluster: Cluster, ledger: Ledger, node: Node) -> str:
    """What the quorum cannot tell of a controller that has no vote."""
    rules, bootstrap, change = cluster.engine.quorum, ledger.bootstrap, ledger.voter_change
    if change and change.adds and change.name == node.name:
        return "is joining the quorum"
    is_controller = rules and bootstrap and rules.is_dynamic(bootstrap) and rules.can_vote(node, bootstrap)
    if is_controller and node.name in cluster.drain and not _is_drained(cluster, node):
        return "may be the way by which a broker finds the quorum"
    return ""


def _presumed(cluster: Cluster, ledger: Ledger, seen: Observation, node: Node) -> str:
    if ledger.bootstrap and node.name in ledger.bootstrap.members:
        return "is a voter of the quorum"
    if not cluster.engine.roles.stores_messages(node) or _is_drained(cluster, node):
        return ""
    entry, pod = ledger.brokers.get(node.name), seen.pods.get(node.name)
    may_have_run = entry is not None and (entry.fixed is not None or entry.recovered)
    if not may_have_run and not (pod and pod.ready):
        return ""
    why = f" ({seen.health.problem})" if seen.health.problem else ""
    return f"may hold messages that no other broker has{why}"


def _is_drained(cluster: Cluster, node: Node) -> bool:
    """A status that is older than the spec may be of a drain that has been cancelled."""
    is_current = cluster.manifest.status.get("observedGeneration") == cluster.manifest.generation
    return is_current and node.name in cluster.manifest.brokers_in(BrokerState.DRAINED)


def _fix(cluster: Cluster, change: ScaleDown, needed: Sequence[str]) -> str:
    purpose = "To stop the whole cluster, or to" if change.after == 0 and not change.removes_pool else "To"
    anyway = f"{purpose} scale down regardless, first run `{change.allow_command}`"
    if cluster.engine.moving is None and cluster.engine.closing is None:
        return f"{cluster.engine.name} has no spec.drain, and cannot empty a broker. {anyway}"
    keep = "keep its pool in spec.pools" if change.removes_pool else f"keep replicas at {change.before}"
    wait = f"until `brokerconfig status {cluster.name}` shows Drained"
    if not (unnamed := [name for name in needed if name not in cluster.drain]):
        return f"The drain has not finished: {keep} {wait}. {anyway}"
    if change.draining.issuperset(unnamed):
        return f"Apply drain in a change of its own, and {keep} {wait}. {anyway}"
    where = f"spec.drain of BrokerCluster {cluster.name} (the chart value drain)"
    return f"Add {some_of(unnamed)} to {where}, and {keep} {wait}. {anyway}"
