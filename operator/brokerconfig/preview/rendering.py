"""Each pod's file, as the operator would write it for a first boot."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from brokerconfig.manifests.objects import Identity
from brokerconfig.planning.files import file_text
from brokerconfig.preview.rehearsal import Brokers, rehearse
from brokerconfig.preview.worlds import Scene


@dataclass(frozen=True, slots=True)
class File:
    cluster: Identity
    pod: str
    name: str
    text: str


def files_of(scene: Scene, now: datetime) -> Iterator[File]:
    actions = rehearse(scene, scene.stateful_sets, Brokers(), now).actions if scene.cluster else None
    if scene.cluster is None or actions is None:
        return
    engine = scene.cluster.engine
    for pod, entry in actions.ledger.brokers.items():
        if text := file_text(engine, actions.ledger, entry):
            yield File(scene.identity, pod, engine.file_name(pod), text)
