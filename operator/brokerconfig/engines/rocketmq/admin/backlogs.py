"""What one master holds that somebody may still need."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from brokerconfig.engines.closing import Backlog, Outlook, Unread
from brokerconfig.engines.observations import UnsupportedError
from brokerconfig.engines.rocketmq.admin import store
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.store import Offsets, QueueRange, StoreRefusedError
from brokerconfig.engines.rocketmq.admin.topics import Topic
from brokerconfig.engines.rocketmq.queues import keys
from brokerconfig.engines.rocketmq.queues.names import RETRY_PREFIX, is_internal, own_topics

Committed = Mapping[str, Mapping[str, Offsets]]
"""By topic and consumer group."""

_DELAYED, _TIMED = "SCHEDULE_TOPIC_XXXX", "rmq_sys_wheel_timer"
_UNDECIDED, _TRANSACTION_CHECKER = "RMQ_SYS_TRANS_HALF_TOPIC", "CID_RMQ_SYS_TRANS"
_POP_CHECKPOINTS = "rmq_sys_REVIVE_LOG_"
# The broker's own records. Its readers of them need never reach the end.
_BOOKKEEPING = ("rmq_sys_", "RMQ_SYS_TRANS_OP_HALF_TOPIC")
# Applications' messages, which the broker has set aside.
_SET_ASIDE = (RETRY_PREFIX, "%DLQ%", "TRANS_CHECK_MAX_TIME_TOPIC")
# With these values a broker keeps pending messages where none of the requests below sees them.
_OUT_OF_SIGHT = (
    ("enableLmq", True, "light message queues"),
    ("popConsumerKVServiceEnable", True, "POP consumers"),
    ("popConsumerKvServiceEnable", True, "POP consumers"),
    ("timerRocksDBEnable", True, "timers"),
    ("timerRocksdbEnable", True, "timers"),
    ("timerStoreMode", "extended_timeline", "timers"),
    ("transRocksDBEnable", True, "transactions"),
)


@dataclass(frozen=True, slots=True)
class _Members:
    """A consumer group's connected members."""

    topics: frozenset[str] = frozenset()
    is_broadcast: bool = False


async def read_backlog(
    master: RocketMQPeer, topics: Mapping[str, Topic], others: Sequence[RocketMQPeer]
) -> Backlog:
    """`others` are the other groups' masters. A consumer group may have come only to those so far."""
    try:
        elsewhere = [await store.read_committed(other.connection) for other in others]
        return await _Counter(master, await store.read_committed(master.connection), elsewhere).count(topics)
    except (StoreRefusedError, UnsupportedError) as error:
        why = f"the brokers refuse to count them: {error}"
        return Backlog((Unread("its topics", 0, Outlook.UNCOUNTED, detail=why),))


class _Counter:
    def __init__(self, master: RocketMQPeer, committed: Committed, elsewhere: Sequence[Committed]) -> None:
        self._master, self._connection = master, master.connection
        self._committed, self._elsewhere = committed, elsewhere
        self._members: dict[str, _Members] = {}

    async def count(self, topics: Mapping[str, Topic]) -> Backlog:
        unread = list(self._out_of_sight())
        for name, topic in sorted(topics.items()):
            if not name.startswith(_BOOKKEEPING):
                unread += await self._of_topic(name, topic)
        stored = await store.read_store(self._connection)
        # A message that a POP consumer has not acknowledged has a timer, and then a checkpoint to revive it.
        if timers := max(stored.pending_timers, 0) + max(stored.unscheduled_timers, 0):
            unread.append(Unread(_TIMED, timers, Outlook.PROGRESSING, detail="waiting for a timer"))
        revived = sum(
            sum(offsets.values())
            for topic, groups in self._committed.items()
            if topic.startswith(_POP_CHECKPOINTS)
            for offsets in groups.values()
        )
        return Backlog(tuple(unread), f"{stored.last_byte}/{revived}")

    def _out_of_sight(self) -> Iterator[Unread]:
        for key, value, what in _OUT_OF_SIGHT:
            if self._master.values.get(key) == value:
                yield Unread(what, 0, Outlook.UNCOUNTED, detail=f"with {key}, they cannot be counted")

    async def _of_topic(self, name: str, topic: Topic) -> list[Unread]:
        ranges = await store.read_ranges(self._connection, name)
        if not (stored := _after({}, ranges)):
            return []
        committed = self._committed.get(name, {})
        if name in (_DELAYED, _UNDECIDED):
            if name == _DELAYED:
                done, detail = await store.read_delivered(self._connection), "waiting for a delay or a retry"
            else:
                done, detail = committed.get(_TRANSACTION_CHECKER, {}), "in transactions that may be open"
            pending = _after(done, ranges)
            return [Unread(name, pending, Outlook.PROGRESSING, detail=detail)] if pending else []
        if topic.attributes.get(keys.MESSAGE_TYPE) == "LITE":
            return [Unread(name, stored, Outlook.UNCOUNTED, detail="a lite topic's readers are not known")]

        readers = {*committed, *await store.read_groups(self._connection, name)}
        readers.update(group for other in self._elsewhere for group in other.get(name, ()))
        if not readers:
            is_own = is_internal(name) or name in own_topics(self._master.values)
            return (
                []
                if is_own and not name.startswith(_SET_ASIDE)
                else [Unread(name, stored, Outlook.NO_READER)]
            )
        behind = {group: _after(committed.get(group, {}), ranges) for group in sorted(readers)}
        return [await self._of_reader(name, group, count) for group, count in behind.items() if count]

    async def _of_reader(self, topic: str, group: str, messages: int) -> Unread:
        if group not in self._members:
            self._members[group] = await self._read_members(group)
        members = self._members[group]
        # A POP consumer reads its retry topics without subscribing to them.
        if topic not in members.topics and not (members.topics and topic.startswith(RETRY_PREFIX + group)):
            return Unread(topic, messages, Outlook.READER_AWAY, group)
        if members.is_broadcast:
            detail = f"{group} broadcasts, and keeps its offsets to itself"
            return Unread(topic, messages, Outlook.UNCOUNTED, group, detail)
        return Unread(topic, messages, Outlook.PROGRESSING, group)

    async def _read_members(self, group: str) -> _Members:
        offline = ResultCode.CONSUMER_OFFLINE
        reply = await self._connection.ask(
            RequestCode.CONSUMER_CONNECTIONS, also=offline, consumerGroup=group
        )
        with understanding(f"the members of {group}"):
            if reply.code == offline or not (told := reply.document())["connectionSet"]:
                return _Members()
            is_broadcast = str(told.get("messageModel")).upper() == "BROADCASTING"
            return _Members(frozenset(told["subscriptionTable"]), is_broadcast)


def _after(offsets: Offsets, ranges: Mapping[int, QueueRange]) -> int:
    """How many stored messages come at or after these offsets."""
    return sum(len(range(max(queue.first, offsets.get(id, 0)), queue.end)) for id, queue in ranges.items())
