"""The terms in which an engine finds the brokers of an external cluster."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.client_config import ClientConfig
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.targets import AllowedHosts, Credentials


@dataclass(frozen=True, slots=True)
class Seeds:
    """Where to ask, and what is known from earlier passes."""

    addresses: Sequence[HostPort]
    credentials: Credentials
    allowed: AllowedHosts
    cluster_id: str | None = None
    """The expected id. It chooses among clusters that share an address; the caller checks it."""
    known: Sequence[Node] = ()
    forgotten: Sequence[str] = ()
    """The members and groups that a person has declared gone, for a cluster that cannot tell."""


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    """As a status shows it, and as `target.brokers` takes it."""
    id: int
    roles: tuple[str, ...]
    group: str = ""
    address: HostPort | None = None
    """None while it is down, and the cluster still counts on it."""
    memo: str = ""
    """Comes back as `Node.memo`."""


@dataclass(frozen=True, slots=True)
class Discovery:
    cluster_id: str
    members: Sequence[Member]


@dataclass(frozen=True, slots=True)
class Attaching:
    """Serving a cluster that somebody else runs, with `Admin.discover`."""

    usual_port: int
    member_named: Callable[[str], Member | None]
    """None if no broker can have that name."""
    usual_names: tuple[str, ...]
    """The members that a preview assumes when it has not seen the cluster."""
    external_versions: tuple[str, ...] = ()
    """The versions with a catalog that cannot run in pools."""
    read_client_config: Callable[[Path | None], ClientConfig] | None = None
    """Reads the file that the engine's own clients take; None is an empty one. Raises ClientConfigError."""
