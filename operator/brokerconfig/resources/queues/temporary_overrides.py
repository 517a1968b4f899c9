"""Keys that a queue needs only while its replicas move. The rest of planning never sees them."""

from collections.abc import Mapping

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.state.queue_ledger import TemporaryOverride


def without_temporary(own: Values, temporary: Mapping[str, TemporaryOverride] | None) -> Values:
    originals = {
        key: override.before
        for key, override in (temporary or {}).items()
        if same(own.get(key), override.value)
    }
    values: dict[str, Value | None] = {**own, **originals}
    return {key: value for key, value in values.items() if value is not None}


def recovered(before: Mapping[str, Value | None], own: Values) -> dict[str, TemporaryOverride] | None:
    """Rebuilds the overrides of a move that the ledger does not know."""
    return {key: TemporaryOverride(own[key], value) for key, value in before.items()} or None


def apply(
    needed: Values, own: Values, temporary: Mapping[str, TemporaryOverride] | None
) -> dict[str, TemporaryOverride]:
    return {
        **{key: TemporaryOverride(value, own.get(key)) for key, value in needed.items()},
        **(temporary or {}),
    }


def outstanding(
    own: Values, target: Values, temporary: Mapping[str, TemporaryOverride] | None
) -> dict[str, TemporaryOverride] | None:
    """The overrides that are still in force after the move."""
    return {
        key: override
        for key, override in (temporary or {}).items()
        if same(own.get(key), override.value) and not same(target.get(key), override.value)
    } or None
