"""Typed values from what a broker's file or reply holds."""

from collections.abc import Iterable

from brokerconfig.catalog import values
from brokerconfig.catalog.keys import Catalog, Key
from brokerconfig.catalog.values import BadValueError, Value
from brokerconfig.engines.rocketmq.config import traits


def typed(key: Key, raw: object) -> Value | None:
    """In the spelling that admission gives it, with no check of its range. None if it is of another type."""
    try:
        return key.allowed.spell(values.parse(key.prepare(raw) if key.prepare else raw, key.type))
    except BadValueError:
        return None


def from_reply(catalog: Catalog, texts: Iterable[tuple[str, str]]) -> dict[str, Value]:
    """What can be compared with a file, out of a reply's texts under their head keys."""
    found = {}
    for name, text in texts:
        key = catalog.find(name)
        if key and not key.head and not key.sensitive and (value := typed(key, text)) is not None:
            found[name] = value
    if found.get("enableControllerMode"):
        return {name: value for name, value in found.items() if name not in traits.ELECTED}
    return found
