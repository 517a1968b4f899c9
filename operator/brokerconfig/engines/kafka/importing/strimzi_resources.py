"""One of Strimzi's objects, or a part of one, with the line of each field."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import CannotImportError, ImportedKey, Place
from brokerconfig.engines.kafka.strimzi import CLUSTER_LABEL

_WORKLOAD = "belongs to the workload, which the operator does not own; set it in the StatefulSet or its chart"
_LEFT_OUT = {
    "zookeeper": "Kafka 4 has no ZooKeeper; the pools with the role controller take its place",
    "cruiseControl": "is a program beside the brokers, which the operator does not run",
    "kafkaExporter": "is a program beside the brokers, which the operator does not run",
    "kafka.metadataVersion": "is a feature level, not a key; set it as metadata.version in spec.features",
    "kafka.rack": "comes from a node's label; set broker.rack in a pool for each rack",
    "kafka.logging": "set each logger's level as log4j.logger.<name> in spec.config",
    "kafka.quotas": "is a plugin of Strimzi's; a BrokerOverride for a client sets Kafka's own quotas",
    "entityOperator": "is a part of Strimzi; QueuePolicies and BrokerUsers take the place of its operators",
    "maintenanceTimeWindows": "write spec.rollout.windows, which hold for every restart",
}


@dataclass(frozen=True, slots=True)
class Resource:
    body: Mapping[str, Any]
    place: Place

    def get(self, path: str, kind: type | tuple[type, ...] = object) -> Any:
        value: Any = self.body
        for part in path.split("."):
            if value is not None and not isinstance(value, Mapping):
                raise self._fault(path, "is under something that is not a map")
            value = value.get(part) if value else None
        if value is not None and not isinstance(value, kind):
            raise self._fault(path, "is not of the type that Strimzi takes")
        return value

    def _fault(self, path: str, problem: str) -> CannotImportError:
        return CannotImportError(f"{path} {problem}; correct it", self.at(path))

    def at(self, path: str) -> Place:
        value: Any = self.body
        place = self.place
        for part in path.split("."):
            if isinstance(value, Mapping):
                place, value = reading.place_of(value, part, place), value.get(part)
        return place

    def entry(self, path: str) -> ImportedKey:
        return ImportedKey(path, self.get(path), self.at(path))

    def entries(self, path: str) -> list[ImportedKey]:
        return list(reading.of_tree(self.get(path, Mapping) or {}, self.at(path)))

    def rest(self, path: str, *taken: str) -> Iterator[ImportedKey]:
        for name in self.get(path, Mapping) or ():
            if name not in taken:
                reason = _LEFT_OUT.get(f"{path}.{name}".removeprefix("spec."), _WORKLOAD)
                yield ImportedKey(f"{path}.{name}", None, self.at(f"{path}.{name}")).reject(reason)

    @property
    def kind(self) -> str:
        return str(self.body.get("kind"))

    @property
    def name(self) -> str:
        if name := self.get("metadata.name"):
            return str(name)
        raise CannotImportError(f"a {self.kind} has no metadata.name; give it one", self.place)

    @property
    def cluster(self) -> str:
        labels = self.get("metadata.labels", Mapping) or {}
        return self.name if self.kind == "Kafka" else str(labels.get(CLUSTER_LABEL) or "")
