"""Which commit log files a broker's keys let it delete.

A sweep deletes whole files, oldest first, and never the last one. It runs in the hours of `deleteWhen`, and
whenever the disk is fuller than a ratio. It takes expired files, and past a higher ratio any others too.
"""

import math
from dataclasses import dataclass
from datetime import timedelta

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import LOOKAHEAD, Transition
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.config import tiered_store, traits
from brokerconfig.engines.settings import Settings

_HOURS = "fileReservedTime"
_SWEEP_HOURS = "deleteWhen"
_SWEEP_BATCH = "deleteFileBatchMax"
_SWEEP_INTERVAL = "cleanResourceInterval"
_DISK_SHARERS = "replicasPerDiskPartition"
_FORCED_SHARE = "logicalDiskSpaceCleanForciblyThreshold"
UNLIMITED: Values = {_HOURS: 100 * 365 * 24}
_KEYS = (
    _HOURS,
    _SWEEP_HOURS,
    _SWEEP_BATCH,
    _SWEEP_INTERVAL,
    _DISK_SHARERS,
    _FORCED_SHARE,
    traits.FORCED_CLEANING,
    traits.STORE_PLUGIN,
    *traits.DISK_RATIO_RANGES,
)


@dataclass(frozen=True, slots=True)
class StoreRetention:
    age_ms: int
    sweep_hours: frozenset[str]
    sweep_interval: timedelta
    deletes: bool
    sweeps_above: float
    """The share of the disk in use above which expired files go at any hour."""
    forces_above: float
    """The share above which files go that have not expired."""
    tiered: bool

    def sweeps_more_often_than(self, other: "StoreRetention") -> bool:
        was_rare = other.sweep_interval > max(LOOKAHEAD, self.sweep_interval)
        return bool(self.sweep_hours - other.sweep_hours) or was_rare or self.deletes > other.deletes

    def keeps_less_than(self, other: "StoreRetention") -> bool:
        return (
            self.age_ms < other.age_ms
            or self.sweeps_more_often_than(other)
            or self.sweeps_above < other.sweeps_above
            or self.forces_above < other.forces_above
            or self.tiered < other.tiered
        )


@dataclass(frozen=True, slots=True)
class Deletion:
    """The files that a change lets go, by the time at which each was closed, in epoch milliseconds."""

    after: float
    """Earlier ones would go without the change too."""
    until: float
    expired_already: bool = False
    """Only the time of the sweep changes, so the share that goes is no sign of a mistake."""


def discards(catalog: Catalog, before: Values, after: Values) -> list[str]:
    """A key counts if it keeps less by itself, or together with the other changes."""

    def keeps_less(old: Values, new: Values) -> bool:
        return retention_of(catalog, new).keeps_less_than(retention_of(catalog, old))

    def taking(key: str, source: Values, rest: Values) -> Values:
        others = {name: value for name, value in rest.items() if name != key}
        return {**others, key: source[key]} if key in source else others

    changed = [key for key in _KEYS if catalog.effective(key, before) != catalog.effective(key, after)]
    of_the_tier = tiered_store.keeping_less(before, after) if is_tiered(before) else []
    if not changed or not keeps_less(before, after):
        return of_the_tier
    return of_the_tier + [
        key
        for key in changed
        if keeps_less(before, taking(key, after, before)) or keeps_less(taking(key, before, after), after)
    ]


def deletion_by(catalog: Catalog, transition: Transition, disk_use: float, now_ms: int) -> Deletion | None:
    old, new = retention_of(catalog, transition.before), retention_of(catalog, transition.after)
    if not new.deletes:
        return None
    if new.forces_above < disk_use and (new.forces_above < old.forces_above or not old.deletes):
        return Deletion(-math.inf, math.inf)
    # The hour of the next sweep is left out: it comes within a day, and nothing would be asked again.
    soon = now_ms + LOOKAHEAD // timedelta(milliseconds=1)
    is_shorter = new.age_ms < old.age_ms
    if new.sweeps_more_often_than(old) or new.sweeps_above < disk_use <= old.sweeps_above:
        return Deletion(-math.inf, soon - new.age_ms, expired_already=old.deletes and not is_shorter)
    return Deletion(soon - old.age_ms, soon - new.age_ms) if is_shorter else None


def retention_of(catalog: Catalog, values: Values) -> StoreRetention:
    broker = Settings(catalog, values)
    pressed = min(disk_ratio(broker, traits.FORCED_RATIO), disk_ratio(broker, traits.FULL_RATIO))
    sweeps_above = disk_ratio(broker, traits.SWEEP_RATIO)
    sharing = catalog.find(_DISK_SHARERS)
    if sharing and not sharing.caution and (sharers := broker.number(_DISK_SHARERS)) > 1:
        # The broker then measures its own files against its share of the disk. They are at most all that is
        # in use.
        pressed = min(pressed, float(str(broker.get(_FORCED_SHARE))) / sharers)
        sweeps_above /= sharers
    return StoreRetention(
        age_ms=broker.number(_HOURS) * 3_600_000,
        sweep_hours=frozenset(broker.text(_SWEEP_HOURS).split(";")),
        sweep_interval=timedelta(milliseconds=min(broker.number(_SWEEP_INTERVAL), 2**40)),
        # Only in Rust, whose default it is, does a batch of 0 mean none. Java still deletes one file a sweep.
        deletes=broker.number(_SWEEP_BATCH) > 0 or catalog.effective(_SWEEP_BATCH, {}) != 0,
        sweeps_above=min(sweeps_above, pressed),
        forces_above=pressed if broker.on(traits.FORCED_CLEANING) else math.inf,
        tiered=is_tiered(values),
    )


def disk_ratio(broker: Settings, name: str) -> float:
    """As the broker applies it."""
    lowest, highest = traits.DISK_RATIO_RANGES[name]
    return min(max(broker.number(name), lowest), highest) / 100


def is_tiered(values: Values) -> bool:
    return "TieredMessageStore" in str(values.get(traits.STORE_PLUGIN, ""))


def tier_keeps_less(transition: Transition) -> bool:
    before, after = transition.before, transition.after
    return is_tiered(before) and (not is_tiered(after) or bool(tiered_store.keeping_less(before, after)))
