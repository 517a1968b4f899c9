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
    """Its replica group, if the engine has those."""


@dataclass(frozen=True, slots=True)
class Bootstrap:
    """What is settled when a cluster first boots, so that scaling it later changes nobody's file."""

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
    """The configurations that it may be running, the likeliest first."""
    credentials: Credentials = field(default_factory=Credentials)
    volatile_keys: tuple[str, ...] = ()
    """Those to ask for, since they are in no file and a broker lists them apart."""
    mounts: bool = False
    """Its pod mounts our ConfigMap."""
    suspended: bool = False
    """No call may be made that could change it."""
    filed: "Report | None" = None
    """While suspended: what it would report on the file that we last wrote for it."""
