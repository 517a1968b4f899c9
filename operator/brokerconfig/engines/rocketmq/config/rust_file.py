"""The TOML file of the Rust broker and name server, and what they report of it."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import tomli_w

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import typed
from brokerconfig.catalog.values import Value, parse_untyped
from brokerconfig.engines.rocketmq.config import rust_names, traits
from brokerconfig.engines.rocketmq.config.catalogs import from_reply, rust_tables

# Where a file has both spellings of a setting, a broker reports or uses the other one.
_WEAKER = ("broker.brokerRole", "logFilter")


def render(catalog: Catalog, values: Mapping[str, Value]) -> str:
    """Raises ValueError if one unknown key is the table of another, which `rust_rules` refuses."""
    # An absent section has other defaults than an empty one.
    of_a_broker = not any(name.startswith(traits.ROLE_PREFIXES) for name in values)
    root: dict[str, Any] = {"broker": {}, "store": {}} if of_a_broker else {}
    begun = tuple(table for table in traits.WHOLE_TABLES if any(name.startswith(table) for name in values))
    rest = {key.name: key.default for key in catalog if key.name.startswith(begun)} if begun else {}
    values = {**{name: value for name, value in rest.items() if value is not None}, **values}
    placed = {place: value for name, value in values.items() for place in places(catalog, name)}
    for place in sorted(placed):
        table = root
        for depth, part in enumerate(place[:-1], start=1):
            if place[:depth] in placed:
                raise ValueError(f"{'.'.join(place[:depth])} is both a value and a table; remove one")
            table = table.setdefault(part, {})
        table[place[-1]] = placed[place]
    return tomli_w.dumps(root)


def places(catalog: Catalog, name: str) -> list[tuple[str, ...]]:
    """Where in a file a head key goes."""
    if name in traits.OWN:
        return []
    for table in rust_tables(catalog.version):
        if name.startswith(table):
            # A free name, such as service.name, keeps its dots.
            return [(*traits.without_role(table[:-1]).split("."), name.removeprefix(table))]
    paths = rust_names.names(catalog.version).paths.get(name, (traits.without_role(name),))
    return [tuple(path.split(".")) for path in paths]


def parse(catalog: Catalog, text: str, prefix: str = "") -> dict[str, Value]:
    """A value that is not of its key's type stays text, and so differs from every wanted value."""
    found = {}
    for path, raw in sorted(_leaves(tomllib.loads(text), prefix), key=lambda leaf: leaf[0] not in _WEAKER):
        key = catalog.find(path)
        value = typed(key, raw) if key else None
        found[(key.head if key else None) or path] = _untyped(path, raw) if value is None else value
    return found


def reported(catalog: Catalog, texts: Mapping[str, str], prefix: str = "") -> dict[str, Value]:
    heads = {name: prefix + name for name in texts} if prefix else rust_names.names(catalog.version).reported
    found = from_reply(catalog, ((heads[name], text) for name, text in texts.items() if name in heads))
    # An optional key that is not set comes as empty text.
    return {
        name: value for name, value in found.items() if value != "" or catalog.effective(name, {}) is not None
    }


@cache
def unreported(catalog: Catalog) -> frozenset[str]:
    told = set(rust_names.names(catalog.version).reported.values())
    return frozenset(
        key.name
        for key in catalog
        if not key.head
        and (key.sensitive or not (key.name in told or key.name.startswith(traits.ROLE_PREFIXES)))
    )


def _leaves(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, object]]:
    for name, raw in table.items():
        if isinstance(raw, dict):
            yield from _leaves(raw, f"{prefix}{name}.")
        else:
            yield prefix + name, raw


def _untyped(path: str, raw: object) -> str:
    try:
        return parse_untyped(raw)
    except ValueError:
        raise ValueError(f"{path} must be text, a number, true or false") from None
