"""Who the brokers are."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from brokerconfig.catalog.values import Value
from brokerconfig.engines.credentials import Credentials

if TYPE_CHECKING:
    from brokerconfig.engines.observations import Report

Values = Mapping[str, Value]


@dataclass(frozen=True, slots=True)
class Node:
    """One pod of a pool, whatever its roles."""

    name: str
    namespace: str
    pool: str
    ordinal: int
    id: int
    roles: tuple[str, ...]
    fqdn: str
    group: str = ""
    """The node's replica group, if the engine has groups."""


@dataclass(frozen=True, slots=True)
class Bootstrap:
    """What is fixed when a cluster first boots, so that scaling it later changes no broker's file."""

    cluster_id: str
    members: tuple[str, ...]
    """The pods that form the quorum."""
    facts: dict[str, Value]
    """Whatever else the engine needs to remember."""


@dataclass(frozen=True, slots=True)
class Target:
    """A running pod to connect to."""

    node: Node
    host: str
    port: int | None
    """Set if the spec names the admin port."""
    configs: tuple[Values, ...]
    """The configurations that the broker may be running, the likeliest first."""
    credentials: Credentials = field(default_factory=Credentials)
    volatile_keys: tuple[str, ...] = ()
    """The keys to ask for by name, because they are in no file and a broker lists them separately."""
    mounts: bool = False
    """The pod mounts our ConfigMap."""
    suspended: bool = False
    """No call may be made that could change the broker."""
    filed: "Report | None" = None
    """While suspended: what the broker would report on the file that we last wrote for it."""
