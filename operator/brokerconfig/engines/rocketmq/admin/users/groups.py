"""RocketMQ's side of `GroupAdmin`. A group is on every master, and a slave copies its master's."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from brokerconfig.catalog.keys import Catalog
from brokerconfig.catalog.values import Value
from brokerconfig.engines.groups import GroupActivity, GroupAdmin, GroupConfig
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.rocketmq.admin.frames import ResultCode
from brokerconfig.engines.rocketmq.admin.peers import Connect, RocketMQPeer, RocketMQPeers, why_masterless
from brokerconfig.engines.rocketmq.admin.users import subscriptions
from brokerconfig.engines.rocketmq.admin.users.subscriptions import DEFAULTS, Definition
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.queues.names import RETRY_PREFIX
from brokerconfig.engines.rocketmq.roles import BROKER, role_of
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

# A broker tells the members of one group at a time, so past this many the groups take turns.
_MOST_ASKED = 50


class RocketMQGroupAdmin(GroupAdmin):
    def __init__(self, flavour: Flavour, connect: Connect = RocketMQConnection) -> None:
        self._catalog = flavour.catalog(flavour.versions[-1])
        self._connections = RocketMQPeers(flavour, connect)
        self._nodes: Sequence[Node] = ()
        self._masters: list[RocketMQPeer] = []
        self._subscribed: dict[str, set[str]] = {}
        """By group, the one that was asked longest ago first: its members' topics."""

    def expect(self, nodes: Sequence[Node]) -> None:
        self._nodes = nodes

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        brokers = [target for target in targets if role_of(target.node) == BROKER]
        answers = await self._connections.greet(brokers, self._catalog, cluster_id)
        self._masters = [
            peer for peer in answers.values() if isinstance(peer, RocketMQPeer) and peer.is_master
        ]
        if not self._masters:
            silences = (f"{name}: {why}" for name, why in answers.items() if isinstance(why, str))
            raise UnreachableError(some_of(silences, 3) or "no master answers")

    async def read(
        self, names: Collection[str], catalog: Catalog
    ) -> Mapping[str, GroupConfig | OperationError]:
        tables = await self._tables()
        return {name: _as_config([table.get(name) for table in tables]) for name in names}

    async def alter(self, changes: Mapping[str, Mapping[str, Value | None]]) -> Mapping[str, OperationError]:
        # Nothing is written, so that the change still shows as due when that master is back.
        if masterless := why_masterless(self._nodes, self._masters):
            return dict.fromkeys(changes, OperationError(masterless, lasting=False))
        tables, errors = await self._tables(), {}
        for name, values in changes.items():
            model = next((table[name] for table in tables if name in table), {"groupName": name})
            for master, table in zip(self._masters, tables, strict=True):
                after = subscriptions.changed(table.get(name, model), values)
                if after == table.get(name):
                    continue
                reply = await subscriptions.put_definition(master.connection, table.get(name), after)
                if reply.code != ResultCode.SUCCESS:
                    message = f"{master.node.name}: {master.connection.explain(reply)}"
                    errors[name] = OperationError(message, lasting=reply.code != ResultCode.BUSY)
        return errors

    async def activity(
        self, patterns: Collection[str], with_lag: Collection[str]
    ) -> Mapping[str, GroupActivity]:
        tables = await asyncio.gather(
            *(subscriptions.read_progress(peer.connection) for peer in self._masters)
        )
        known = {name for table in tables for name in table}
        prefixes = tuple(pattern[:-1] for pattern in patterns if pattern.endswith("*"))
        named = {*patterns, *with_lag}
        wanted = sorted(name for name in known if name in named or name.startswith(prefixes))
        self._subscribed = {name: topics for name, topics in self._subscribed.items() if name in known}
        asked = await self._ask_members(wanted)
        # Without one master's queues a sum would look better than it is.
        is_whole = not why_masterless(self._nodes, self._masters)
        found = dict.fromkeys(with_lag, GroupActivity())
        for name in wanted:
            lags, topics = Counter[str](), set(self._subscribed.get(name, ()))
            for progress in (table[name] for table in tables if name in table):
                lags.update(progress.lags if is_whole and name in found else {})
                topics.update(() if name in asked else progress.moving)
            active = sorted(topic for topic in topics if not topic.startswith(RETRY_PREFIX))
            if active or lags:
                found[name] = GroupActivity(dict(lags), active)
        return found

    async def close(self) -> None:
        self._connections.close()

    async def _tables(self) -> list[dict[str, Definition]]:
        return await asyncio.gather(
            *(subscriptions.read_definitions(peer.connection) for peer in self._masters)
        )

    async def _ask_members(self, groups: Sequence[str]) -> set[str]:
        """Returns the groups whose turn it was."""
        turns = dict(zip(self._subscribed, itertools.count()))
        due = sorted(groups, key=lambda name: turns.get(name, -1))[:_MOST_ASKED]
        for name in due:
            calls = (subscriptions.read_subscribed(peer.connection, name) for peer in self._masters)
            topics = set[str]().union(*await asyncio.gather(*calls))
            self._subscribed.pop(name, None)
            self._subscribed[name] = topics
        return set(due)


def _as_config(copies: Sequence[Definition | None]) -> GroupConfig:
    views = [subscriptions.values_of(copy) for copy in copies if copy] or [DEFAULTS]
    own = {key: value for view in views for key, value in view.items() if value != DEFAULTS.get(key)}
    return GroupConfig(
        exists=all(copies),
        own=own,
        implicit={key: value for key, value in DEFAULTS.items() if key not in own},
        unsettled=frozenset(key for key in own if any(view.get(key) != own[key] for view in views)),
    )
