"""The keys that a topic and its brokers need while replicas move.

A move may lower the topic's min ISR. That is noted on the topic itself, for when the ledger is lost
meanwhile. A topic takes no key of ours, so the note is a value of `segment.jitter.ms`, which only makes
segments roll a little earlier: 7BBLL, for the value before (00 if it was inherited) and the lowered one.
"""

from collections.abc import Collection, Mapping, Sequence

from brokerconfig.catalog.values import Value
from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC, THROTTLE_RATES, THROTTLED_REPLICAS
from brokerconfig.engines.moves import Change, Moving
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue, Reassignment

_NOTE = "segment.jitter.ms"
_BASE = 70_000
_LARGEST = 99

TOPIC_KEYS = (*THROTTLED_REPLICAS.values(), MIN_IN_SYNC, _NOTE)
"""All that a move changes on a topic."""


class KafkaReassignment(Reassignment):
    throttle_keys: Collection[str] = frozenset({*THROTTLE_RATES, *THROTTLED_REPLICAS.values()})

    def while_moving(self, queue: Queue, values: Values) -> Values:
        # Kafka caps min ISR at the replica count, and counts the new replicas before they hold anything.
        # Without this, writes with acks=all would fail until they have caught up. The key is the whole
        # topic's, so it goes no lower than its best-replicated partition has it anyway.
        minimum = values.get(MIN_IN_SYNC, queue.inherited.get(MIN_IN_SYNC))
        if not isinstance(minimum, int) or minimum <= max(queue.replicas):
            return {}
        before, lowered = min(int(str(values.get(MIN_IN_SYNC, 0))), _LARGEST), max(queue.replicas)
        return {MIN_IN_SYNC: lowered, _NOTE: _BASE + 100 * before + lowered}

    def before_move(self, own: Values) -> dict[str, Value | None]:
        note = own.get(_NOTE)
        if not isinstance(note, int):
            return {}
        before, lowered = divmod(note - _BASE, 100)
        if lowered != own.get(MIN_IN_SYNC) or not (before == 0 or lowered < before <= _LARGEST):
            return {}
        return {MIN_IN_SYNC: before or None, _NOTE: None}


def _throttled(change: Change) -> Mapping[str, Sequence[str]]:
    """Only these replicas count against the rates, so the topic's other traffic cannot starve the copy."""
    added = [broker for broker in change.target if broker not in change.before]
    return {
        "leader.replication.throttled.replicas": [f"{change.partition}:{broker}" for broker in change.before],
        "follower.replication.throttled.replicas": [f"{change.partition}:{broker}" for broker in added],
    }


MOVING = Moving(
    role=BROKER,
    rate_keys=sorted(THROTTLED_REPLICAS),
    throttled=_throttled,
    reassignment=KafkaReassignment(),
    cordon=("cordoned.log.dirs", "*"),
    unrecorded_rate=str(50 * 2**20 + 1),
)
