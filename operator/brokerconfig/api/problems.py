"""Problems, which keep the brokers from matching the spec, and Events."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from brokerconfig.api.status import Reason
from brokerconfig.wording import brokers_named, some_of

Slot = tuple[str, str]
"""Where a value sits: a broker's name, or "" for all brokers, and a key."""
ANY_KEY = "*"


@dataclass(frozen=True, slots=True)
class Problem:
    reason: Reason
    message: str
    slots: frozenset[Slot] | None = None
    """The brokers and keys that the problem affects. None means all."""
    contained: bool = False
    """A live value was refused or reverted, and the brokers run as they did before."""

    def touches(self, brokers: Collection[str], keys: Collection[str]) -> bool:
        if self.slots is None:
            return True
        return any(broker in brokers and (key == ANY_KEY or key in keys) for broker, key in self.slots)


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    warning: bool = False


def whole(brokers: Iterable[str]) -> frozenset[Slot]:
    return frozenset((broker, ANY_KEY) for broker in brokers)


def keys_on_brokers(slots: Iterable[Slot]) -> str:
    ordered = sorted(slots)
    return f"{some_of(sorted(key for _, key in ordered), 8)} on {brokers_named(name for name, _ in ordered)}"
