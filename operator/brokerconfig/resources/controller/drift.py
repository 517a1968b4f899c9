"""The drift rule: what to do about a value that differs from the declared one."""

import enum

from brokerconfig.api.cluster import Drift


class Action(enum.Enum):
    APPLY = enum.auto()
    """The declared value was never seen on the brokers, so this is not drift."""
    REPAIR = enum.auto()
    REPORT = enum.auto()
    IGNORE = enum.auto()

    @property
    def writes(self) -> bool:
        return self in (Action.APPLY, Action.REPAIR)


def on_difference(drift: Drift, key: str | None, was_applied: bool) -> Action:
    """With no `key`, the whole resource is missing."""
    if not was_applied:
        return Action.APPLY
    if key is not None and drift.ignores(key):
        return Action.IGNORE
    return Action.REPAIR if drift.policy == "Repair" else Action.REPORT
