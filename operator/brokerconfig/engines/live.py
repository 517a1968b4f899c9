"""The terms in which an engine plans changes to running brokers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from brokerconfig.api.problems import Slot
from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.observations import Report

ALL_BROKERS = ""


@dataclass(frozen=True, slots=True)
class LiveGoal:
    catalog: Catalog
    wanted: Mapping[str, Values]
    """The live keys of every broker, reachable or not."""
    common: Values
    """The live keys that are declared for the whole cluster."""
    reports: Mapping[str, Report]
    owned: frozenset[Slot] = frozenset()
    """What the operator set earlier, and so must remove once it is not wanted."""
    left_alone: frozenset[Slot] = frozenset()
    """Drift that is not to be repaired."""
    failing: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For a broker that cannot start: the keys to revert without its help."""
    awaiting_restart: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Each broker's restart keys that differ from what it runs."""
    displaced: Mapping[Slot, Value] = field(default_factory=dict)
    """What a key was before we set it, where removing it would not bring that value back."""
    not_serving: frozenset[str] = frozenset()
    """The brokers that are down or catching up."""
    on_trial: frozenset[str] = frozenset()
    """Keys whose new value some broker must not get yet. No cluster-wide value is stored for them."""
    to_revert: frozenset[Slot] = frozenset()
    """Where a broker may still run a value that did not pass its trial, and may not answer because of it."""
    held: frozenset[str] = frozenset()
    """Keys that are wanted at their running value only because their discard is held."""
    is_external: bool = False
    """A key that every broker runs as wanted is then not written, whichever layer its value comes from."""


@dataclass(frozen=True, slots=True)
class ConfigChange:
    scope: str
    """A broker's name, or ALL_BROKERS."""
    key: str
    value: Value | None
    """None removes the key from that scope."""
    reverts: bool = field(default=False, compare=False)
    """The change undoes a value that may have blocked the usual route to the broker."""


@dataclass(frozen=True, slots=True)
class Refusal:
    config_change: ConfigChange
    message: str


@dataclass(slots=True)
class LivePlan:
    """One round. A change may take several, each planned from what the brokers then report."""

    config_changes: list[ConfigChange] = field(default_factory=list)
    owned: set[Slot] = field(default_factory=set)
    """The slots that the operator owns after this round."""
    pending: set[Slot] = field(default_factory=set)
    """Each reachable broker's keys that it does not run as wanted."""
    needs_restart: set[Slot] = field(default_factory=set)
    """Keys that a broker can take, or drop, only by restarting."""
    needs_all_serving: set[str] = field(default_factory=set)
    """Keys whose change would stop writes while a broker is missing. They wait for `not_serving`."""
    unmanaged: set[Slot] = field(default_factory=set)
    """Each broker's keys that someone else set."""
    filed: dict[Slot, Value | None] = field(default_factory=dict)
    """Keys that a broker's file must hold at exactly this value. None keeps the file's value."""
    displaced: dict[Slot, Value] = field(default_factory=dict)
