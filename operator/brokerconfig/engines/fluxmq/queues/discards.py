"""Which changes of a queue's keys let messages go."""

import math
from collections.abc import Iterator

from brokerconfig.catalog.findings import Finding, finding
from brokerconfig.catalog.values import Value
from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.nodes import Values

TYPE = "type"
DEAD_LETTERS = "dlq.enabled"


def discards(before: Values, after: Values) -> list[Finding]:
    show_change = keys.queue_catalog().show_change
    return [
        finding(f"{show_change(key, value_of(key, before), value_of(key, after))} {effect}", key)
        for key, effect in _effects(before, after)
    ]


def value_of(key: str, values: Values) -> Value | None:
    return keys.queue_catalog().effective(key, values)


def limit_of(key: str, values: Values) -> float:
    """In nanoseconds, bytes or messages. Infinite also for the text that says how the nodes differ."""
    value = value_of(key, values)
    amount = value if isinstance(value, int) else durations.nanoseconds(value)
    return amount if amount is not None and amount >= 0 else math.inf


def _effects(before: Values, after: Values) -> Iterator[tuple[str, str]]:
    for key in (keys.MAX_AGE, keys.MAX_BYTES, keys.MAX_MESSAGES):
        if limit_of(key, after) < limit_of(key, before):
            yield key, "drops what is beyond the limit"
    if value_of(TYPE, before) != value_of(TYPE, after):
        yield TYPE, "shuts out the present consumer groups, whose unread messages then expire"
    if value_of(DEAD_LETTERS, before) and not value_of(DEAD_LETTERS, after):
        yield DEAD_LETTERS, "drops the messages that cannot be delivered"
