"""Reads a BrokerOverride's spec and finds what is wrong in it, given its cluster's engine."""

import ipaddress
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from brokerconfig.api.base import Manifest
from brokerconfig.api.durations import parse_lifetime
from brokerconfig.api.override import ClientTarget, OverrideSpec
from brokerconfig.api.parsing import InvalidSpecError, did_you_mean, parse_spec
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.reading import read_config
from brokerconfig.catalog.values import has_placeholder, has_reference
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

    @property
    def expiry(self) -> str:
        return f"{self.expires_at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}" if self.expires_at else ""

    def has_expired(self, now: datetime) -> bool:
        return self.expires_at is not None and self.expires_at <= now


def check_shape(raw: Mapping[str, Any]) -> list[Finding]:
    """The faults that can be found without the cluster."""
    try:
        spec = parse_spec(OverrideSpec, raw)
    except InvalidSpecError as error:
        return error.faults
    target, faults = spec.target, []
    if sum(map(bool, (target.all, target.pools, target.brokers, target.client, target.queues))) != 1:
        kinds = "`all: true`, `pools`, `brokers`, `client` and `queues`"
        faults.append(Finding("spec.target", f"set exactly one of {kinds}, and leave no list empty"))
    elif target.client:
        try:
            _client(target.client)
        except ValueError as error:
            faults.append(Finding("spec.target.client", str(error)))
    try:
        _lifetime(spec)
    except ValueError as error:
        faults.append(Finding("spec.expiresAfter", str(error)))
    return faults


def read_override(
    name: str, raw: Mapping[str, Any], cluster: Cluster, created: datetime | None = None
) -> Override:
    """Without `created`, the time of an `expiresAfter` is left out."""
    faults = check_shape(raw)
    try:
        spec = parse_spec(OverrideSpec, raw)
        client = _client(spec.target.client) if spec.target.client else None
    except (InvalidSpecError, ValueError):
        return Override(raw, Layer(Level.ALL_OVERRIDE, {}, override=name, faults=faults))
    layer = _queue_layer(spec, cluster) if spec.target.queues else _broker_layer(spec, client, cluster)
    layer = replace(layer, override=name, priority=spec.priority, faults=[*faults, *layer.faults])
    try:
        lifetime = _lifetime(spec)
    except ValueError:
        lifetime = None
    return Override(raw, layer, created + lifetime if created and lifetime else spec.expires_at)


def _lifetime(spec: OverrideSpec) -> timedelta | None:
    if spec.expires_after is None:
        return None
    if spec.expires_at:
        raise ValueError("cannot go with spec.expiresAt; keep one")
    return parse_lifetime(spec.expires_after)


def _broker_layer(spec: OverrideSpec, client: QuotaEntity | None, cluster: Cluster) -> Layer:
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
    expiry = "spec.expiresAt" if spec.expires_at else "spec.expiresAfter" if spec.expires_after else ""
    layer = _with_live_twins(layer, catalog) if expiry else layer
    return replace(
        layer, scope=frozenset(scope), faults=[*layer.faults, *_check_keys(layer, catalog, expiry)]
    )


def _queue_layer(spec: OverrideSpec, cluster: Cluster) -> Layer:
    rules, queues = cluster.engine.queues, spec.target.queues
    catalog = rules.catalog(cluster.catalog.version)
    reading = read_config(catalog, spec.config, "spec.config")
    faults = [
        Finding(f"spec.target.queues[{index}]", objection)
        for index, queue in enumerate(queues)
        if (objection := rules.check_name(queue))
    ]
    faults += reading.faults
    at_start = rules.restart_keys.defaults(queues[0]) if rules.restart_keys else {}
    for name, value in reading.values.items():
        if has_placeholder(value) or has_reference(value):
            faults.append(Finding(reading.paths[name], "a queue's keys take no placeholders; write it out"))
        elif name in at_start or mode_of(catalog, name) is not Mode.LIVE:
            message = "is not a live key, so no override can set it; set it in the queue's QueuePolicy"
            faults.append(Finding(reading.paths[name], message, (name,)))
    return Layer(
        Level.QUEUE,
        reading.values,
        reading.paths,
        frozenset(queues),
        faults=faults,
        warnings=reading.warnings,
    )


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
    if not layer.level.is_of_brokers:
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


def _check_keys(layer: Layer, catalog: Catalog, expiry: str) -> Iterator[Finding]:
    """`expiry` is the field by which the override expires, if it does."""
    for name, value in layer.values.items():
        if catalog.loads_code(name) or has_reference(value):
            message = "an override cannot make a broker load code or read files; set it in the BrokerCluster"
            yield Finding(layer.paths[name], message, (name,))
        elif expiry and mode_of(catalog, name) is not Mode.LIVE:
            fix = f"set it in the BrokerCluster, or remove {expiry}"
            message = f"is not a live key, so it cannot revert by itself; {fix}"
            yield Finding(layer.paths[name], message, (name,))
