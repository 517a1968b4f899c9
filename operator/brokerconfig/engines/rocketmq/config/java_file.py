"""The properties file of Apache's broker, name server and controller, and what they report of it."""

from collections.abc import Mapping
from functools import cache

from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.reading import typed
from brokerconfig.catalog.values import Type, Value
from brokerconfig.engines import properties
from brokerconfig.engines.rocketmq.config import traits
from brokerconfig.engines.rocketmq.config.catalogs import from_reply

# A file names a setter, and a reply the field behind it.
_SETTERS = {"isScanAvailableNameSrv": "scanAvailableNameSrv", "isProcessReadEvent": "processReadEvent"}


def render(catalog: Catalog, values: Mapping[str, Value]) -> str:
    return properties.render(
        {traits.without_role(name): value for name, value in values.items() if name not in traits.OWN}
    )


def parse(catalog: Catalog, text: str, prefix: str = "") -> dict[str, Value]:
    """A value that is not of its key's type stays text, and so differs from every wanted value."""
    found = {}
    for name, written in properties.parse(text).items():
        key = catalog.find(prefix + name)
        value = typed(key, written) if key and not key.sensitive else None
        if key and key.type is Type.BOOLEAN and written.lower() not in ("true", "false"):
            value = None  # Java reads "yes" as false
        found[prefix + name] = written if value is None else value
    return found


def reported(catalog: Catalog, texts: Mapping[str, str], prefix: str = "") -> dict[str, Value]:
    # A reply also echoes the file, so the field comes last and wins.
    names = sorted(texts, key=_SETTERS.__contains__)
    heads = ((prefix + _SETTERS.get(name, name), texts[name]) for name in names)
    hidden = unreported(catalog)
    return from_reply(catalog, ((name, text) for name, text in heads if name not in hidden))


@cache
def unreported(catalog: Catalog) -> frozenset[str]:
    return frozenset(
        key.name
        for key in catalog
        if not key.head
        and (
            key.sensitive
            or key.name in traits.JAVA_OVERWRITTEN
            or (key.mode is Mode.DERIVED and key.name.startswith(("broker.", "store.", "brokerconfig.")))
        )
    )
