"""Renders each pool's files from the ledger alone."""

from collections.abc import Collection

from brokerconfig.api import names
from brokerconfig.brokers import start_delays
from brokerconfig.brokers.bootstrap import volumes
from brokerconfig.brokers.live import reloads
from brokerconfig.config.placeholders import expand
from brokerconfig.engines import features, readiness_probe
from brokerconfig.engines.interface import Engine
from brokerconfig.engines.queues import as_keys
from brokerconfig.engines.volumes import PERMITS_FILE
from brokerconfig.members.view import ClusterView
from brokerconfig.state.ledger import BrokerEntry, Ledger, digest


def config_maps(engine: Engine, ledger: Ledger, pools: Collection[str]) -> dict[str, dict[str, str]]:
    scripts = {names.START_SCRIPT: engine.start_script(), readiness_probe.FILE: readiness_probe.script()}
    # Pools with a restart are written last, so that a cancelled restart loses its new file first.
    restarting = {entry.node.pool for entry in ledger.brokers.values() if entry.restart}
    data = {pool: dict(scripts) for pool in sorted(pools, key=lambda pool: pool in restarting)}
    levels = engine.features and engine.features.render(ledger.levels_to_support, ledger.first_feature_levels)
    for pool in pools:
        if levels:
            data[pool][features.FILE] = levels
        if delays := start_delays.render(ledger, pool):
            data[pool][start_delays.FILE] = delays
        if permits := volumes.permits(ledger, pool):
            data[pool][PERMITS_FILE] = permits
    for name, entry in ledger.brokers.items():
        if entry.node.pool in data and (text := file_text(engine, ledger, entry)):
            data[entry.node.pool][engine.file_name(name)] = text
    return data


def file_text(engine: Engine, ledger: Ledger, entry: BrokerEntry) -> str | None:
    if entry.file is None or ledger.bootstrap is None:
        return None
    recorded = expand(ledger.records[entry.file].values, entry.node)
    values = {**recorded, **entry.live, **engine.fit_identity(entry.identity, ledger.bootstrap, recorded)}
    return engine.render(values | as_keys(entry.queues), entry.file, ledger.bootstrap)


def new_file_hashes(view: ClusterView) -> dict[str, str]:
    """By pod: the annotation that makes the kubelet bring the pod's changed files at once."""
    hashes = {}
    for broker in view.brokers:
        pod, text = broker.active_pod, file_text(view.cluster.engine, view.ledger, broker.entry)
        permits = volumes.permits(view.ledger, broker.node.pool).splitlines()
        file_hash = digest([text, broker.entry.secrets, *permits]) + reloads.stamp(view.ledger)
        if pod and text and broker.mounts and pod.file_hash != file_hash:
            hashes[pod.name] = file_hash
    return hashes
