"""The limits that `queueAccess` sets on a namespace's queues, as numbers."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from brokerconfig.api.cluster import Limits, QueueGrant
from brokerconfig.catalog import units, values
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.remembering import remembering
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, BadValueError, Type
from brokerconfig.engines.queues import UNLIMITED, QueueRules


class QueueLimits(NamedTuple):
    queues: float = math.inf
    partitions: float = math.inf
    age_ms: float = math.inf
    size: float = math.inf
    fault: str = ""
    """Why a limit cannot be held. Then nothing may grow."""


def queue_limits(given: Sequence[Limits], rules: QueueRules) -> QueueLimits | None:
    """The lowest of each limit. None if there is none on queues."""
    if not (given := [limits for limits in given if binds_queues(limits)]):
        return None
    for limits in given:
        for fault in (*_check_values(limits, "limits"), *_check_engine(limits, rules, "limits")):
            return QueueLimits(fault=str(fault))
    found = QueueLimits(
        min(math.inf if limits.queues is None else limits.queues for limits in given),
        min(math.inf if limits.partitions is None else limits.partitions for limits in given),
        min(_bound(limits.max_age, Unit.MILLISECONDS) for limits in given),
        min(_bound(limits.max_bytes, Unit.BYTES) for limits in given),
    )
    return None if found == QueueLimits() else found


def binds_queues(limits: Limits) -> bool:
    return (limits.queues, limits.partitions, limits.max_age, limits.max_bytes) != (None,) * 4


def check_limits(grants: Sequence[QueueGrant], rules: QueueRules) -> Iterator[Finding]:
    for index, grant in enumerate(grants):
        path = f"spec.queueAccess[{index}].limits"
        yield from [*_check_engine(grant.limits, rules, path)] or _check_values(grant.limits, path)


@remembering
def read_retention(raw: object, unit: Unit) -> int:
    """An age or a size, or UNLIMITED. Raises BadValueError."""
    text = str(raw).strip()
    if text.lower() in ("unlimited", str(UNLIMITED)):
        return UNLIMITED
    # A bare number is milliseconds to one broker and hours to another.
    if unit is Unit.MILLISECONDS and units.amount(text, unit) is None:
        raise BadValueError(f"must be a time with a unit, such as 12h or 3d, or unlimited, not {text!r}")
    amount = values.parse(raw, Type.INTEGER, unit)
    assert isinstance(amount, int)
    if not 0 < amount <= INT64_MAX:
        raise BadValueError("must be above zero and fit in 64 bits; for no limit, write unlimited")
    return amount


def _written(limits: Limits) -> Iterator[tuple[str, object, Unit]]:
    fields = ("maxAge", limits.max_age, Unit.MILLISECONDS), ("maxBytes", limits.max_bytes, Unit.BYTES)
    return (field for field in fields if field[1] is not None)


def _check_values(limits: Limits, path: str) -> Iterator[Finding]:
    for name, raw, unit in _written(limits):
        try:
            read_retention(raw, unit)
        except BadValueError as error:
            yield Finding(f"{path}.{name}", str(error))


def _check_engine(limits: Limits, rules: QueueRules, path: str) -> Iterator[Finding]:
    for name, _, _ in () if rules.retaining else _written(limits):
        message = "these brokers have no retention for each queue; remove it, and limit the brokers' own"
        yield Finding(f"{path}.{name}", message)


def _bound(raw: object, unit: Unit) -> float:
    amount = UNLIMITED if raw is None else read_retention(raw, unit)
    return math.inf if amount == UNLIMITED else amount
