"""The brokers to connect to: running pods of the workloads that have opted in, or external brokers."""

from collections.abc import Sequence
from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.brokers.rendering import file_text
from brokerconfig.config import merging
from brokerconfig.config.access import credentials
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import bootstrap_for
from brokerconfig.config.grants import Grants
from brokerconfig.config.layers import is_volatile
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import AllowedHosts, Target
from brokerconfig.state.ledger import BrokerEntry, Ledger


def targets(
    cluster: Cluster, snapshot: Snapshot, allowed: AllowedHosts | None, grants: Grants
) -> Sequence[Target]:
    nodes, ledger = snapshot.topology.nodes(cluster), snapshot.stored.ledger
    layers = merging.by_precedence(cluster.layers)
    bootstrap = bootstrap_for(cluster, nodes, layers, ledger)
    found = []
    for node in nodes:
        pod, entry = snapshot.pods.get(node.name), ledger.brokers.get(node.name)
        if pod is None or not pod.running or not pod.ip or pod.terminating:
            continue
        markers = dict.fromkeys((entry.good, entry.file) if entry else ())
        recorded = (expand(ledger.records[marker].values, node) for marker in markers if marker)
        # With no record, as on adoption, the spec is the best guess.
        configs = (*recorded, merging.merge(cluster, bootstrap, node, layers).values)
        access = cluster.access(node.pool)
        possible = merging.declared_for(node, snapshot.layers)
        volatile = {
            key for key in {**possible, **ledger.displaced_on(node.name)} if is_volatile(cluster.catalog, key)
        }
        mounts = pod.mounted == names.config_map_name(cluster.name, node.pool)
        login = credentials(access, snapshot.secrets, grants)
        port, keys = pod.port or access.port, tuple(sorted(volatile))
        target = Target(node, pod.ip, port, configs, login, keys, mounts)
        if allowed:
            target = replace(target, allowed=allowed, cluster_id=snapshot.cluster_id)
        if cluster.spec.suspend:
            target = replace(target, suspended=True, filed=_filed(cluster, ledger, entry) if entry else None)
        found.append(target)
    return found


def _filed(cluster: Cluster, ledger: Ledger, entry: BrokerEntry) -> Report | None:
    text = file_text(cluster.engine, ledger, entry)
    report = cluster.engine.read_file(cluster.catalog, text) if text else None
    return replace(report, queues=entry.queues) if report else None
