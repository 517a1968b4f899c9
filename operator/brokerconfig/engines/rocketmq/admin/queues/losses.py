"""What topics would lose by a change of their own keys."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta

from brokerconfig.engines.discards import LOOKAHEAD, Loss, Transition, Transitions
from brokerconfig.engines.rocketmq.admin import counting, store
from brokerconfig.engines.rocketmq.admin.counting import Count, Selection, Stretch
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.store import Message, Offsets, StoreRefusedError
from brokerconfig.engines.rocketmq.config import tiered_store
from brokerconfig.engines.rocketmq.queues import retention
from brokerconfig.engines.rocketmq.queues.keys import LITE_MINUTES, MESSAGE_TYPE, TIERED_HOURS
from brokerconfig.engines.rocketmq.retention import is_tiered


async def count(masters: Sequence[RocketMQPeer], transitions: Transitions) -> list[Loss]:
    per_master = await asyncio.gather(*(_count_on(master, transitions) for master in masters))
    return counting.as_losses(item for counts in per_master for item in counts.items())


async def _count_on(master: RocketMQPeer, transitions: Transitions) -> dict[str, Count]:
    try:
        committed = await store.read_committed(master.connection) if is_tiered(master.values) else {}
        return {
            topic: await _count_topic(master, topic, transition, committed.get(topic, {}))
            for topic, transition in transitions.items()
        }
    except StoreRefusedError as error:
        return dict.fromkeys(transitions, Count(uncounted=f"{master.node.name} refuses to count: {error}"))


async def _count_topic(
    master: RocketMQPeer, topic: str, transition: Transition, committed: Mapping[str, Offsets]
) -> Count:
    keys = {key for found in retention.discards(transition.before, transition.after) for key in found.keys}
    if keys & {LITE_MINUTES, MESSAGE_TYPE}:
        idle = await _older_than(master, topic, timedelta(minutes=retention.lite_minutes(transition.after)))
        if idle.messages:
            return Count(idle.messages, idle.stored, uncounted=counting.LITE_READERS)
    if TIERED_HOURS not in keys or not is_tiered(master.values):
        return Count()
    hours = retention.number(transition.after, TIERED_HOURS)
    if hours == retention.UNSET:
        hours = tiered_store.hours(master.tiered_store) or 0
    old = await _older_than(master, topic, timedelta(hours=min(hours, 10**6)))
    return Count(
        old.messages, old.stored, await counting.unread_by_group(master.connection, topic, old, committed)
    )


async def _older_than(master: RocketMQPeer, topic: str, age: timedelta) -> Selection:
    cutoff = max(time.time() + (LOOKAHEAD - age).total_seconds(), 0)
    return await counting.select(master.connection, topic, Stretch(None, Message(int(cutoff * 1000))))
