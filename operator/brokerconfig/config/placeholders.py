"""Placeholders such as `$(POD_FQDN)`. An unknown `$(...)` is plain text."""

import difflib
import re
from collections.abc import Callable

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Node, Values

_MEANINGS: dict[str, Callable[[Node], object]] = {
    "POD_FQDN": lambda node: node.fqdn,
    "POD_NAME": lambda node: node.name,
    "ORDINAL": lambda node: node.ordinal,
    "BROKER_ID": lambda node: node.id,
    "NAMESPACE": lambda node: node.namespace,
}
_PLACEHOLDER = re.compile(r"\$\((\w+)\)")


def expand(values: Values, node: Node) -> dict[str, Value]:
    def fill(found: re.Match[str]) -> str:
        return str(_MEANINGS[found[1]](node)) if found[1] in _MEANINGS else found[0]

    def fill_all(text: str) -> str:
        return _PLACEHOLDER.sub(fill, text) if "$(" in text else text

    return {key: _map_text(value, fill_all) for key, value in values.items()}


def generalise(values: Values, node: Node) -> dict[str, Value]:
    """Replaces a pod's address with its placeholder, so that the values also fit its siblings."""
    return {
        key: _map_text(value, lambda text: text.replace(node.fqdn, "$(POD_FQDN)"))
        for key, value in values.items()
    }


def misspelling(value: Value) -> str | None:
    for name in _PLACEHOLDER.findall(str(value)):
        close = difflib.get_close_matches(name.upper(), _MEANINGS, n=1, cutoff=0.7)
        if close and name not in _MEANINGS:
            return f"$({name}) is not a placeholder; did you mean $({close[0]})?"
    return None


def _map_text(value: Value, change: Callable[[str], str]) -> Value:
    if isinstance(value, tuple):
        return tuple(map(change, value))
    return change(value) if isinstance(value, str) else value
