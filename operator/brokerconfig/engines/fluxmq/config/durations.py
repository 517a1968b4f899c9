"""Times are kept as text in Go's syntax, in one spelling, so that equal times are equal values."""

from collections.abc import Callable

from brokerconfig.catalog import units
from brokerconfig.catalog.remembering import remembering
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, BadValueError, show

MILLISECOND = 10**6
SECOND = 10**9


def spell(nanoseconds: int) -> str:
    return units.spell(nanoseconds, Unit.NANOSECONDS, largest_time="h") if nanoseconds > 0 else "0s"


@remembering
def nanoseconds(text: object) -> int | None:
    amount = units.amount(text.strip(), Unit.NANOSECONDS) if isinstance(text, str) else None
    return None if amount is None or amount.denominator != 1 else int(amount)


def reader(least: int = 0) -> Callable[[object], str]:
    """For `Key.prepare`. A bare number is refused: nobody means the nanoseconds that Go would count."""

    def read(raw: object) -> str:
        amount = 0 if raw in (0, "0") and raw is not False else nanoseconds(raw)
        if amount is None:
            written = f", not {show(raw)}" if isinstance(raw, str | int | float) else ""
            raise BadValueError(f"must be a time with a unit, such as 500ms, 30s or 3d{written}")
        if amount < least:
            raise BadValueError("must be above zero" if least == 1 else f"must be at least {spell(least)}")
        if amount > INT64_MAX:
            raise BadValueError("must be at most 290 years")
        return spell(amount)

    return read
