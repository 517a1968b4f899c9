"""Admission of the names in `spec.drain`, and of a request to rebalance."""

from collections.abc import Iterator

from brokerconfig.admission.context import Siblings
from brokerconfig.api import names
from brokerconfig.api.parsing import did_you_mean
from brokerconfig.api.status import ConditionType, Reason
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster


def check_requests(cluster: Cluster, earlier: Cluster | None, siblings: Siblings) -> Iterator[Finding]:
    """A name may stay in `spec.drain` after its broker has gone, so only new names are checked."""
    if cluster.rebalance_request and cluster.engine.moving is None:
        message = f"{cluster.engine.name} cannot move replicas between brokers; remove it"
        yield Finding(f"metadata.annotations[{names.REBALANCE_ANNOTATION}]", message)
    ledger = siblings.ledger
    present = {*(node.name for node in siblings.nodes(cluster)), *ledger.brokers}
    if cluster.engine.closing:
        # There is nothing to close or to read on a node that holds no messages.
        nodes = [*siblings.nodes(cluster), *(entry.node for entry in ledger.brokers.values())]
        present = {node.name for node in nodes if cluster.engine.roles.stores_messages(node)}
    # A broker that was removed too soon is in no list, and a drain is the way to replace its replicas.
    stall = earlier.manifest.condition(ConditionType.STALLED).get("reason") if earlier else None
    knows_all = earlier and ledger.brokers and ledger.booted and stall != Reason.BROKER_REMOVED
    for index, written in enumerate(cluster.spec.drain):
        name = written.strip()
        if name in present or (earlier and name in earlier.drain):
            continue
        if knows_all or siblings.topology.id_of(cluster, name) is None:
            fix = did_you_mean(name, sorted(present))
            yield Finding(f"spec.drain[{index}]", f"{name!r} is no broker of this cluster; {fix}")
