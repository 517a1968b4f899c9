"""Waits for the brokers to show a change: it is committed at once, but each applies it in its own time."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence

from brokerconfig.catalog.values import Value, to_text
from brokerconfig.engines.kafka.admin.describing import ConfigSource, describe_entries
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import read_metadata, read_own_texts
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError, QueueChange

_PATIENCE = 2.0
# For each topic that it changes, a broker goes through all of its logs.
_PATIENCE_PER_TOPIC = 0.03
_FIRST_POLL = 0.005
LAST_POLL = 0.025
_BROKER_POLL = 0.1


async def await_arrival(peers: Sequence[KafkaPeer], changes: Sequence[QueueChange]) -> None:
    """Gives up in silence, since the next reading checks the result.

    That reading asks the first peer, and what it misses is done twice, so that peer gets more time.
    """
    first, *others = peers
    patience = _PATIENCE + _PATIENCE_PER_TOPIC * len(changes)
    # The keys of one request are committed together, and describing a topic is costly for a broker.
    last_altered = next((change for change in reversed(changes) if change.values and not change.create), None)
    changes = [change for change in changes if _reshapes(change) or change is last_altered]
    await asyncio.gather(
        await_on(first.connection, changes, patience),
        *(await_on(peer.connection, changes, _PATIENCE) for peer in others),
    )


async def await_broker_keys(peer: KafkaPeer, expected: Mapping[str, str | None]) -> None:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while True:
                entries = await describe_entries(peer, list(expected))
                own = {
                    entry.name: entry.value for entry in entries if entry.config_source == ConfigSource.OWN
                }
                if all(own.get(key) == value for key, value in expected.items()):
                    return
                await asyncio.sleep(_BROKER_POLL)


async def await_on(connection: KafkaConnection, changes: Sequence[QueueChange], patience: float) -> None:
    """Asks about one topic until it is there: they arrive together, and asking about all slows the broker."""
    pause = _FIRST_POLL
    with contextlib.suppress(UnreachableError, TimeoutError):
        async with asyncio.timeout(patience):
            while changes:
                while await _outstanding(connection, changes[-1:]):
                    await asyncio.sleep(pause)
                    pause = min(1.5 * pause, LAST_POLL)
                changes = await _outstanding(connection, changes[:-1])


async def _outstanding(connection: KafkaConnection, changes: Sequence[QueueChange]) -> list[QueueChange]:
    reshaped = [change.queue for change in changes if _reshapes(change)]
    topics = (await read_metadata(connection, reshaped)).topics if reshaped else ()
    partitions = {topic.name: len(topic.partitions) for topic in topics}
    # A new topic's keys are committed together with it.
    altered = {change.queue: list(change.values) for change in changes if change.values and not change.create}
    texts = await read_own_texts(connection, altered)

    def has_arrived(change: QueueChange) -> bool:
        if change.delete:
            return not partitions.get(change.queue)
        if change.queue in partitions and partitions[change.queue] < (change.partitions or 1):
            return False
        own = texts.get(change.queue, {})
        if change.queue not in altered or isinstance(own, OperationError):
            return True
        return all(_shows(own.get(key), value) for key, value in change.values.items())

    return [change for change in changes if not has_arrived(change)]


def _reshapes(change: QueueChange) -> bool:
    return bool(change.create or change.delete or change.partitions)


def _shows(text: str | None, value: Value | None) -> bool:
    if text is None or value is None:
        return text is value
    # Kafka prints a double in its own way: 0.0005 as 5.0E-4.
    return float(text) == value if isinstance(value, float) else text == to_text(value)
