"""A cluster as its processes describe it, in the terms that safety is judged in."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Acknowledging:
    """What a send waits for, while this broker is the master."""

    copies: int = 1
    """Includes the master's own copy."""
    all_in_sync: bool = False


@dataclass(frozen=True, slots=True)
class SurveyedBroker:
    address: str
    """The address that the broker registers."""
    is_master: bool
    writable: bool
    acknowledging: Acknowledging = Acknowledging()
    offset: int = 0
    """The end of its commit log. A slave's was read after its master's."""
    connected: bool = True
    """For a slave: whether it is connected to its master."""
    name_servers: frozenset[str] = frozenset()
    """The pods whose name servers it registers with."""
    topics: Mapping[str, bool] = field(default_factory=dict)
    """A master's user topics, and whether each takes sends. Only an uncached observation reads them."""
    is_full: bool = False
    """A master refuses sends for want of disk. Only an uncached observation reads that."""
    quiet_for: float = 0.0
    """The seconds since its commit log last grew."""
    open_for: float = 0.0
    """The seconds for which it has been a writable master in the routes."""


@dataclass(frozen=True, slots=True)
class SyncState:
    """A group as the controller sees it, by address."""

    in_sync: Mapping[str, int]
    """The in-sync replicas, each with the id that the controller gave it."""
    lagging: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class RocketMQClusterState:
    brokers: Mapping[str, SurveyedBroker] = field(default_factory=dict)
    registered: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each pod whose name server answers: the addresses that it knows."""
    controllers: frozenset[str] = frozenset()
    """The controllers that know of a leader."""
    leader: str | None = None
    sync_states: Mapping[str, SyncState] = field(default_factory=dict)
    """By group, for those that our controllers lead."""
    silences: Mapping[str, str] = field(default_factory=dict)
