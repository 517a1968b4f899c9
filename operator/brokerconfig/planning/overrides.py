"""Reads a BrokerOverride's spec and finds what is wrong in it, given its cluster's engine."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from brokerconfig.api.override import OverrideSpec
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import has_reference
from brokerconfig.engines.nodes import Node
from brokerconfig.planning.clusters import Cluster
from brokerconfig.planning.layers import Layer, Level, mode_of, read_layer
from brokerconfig.planning.parsing import InvalidSpecError, did_you_mean, parse_spec


@dataclass(frozen=True, slots=True)
class Override:
    spec: Mapping[str, Any]
    layer: Layer
    expires_at: datetime | None = None

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


def check_shape(raw: Mapping[str, Any]) -> list[Finding]:
    """The faults that can be found without the cluster."""
    try:
        target = parse_spec(OverrideSpec, raw).target
    except InvalidSpecError as error:
        return error.faults
    if sum(map(bool, (target.all, target.pools, target.brokers))) != 1:
        return [
            Finding(
                "spec.target",
                "set exactly one of `all: true`, `pools` and `brokers`, and leave no list empty",
            )
        ]
    return []


def read_override(name: str, raw: Mapping[str, Any], cluster: Cluster) -> Override:
    faults = check_shape(raw)
    try:
        spec = parse_spec(OverrideSpec, raw)
    except InvalidSpecError:
        return Override(raw, Layer(Level.ALL_OVERRIDE, {}, override=name, faults=faults))
    target = spec.target
    level = (
        Level.BROKER_OVERRIDE
        if target.brokers
        else Level.POOL_OVERRIDE
        if target.pools
        else Level.ALL_OVERRIDE
    )
    layer = read_layer(cluster.catalog, spec.config, "spec.config", cluster.spec.allow_unknown_keys, level)
    faults += [*layer.faults, *_check_keys(layer, cluster.catalog, expires=spec.expires_at is not None)]
    scope = frozenset(target.brokers or target.pools)
    layer = replace(layer, scope=scope, override=name, priority=spec.priority, faults=faults)
    return Override(raw, layer, spec.expires_at)


def missing_targets(layer: Layer, cluster: Cluster, nodes: Sequence[Node]) -> list[Finding]:
    if layer.level is Level.BROKER_OVERRIDE:
        noun, known = "broker", [node.name for node in nodes]
    else:
        noun, known = "pool", [pool.name for pool in cluster.spec.pools]
    return [
        Finding(f"spec.target.{noun}s", f"{cluster.name} has no {noun} {name}; {did_you_mean(name, known)}")
        for name in sorted(layer.scope - set(known))
        if known
    ]


def _check_keys(layer: Layer, catalog: Catalog, expires: bool) -> Iterator[Finding]:
    for name, value in layer.values.items():
        key = catalog.find(name)
        if (key and key.loads_code) or has_reference(value):
            message = "an override cannot make a broker load code or read files; set it in the BrokerCluster"
            yield Finding(layer.paths[name], message, (name,))
        elif expires and mode_of(catalog, name) is not Mode.LIVE:
            message = "is not a live key, so it cannot revert by itself; remove it or spec.expiresAt"
            yield Finding(layer.paths[name], message, (name,))
