"""The key catalogs of each Kafka version, loaded on first use."""

import json
import re
from functools import cache, partial
from importlib import resources
from typing import Literal

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka.config import definitions, traits

EXTERNAL_VERSIONS = ("3.9",)
"""For `spec.external` only: the start script and the checks before a restart need Kafka 4."""
POOL_VERSIONS = ("4.0", "4.1", "4.2", "4.3", "4.4")
VERSIONS = (*EXTERNAL_VERSIONS, *POOL_VERSIONS)

_Kind = Literal["broker", "topic", "group"]
_POLICY_FIELDS = {
    **dict.fromkeys(("partitions", "numpartitions", "partitioncount"), "partitions"),
    **dict.fromkeys(("replicas", "replicationfactor", "defaultreplicationfactor"), "replicas"),
}


@cache
def broker_catalog(version: str) -> Catalog:
    keys = definitions.broker_keys(_entries(version, "broker"), is_kafka_3=_is_kafka_3(version))
    return Catalog(
        version,
        keys.values(),
        title=f"a Kafka {version} broker",
        family=partial(definitions.family_key, keys),
        advice=partial(_advice, version, "broker"),
        loads_code=traits.LOADS_CODE.fullmatch,
        last_resort="correct the name, or list it in spec.allowUnknownKeys if a plugin reads it",
    )


@cache
def topic_catalog(version: str) -> Catalog:
    return Catalog(
        version,
        definitions.topic_keys(_entries(version, "topic")).values(),
        title=f"a Kafka {version} topic",
        advice=partial(_advice, version, "topic"),
    )


@cache
def group_catalog(version: str) -> Catalog:
    return Catalog(
        version,
        definitions.group_keys(_entries(version, "group")),
        title=f"a Kafka {version} group",
        advice=partial(_group_advice, version),
    )


@cache
def quota_catalog(for_address: bool, is_default: bool = False) -> Catalog:
    keys = definitions.quota_keys(for_address, is_default)
    whom = "an IP address" if for_address else "a user or client id"
    choices = ", ".join(key.name for key in keys)
    return Catalog("", keys, title=f"a quota for {whom}", last_resort=f"use one of {choices}")


def _is_kafka_3(version: str) -> bool:
    return version.startswith("3.")


def _entries(version: str, kind: _Kind) -> dict[str, definitions.Entry]:
    if version not in VERSIONS:
        raise ValueError(f"there is no catalog for Kafka {version!r}; use one of {', '.join(VERSIONS)}")
    file = resources.files(__package__) / "data" / f"{version}.json"
    entries: dict[str, definitions.Entry] = json.loads(file.read_bytes())[kind]
    return entries


@cache
def _names(version: str, kind: _Kind) -> frozenset[str]:
    entries = _entries(version, kind).items()
    return frozenset(name for name, entry in entries if kind == "broker" or not entry.get("internal"))


@cache
def broker_keys_of_topic_keys(version: str) -> dict[str, str]:
    return {name: entry["broker"] for name, entry in _entries(version, "topic").items() if "broker" in entry}


def _advice(version: str, kind: _Kind, name: str) -> str | None:
    if quota_catalog(False).find(name) or quota_catalog(True).find(name):
        return "it is a quota, so set it in a BrokerOverride whose target is a client"
    if kind == "topic" and (field := _POLICY_FIELDS.get(re.sub(r"[\W_]", "", name.lower()))):
        return f"a QueuePolicy has a field for it, so write it as spec.{field}"
    if kind == "topic" and name in ("retention.minutes", "retention.hours", "retention.days"):
        return "did you mean retention.ms?"
    if traits.GONE.fullmatch(name) and not _is_kafka_3(version):
        return "it was removed in Kafka 4.0, so leave it out"
    if kind == "broker" and name in ("host.name", "port", "advertised.host.name", "advertised.port"):
        successor = "advertised.listeners" if name.startswith("advertised.") else "listeners"
        return f"it was removed in Kafka 3.0, and {successor} has taken its place"
    if advice := _version_advice(version, kind, name):
        return advice
    return _topic_key_advice(version, name) if kind == "broker" else _broker_key_advice(version, name)


def _version_advice(version: str, kind: _Kind, name: str) -> str | None:
    if not (having := [other for other in VERSIONS if name in _names(other, kind)]):
        return None
    if VERSIONS.index(having[-1]) < VERSIONS.index(version):
        return f"it was removed after Kafka {having[-1]}, so leave it out"
    first = next(other for other in having if VERSIONS.index(other) > VERSIONS.index(version))
    return f"it needs Kafka {first}, so raise the cluster's version or leave it out"


def _group_advice(version: str, name: str) -> str | None:
    if advice := _version_advice(version, "group", name):
        return advice
    if not (known := _names(version, "group")):
        return "groups have keys only since Kafka 4.0, so leave it out"
    if (meant := name.removeprefix("group.")) in known:
        return f"it is a broker's key; did you mean {meant}?"
    if f"consumer.{name}" in known:
        return (
            f"it is a client's key; with group.protocol=consumer, the group's consumer.{name} takes its place"
        )
    return None


def _topic_key_advice(version: str, name: str) -> str | None:
    if meant := broker_keys_of_topic_keys(version).get(name):
        return f"it is a topic's key; did you mean {meant}?"
    return "it is a topic's key, so set it in a QueuePolicy" if name in _names(version, "topic") else None


def _broker_key_advice(version: str, name: str) -> str | None:
    key = broker_catalog(version).find(name)
    if key is None:
        return None
    for topic_name, broker_name in broker_keys_of_topic_keys(version).items():
        if broker_name == (key.head or name):
            return f"it is a broker's key; did you mean {topic_name}?"
    return "it is a broker's key, so set it in the BrokerCluster"
