"""Tells a broker that catches up slowly from one that copies nothing at all."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import read_sizes
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.observations import Health, HealthState, UnreachableError

_SECONDS_BETWEEN_READINGS = 5.0


@dataclass(frozen=True, slots=True)
class _Reading:
    sizes: Mapping[tuple[str, int], int]
    first_at: float
    last_at: float


class ProgressWatch:
    """Kept in memory only: a new operator begins to measure again, which merely delays a rollback."""

    def __init__(self) -> None:
        self._readings: dict[str, _Reading] = {}

    async def measure(
        self, health: Health, peers: Mapping[str, KafkaPeer], partitions: Sequence[Partition], now: float
    ) -> Health:
        members, earlier, self._readings = dict(health.members), self._readings, {}
        for name, member in health.members.items():
            if member.state is HealthState.CATCHING_UP and name in peers:
                try:
                    reading = await _read(peers[name], partitions, earlier.get(name), now)
                except UnreachableError:
                    continue
                self._readings[name] = reading
                members[name] = replace(
                    member, idle_for=timedelta(seconds=reading.last_at - reading.first_at)
                )
        return replace(health, members=members)


async def _read(
    peer: KafkaPeer, partitions: Sequence[Partition], earlier: _Reading | None, now: float
) -> _Reading:
    if earlier and now - earlier.last_at < _SECONDS_BETWEEN_READINGS:
        return earlier
    behind = (part for part in partitions if peer.node.id in set(part.replicas) - part.in_sync)
    sizes = await read_sizes(peer.connection, ((part.topic, part.index) for part in behind))
    if not sizes:
        raise UnreachableError("it does not tell the sizes of its replicas")
    return _Reading(sizes, earlier.first_at if earlier and earlier.sizes == sizes else now, now)
