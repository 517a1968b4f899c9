"""Takes the cluster's id and quorum from its brokers, files or volumes, or failing those from its spec."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.config import merging
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import is_founded
from brokerconfig.engines.nodes import Bootstrap, Node, Values
from brokerconfig.engines.observations import Report
from brokerconfig.engines.volumes import PERMITS_FILE, Volume, is_hold
from brokerconfig.members.observation import Observation
from brokerconfig.operations.restart import machine
from brokerconfig.state.ledger import Ledger


def settle(cluster: Cluster, nodes: Sequence[Node], ledger: Ledger, seen: Observation) -> Ledger:
    if ledger.booted and not ledger.volumes_unread:
        return ledger
    if found := _from_brokers(cluster, nodes, ledger, seen) or from_volumes(cluster, nodes, ledger, seen):
        if not isinstance(found, Bootstrap):
            return ledger
        if (
            ledger.bootstrap
            and is_founded(cluster, ledger)
            and found.cluster_id == ledger.bootstrap.cluster_id
        ):
            return replace(ledger, booted=True)
        return _take_over(ledger, found, seen)
    if ledger.bootstrap is None:
        # Only a pod that has had a file of ours has that annotation.
        has_run = any(pod.file_hash for pod in seen.pods.values())
        # Kubernetes chose the uid at random, so no other cluster gets this id.
        return replace(ledger, seed=cluster.manifest.uid, volumes_unread=True, retention_unknown=has_run)
    return replace(ledger, booted=ledger.booted or _has_booted_out_of_reach(nodes, ledger, seen))


def from_volumes(
    cluster: Cluster, nodes: Sequence[Node], ledger: Ledger, seen: Observation
) -> Bootstrap | str | None:
    """The bootstrap that the volumes hold, or why the spec does not fit it. None while that is unknown."""
    if not ledger.volumes_unread:
        return None
    used = {node: volume for node in nodes if (volume := seen.volume_of(node.name)) and volume.cluster_id}
    silent = unheard(cluster, nodes, ledger, seen)
    ready = {name for name in silent if name in seen.pods and seen.pods[name].ready}
    if not used:
        # Running brokers already have an id and a quorum. With guessed ones, they would look like another
        # cluster's brokers.
        if ready:
            return None
        # Even without a cluster id, a volume with data shows that this is not a first boot.
        volumes = filter(None, (seen.volume_of(node.name) for node in nodes))
        return None if all(volume.empty_token for volume in volumes) else ledger.bootstrap
    [(cluster_id, _)] = Counter(volume.cluster_id for volume in used.values()).most_common(1)
    quorums = {node: volume.voters for node, volume in used.items() if volume.cluster_id == cluster_id}
    known = Counter(voters for voters in quorums.values() if voters is not None)
    voters = known.most_common(1)[0][0] if known else None
    agreeing = [node for node in quorums if voters and quorums[node] == voters and node.id in voters]
    hosts = frozenset[str]().union(*(used[node].hosts for node in quorums))
    if hosts:
        # A quorum may have become dynamic since some of its nodes last started.
        voters, agreeing = frozenset(), [node for node in quorums if node.fqdn in hosts]
    # A volume may be left over from another cluster. So without a majority, wait for every node to report.
    has_majority = 2 * len(agreeing) > len(hosts or voters or ())
    if not has_majority and not ready.issuperset(silent):
        return None
    if (from_volume := cluster.engine.adoption.from_volume) is None:
        return f"{cluster.engine.name} cannot tell a cluster by its volumes"
    if moved := next(filter(None, (_why_it_is_a_copy(node, used[node]) for node in quorums)), None):
        return moved
    return from_volume(_declared(cluster, nodes), Volume(cluster_id, voters, hosts=hosts))


def _why_it_is_a_copy(node: Node, volume: Volume) -> str | None:
    """A dynamic quorum keeps its voters' addresses in its log, which no file can override."""
    namespaces = sorted({host.split(".")[-2] for host in volume.hosts if host.endswith(".svc")})
    if not volume.pod or (volume.pod == node.name and node.namespace in (namespaces or [node.namespace])):
        return None
    return (
        f"{node.name} has the volume of {volume.pod} in the namespace {(namespaces or [node.namespace])[0]}, "
        "and would join the dynamic quorum there; restore the volumes under their own namespace and names"
    )


def unheard(cluster: Cluster, nodes: Sequence[Node], ledger: Ledger, seen: Observation) -> list[str]:
    """The nodes whose volumes a first boot waits for: every voter, and each other node that can start."""
    voters = ledger.bootstrap.members if ledger.bootstrap else ()
    blocked = {name for name, pod in seen.pods.items() if pod.blocked and name not in voters}
    return [
        node.name
        for node in filter(cluster.engine.roles.has_volume, nodes)
        if not seen.volume_of(node.name) and node.name not in blocked
    ]


def filed(cluster: Cluster, node: Node, seen: Observation) -> Report | None:
    """What the node would report if it started on the file in its ConfigMap."""
    text = seen.files.get(cluster.engine.file_name(node.name))
    return cluster.engine.read_file(cluster.catalog, text) if text else None


def _from_brokers(
    cluster: Cluster, nodes: Sequence[Node], ledger: Ledger, seen: Observation
) -> Bootstrap | None:
    witnesses = [report for report in seen.reports.values() if report.cluster_id]
    # Files that are on hold were written before the volumes were read, and so prove nothing.
    if not witnesses and ledger.bootstrap is None and not is_hold(seen.files.get(PERMITS_FILE, "")):
        in_files = (filed(cluster, node, seen) for node in nodes)
        witnesses = [report for report in in_files if report and report.cluster_id]
    return cluster.engine.adoption.from_report(_declared(cluster, nodes), witnesses[0]) if witnesses else None


def _take_over(ledger: Ledger, found: Bootstrap, seen: Observation) -> Ledger:
    guessed = ledger.bootstrap
    is_other = guessed and (guessed.cluster_id, guessed.members) != (found.cluster_id, found.members)
    unknown = ledger.retention_unknown or (ledger.volumes_unread and not seen.reports)
    if ledger.volumes_unread and (is_other or unknown):
        # The files were written for the guessed bootstrap and empty volumes. No node has started on them.
        ledger = ledger.with_entries(
            replace(machine.cancelled(entry), file=None) for entry in ledger.brokers.values()
        )
    return replace(ledger, bootstrap=found, booted=True, volumes_unread=False, retention_unknown=unknown)


def _has_booted_out_of_reach(nodes: Sequence[Node], ledger: Ledger, seen: Observation) -> bool:
    """Whether the brokers may be running although the operator cannot reach them."""
    pods = [pod for pod in seen.pods.values() if pod.mounted and pod.name in ledger.brokers]
    if ledger.volumes_unread and any(seen.volume_of(pod.name) for pod in pods):
        return False
    # Scaling must not change the quorum while brokers are starting on it.
    scaled = {node.name for node in nodes} != ledger.brokers.keys()
    return any(pod.ready or (scaled and pod.running and not pod.restarts) for pod in pods)


def _declared(cluster: Cluster, nodes: Sequence[Node]) -> Mapping[Node, Values]:
    return merging.declared_by_node(cluster, nodes, merging.by_precedence(cluster.layers))
