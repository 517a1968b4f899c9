"""Admission of a BrokerCluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.admission.drains import check_requests
from brokerconfig.admission.warnings import WarningKind, advise, of_upgrades, warn
from brokerconfig.api import names
from brokerconfig.api.base import Manifest
from brokerconfig.api.parsing import InvalidSpecError
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster, read_cluster, try_cluster
from brokerconfig.config.desired import resolve
from brokerconfig.config.validation import cautions, check_addresses
from brokerconfig.engines.nodes import Node
from brokerconfig.manifests.objects import OVERRIDE
from brokerconfig.plans.upgrades import planned_upgrades
from brokerconfig.resources.grants import check_grants
from brokerconfig.resources.limits import check_limits
from brokerconfig.state.ledger import Ledger

_TO_EXTERNAL = "the pods keep their last files, and are no longer restarted; queues keep their owners"
_TO_POOLS = "the pools' brokers are adopted; queues keep their owners"


def judge_cluster(
    new: Manifest, old: Manifest | None, siblings: Siblings, with_plan: bool = True
) -> Judgement:
    try:
        cluster = read_cluster(new)
    except InvalidSpecError as error:
        return Judgement(error.faults)
    nodes = siblings.nodes(cluster)
    # Check one pod of each pool, because the workloads decide how many there are. Ignore the queues too:
    # the same commit may change them.
    alone = replace(siblings, ledger=replace(siblings.ledger, constraints={}))
    invalid = alone.resolve(cluster, _first_of_each_pool(nodes)).faults
    invalid = invalid or _in_empty_pools(cluster, old, alone)
    invalid = [*invalid, *check_requests(cluster, try_cluster(old), siblings)]
    grants = cluster.spec.queue_access
    if faults := [*invalid, *check_grants(grants), *check_limits(grants, cluster.engine.queues)]:
        return Judgement(faults, advise(*cluster.warnings, *_earlier_life(cluster, old, siblings)))

    after = siblings.resolve(cluster, nodes)
    certain = [wanted for wanted in after.brokers.values() if _is_certain(wanted.node, cluster, siblings)]
    if faults := check_addresses(cluster, certain, siblings.ledger):
        return Judgement(faults, advise(*cluster.warnings))
    found = cautions(cluster, after.brokers.values())
    warnings = advise(*cluster.warnings, *found.pop(""))
    for name, own in found.items():
        warnings += warn(WarningKind.ADVICE, *own, about=(OVERRIDE, name))
    for layer in cluster.layers:
        warnings += advise(*siblings.idle_keys(cluster.catalog, layer))
    warnings += warn(WarningKind.STALL, *after.faults)
    for name, outcome in after.overrides.items():
        warnings += warn(WarningKind.LEFT_OUT, *outcome.faults[:1], about=(OVERRIDE, name))
    warnings += siblings.stalled_policies(cluster, after) if with_plan else ()
    if old is None and (cluster.is_external or any(pod.ready for pod in siblings.pods.values())):
        warnings += of_upgrades(planned_upgrades(cluster, siblings.ledger.feature_levels))
    # A stalled cluster applies nothing of the edit.
    if after.faults or (earlier := try_cluster(old)) is None:
        return Judgement([], warnings)

    if earlier.is_external != cluster.is_external:
        return Judgement([], warnings + advise(_TO_EXTERNAL if cluster.is_external else _TO_POOLS))
    warnings += advise(*siblings.refused_policies(earlier, cluster, after))
    warnings += siblings.plan(earlier, cluster, siblings.overrides) if with_plan else ()
    kept = {pool.name for pool in cluster.spec.pools}
    for name in sorted(pool.name for pool in earlier.spec.pools if pool.name not in kept):
        warnings += advise(f"pool {name} is no longer managed; its pods and its ConfigMap stay")
    return Judgement([], warnings)


def _in_empty_pools(cluster: Cluster, old: Manifest | None, siblings: Siblings) -> list[Finding]:
    """Only the faults that this edit adds: an empty pool that was already invalid must not block edits."""

    def faults_of(version: Cluster) -> Sequence[Finding]:
        empty = siblings.topology.nodes_of_empty_pools(version, siblings.ledger)
        nodes = [*_first_of_each_pool(siblings.nodes(version)), *empty]
        return siblings.resolve(version, nodes).faults if empty else []

    faults = faults_of(cluster)
    earlier = try_cluster(old) if faults else None
    known = faults_of(earlier) if earlier else []
    return [fault for fault in faults if fault not in known]


def _first_of_each_pool(nodes: Sequence[Node]) -> list[Node]:
    return list({node.pool: node for node in reversed(nodes)}.values())[::-1]


def _is_certain(node: Node, cluster: Cluster, siblings: Siblings) -> bool:
    """Whether the pod is sure to stay: the quorum needs it, or the spec names its workload."""
    ledger = siblings.ledger
    if ledger.booted and ledger.bootstrap and node.name in ledger.bootstrap.members:
        return True
    return siblings.topology.is_pinned(cluster, node)


def _earlier_life(cluster: Cluster, old: Manifest | None, siblings: Siblings) -> Iterator[str]:
    if old is None and siblings.ledger.booted and not cluster.is_external:
        nodes = _first_of_each_pool(siblings.nodes(cluster))
        if not resolve(cluster, siblings.overrides, nodes, Ledger(), siblings.now).faults:
            yield (
                "an earlier cluster had this name; if its volumes are gone, run: "
                f"kubectl delete secret,configmap -l {names.CLUSTER_LABEL}={cluster.name}"
            )
