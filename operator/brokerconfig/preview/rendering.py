"""Each pod's file, as the operator would write it for a first boot."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from brokerconfig.brokers.rendering import file_text
from brokerconfig.manifests.objects import Identity
from brokerconfig.plans.dry_run import AssumedBrokers, dry_run
from brokerconfig.preview.object_sets import ClusterObjects


@dataclass(frozen=True, slots=True)
class File:
    cluster: Identity
    pod: str
    name: str
    text: str


def files_of(objects: ClusterObjects, now: datetime) -> Iterator[File]:
    engine, actions = objects.specs.cluster.engine, dry_run(objects.specs, AssumedBrokers(), now)[0].actions
    for pod, entry in actions.ledger.brokers.items() if actions else ():
        if actions and (text := file_text(engine, actions.ledger, entry)):
            yield File(objects.identity, pod, engine.file_name(pod), text)
