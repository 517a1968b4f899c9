"""Asks each group's master what a drain needs to know."""

import asyncio
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from brokerconfig.engines.closing import Backlog, ReplicaGroup, ReplicaGroups
from brokerconfig.engines.observations import UnreachableError, UnsupportedError
from brokerconfig.engines.rocketmq.admin.backlogs import read_backlog
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.probing import disk_trouble
from brokerconfig.engines.rocketmq.admin.surveying import acknowledging, takes_sends
from brokerconfig.engines.rocketmq.admin.topics import read_topics
from brokerconfig.engines.rocketmq.config.traits import PERMISSION, WRITE
from brokerconfig.engines.rocketmq.flavours import Flavour

# Counting takes a few calls for each topic, and passes run twice a second during a drain.
_FRESH_FOR = 5.0


class ReplicaGroupReader:
    def __init__(self, flavour: Flavour) -> None:
        self._flavour = flavour
        self._counted: dict[str, tuple[float, Backlog]] = {}

    async def read(
        self, peers: Iterable[RocketMQPeer], closed: Collection[str], uncached: bool
    ) -> ReplicaGroups:
        masters, now = [peer for peer in peers if peer.is_master], asyncio.get_running_loop().time()
        self._counted = {
            name: counted
            for name, counted in self._counted.items()
            if now - counted[0] < _FRESH_FOR and not uncached
        }

        async def answer(master: RocketMQPeer) -> ReplicaGroup | UnreachableError:
            try:
                others = [other for other in masters if other is not master]
                return await self._read_group(master, others, master.node.group in closed)
            except UnreachableError as error:
                return error

        answers = await asyncio.gather(*map(answer, masters))
        return dict(zip((master.node.group for master in masters), answers, strict=True))

    async def _read_group(
        self, master: RocketMQPeer, others: Sequence[RocketMQPeer], is_closed: bool
    ) -> ReplicaGroup:
        name = master.node.name
        if master.denial:
            raise UnsupportedError(master.denial)
        if rival := next((other for other in others if other.node.group == master.node.group), None):
            raise UnreachableError(f"both {name} and {rival.node.name} say that they are its master")
        topics, is_full = await read_topics(master.connection), False
        with suppress(UnsupportedError):
            is_full = bool(await disk_trouble(self._flavour, master))
        if is_closed and name not in self._counted:
            backlog = await read_backlog(master, topics, others)
            self._counted[name] = asyncio.get_running_loop().time(), backlog
        return ReplicaGroup(
            name,
            frozenset(topic for topic, takes in takes_sends(master, topics).items() if takes),
            is_open=bool(master.number(PERMISSION, 0) & WRITE),
            is_full=is_full,
            is_elected=bool(master.values.get("enableControllerMode")) or master.has_dledger,
            copies=acknowledging(master).copies,
            backlog=self._counted[name][1] if is_closed else None,
        )
