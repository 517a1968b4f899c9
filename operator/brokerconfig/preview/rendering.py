"""Each pod's file, as the operator would write it for a first boot."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from brokerconfig.brokers.rendering import file_text
from brokerconfig.manifests.objects import Identity
from brokerconfig.preview.dry_run import AssumedBrokers, plan_dry_run
from brokerconfig.preview.object_sets import ClusterObjects


@dataclass(frozen=True, slots=True)
class File:
    cluster: Identity
    pod: str
    name: str
    text: str


def files_of(cluster_objects: ClusterObjects, now: datetime) -> Iterator[File]:
    actions = (
        plan_dry_run(cluster_objects, cluster_objects.stateful_sets, AssumedBrokers(), now).actions
        if cluster_objects.cluster
        else None
    )
    if cluster_objects.cluster is None or actions is None:
        return
    engine = cluster_objects.cluster.engine
    for pod, entry in actions.ledger.brokers.items():
        if text := file_text(engine, actions.ledger, entry):
            yield File(cluster_objects.identity, pod, engine.file_name(pod), text)
