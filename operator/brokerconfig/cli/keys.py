"""A key in words, for `explain`, the key tables and the editors' schemas."""

from brokerconfig.catalog.keys import Key, Mode
from brokerconfig.catalog.values import Value, show

MODES = {
    Mode.LIVE: "A change is applied to running brokers.",
    Mode.RESTART: "A change takes a restart.",
    Mode.FIXED: "It is set once, since a change would orphan data.",
    Mode.DERIVED: "It follows from the pool, and cannot be set.",
}


def type_of(key: Key) -> str:
    if key.sensitive:
        return "secret"
    if key.allowed.choices:
        choices = ", ".join(choice or '""' for choice in key.allowed.choices)
        return f"{'list' if key.type.value == 'list' else 'one'} of {choices}"
    return f"{key.type.value}, in {key.unit.value}" if key.unit else key.type.value


def shown(key: Key | None, value: Value | None) -> str:
    """A time or a size as people write it."""
    return show(value, key.unit if key else None)
