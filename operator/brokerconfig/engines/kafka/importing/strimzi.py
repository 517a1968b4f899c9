"""Strimzi's Kafka, KafkaNodePool, KafkaTopic and KafkaUser."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from brokerconfig.engines import entries as reading
from brokerconfig.engines.clients import Client
from brokerconfig.engines.importing import (
    CannotImportError,
    Entry,
    Found,
    FoundBroker,
    FoundQueue,
    Place,
    Source,
)
from brokerconfig.engines.kafka import addresses
from brokerconfig.engines.kafka.roles import BROKER, CONTROLLER
from brokerconfig.engines.wording import counted, some_of

_GROUP = "kafka.strimzi.io/"
_KINDS = ("Kafka", "KafkaNodePool", "KafkaTopic", "KafkaUser")
_MANIFEST = re.compile(r"""\A\s*+\{|^[- "']*+apiVersion["']? *:""", re.MULTILINE)
_WORKLOAD = "belongs to the workload, which the operator does not own; set it in the StatefulSet or its chart"
_NO_USERS = "the operator manages neither users nor ACLs"
_LEFT_OUT = {
    "kafka.authorization": "needs listeners with a login; set authorizer.class.name and super.users then",
    "kafka.metadataVersion": "is a feature level, not a key; set it with kafka-features.sh",
    "kafka.rack": "comes from a node's label; set broker.rack in a pool for each rack",
    "kafka.logging": "set each logger's level as log4j.logger.<name> in spec.config",
    "kafka.quotas": "is a plugin of Strimzi's; a BrokerOverride for a client sets Kafka's own quotas",
    "entityOperator": "is a part of Strimzi; QueuePolicies take the place of its Topic Operator",
    "maintenanceTimeWindows": "write spec.rollout.windows, which hold for every restart",
    "authentication": _NO_USERS,
    "authorization": _NO_USERS,
}
_QUOTAS = {
    "producerByteRate": "producer_byte_rate",
    "consumerByteRate": "consumer_byte_rate",
    "requestPercentage": "request_percentage",
    "controllerMutationRate": "controller_mutation_rate",
}


@dataclass(frozen=True, slots=True)
class _Resource:
    body: Mapping[str, Any]
    place: Place

    def get(self, path: str, kind: type | tuple[type, ...] = object) -> Any:
        value: Any = self.body
        for part in path.split("."):
            if value is not None and not isinstance(value, Mapping):
                raise CannotImportError(
                    f"{path} is under something that is not a map; correct it", self.at(path)
                )
            value = value.get(part) if value else None
        if value is not None and not isinstance(value, kind):
            raise CannotImportError(
                f"{path} is not of the type that Strimzi takes; correct it", self.at(path)
            )
        return value

    def at(self, path: str) -> Place:
        value: Any = self.body
        place = self.place
        for part in path.split("."):
            if isinstance(value, Mapping):
                place, value = reading.place_of(value, part, place), value.get(part)
        return place

    def entry(self, path: str) -> Entry:
        return Entry(path, self.get(path), self.at(path))

    def entries(self, path: str) -> list[Entry]:
        return list(reading.of_tree(self.get(path, Mapping) or {}, self.at(path)))

    def rest(self, path: str, *taken: str) -> Iterator[Entry]:
        for name in self.get(path, Mapping) or ():
            if name not in taken:
                reason = _LEFT_OUT.get(f"{path}.{name}".removeprefix("spec."), _WORKLOAD)
                yield Entry(f"{path}.{name}", None, self.at(f"{path}.{name}")).reject(reason)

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
        return self.name if self.kind == "Kafka" else str(labels.get("strimzi.io/cluster") or "")


def is_manifest(source: Source) -> bool:
    return source.name.endswith((".yaml", ".yml", ".json")) or bool(_MANIFEST.search(source.text))


def read(sources: Sequence[Source], name: str) -> Found:
    found = Found()
    resources = _of_one_cluster(list(_resources(sources, found)), name, found)
    by_kind = {kind: [one for one in resources if one.kind == kind] for kind in _KINDS}
    for kafka in by_kind["Kafka"][-1:]:
        _add_brokers(found, kafka, by_kind["KafkaNodePool"])
    if by_kind["KafkaNodePool"] and not by_kind["Kafka"]:
        message = "a KafkaNodePool has no keys of its own; add the file with its Kafka"
        raise CannotImportError(message, by_kind["KafkaNodePool"][0].place)
    for topic in by_kind["KafkaTopic"]:
        _add_topic(found, topic)
    for user in by_kind["KafkaUser"]:
        _add_quotas(found, user)
    return found


def _resources(sources: Sequence[Source], found: Found) -> Iterator[_Resource]:
    ours, others = 0, []
    for source in sources:
        for document in source.documents():
            items = document.get("items") if isinstance(document, Mapping) else None
            for body in items if isinstance(items, list) else [document]:
                is_strimzi = isinstance(body, Mapping) and str(body.get("apiVersion")).startswith(_GROUP)
                if is_strimzi and body.get("kind") in _KINDS:
                    ours += 1
                    resource = _Resource(body, Place(source.name, getattr(body, "line", None)))
                    resource.entries("spec")  # refuses a duplicate key
                    yield resource
                else:
                    others.append(str(body.get("kind"))[:64] if isinstance(body, Mapping) else "no object")
    if sources and not ours:
        message = f"has none of Strimzi's {', '.join(_KINDS)}; give those, or a server.properties"
        raise CannotImportError(message, Place(sources[0].name))
    if others:
        found.notes.append(f"{counted(len(others), 'other document')} skipped: {some_of(others)}")


def _of_one_cluster(resources: list[_Resource], name: str, found: Found) -> list[_Resource]:
    clusters = sorted({one.cluster for one in resources} - {""})
    if len(clusters) > 1 and name not in clusters:
        raise CannotImportError(f"the input has the clusters {some_of(clusters)}; choose one with --name")
    found.name = name if name in clusters else next(iter(clusters), "")
    return [one for one in resources if one.cluster in ("", found.name)]


def _add_brokers(found: Found, kafka: _Resource, pools: Sequence[_Resource]) -> None:
    found.others += [
        *kafka.rest("spec", "kafka"),
        *kafka.rest("spec.kafka", "version", "config", "listeners"),
    ]
    if version := kafka.get("spec.kafka.version"):
        found.version = str(version)
        found.others.append(kafka.entry("spec.kafka.version").translate("became spec.version"))
    plain = _plain_listeners(found, kafka)
    config, next_id = kafka.entries("spec.kafka.config"), 0
    ordered: list[_Resource | None] = [*sorted(pools, key=lambda one: one.name)]
    for pool in ordered or [None]:
        roles: tuple[str, ...] = (BROKER, CONTROLLER)
        first_id = next_id
        if pool:
            roles = tuple(sorted(set(map(str, pool.get("spec.roles", list) or roles))))
            if not {BROKER, CONTROLLER}.issuperset(roles):
                raise CannotImportError(
                    "spec.roles must be broker, controller or both", pool.at("spec.roles")
                )
            ids = [one for one in pool.get("status.nodeIds", list) or () if isinstance(one, int)]
            first_id, replicas = min(ids, default=next_id), pool.get("spec.replicas", int) or 0
            next_id = max(next_id, first_id + replicas)
            found.others += [
                pool.entry("spec.roles").translate("became the pool's roles"),
                *pool.rest("spec", "roles"),
            ]
        entries = [*map(replace, config), *_listener_keys(plain, roles, kafka.at("spec.kafka.listeners"))]
        name = pool.name if pool else ""
        found.brokers.append(FoundBroker(name or kafka.name, roles, entries, first_id, pool=name))
    found.notes.append(
        "Strimzi runs no StatefulSets, so its pods cannot be adopted: these resources are for a new cluster, "
        f"which listens on port {addresses.BROKER_PORT} with neither TLS nor a login until you declare them"
    )


def _plain_listeners(found: Found, kafka: _Resource) -> dict[str, int]:
    """Those that the operator's defaults do not give."""
    plain = {}
    for body in kafka.get("spec.kafka.listeners", list) or ():
        place = Place(kafka.place.source, getattr(body, "line", kafka.place.line))
        listener = _Resource(body if isinstance(body, Mapping) else {}, place)
        name, port = str(listener.get("name")), listener.get("port", int)
        entry = Entry(f"spec.kafka.listeners[{name}]", None, place)
        found.others.append(entry)
        if listener.get("tls") or listener.get("authentication"):
            entry.reject("its certificates and users are Strimzi's; declare it in listeners, with your own")
        elif listener.get("type") != "internal" or port is None:
            entry.reject("its Services are Strimzi's; declare it in listeners and advertised.listeners")
        elif port == addresses.BROKER_PORT:
            entry.derive("is the operator's default listener")
        elif port == addresses.CONTROLLER_PORT:
            entry.reject(f"port {port} is the controllers'; declare it in listeners, on another port")
        else:
            plain[name.upper()] = port
            entry.translate("became an item of listeners")
    return plain


def _listener_keys(plain: Mapping[str, int], roles: Sequence[str], place: Place) -> Iterator[Entry]:
    if not plain:
        return
    ports = {addresses.PLAINTEXT: addresses.BROKER_PORT, **plain}
    controller = {addresses.CONTROLLER_LISTENER: addresses.CONTROLLER_PORT}
    bound = {**(ports if BROKER in roles else {}), **(controller if CONTROLLER in roles else {})}
    values = {
        "listeners": [f"{name}://:{port}" for name, port in bound.items()],
        "listener.security.protocol.map": [
            f"{name}:{addresses.PLAINTEXT}" for name in {**ports, **controller}
        ],
    }
    for key, value in values.items():
        yield Entry(key, value, place).translate("follows from spec.kafka.listeners")


def _add_topic(found: Found, topic: _Resource) -> None:
    fields = [
        replace(topic.entry(f"spec.{name}"), key=name, name=name)
        for name in ("partitions", "replicas")
        if topic.get(f"spec.{name}") is not None
    ]
    for entry in fields:
        if isinstance(entry.raw, str) and re.fullmatch(r"[0-9]{1,10}", entry.raw):
            entry.raw = int(entry.raw)
    name = str(topic.get("spec.topicName") or topic.name)
    found.queues.append(FoundQueue(name, topic.place, topic.entries("spec.config"), fields, topic.name))
    for entry in topic.rest("spec", "topicName", "partitions", "replicas", "config"):
        found.others.append(entry.reject("is not a field of a KafkaTopic"))


def _add_quotas(found: Found, user: _Resource) -> None:
    found.others += user.rest("spec", "quotas")
    by_certificate = user.get("spec.authentication.type") in ("tls", "tls-external")
    entries = user.entries("spec.quotas")
    for entry in entries:
        if entry.key in _QUOTAS:
            entry.translate(f"is {_QUOTAS[entry.key]}", _QUOTAS[entry.key])
    if entries:
        found.quotas[Client((("user", f"CN={user.name}" if by_certificate else user.name),))] = entries
