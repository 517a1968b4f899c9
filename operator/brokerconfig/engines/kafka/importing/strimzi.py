"""Strimzi's Kafka, KafkaNodePool, KafkaTopic and KafkaUser."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from brokerconfig.engines import entries as reading
from brokerconfig.engines.importing import (
    CannotImportError,
    Found,
    FoundBroker,
    FoundQueue,
    ImportedKey,
    ImportSource,
    Place,
)
from brokerconfig.engines.kafka import BROKER, CONTROLLER
from brokerconfig.engines.kafka.config import addresses
from brokerconfig.engines.kafka.config.addresses import PLAINTEXT, SASL_PLAINTEXT, SASL_SSL, SSL
from brokerconfig.engines.kafka.config.listener_rules import INTER_BROKER_NAME, LISTENERS, PROTOCOL_MAP
from brokerconfig.engines.kafka.importing import guards, server_properties
from brokerconfig.engines.kafka.importing.strimzi_resources import Resource
from brokerconfig.engines.kafka.importing.strimzi_users import add_users
from brokerconfig.engines.kafka.strimzi import GROUP, MANAGED
from brokerconfig.wording import counted, some_of

_KINDS = ("Kafka", "KafkaNodePool", "KafkaTopic", "KafkaUser")
_MANIFEST = re.compile(r"""\A\s*+\{|^[- "']*+apiVersion["']? *:""", re.MULTILINE)
_USUAL_REPLICAS = 3
_STRIMZIS_OWN = re.compile(
    r"(advertised\.)?listeners|listener\.security\.protocol\.map|inter\.broker\.listener\.name"
    r"|security\.inter\.broker\.protocol|authorizer\.class\.name|super\.users"
)
_NEW_CLUSTER = (
    "Strimzi runs no StatefulSets, so its pods cannot be adopted: these resources are for a new cluster"
)
_HANDOVER = (
    f'deleting or pruning a KafkaTopic deletes its topic; first annotate it with {MANAGED}="false", and wait '
    "until it has the condition Unmanaged"
)
_SCRAM = "scram-sha-512"
_CERTIFICATE = "tls"

_SCRAM_MODULE = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
_FOLLOWS = "follows from spec.kafka.listeners"


@dataclass(frozen=True, slots=True)
class _Listener:
    name: str
    port: int
    tls: bool = False
    login: str = ""

    @property
    def protocol(self) -> str:
        if self.login == _SCRAM:
            return SASL_SSL if self.tls else SASL_PLAINTEXT
        return SSL if self.tls or self.login else PLAINTEXT


_OPEN = (
    _Listener(PLAINTEXT, addresses.BROKER_PORT),
    _Listener(addresses.CONTROLLER_LISTENER, addresses.CONTROLLER_PORT),
)
"""The operator's own, for the brokers and for the controllers."""
# Strimzi keeps these two ports for itself, so no client listener has them.
_SECURED = (
    _Listener("REPLICATION", 9091, True, _CERTIFICATE),
    _Listener(addresses.CONTROLLER_LISTENER, 9090, True, _CERTIFICATE),
)


def is_manifest(source: ImportSource) -> bool:
    return source.name.endswith((".yaml", ".yml", ".json")) or bool(_MANIFEST.search(source.text))


def read(sources: Sequence[ImportSource], name: str) -> Found:
    found = Found()
    resources = _of_one_cluster(list(_resources(sources, found)), name, found)
    by_kind = {kind: [resource for resource in resources if resource.kind == kind] for kind in _KINDS}
    # A Topic Operator may watch another namespace than its Kafka's, so that one comes first.
    placed = (resource for kind in _KINDS for resource in by_kind[kind] if resource.get("metadata.namespace"))
    found.namespace = next((resource.entry("metadata.namespace") for resource in placed), None)
    for kafka in by_kind["Kafka"][-1:]:
        _add_brokers(found, kafka, by_kind["KafkaNodePool"])
    if by_kind["KafkaNodePool"] and not by_kind["Kafka"]:
        message = "a KafkaNodePool has no keys of its own; add the file with its Kafka"
        raise CannotImportError(message, by_kind["KafkaNodePool"][0].place)
    for topic in by_kind["KafkaTopic"]:
        _add_topic(found, topic)
    if found.queues:
        found.notes.append(_HANDOVER)
    add_users(found, by_kind["KafkaUser"], is_new_cluster=bool(by_kind["Kafka"]))
    return found


def _resources(sources: Sequence[ImportSource], found: Found) -> Iterator[Resource]:
    ours, others = 0, []
    for source in sources:
        for document in source.documents():
            items = document.get("items") if isinstance(document, Mapping) else None
            for body in items if isinstance(items, list) else [document]:
                is_strimzi = isinstance(body, Mapping) and str(body.get("apiVersion")).startswith(f"{GROUP}/")
                if is_strimzi and body.get("kind") in _KINDS:
                    ours += 1
                    resource = Resource(body, Place(source.name, getattr(body, "line", None)))
                    resource.entries("spec")  # refuses a duplicate key
                    yield resource
                elif is_strimzi and (meant := _meant_kind(str(body.get("kind")))):
                    place = reading.place_of(body, "kind", Place(source.name))
                    raise CannotImportError(f"kind is none of Strimzi's; write {meant}", place)
                else:
                    others.append(str(body.get("kind"))[:64] if isinstance(body, Mapping) else "no object")
    if sources and not ours:
        message = f"has none of Strimzi's {', '.join(_KINDS)}; give those, or a server.properties"
        raise CannotImportError(message, Place(sources[0].name))
    if others:
        found.notes.append(f"{counted(len(others), 'other document')} skipped: {some_of(others)}")


def _meant_kind(kind: str) -> str | None:
    letters = re.sub(r"\W", "", unicodedata.normalize("NFKC", kind)).lower()
    return next((kind for kind in _KINDS if kind.lower() == letters), None)


def _of_one_cluster(resources: list[Resource], name: str, found: Found) -> list[Resource]:
    clusters = sorted({resource.cluster for resource in resources} - {""})
    if len(clusters) > 1 and name not in clusters:
        raise CannotImportError(f"the input has the clusters {some_of(clusters)}; choose one with --name")
    found.name = name if name in clusters else next(iter(clusters), "")
    return [resource for resource in resources if resource.cluster in ("", found.name)]


def _add_brokers(found: Found, kafka: Resource, pools: Sequence[Resource]) -> None:
    found.others += [
        *kafka.rest("spec", "kafka"),
        *kafka.rest("spec.kafka", "version", "config", "listeners", "authorization", "tieredStorage"),
    ]
    if kafka.get("spec.kafka.version"):
        found.version = kafka.entry("spec.kafka.version")
    config = kafka.entries("spec.kafka.config")
    for entry in (entry for entry in config if _STRIMZIS_OWN.fullmatch(entry.key)):
        entry.reject("Strimzi ignores it here, and writes its own")
    own, for_clients = _listeners(found, kafka)
    config += [*_authorization(found, kafka), *_tiered_storage(kafka, own[0].name)]
    server_properties.point_out_plugins(config)
    next_id = 0
    ordered: list[Resource | None] = [*sorted(pools, key=lambda pool: pool.name)]
    for pool in ordered or [None]:
        roles: tuple[str, ...] = (BROKER, CONTROLLER)
        first_id = next_id
        if pool:
            roles = _roles(found, pool)
            ids = map(_number, pool.get("status.nodeIds", list) or ())
            first_id = min((id for id in ids if id is not None), default=next_id)
            next_id = max(next_id, first_id + (_number(pool.get("spec.replicas")) or _USUAL_REPLICAS))
            found.others += pool.rest("spec", "roles")
        listeners = _listener_keys(own, for_clients, roles, kafka.at("spec.kafka.listeners"))
        entries, name = [*map(replace, config), *listeners], pool.name if pool else ""
        broker = FoundBroker(name or kafka.name, roles, entries, first_id, pool=name)
        found.brokers.append(replace(broker, plugin_keys=server_properties.plugin_key_globs(entries)))


def _number(raw: object) -> int | None:
    return int(str(raw)) if re.fullmatch(r"[0-9]{1,9}", str(raw)) else None


def _roles(found: Found, pool: Resource) -> tuple[str, ...]:
    entry = pool.entry("spec.roles")
    found.others.append(entry)
    roles = tuple(sorted(set(map(str, entry.raw)))) if isinstance(entry.raw, list) else ()
    if roles and {BROKER, CONTROLLER}.issuperset(roles):
        entry.translate("became the pool's roles")
        return roles
    entry.reject("must list broker, controller or both; the pool has both")
    return (BROKER, CONTROLLER)


def _listeners(found: Found, kafka: Resource) -> tuple[tuple[_Listener, _Listener], list[_Listener]]:
    """The nodes' own, and those for clients. The default ones do only if anybody could get in before."""
    listed = []
    for body in kafka.get("spec.kafka.listeners", list) or ():
        place = Place(kafka.place.source, getattr(body, "line", kafka.place.line))
        listed.append(Resource(body if isinstance(body, Mapping) else {}, place))
    is_open = not kafka.get("spec.kafka.authorization") and (not listed or not all(map(_is_secured, listed)))
    own = _OPEN if is_open else _SECURED
    kept: list[_Listener] = []
    for body in listed:
        name, port = str(body.get("name")), _number(body.get("port"))
        login = str(body.get("authentication.type") or "")
        entry = ImportedKey(f"spec.kafka.listeners[{name}]", None, body.place)
        found.others.append(entry)
        if port is None or not re.fullmatch(r"[A-Za-z0-9]+", name):
            entry.reject("needs a name of letters and digits, and a port; declare it in listeners")
        elif body.get("authentication") and login not in (_CERTIFICATE, _SCRAM):
            entry.reject("its login is a plugin of Strimzi's; declare it in listeners, with your own")
        elif is_open and _is_secured(body):
            entry.reject("its certificates and users are Strimzi's; declare it in listeners, with your own")
        elif is_open and port == own[0].port:
            entry.derive("is the operator's default listener, which is inside Kubernetes only")
        elif port in (own[0].port, own[1].port):
            entry.reject(f"port {port} is the nodes' own; declare it in listeners, on another port")
        else:
            taken = name.upper() in (entry.name for entry in (*own, *kept))
            name = f"{name}-{port}" if taken else name
            kept.append(_Listener(name.upper(), port, bool(body.get("tls")), login))
            entry.translate("became an item of listeners")
            if body.get("type") != "internal":
                entry.keep("it is inside Kubernetes only, until it has Services and advertised.listeners")
        if body.get("networkPolicyPeers"):
            peers = ImportedKey(f"{entry.key}.networkPolicyPeers", None, body.at("networkPolicyPeers"))
            found.others.append(peers.reject("belongs to the workload; write a NetworkPolicy"))
    found.notes.append(
        f"{_NEW_CLUSTER}, which listens on port {own[0].port} with neither TLS nor a login"
        if is_open
        else f"{_NEW_CLUSTER}, whose nodes use mutual TLS; it needs ssl.keystore.*, ssl.truststore.* and "
        "spec.admin.tls from you"
    )
    return own, kept


def _is_secured(listener: Resource) -> bool:
    return bool(listener.get("tls") or listener.get("authentication"))


def _authorization(found: Found, kafka: Resource) -> Iterator[ImportedKey]:
    path = "spec.kafka.authorization"
    if not kafka.get(path):
        return
    kind = kafka.get(f"{path}.type")
    custom = kafka.get(f"{path}.authorizerClass") if kind == "custom" else None
    authorizer = ImportedKey(path, custom or guards.STANDARD_AUTHORIZER, kafka.at(path))
    authorizer.translate(f"became {guards.AUTHORIZER}", guards.AUTHORIZER)
    if not custom and kind != "simple":
        authorizer.keep("its plugin is Strimzi's, so Kafka's own ACLs take its place")
    yield authorizer.keep("add the nodes' and the operator's users to super.users")
    for name in kafka.get(path, Mapping):
        entry = kafka.entry(f"{path}.{name}")
        if name == "superUsers" and isinstance(entry.raw, list):
            entry.raw = ";".join(f"User:{user}" for user in entry.raw)
            yield entry.translate("became super.users", "super.users")
        elif name not in ("type", "authorizerClass"):
            found.others.append(entry.reject("is a setting of Strimzi's, and no key of Kafka's"))


def _tiered_storage(kafka: Resource, listener: str) -> Iterator[ImportedKey]:
    path = "spec.kafka.tieredStorage.remoteStorageManager"
    if not kafka.get(path):
        return
    values = {
        "remote.log.storage.system.enable": True,
        "remote.log.metadata.manager.listener.name": listener,
        "remote.log.storage.manager.class.name": kafka.get(f"{path}.className"),
        "remote.log.storage.manager.class.path": kafka.get(f"{path}.classPath"),
        **{f"rsm.config.{entry.key}": entry.raw for entry in kafka.entries(f"{path}.config")},
    }
    for key, value in values.items():
        if value is not None:
            yield ImportedKey(key, value, kafka.at(path)).translate("follows from spec.kafka.tieredStorage")


def _add_topic(found: Found, topic: Resource) -> None:
    # Strimzi refuses a change of the name, and keeps the earlier one in the status.
    name = str(topic.get("status.topicName") or topic.get("spec.topicName") or topic.name)
    if topic.get("metadata.deletionTimestamp"):
        reason = "its KafkaTopic is being deleted, and a policy would create the topic again"
        found.others.append(ImportedKey(f"queue {name}", None, topic.place).reject(reason))
        return
    fields = [
        replace(topic.entry(f"spec.{name}"), key=name, name=name)
        for name in ("partitions", "replicas")
        if topic.get(f"spec.{name}") is not None
    ]
    for entry in fields:
        if isinstance(entry.raw, str) and re.fullmatch(r"[0-9]{1,10}", entry.raw):
            entry.raw = int(entry.raw)
    found.queues.append(FoundQueue(name, topic.place, topic.entries("spec.config"), fields, topic.name))
    for entry in topic.rest("spec", "topicName", "partitions", "replicas", "config"):
        found.others.append(entry.reject("is not a field of a KafkaTopic"))


def _listener_keys(
    own: tuple[_Listener, _Listener], for_clients: Sequence[_Listener], roles: Sequence[str], place: Place
) -> Iterator[ImportedKey]:
    """The keys that Strimzi writes for its listeners, as far as they can do without it."""
    if own == _OPEN and not for_clients:
        return
    brokers, controller = [own[0], *for_clients], own[1]
    bound = [*(brokers if BROKER in roles else ()), *([controller] if CONTROLLER in roles else ())]
    values: Mapping[str, object] = {
        LISTENERS: [f"{listener.name}://:{listener.port}" for listener in bound],
        PROTOCOL_MAP: [f"{listener.name}:{listener.protocol}" for listener in (*brokers, controller)],
        **({} if own == _OPEN else {INTER_BROKER_NAME: own[0].name}),
    }
    yield from (ImportedKey(key, value, place).translate(_FOLLOWS) for key, value in values.items())
    for listener in (*brokers, controller):
        prefix = f"listener.name.{listener.name.lower()}"
        if listener.login == _CERTIFICATE:
            yield ImportedKey(f"{prefix}.ssl.client.auth", "required", place).translate(_FOLLOWS)
        elif listener.login == _SCRAM:
            yield ImportedKey(f"{prefix}.sasl.enabled.mechanisms", _SCRAM.upper(), place).translate(_FOLLOWS)
            module = ImportedKey(f"{prefix}.{_SCRAM}.sasl.jaas.config", _SCRAM_MODULE, place)
            yield module.translate(f'must be "{_SCRAM_MODULE}"')
