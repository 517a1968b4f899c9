"""What brokers would delete after a change of their retention or disk keys, or of a topic's own keys."""

import asyncio
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.discards import LOOKAHEAD, Loss, Transition, Transitions
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.rocketmq import retention
from brokerconfig.engines.rocketmq.admin import counting, store
from brokerconfig.engines.rocketmq.admin.counting import Count, Selection, Stretch
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.store import Message, Offsets, Store, StoreRefusedError
from brokerconfig.engines.rocketmq.admin.topics import read_topics
from brokerconfig.engines.rocketmq.config import tiered_store
from brokerconfig.engines.rocketmq.flavours import RUST, Flavour
from brokerconfig.engines.rocketmq.queues import keys
from brokerconfig.engines.rocketmq.queues.names import is_internal, own_topics
from brokerconfig.engines.rocketmq.retention import Deletion, is_tiered
from brokerconfig.engines.settings import Settings

_DELAYED, _TIMED = "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer"
_DEAD_LETTERS = "%DLQ%"


async def of_brokers(
    flavour: Flavour, catalog: Catalog, peers: Mapping[str, RocketMQPeer], transitions: Transitions
) -> list[Loss]:
    changing = {
        name: transition
        for name, transition in transitions.items()
        if retention.discards(catalog, transition.before, transition.after)
    }
    if silent := sorted(changing.keys() - peers.keys()):
        raise UnreachableError(f"{silent[0]} does not answer")
    now_ms = int(time.time() * 1000)

    async def in_group(group: str) -> dict[str, Count]:
        members = [peer for peer in peers.values() if peer.is_broker and peer.node.group == group]
        return await _count_group(flavour, catalog, members, changing, now_ms)

    groups = await asyncio.gather(*map(in_group, sorted({peers[name].node.group for name in changing})))
    return counting.as_losses(groups)


async def _count_group(
    flavour: Flavour, catalog: Catalog, members: Sequence[RocketMQPeer], transitions: Transitions, now_ms: int
) -> dict[str, Count]:
    """A group's brokers hold copies of one log, so each topic counts once, where it loses most."""
    if denied := next((peer for peer in members if peer.denial), None):
        return _uncounted(denied, f"it does not show its keys, since {denied.denial}")
    try:
        stores = {peer.node.name: await store.read_store(peer.connection) for peer in members}
    except UnsupportedError as error:
        return _uncounted(members[0], f"it refuses to count them: {error}")
    master = next((peer for peer in members if peer.is_master), None)
    worst: dict[str, Count] = {}
    counted: set[tuple[str, Deletion]] = set()
    for peer in (peer for peer in members if peer.node.name in transitions):
        own, transition = stores[peer.node.name], transitions[peer.node.name]
        if own.first_byte and retention.tier_keeps_less(transition):
            worst |= _uncounted(peer, "its oldest messages may be in tiered storage alone")
        deletion = retention.deletion_by(catalog, transition, own.disk_use, now_ms)
        # The master knows the readers best, but a slave may have kept more.
        source = master if master and stores[master.node.name].first_byte <= own.first_byte else peer
        if deletion is None or (source.node.name, deletion) in counted:
            continue
        counted.add((source.node.name, deletion))
        log = _CommitLog(source, Settings(catalog, source.values), stores[source.node.name], now_ms)
        counts = await log.count(deletion, is_indexed=source.is_master or flavour is not RUST)
        for topic, loss in counts.items():
            worst[topic] = max(worst.get(topic, loss), loss, key=lambda count: count.messages)
    return worst


def _uncounted(peer: RocketMQPeer, why: str) -> dict[str, Count]:
    return {f"the topics of {peer.node.name}": Count(uncounted=why)}


class _CommitLog:
    def __init__(self, peer: RocketMQPeer, settings: Settings, stored: Store, now_ms: int) -> None:
        self._peer, self._connection = peer, peer.connection
        self._settings, self._store, self._now_ms = settings, stored, now_ms

    async def count(self, deletion: Deletion, is_indexed: bool) -> dict[str, Count]:
        try:
            start, end = await self._oldest_kept(deletion.after), await self._oldest_kept(deletion.until)
            if end is None or end == start:
                return {}
            if is_indexed:
                counts = await self._count_topics(Stretch(start, end))
                if deletion.expired_already:
                    return {topic: replace(count, stored=0) for topic, count in counts.items()}
                return counts
            why = "a Rust slave cannot count them"
        except (StoreRefusedError, UnsupportedError) as error:
            why = f"it refuses to count them: {error}"
        size = (self._store.last_byte - self._store.first_byte) / 2**20
        return _uncounted(self._peer, f"it holds {size:,.0f} MiB of messages, and {why}")

    async def _oldest_kept(self, closed_by: float) -> Message | None:
        """The first message that is left once the files closed by then are gone; None if there are none.

        A file is closed when the next one gets its first message.
        """
        size = self._settings.number("mappedFileSizeCommitLog")
        starts = range(self._store.first_byte + size, self._store.last_byte, size)
        found = None
        while starts and closed_by > -math.inf:
            middle = len(starts) // 2
            message = await store.read_message(self._connection, starts[middle])
            if message.stored_at <= closed_by:
                found, starts = message, starts[middle + 1 :]
            else:
                starts = starts[:middle]
        return found

    async def _count_topics(self, stretch: Stretch) -> dict[str, Count]:
        committed, counts = await store.read_committed(self._connection), {}
        own = own_topics(self._peer.values)
        for name, topic in (await read_topics(self._connection)).items():
            selection = await counting.select(self._connection, name, stretch)
            unread = await self._unread(name, selection, stretch, committed.get(name, {}))
            if (is_internal(name) or name in own) and not name.startswith(_DEAD_LETTERS):
                # Retries and the like are copies in transit: only those that are still to be delivered count.
                counts[name] = Count(max(unread.values(), default=0), unread=unread)
            else:
                is_lite = selection.messages and topic.attributes.get(keys.MESSAGE_TYPE) == "LITE"
                uncounted = counting.LITE_READERS if is_lite else ""
                counts[name] = Count(selection.messages, selection.stored, unread, uncounted)
        return counts

    async def _unread(
        self, topic: str, selection: Selection, stretch: Stretch, committed: Mapping[str, Offsets]
    ) -> dict[str, int]:
        if topic == _DELAYED and selection.messages:
            return {"(delayed delivery)": selection.unread_from(await store.read_delivered(self._connection))}
        if topic == _TIMED:
            # A timer that is still pending is written anew once in each such window.
            window = self._settings.number("timerRollWindowSlot") * self._settings.number("timerPrecisionMs")
            pending = self._store.pending_timers if stretch.end.stored_at > self._now_ms - window else 0
            return {"(timed delivery)": min(pending, selection.messages)}
        return await counting.unread_by_group(self._connection, topic, selection, committed)


async def of_topics(masters: Sequence[RocketMQPeer], transitions: Transitions) -> list[Loss]:
    per_master = await asyncio.gather(*(_count_on_master(master, transitions) for master in masters))
    return counting.as_losses(per_master)


async def _count_on_master(master: RocketMQPeer, transitions: Transitions) -> dict[str, Count]:
    try:
        committed = await store.read_committed(master.connection) if is_tiered(master.values) else {}
        return {
            topic: await _count_topic(master, topic, transition, committed.get(topic, {}))
            for topic, transition in transitions.items()
        }
    except (StoreRefusedError, UnsupportedError) as error:
        return dict.fromkeys(transitions, Count(uncounted=f"{master.node.name} refuses to count: {error}"))


async def _count_topic(
    master: RocketMQPeer, topic: str, transition: Transition, committed: Mapping[str, Offsets]
) -> Count:
    changed = {key for found in keys.discards(transition.before, transition.after) for key in found.keys}
    if changed & {keys.LITE_MINUTES, keys.MESSAGE_TYPE}:
        idle = await _older_than(master, topic, timedelta(minutes=keys.lite_minutes(transition.after)))
        if idle.messages:
            return Count(idle.messages, idle.stored, uncounted=counting.LITE_READERS)
    if keys.TIERED_HOURS in changed and master.denial:
        return Count(uncounted=f"{master.node.name} does not say whether it has tiered storage")
    if keys.TIERED_HOURS not in changed or not is_tiered(master.values):
        return Count()
    hours = keys.number(transition.after, keys.TIERED_HOURS)
    if hours == keys.UNSET:
        hours = tiered_store.hours(master.tiered_store) or 0
    old = await _older_than(master, topic, timedelta(hours=min(hours, 10**6)))
    return Count(
        old.messages, old.stored, await counting.unread_by_group(master.connection, topic, old, committed)
    )


async def _older_than(master: RocketMQPeer, topic: str, age: timedelta) -> Selection:
    cutoff = max(time.time() + (LOOKAHEAD - age).total_seconds(), 0)
    return await counting.select(master.connection, topic, Stretch(None, Message(int(cutoff * 1000))))
