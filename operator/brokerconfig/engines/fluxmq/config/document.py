"""From dotted keys to the broker's YAML, with every value on one line and of its exact type."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.reading import RESERVED_REFERENCE
from brokerconfig.engines.fluxmq.config import families
from brokerconfig.engines.nodes import Values

Tree = dict[str, Any]

_SECRET = re.compile(rf"{re.escape(RESERVED_REFERENCE)}[0-9a-f]+\}}")
_PLAIN_NAME = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z][-\w]*", re.IGNORECASE)
_PLAIN_VALUE = re.compile(r"true|false|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")
# What JSON leaves as it is, but YAML takes for a line break or refuses.
_UNSAFE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class Unquoted(str):
    """Text that is written as it is."""


def nest(values: Mapping[str, object]) -> Tree:
    """A key that is both a value and the beginning of another is left to the rules."""
    tree: Tree = {}
    for name in sorted(values):
        *parents, last = name.split(".")
        branch = tree
        for part in parents:
            if not isinstance(branch.get(part), dict):
                branch[part] = {}
            branch = branch[part]
        branch[last] = values[name]
    return tree


def tree_of(catalog: Catalog, values: Values) -> Tree:
    flat: dict[str, object] = dict(values)
    for name, value in values.items():
        is_secret = isinstance(value, str) and _SECRET.fullmatch(value)
        # The type of an unknown key is YAML's guess. Go reads such a scalar as text too, if it needs text.
        if is_secret or (catalog.find(name) is None and _PLAIN_VALUE.fullmatch(str(value))):
            flat[name] = Unquoted(value)
        elif name.endswith(".permissions.publish") and isinstance(value, tuple):
            flat[name] = [{"routing_key_prefix": prefix} for prefix in value]
    for endpoint in families.members(families.ENDPOINTS, values):
        flat.setdefault(f"{endpoint}.type", "http")
        # An endpoint's own retry block inherits nothing.
        retry = [f"{endpoint}.{field}" for field in families.fields(families.ENDPOINTS) if "retry." in field]
        if any(name in values for name in retry):
            flat |= {name: catalog.effective(name, values) for name in retry if name not in values}
    tree = nest(flat)
    for family in families.NAMED_LISTS:
        section, field = family.split(".")
        if families.members(family, values):
            named = tree[section][field].items()
            tree[section][field] = [{"name": name, **item} for name, item in named if isinstance(item, dict)]
    return tree


def lines(tree: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in tree.items():
        label = f"{indent}{name if _PLAIN_NAME.fullmatch(name) else _quoted(name)}:"
        if isinstance(value, dict):
            yield label
            yield from lines(value, f"{indent}  ")
        elif isinstance(value, list) and value:
            yield label
            for item in value:
                first, *rest = lines(item, f"{indent}    ")
                yield from (f"{indent}  - {first.lstrip()}", *rest)
        else:
            yield f"{label} {_scalar(value)}"


def _scalar(value: object) -> str:
    if isinstance(value, Unquoted):
        return value
    if isinstance(value, str):
        return _quoted(value)
    if isinstance(value, tuple | list):
        return f"[{', '.join(map(_quoted, value))}]"
    return re.sub(r"^(-?[0-9]+)e", r"\1.0e", json.dumps(value))


def _quoted(text: str) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))
