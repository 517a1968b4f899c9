"""One `config` map as a layer of precedence."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.reading import SecretKey, read_config
from brokerconfig.catalog.values import has_placeholder
from brokerconfig.config import placeholders
from brokerconfig.engines.nodes import Node, Values


class Level(enum.IntEnum):
    DEFAULT = enum.auto()
    CLUSTER = enum.auto()
    POOL = enum.auto()
    ALL_OVERRIDE = enum.auto()
    POOL_OVERRIDE = enum.auto()
    BROKER_OVERRIDE = enum.auto()
    CLIENT = enum.auto()
    """A layer of client quotas. It sets no broker keys."""
    QUEUE = enum.auto()
    """A layer of some queues' keys. It sets no broker keys either."""

    @property
    def is_of_brokers(self) -> bool:
        return self not in (Level.CLIENT, Level.QUEUE)

    @property
    def covers_all(self) -> bool:
        return self in (Level.DEFAULT, Level.CLUSTER, Level.ALL_OVERRIDE)


@dataclass(frozen=True, slots=True)
class Layer:
    level: Level
    values: Values
    paths: Mapping[str, str] = field(default_factory=dict)
    """The field in which each key was written."""
    scope: frozenset[str] = frozenset()
    """The pools, brokers, client or queues that the layer targets."""
    override: str = ""
    """The name of the BrokerOverride that the layer comes from."""
    priority: int = 0
    faults: Sequence[Finding] = ()
    warnings: Sequence[Finding] = ()
    secrets: Mapping[str, SecretKey] = field(default_factory=dict)
    """The keys whose values are in Secrets."""

    def reaches(self, node: Node) -> bool:
        if self.level is Level.BROKER_OVERRIDE:
            return node.name in self.scope
        return self.level.covers_all or (self.level.is_of_brokers and node.pool in self.scope)


def read_layer(
    catalog: Catalog, raw: Mapping[str, object], path: str, allow_unknown: Sequence[str], level: Level
) -> Layer:
    reading = read_config(catalog, raw, path, allow_unknown)
    faults = list(reading.faults)
    for name, value in reading.values.items():
        key = catalog.find(name)
        if misspelling := placeholders.misspelling(value):
            faults.append(Finding(reading.paths[name], misspelling, (name,)))
        elif key and key.cluster_wide and (not level.covers_all or has_placeholder(value)):
            message = "has one value for the whole cluster; set it in spec.config, or in an override for all"
            faults.append(Finding(reading.paths[name], message, (name,)))
    return Layer(
        level,
        reading.values,
        reading.paths,
        faults=faults,
        warnings=reading.warnings,
        secrets=reading.secrets,
    )


def mode_of(catalog: Catalog, name: str) -> Mode:
    key = catalog.find(name)
    return key.mode if key else Mode.RESTART


def is_volatile(catalog: Catalog, name: str) -> bool:
    key = catalog.find(name)
    return key is not None and key.volatile


def is_sensitive(catalog: Catalog, name: str) -> bool:
    key = catalog.find(name)
    return key is not None and key.sensitive


def with_modes(catalog: Catalog, values: Values, *modes: Mode) -> Values:
    return {name: value for name, value in values.items() if mode_of(catalog, name) in modes}
