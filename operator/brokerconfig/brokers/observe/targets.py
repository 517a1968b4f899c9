"""The pods to connect to: only running pods of the workloads that have opted in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from brokerconfig.api import names
from brokerconfig.api.secrets import Secrets
from brokerconfig.brokers.rendering import file_text
from brokerconfig.config import merging
from brokerconfig.config.access import credentials
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.desired import bootstrap_for
from brokerconfig.config.layers import Layer, is_volatile
from brokerconfig.config.placeholders import expand
from brokerconfig.engines.observations import Report
from brokerconfig.engines.targets import Target
from brokerconfig.platforms.topology import Pod, Topology
from brokerconfig.state.ledger import BrokerEntry, Ledger


def targets(
    cluster: Cluster,
    possible: Sequence[Layer],
    topology: Topology,
    pods: Mapping[str, Pod],
    secrets: Secrets,
    ledger: Ledger,
) -> Sequence[Target]:
    nodes = topology.nodes(cluster)
    layers = merging.by_precedence(cluster.layers)
    bootstrap = bootstrap_for(cluster, nodes, layers, ledger)
    found = []
    for node in nodes:
        pod, entry = pods.get(node.name), ledger.brokers.get(node.name)
        if pod is None or not pod.running or not pod.ip or pod.terminating:
            continue
        markers = dict.fromkeys((entry.good, entry.file) if entry else ())
        recorded = (expand(ledger.records[marker].values, node) for marker in markers if marker)
        # With no record, as on adoption, the spec is the best guess.
        configs = (*recorded, merging.merge(cluster, bootstrap, node, layers).values)
        access = cluster.access(node.pool)
        volatile = {key for key in merging.declared_for(node, possible) if is_volatile(cluster.catalog, key)}
        volatile.update(key for name, key, _ in ledger.displaced if name == node.name)
        mounts = pod.mounted == names.config_map_name(cluster.name, node.pool)
        login = credentials(access, secrets)
        target = Target(node, pod.ip, access.port, configs, login, tuple(sorted(volatile)), mounts)
        if cluster.spec.suspend:
            target = replace(target, suspended=True, filed=_filed(cluster, ledger, entry) if entry else None)
        found.append(target)
    return found


def _filed(cluster: Cluster, ledger: Ledger, entry: BrokerEntry) -> Report | None:
    text = file_text(cluster.engine, ledger, entry)
    report = cluster.engine.read_file(cluster.catalog, text) if text else None
    return replace(report, queues=entry.queues) if report else None
