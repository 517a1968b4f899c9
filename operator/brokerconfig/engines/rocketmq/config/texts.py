"""Typed values from what a broker's file or reply holds."""

from collections.abc import Iterable

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import typed
from brokerconfig.catalog.values import Value
from brokerconfig.engines.rocketmq.config import traits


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
