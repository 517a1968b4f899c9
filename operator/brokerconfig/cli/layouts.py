"""Asks a cluster in pools where its replicas are, through port-forwards. It writes nothing."""

import contextlib
from dataclasses import replace
from functools import partial

from brokerconfig.brokers.observe.snapshots import Snapshot
from brokerconfig.brokers.observe.targets import targets
from brokerconfig.config.access import accesses, secrets_of
from brokerconfig.config.grants import Grants
from brokerconfig.engines.layouts import Layout
from brokerconfig.engines.observations import answer_or_reason
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.secrets import read_secret
from brokerconfig.kube.streams import PodStreams
from brokerconfig.plans.dry_run import Specs
from brokerconfig.preview.comparing import Baseline, Comparison, Facts
from brokerconfig.preview.object_sets import objects_by_cluster
from brokerconfig.state.ledger import Ledger
from brokerconfig.state.store import StoredLedger


async def add_layouts(client: KubeClient, baseline: Baseline, report: Comparison) -> None:
    for plan in report.awaiting_layout():
        # The stored spec names the login. One from a file could name any Secret, and any token server.
        stored = objects_by_cluster(baseline.object_set, baseline.platform, offline=False).get(plan.identity)
        if stored is None or stored.cluster is None or stored.cluster.is_external:
            report.add_layout(plan, "add --bootstrap to ask the brokers")
            continue
        try:
            layout = await _read(client, stored.specs, (baseline.facts or {})[plan.identity])
        except KubeError as error:
            layout = str(error)
        report.add_layout(plan, layout)


async def _read(client: KubeClient, specs: Specs, facts: Facts) -> Layout | str:
    cluster, ledger = specs.cluster, facts.ledger or Ledger()
    engine, namespace = cluster.engine, cluster.manifest.namespace
    assert engine.moving
    names = {name for access in accesses(cluster) for name in secrets_of(access)}
    read = {name: await read_secret(client, namespace, name, cluster.name) for name in sorted(names)}
    secrets = {name: secret for name, secret in read.items() if secret}
    snapshot = Snapshot(StoredLedger(ledger), specs.topology, facts.pods, {}, (), secrets, {})
    async with contextlib.aclosing(PodStreams(client, namespace)) as streams:
        asked = [
            replace(target, suspended=True, forward=partial(streams.forward, target.node.name))
            for target in targets(cluster, snapshot, None, Grants(namespace))
            if engine.moving.role in target.node.roles
        ]
        if not asked:
            return "no running pod of a broker was found"
        admin = engine.admin()
        try:
            answers = await admin.read(asked, cluster.catalog, ledger.cluster_id)
            # Without one broker's disks, the plan would not be the operator's.
            for name, why in answers.items():
                if isinstance(why, str) and name not in cluster.drain:
                    return streams.refusal or f"{name}: {streams.reworded(why)}"
            layout = await answer_or_reason(admin.layout(engine.queues.catalog(cluster.catalog.version)))
            return streams.reworded(layout) if isinstance(layout, str) else layout
        finally:
            await admin.close()
