"""Keys that a queue needs only while its replicas move. The rest of planning never sees them."""

from collections.abc import Mapping

from brokerconfig.catalog.values import Value, same
from brokerconfig.engines.nodes import Values
from brokerconfig.planning.queues.ledger import Loan


def without_loans(own: Values, loans: Mapping[str, Loan] | None) -> Values:
    lent = {key: loan.before for key, loan in (loans or {}).items() if same(own.get(key), loan.value)}
    values: dict[str, Value | None] = {**own, **lent}
    return {key: value for key, value in values.items() if value is not None}


def recovered(before: Mapping[str, Value | None], own: Values) -> dict[str, Loan] | None:
    """For a move that the ledger does not know of."""
    return {key: Loan(own[key], value) for key, value in before.items()} or None


def borrow(needed: Values, own: Values, loans: Mapping[str, Loan] | None) -> dict[str, Loan]:
    return {**{key: Loan(value, own.get(key)) for key, value in needed.items()}, **(loans or {})}


def outstanding(own: Values, target: Values, loans: Mapping[str, Loan] | None) -> dict[str, Loan] | None:
    """After the move: those that are not given back yet."""
    return {
        key: loan
        for key, loan in (loans or {}).items()
        if same(own.get(key), loan.value) and not same(target.get(key), loan.value)
    } or None
