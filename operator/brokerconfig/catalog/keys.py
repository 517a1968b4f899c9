"""What is known about each key of one engine version."""

import enum
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from brokerconfig.catalog.allowed import Allowed
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import Type, Value, show


class Mode(enum.Enum):
    LIVE = "live"
    RESTART = "restart"
    FIXED = "fixed"
    """Set once: a change would orphan data."""
    DERIVED = "derived"
    """A broker's identity, which follows from its pool."""


class Direction(enum.Enum):
    RAISING = "raising"
    LOWERING = "lowering"


@dataclass(frozen=True, slots=True)
class Synonym:
    name: str
    factor: int = 1
    """How many of the head key's unit make one of this key's."""

    def to_head(self, value: Value) -> Value:
        # A negative time or size means "no limit" in every unit.
        if self.factor == 1 or not isinstance(value, int):
            return value
        return value * self.factor if value >= 0 else -1


@dataclass(frozen=True, slots=True)
class Key:
    name: str
    type: Type
    default: Value | None = None
    """What a broker runs when no spelling of the key is set."""
    mode: Mode = Mode.RESTART
    cluster_wide: bool = False
    """One value holds for all brokers, so the key cannot be set for only some."""
    unit: Unit | None = None
    allowed: Allowed = field(default_factory=Allowed)
    sensitive: bool = False
    may_be_secret: bool = False
    """The key may take a `secretKeyRef`."""
    protects_data: bool = False
    """Taking the key back could delete data."""
    needs_canary: bool = False
    """A live key of which a valid value can stop a broker from serving, so one broker tries it first."""
    harmless: Direction | None = None
    """With `needs_canary`: the way in which a number can change with no trial. Without it, only a return to
    the default needs none."""
    each_broker_tries: bool = False
    """With `needs_canary`: one broker's success says nothing about the next, so each has its own trial."""
    loads_code: bool = False
    """The key makes a broker load classes or read files."""
    names_queue: bool = False
    """A group's key whose value is a queue that the brokers then use, so a tenant must own that queue."""
    volatile: bool = False
    """A live key that no file can hold, so a restart loses it."""
    acts_through: str = ""
    """A queue's key, without which this one does nothing."""
    synonyms: tuple[Synonym, ...] = ()
    """On a head key: its other spellings, strongest first."""
    head: str | None = None
    """On a synonym: the key that it folds into."""
    inherits: str | None = None
    """Another setting, whose value this one takes while it is unset."""
    caution: str = ""
    """A warning for whoever sets the key."""
    meaning: str = ""
    """What it does, in a sentence."""
    instead: str = ""
    """On a derived key: why it cannot be set, and what to write."""
    live_twin: str = ""
    """On a restart key: a volatile key that an override with an expiry sets in its place."""
    safe_at_start: bool = False
    """A live key of which no value can keep a broker from starting, so it is never reverted."""
    prepare: Callable[[object], object] | None = field(default=None, compare=False)
    """Brings what was written into a form that the key's type reads. May raise BadValueError."""


class Catalog:
    """The keys of one kind of resource, such as a broker or a queue, in one engine version.

    `family` knows the keys whose names have a free part, and so cannot be listed. `advice` has a
    sentence for a name that is no key here, but is one elsewhere; `last_resort` is for any other.
    `resolves_references` says that the broker itself fills in a value such as ${env:NAME}.
    Each of `named_lists` may be written as a list of maps, whose `name` then becomes a part of their keys.
    `plugin_retention_keys` protect data, though they are a plugin's, and so unknown and unreported.
    """

    def __init__(
        self,
        version: str,
        keys: Iterable[Key],
        *,
        title: str = "",
        family: Callable[[str], Key | None] = lambda name: None,
        advice: Callable[[str], str | None] = lambda name: None,
        loads_code: Callable[[str], object] = lambda name: False,
        last_resort: str = "correct the name, or remove it",
        resolves_references: bool = True,
        named_lists: Collection[str] = (),
        plugin_retention_keys: Collection[str] = (),
    ) -> None:
        self.version = version
        self.title = title or f"version {version}"
        self.advice = advice
        self.last_resort = last_resort
        self.resolves_references = resolves_references
        self.named_lists = named_lists
        self.plugin_retention_keys = plugin_retention_keys
        self._family = family
        self._loads_code = loads_code
        self._keys = {key.name: key for key in keys}

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys.values())

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, name: str) -> Key | None:
        return self._keys.get(name) or self._family(name)

    def loads_code(self, name: str) -> bool:
        """A plugin's key is judged by its name."""
        key = self.find(name)
        return key.loads_code if key else bool(self._loads_code(name))

    def unit_of(self, name: str) -> Unit | None:
        return key.unit if (key := self.find(name)) else None

    def show_change(self, name: str, old: Value | None, new: Value | None) -> str:
        unit = self.unit_of(name)
        return f"{name} {show(old, unit)} -> {show(new, unit)}"

    def effective(self, name: str, values: Mapping[str, Value]) -> Value | None:
        """What a broker with these values runs for a head key."""
        if name in values:
            return values[name]
        key = self.find(name)
        if key is None:
            return None
        return self.effective(key.inherits, values) if key.inherits else key.default
