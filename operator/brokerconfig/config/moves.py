"""Reads and checks `spec.balance`, and whether the engine can honour `spec.drain`."""

from collections.abc import Iterator

from brokerconfig.api.cluster import Balance, ClusterSpec
from brokerconfig.catalog import values
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.units import Unit
from brokerconfig.catalog.values import INT64_MAX, BadValueError, Type
from brokerconfig.engines.interface import Engine

_SLOWEST = 1024


def read_throttle(balance: Balance) -> int:
    """In bytes per second. Raises BadValueError."""
    written = balance.throttle
    size = written.strip().removesuffix("/s") if isinstance(written, str) else written
    rate = values.parse(size, Type.INTEGER, Unit.BYTES_PER_SECOND)
    assert isinstance(rate, int)
    if not _SLOWEST <= rate <= INT64_MAX:
        raise BadValueError("is in bytes per second, and must be at least 1Ki; write a size such as 50Mi")
    return rate


def check_moves(engine: Engine, spec: ClusterSpec) -> Iterator[Finding]:
    if engine.moving is None:
        if spec.drain and engine.closing is None:
            yield Finding("spec.drain", f"{engine.name} cannot empty a broker; remove it")
        if spec.balance != Balance():
            yield Finding("spec.balance", f"{engine.name} cannot move replicas between brokers; remove it")
        return
    try:
        read_throttle(spec.balance)
    except BadValueError as error:
        yield Finding("spec.balance.throttle", str(error))
