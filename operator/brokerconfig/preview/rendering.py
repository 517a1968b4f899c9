"""The file that each pod starts on once a set of objects is applied."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from brokerconfig.brokers.rendering import file_text
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.layers import is_volatile
from brokerconfig.manifests.objects import Object
from brokerconfig.plans.dry_run import AssumedBrokers, dry_run, resume
from brokerconfig.preview.comparing import Baseline, Facts
from brokerconfig.preview.object_sets import ClusterObjects, applied, object_set_of, objects_by_cluster


class PodFile(NamedTuple):
    cluster: Cluster
    pod: str
    text: str
    is_first_boot: bool


def clusters_after(baseline: Baseline, objects: Sequence[Object]) -> list[ClusterObjects]:
    """Files stand for themselves. In a cluster, what they lack stays."""
    present, offline = baseline.object_set, baseline.facts is None
    given = object_set_of(applied(obj, present.get(obj.identity)) for obj in objects)
    clusters = objects_by_cluster(given if offline else {**present, **given}, baseline.platform, offline)
    return [
        found
        for found in clusters.values()
        if found.cluster and (offline or found.identity in (baseline.facts or ()))
    ]


def files_of(baseline: Baseline, after: ClusterObjects, now: datetime) -> Iterator[PodFile]:
    """A running cluster keeps its id, its voters and the defaults of its first boot."""
    before, facts = after.within(baseline.object_set), (baseline.facts or {}).get(after.identity, Facts())
    brokers = resume(before.specs, facts.ledger, facts.pods, now) if before.cluster else AssumedBrokers()
    cluster, planned = after.specs.cluster, dry_run(after.specs, brokers, now)[0]
    if planned.actions is None or planned.desired is None:
        return
    for name, wanted in planned.desired.brokers.items():
        ledger, entry = planned.actions.ledger, planned.actions.ledger.brokers.get(name)
        if entry is None or entry.file is None:
            continue
        # A file gets a restart key when its broker's turn comes, and a live key once the broker runs it.
        if brokers.ledger.booted:
            ledger, marker = ledger.with_record(wanted.at_start)
            live = {key: value for key, value in wanted.live.items() if not is_volatile(cluster.catalog, key)}
            entry = replace(entry, file=marker, identity=wanted.identity, live=live)
        if text := file_text(cluster.engine, ledger, entry):
            yield PodFile(cluster, name, text, not brokers.ledger.booted)
