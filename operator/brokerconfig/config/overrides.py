"""Reads a BrokerOverride's spec and finds what is wrong in it, given its cluster's engine."""

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from brokerconfig.api.base import Manifest
from brokerconfig.api.override import ClientTarget, OverrideSpec
from brokerconfig.api.parsing import InvalidSpecError, did_you_mean, parse_spec
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.values import has_reference
from brokerconfig.config.clusters import Cluster
from brokerconfig.config.external import without_secrets
from brokerconfig.config.layers import Layer, Level, mode_of, read_layer
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.nodes import Node
from brokerconfig.state.ledger import Ledger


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
    if sum(map(bool, (target.all, target.pools, target.brokers, target.client))) != 1:
        message = "set exactly one of `all: true`, `pools`, `brokers` and `client`, and leave no list empty"
        return [Finding("spec.target", message)]
    try:
        if target.client:
            _client(target.client)
    except ValueError as error:
        return [Finding("spec.target.client", str(error))]
    return []


def read_override(name: str, raw: Mapping[str, Any], cluster: Cluster) -> Override:
    faults = check_shape(raw)
    try:
        spec = parse_spec(OverrideSpec, raw)
        client = _client(spec.target.client) if spec.target.client else None
    except (InvalidSpecError, ValueError):
        return Override(raw, Layer(Level.ALL_OVERRIDE, {}, override=name, faults=faults))
    catalog, allow_unknown = cluster.catalog, cluster.spec.allow_unknown_keys
    if client:
        catalog, allow_unknown = cluster.engine.quota_catalog(client), []
        level, scope = Level.CLIENT, [str(client)]
    elif spec.target.brokers:
        level, scope = Level.BROKER_OVERRIDE, spec.target.brokers
    else:
        level, scope = Level.POOL_OVERRIDE if spec.target.pools else Level.ALL_OVERRIDE, spec.target.pools
    layer = read_layer(catalog, spec.config, "spec.config", allow_unknown, level)
    layer = without_secrets(layer) if cluster.is_external else layer
    layer = _with_live_twins(layer, catalog) if spec.expires_at else layer
    faults += [*layer.faults, *_check_keys(layer, catalog, expires=spec.expires_at is not None)]
    layer = replace(layer, scope=frozenset(scope), override=name, priority=spec.priority, faults=faults)
    return Override(raw, layer, spec.expires_at)


def possible_layers(cluster: Cluster, overrides: Sequence[Manifest], ledger: Ledger) -> list[Layer]:
    """Every layer that this pass may apply, so that their Secrets can be read beforehand."""
    specs = [(override.name, override.spec) for override in overrides]
    specs += [item for item in ledger.overrides.items() if item not in specs]
    return [*cluster.layers, *(read_override(name, spec, cluster).layer for name, spec in specs)]


def _client(target: ClientTarget) -> QuotaEntity:
    kinds = (
        ("user", target.user, target.default_user),
        ("clientId", target.client_id, target.default_client_id),
    )
    if any(name and default for _, name, default in kinds):
        raise ValueError("has both a name and its default; keep one")
    parts = tuple((kind, name or None) for kind, name, default in kinds if name or default)
    if bool(parts) == bool(target.ip):
        raise ValueError("needs a user, a client id, both, or else an ip alone")
    try:
        return QuotaEntity(parts or (("ip", str(ipaddress.ip_address(target.ip))),))
    except ValueError:
        raise ValueError(f"{target.ip!r} is not an IP address; write one such as 10.0.0.7") from None


def missing_targets(layer: Layer, cluster: Cluster, nodes: Sequence[Node]) -> list[Finding]:
    if layer.level is Level.CLIENT:
        return []
    if layer.level is Level.POOL_OVERRIDE and cluster.is_external:
        return [Finding("spec.target.pools", f"{cluster.name} is external, and has no pools; use `brokers`")]
    if layer.level is Level.BROKER_OVERRIDE:
        noun, known = "broker", [node.name for node in nodes]
    else:
        noun, known = "pool", [pool.name for pool in cluster.spec.pools]
    return [
        Finding(f"spec.target.{noun}s", f"{cluster.name} has no {noun} {name}; {did_you_mean(name, known)}")
        for name in sorted(layer.scope - set(known))
        if known
    ]


def _with_live_twins(layer: Layer, catalog: Catalog) -> Layer:
    names = {name: (key.live_twin if (key := catalog.find(name)) else "") or name for name in layer.values}
    return replace(
        layer,
        values={names[name]: value for name, value in layer.values.items()},
        paths={names[name]: path for name, path in layer.paths.items()},
    )


def _check_keys(layer: Layer, catalog: Catalog, expires: bool) -> Iterator[Finding]:
    for name, value in layer.values.items():
        if catalog.loads_code(name) or has_reference(value):
            message = "an override cannot make a broker load code or read files; set it in the BrokerCluster"
            yield Finding(layer.paths[name], message, (name,))
        elif expires and mode_of(catalog, name) is not Mode.LIVE:
            message = "is not a live key, so it cannot revert by itself; remove it or spec.expiresAt"
            yield Finding(layer.paths[name], message, (name,))
