"""Gives each declared queue's dead-letter queue a retention.

FluxMQ creates that queue on the first dead letter, with no retention, and its next sweep empties it.
So the operator creates it first.
"""

from collections.abc import Mapping
from typing import NamedTuple

from brokerconfig.engines.fluxmq.config import durations
from brokerconfig.engines.fluxmq.queues import keys
from brokerconfig.engines.fluxmq.queues.wire import AGED
from brokerconfig.engines.nodes import Values
from brokerconfig.engines.queues import UNLIMITED


class DeadLetterWrite(NamedTuple):
    queue: str
    create: bool
    values: Values


def needed_write(name: str, source: Values, stored: Mapping[str, Values]) -> DeadLetterWrite | None:
    """What one node, which has the `stored` queues, lacks for the dead letters of the queue `name`."""
    if source.get(keys.DLQ_ENABLED) is False:
        return None
    target = str(source.get(keys.DLQ_TOPIC) or keys.DLQ_PREFIX + name)
    ages = (source.get(keys.MAX_AGE), keys.USUAL_AGE)
    age = max((str(age) for age in ages), key=lambda age: durations.nanoseconds(age) or 0)
    is_default = target.startswith(keys.DLQ_PREFIX)
    if (found := stored.get(target)) is None:
        # Bind the queue as FluxMQ or a policy would, so that declaring it later needs no restart.
        topics = (f"{target}/#",) if is_default else keys.defaults(target)[keys.TOPICS]
        return DeadLetterWrite(target, True, {keys.TOPICS: topics, keys.MAX_AGE: age})
    # A queue with any limit is not emptied, and a further limit could delete messages.
    if found[AGED] or any(found[key] != UNLIMITED for key in (keys.MAX_BYTES, keys.MAX_MESSAGES)):
        return None
    # A maximum age is also the time to live, which an ordinary queue must keep.
    return DeadLetterWrite(target, False, {keys.MAX_AGE: age if is_default else found[keys.MAX_AGE]})
