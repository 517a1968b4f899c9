"""Where a topic's replicas go when their number changes, and the keys that it needs while they move.

A move may lower the topic's min ISR. That is noted on the topic itself, for when the ledger is lost
meanwhile. A topic takes no key of ours, so the note is a value of `segment.jitter.ms`, which only makes
segments roll a little earlier: 7BBLL, for the value before (00 if it was inherited) and the lowered one.
"""

from collections import Counter
from collections.abc import Collection, Mapping

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC, THROTTLE_RATES, THROTTLED_REPLICAS
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue, Reassignment

_NOTE = "segment.jitter.ms"
_BASE = 70_000
_LARGEST = 99


class KafkaReassignment(Reassignment):
    throttle_keys: Collection[str] = frozenset({*THROTTLE_RATES, *THROTTLED_REPLICAS.values()})

    def while_moving(self, queue: Queue, values: Values) -> Values:
        # Only replicas that are out of sync are held to the rate, so naming them all slows no other.
        needed: dict[str, Value] = {key: ("*",) for key in THROTTLED_REPLICAS.values() if not values.get(key)}
        # Kafka caps min ISR at the replica count, and counts the new replicas before they hold anything.
        # Without this, writes with acks=all would fail until they have caught up. The key is the whole
        # topic's, so it goes no lower than its best-replicated partition has it anyway.
        minimum = values.get(MIN_IN_SYNC, queue.inherited.get(MIN_IN_SYNC))
        if isinstance(minimum, int) and minimum > max(queue.replicas):
            before, lowered = min(int(str(values.get(MIN_IN_SYNC, 0))), _LARGEST), max(queue.replicas)
            needed |= {MIN_IN_SYNC: lowered, _NOTE: _BASE + 100 * before + lowered}
        return needed

    def before_move(self, own: Values) -> dict[str, Value | None]:
        note = own.get(_NOTE)
        if not isinstance(note, int):
            return {}
        before, lowered = divmod(note - _BASE, 100)
        if lowered != own.get(MIN_IN_SYNC) or not (before == 0 or lowered < before <= _LARGEST):
            return {}
        return {MIN_IN_SYNC: before or None, _NOTE: None}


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
