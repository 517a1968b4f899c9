"""A running value as a person would write it, and why some are not to be declared."""

from typing import Any

from brokerconfig.brokers.bootstrap.mismatches import may_be_secret
from brokerconfig.catalog import units
from brokerconfig.catalog.keys import Catalog, Mode
from brokerconfig.catalog.reading import read_config
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, Value, has_placeholder, has_reference, same, to_text
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import UNLIMITED, Portable, QueueRules, Translation


def spelled(catalog: Catalog, name: str, value: Value) -> Value:
    """With its unit, where that is no longer than the number."""
    key = catalog.find(name)
    if key and key.unit and type(value) is int and value > 0:
        text = units.spell(value, key.unit)
        return text if len(text) < len(str(value)) else value
    return to_text(value) if isinstance(value, tuple) else value


def config_of(catalog: Catalog, values: Values) -> dict[str, Value]:
    return {key: spelled(catalog, key, values[key]) for key in sorted(values)}


def objection(catalog: Catalog, rules: QueueRules, name: str, value: Value) -> str:
    """Why the key is left out, if it is. This quotes no value that may be a secret."""
    key = catalog.find(name)
    if rules.reassignment and name in rules.reassignment.throttle_keys:
        return "is a reassignment's throttle, which ends with it"
    if key is None:
        return f"is not a key of {catalog.title}"
    if key.sensitive or may_be_secret(catalog, name, value):
        return "is sensitive"
    if key.mode is not Mode.LIVE or key.head:
        return "is no key that the operator sets on a running broker"
    if has_placeholder(value) or has_reference(value):
        return "refers to a file or a variable"
    reading = read_config(catalog, {name: spelled(catalog, name, value)}, "")
    if reading.faults:
        return reading.faults[0].message
    return "" if reading.values.get(name) == value else "has a value that cannot be written in a spec"


def policy_fields(catalog: Catalog, rules: QueueRules, values: Values) -> dict[str, Any]:
    """A QueuePolicy's fields for these keys. A portable field takes the place of a key that says the same."""
    rest, retention, fields = dict(values), {}, dict[str, Any]()

    def takes(portable: Portable) -> bool:
        said = list(rules.translate(portable))
        only = said[0] if len(said) == 1 else None
        if not isinstance(only, Translation) or not same(rest.get(only.key), only.value):
            return False
        del rest[only.key]
        return True

    for limit in sorted({value for value in values.values() if type(value) is int}):
        is_limit = 0 < limit < INT64_MAX
        if (is_limit or limit == UNLIMITED) and takes(Portable(max_age_ms=limit)):
            retention["maxAge"] = units.spell(limit, Unit.MILLISECONDS) if is_limit else "unlimited"
        if (is_limit or limit == UNLIMITED) and takes(Portable(max_bytes=limit)):
            retention["maxBytes"] = units.spell(limit, Unit.BYTES) if is_limit else "unlimited"
    fields["retention"] = {
        name: int(text) if text.isdecimal() else text for name, text in sorted(retention.items())
    }
    fields["durability"] = "fsync" if takes(Portable(durability="fsync")) else None
    fields["config"] = config_of(catalog, rest)
    return {name: value for name, value in fields.items() if value}
