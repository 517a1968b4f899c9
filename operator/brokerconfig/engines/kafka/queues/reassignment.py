"""The keys that a topic needs while its replicas move.

A move may lower the topic's min ISR. That is noted on the topic itself, for when the ledger is lost
meanwhile. A topic takes no key of ours, so the note is a value of `segment.jitter.ms`, which only makes
segments roll a little earlier: 7BBLL, for the value before (00 if it was inherited) and the lowered one.
"""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import Queue, Reassignment

_THROTTLED = ("leader.replication.throttled.replicas", "follower.replication.throttled.replicas")
_MIN_IN_SYNC = "min.insync.replicas"
_NOTE = "segment.jitter.ms"
_BASE = 70_000
_LARGEST = 99


class KafkaReassignment(Reassignment):
    def while_moving(self, queue: Queue, values: Values) -> Values:
        # Only replicas that are out of sync are held to the rate, so naming them all slows no other.
        needed: dict[str, Value] = {key: ("*",) for key in _THROTTLED if not values.get(key)}
        # Kafka caps min ISR at the replica count, and counts the new replicas before they hold anything.
        # Without this, writes with acks=all would fail until they have caught up. The key is the whole
        # topic's, so it goes no lower than its best-replicated partition has it anyway.
        minimum = values.get(_MIN_IN_SYNC, queue.inherited.get(_MIN_IN_SYNC))
        if isinstance(minimum, int) and minimum > max(queue.replicas):
            before, lowered = min(int(str(values.get(_MIN_IN_SYNC, 0))), _LARGEST), max(queue.replicas)
            needed |= {_MIN_IN_SYNC: lowered, _NOTE: _BASE + 100 * before + lowered}
        return needed

    def before_move(self, own: Values) -> dict[str, Value | None]:
        note = own.get(_NOTE)
        if not isinstance(note, int):
            return {}
        before, lowered = divmod(note - _BASE, 100)
        if lowered != own.get(_MIN_IN_SYNC) or not (before == 0 or lowered < before <= _LARGEST):
            return {}
        return {_MIN_IN_SYNC: before or None, _NOTE: None}
