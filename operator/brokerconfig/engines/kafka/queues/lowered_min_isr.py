"""A note on the topic itself that a move has lowered its min ISR, for when the ledger is lost meanwhile.

A topic takes no key of ours, so the note is a value of `segment.jitter.ms`, which only makes segments roll a
little earlier: 7BBLL, for the value before (00 if it was inherited) and the lowered one.
"""

from brokerconfig.catalog.values import Value
from brokerconfig.engines.nodes import Values

_MIN_IN_SYNC = "min.insync.replicas"
_NOTE = "segment.jitter.ms"
_BASE = 70_000
_LARGEST = 99


def lower(values: Values, minimum: int) -> Values:
    """The keys that give a topic with these values that min ISR."""
    before = min(int(str(values.get(_MIN_IN_SYNC, 0))), _LARGEST)
    return {_MIN_IN_SYNC: minimum, _NOTE: _BASE + 100 * before + minimum}


def before_lowering(own: Values) -> dict[str, Value | None]:
    """What those keys were, if the topic has them still."""
    note = own.get(_NOTE)
    if not isinstance(note, int):
        return {}
    before, lowered = divmod(note - _BASE, 100)
    if lowered != own.get(_MIN_IN_SYNC) or not (before == 0 or lowered < before <= _LARGEST):
        return {}
    return {_MIN_IN_SYNC: before or None, _NOTE: None}
