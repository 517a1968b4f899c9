"""Which brokers hold a partition after its number of replicas has changed."""

from collections import Counter
from collections.abc import Mapping

from brokerconfig.engines.kafka.state import Partition


class Placer:
    """Spreads a partition over the racks, and the partitions that it is given over the brokers."""

    def __init__(self, racks: Mapping[int, str | None]) -> None:
        """`racks` has every live broker."""
        self._racks = racks
        self._load = Counter[int]()

    def place(self, partition: Partition, count: int) -> list[int]:
        """No replica moves that could stay, and the preferred leader remains first."""
        present = partition.replicas
        if count >= len(present):
            chosen = list(present)
            spare = [broker for broker in sorted(self._racks) if broker not in present]
        else:
            chosen = [present[0]] if present[0] in partition.in_sync else []
            spare = [broker for broker in present if broker not in chosen]

        def cost(broker: int) -> tuple[bool, int, int]:
            lagging = broker in present and broker not in partition.in_sync
            rack = self._racks.get(broker)
            neighbours = sum(self._racks.get(other) == rack for other in chosen) if rack else 0
            return lagging, neighbours, self._load[broker]

        # Ties go to the next broker round from the leader, or the lowest id would get them all.
        spare.sort(key=lambda broker: (broker < present[0], broker))
        while len(chosen) < count:
            chosen.append(min(spare, key=cost))
            spare.remove(chosen[-1])
        self._load.update(chosen)
        return chosen
