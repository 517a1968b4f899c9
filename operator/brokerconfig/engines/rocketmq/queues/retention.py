"""The topic keys that let a broker delete messages. All other retention is the broker's."""

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import show
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.rocketmq.queues.keys import LITE_MINUTES, MESSAGE_TYPE, TIERED_HOURS

UNSET = -1


def discards(before: Values, after: Values) -> list[Finding]:
    found = []
    old, new = number(before, TIERED_HOURS), number(after, TIERED_HOURS)
    # Unset, it is the tiered store's own time, which may be longer or shorter.
    if old != new and (new < old or old == UNSET):
        change = f"{show(old, Unit.HOURS)} -> {show(new, Unit.HOURS)}"
        message = f"{TIERED_HOURS} {change} may drop older messages from tiered storage"
        found.append(finding(message, TIERED_HOURS))
    if (minutes := lite_minutes(after)) and not 0 < lite_minutes(before) <= minutes:
        message = f"{LITE_MINUTES} drops each lite topic that has been idle for {show(minutes, Unit.MINUTES)}"
        keys = (key for key in (LITE_MINUTES, MESSAGE_TYPE) if before.get(key) != after.get(key))
        found.append(Finding("", message, tuple(keys)))
    return found


def lite_minutes(values: Values) -> int:
    """0 if its lite topics last for ever, or it can have none."""
    return max(number(values, LITE_MINUTES), 0) if values.get(MESSAGE_TYPE) == "LITE" else 0


def number(values: Values, key: str) -> int:
    value = values.get(key)
    return value if isinstance(value, int) else UNSET
