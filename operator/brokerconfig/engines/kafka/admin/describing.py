"""Asks a node for its configuration, layer by layer."""

import enum
from collections.abc import Sequence
from typing import Any

from kafka.protocol.admin import DescribeClusterRequest, DescribeConfigsRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka import dns
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.refusals import require_allowed
from brokerconfig.engines.kafka.admin.wire import Reply, require_success
from brokerconfig.engines.kafka.config.secrets import WITNESS_PREFIX, as_declared
from brokerconfig.engines.kafka.config.traits import LIVE_SECRET, LOGGER_PREFIX
from brokerconfig.engines.kafka.files import MARKER_PREFIX, typed, value_of
from brokerconfig.engines.observations import Report

TOPIC_RESOURCE = 2
BROKER_RESOURCE = 4
LOGGER_RESOURCE = 8
GROUP_RESOURCE = 32
_BROKER_ENDPOINT = 1
_CONTROLLER_ENDPOINT = 2
_PATIENCE = 5.0


class ConfigSource(enum.IntEnum):
    TOPIC = 1
    OWN = 2
    SHARED = 3
    FILE = 4
    GROUP = 8


async def describe_cluster(peer: KafkaPeer, patience: float = _PATIENCE) -> Reply:
    endpoint = _BROKER_ENDPOINT if peer.is_broker else _CONTROLLER_ENDPOINT
    reply = await peer.connection.call(
        DescribeClusterRequest,
        patience=patience,
        include_cluster_authorized_operations=False,
        endpoint_type=endpoint,
        include_fenced_brokers=peer.is_broker,
    )
    require_success(reply)
    return reply


async def describe_entries(peer: KafkaPeer, keys: Sequence[str] | None = None) -> list[Reply]:
    return _entries(peer, await peer.connection.call(DescribeConfigsRequest, **_question(peer, keys)))


def _question(peer: KafkaPeer, keys: Sequence[str] | None) -> dict[str, Any]:
    resources = [(BROKER_RESOURCE, str(peer.node.id), keys)]
    return {"patience": _PATIENCE, "resources": resources, "include_synonyms": True}


def _entries(peer: KafkaPeer, reply: Reply) -> list[Reply]:
    (result,) = reply.results
    subject = (
        "the brokers do not tell their keys"
        if peer.is_external
        else f"it will not describe node {peer.node.id}"
    )
    require_allowed(result, "DescribeConfigs", f"{subject}: ")
    return list(result.configs)


async def read_report(peer: KafkaPeer, catalog: Catalog) -> Report:
    return await read_keys(peer, (await describe_cluster(peer)).cluster_id, catalog)


async def read_keys(peer: KafkaPeer, cluster_id: str, catalog: Catalog) -> Report:
    return await peer.connection.poll(
        ("report", cluster_id, catalog.version),
        lambda reply: report_of(cluster_id, _entries(peer, reply), catalog),
        DescribeConfigsRequest,
        **_question(peer, None),
    )


def report_of(cluster_id: str, entries: Sequence[Reply], catalog: Catalog) -> Report:
    layers: dict[int, dict[str, str]] = {ConfigSource.OWN: {}, ConfigSource.SHARED: {}, ConfigSource.FILE: {}}
    shown: dict[str, str] = {}
    hidden = set()
    marker = None
    notes = []
    for entry in entries:
        if entry.name.startswith(dns.NOTE_PREFIX):
            if entry.config_source == ConfigSource.FILE:
                notes.append(entry.name.removeprefix(dns.NOTE_PREFIX))
            continue
        if entry.name.startswith(MARKER_PREFIX):
            if entry.config_source == ConfigSource.FILE:
                marker = entry.name.removeprefix(MARKER_PREFIX)
            continue
        if entry.value is not None:
            shown[entry.name] = entry.value
        for layer in entry.synonyms:
            if (
                layer.source == ConfigSource.FILE
                and layer.value is None
                and not layer.name.startswith(WITNESS_PREFIX)
            ):
                hidden.add(layer.name)
            elif layer.source in layers:
                layers[layer.source][layer.name] = layer.value or ""

    started = typed(catalog, dns.as_filed(layers[ConfigSource.FILE], notes))
    own, shared = (
        {name: value_of(catalog, name, text) for name, text in as_declared(layers[source]).items()}
        for source in (ConfigSource.OWN, ConfigSource.SHARED)
    )
    references = {key: value for key, value in {**started, **own}.items() if LIVE_SECRET.fullmatch(key)}
    effective = {**typed(catalog, dns.as_filed(shown, notes)), **references}
    return Report(
        cluster_id,
        marker,
        effective,
        started,
        frozenset(hidden),
        own,
        shared,
        lookup_ttl=dns.lookup_ttl(notes),
    )


async def read_levels(peer: KafkaPeer, keys: list[str] | None) -> dict[str, str]:
    """Log levels, which each node keeps in memory and changes by itself. With no `keys`, all of them."""
    names = None if keys is None else [key.removeprefix(LOGGER_PREFIX) for key in keys]
    reply = await peer.connection.call(
        DescribeConfigsRequest,
        resources=[(LOGGER_RESOURCE, str(peer.node.id), names)],
        include_synonyms=False,
    )
    (result,) = reply.results
    require_allowed(result, "DescribeConfigs", "it will not tell its log levels: ")
    return {LOGGER_PREFIX + entry.name: entry.value for entry in result.configs}
