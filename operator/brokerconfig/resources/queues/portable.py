"""Reads the parts of a QueuePolicy that mean the same for every engine."""

from collections.abc import Iterator

from brokerconfig.api.policy import PolicySpec
from brokerconfig.catalog import units, values
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, BadValueError, Type
from brokerconfig.engines.queues import UNLIMITED, Portable


def read_portable(spec: PolicySpec) -> tuple[Portable, list[Finding]]:
    faults = list(_check_target(spec))

    def limit(name: str, raw: object, unit: Unit) -> int | None:
        try:
            return None if raw is None else _limit(raw, unit)
        except BadValueError as error:
            faults.append(Finding(f"spec.retention.{name}", str(error)))
            return None

    max_age = limit("maxAge", spec.retention.max_age, Unit.MILLISECONDS)
    max_bytes = limit("maxBytes", spec.retention.max_bytes, Unit.BYTES)
    topics = tuple(dict.fromkeys(spec.topics)) if spec.topics else None
    return Portable(spec.partitions, spec.replicas, max_age, max_bytes, spec.durability, topics), faults


def _limit(raw: object, unit: Unit) -> int:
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


def _check_target(spec: PolicySpec) -> Iterator[Finding]:
    if spec.match is None:
        if spec.priority:
            yield Finding("spec.priority", "ranks patterns, and a named queue beats them all; remove it")
        return
    if spec.queue:
        yield Finding("spec.match", "cannot go with spec.queue; keep one")
    for name in ("partitions", "replicas", "topics"):
        if getattr(spec, name):
            yield Finding(f"spec.{name}", "a pattern only sets settings; remove it, or name a queue")
    if spec.deletion_policy == "Delete":
        yield Finding("spec.deletionPolicy", "a pattern never deletes queues; remove it, or name a queue")
