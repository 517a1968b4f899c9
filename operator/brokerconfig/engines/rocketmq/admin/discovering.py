"""Finds an external cluster's brokers. Its name servers list only those that are up."""

import asyncio
import contextlib
import hashlib
import itertools
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.discovery import Discovery, Member, Seeds
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError, WrongClusterError
from brokerconfig.engines.rocketmq import addresses, attaching
from brokerconfig.engines.rocketmq.admin import identities, name_servers
from brokerconfig.engines.rocketmq.admin.frames import RequestCode, ResultCode, understanding
from brokerconfig.engines.rocketmq.admin.identities import Registered
from brokerconfig.engines.rocketmq.admin.peers import Connect
from brokerconfig.engines.rocketmq.attaching import Identity, LogStart, Memo
from brokerconfig.engines.rocketmq.roles import MASTER_ID
from brokerconfig.engines.seeds import first_answer
from brokerconfig.wording import some_of

FORGOTTEN_AFTER = 24 * 3600
"""For how many seconds a broker that is not registered still counts."""
_MOST_BROKERS = 1024
_MOST_CONTROLLERS = 5
_RUSTS_CLIENT_ADDRESS = "brokerIp1"


@dataclass(frozen=True, slots=True)
class _Broker:
    listed: Registered
    config: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Empty if it does not answer, or is another broker than the listed one."""
    log_start: LogStart | None = None


async def discover(connect: Connect, seeds: Seeds) -> Discovery:
    return await _Discoverer(connect, seeds).discover()


class _Discoverer:
    """Uses new connections, so that an address which now leads elsewhere shows at once."""

    def __init__(self, connect: Connect, seeds: Seeds) -> None:
        self._connect, self._seeds = connect, seeds
        memos = ((node, attaching.memo_of(node)) for node in seeds.known)
        self._known = {node: memo for node, memo in memos if memo}

    async def discover(self) -> Discovery:
        listed = await first_answer(self._seeds, self._list)
        cluster_id = self._seeds.cluster_id or listed[0].cluster
        brokers = await asyncio.gather(*map(self._visit, listed))
        ids = await asyncio.gather(*(self._lasting_id(broker, listed) for broker in brokers))
        present = {(broker.listed.group, id): broker for broker, id in zip(brokers, ids, strict=True)}
        if evidence := await self._sign_of_another_cluster(present):
            mark = hashlib.sha256(repr((cluster_id, listed[0].group)).encode()).hexdigest()[:8]
            raise WrongClusterError(
                f"the address leads to another cluster named {listed[0].cluster}, since {evidence}, so "
                "nothing is written; correct spec.external.bootstrap, or set spec.external.clusterId to "
                f"{listed[0].cluster}@{mark} to manage that cluster"
            )
        members = [self._as_member(id, broker) for (_, id), broker in present.items()]
        # A broker that has only got another id is not missing.
        running = {(broker.group, broker.address) for broker in listed}
        for node, memo in self._known.items():
            if _place(node) not in present and (node.group, memo.identity.address) not in running:
                members += filter(None, [self._missing(node)])
        return Discovery(cluster_id, sorted(members, key=lambda member: (member.group, member.id)))

    async def _list(self, address: HostPort) -> list[Registered]:
        with contextlib.closing(self._connect(name_servers.endpoint(self._seeds, address))) as connection:
            brokers = await name_servers.read_brokers(connection)
        clusters = sorted({broker.cluster for broker in brokers})
        if not clusters:
            raise UnreachableError(f"{address} lists no broker; start one, or check the brokers' namesrvAddr")
        name = attaching.cluster_name(self._seeds.cluster_id or clusters[0])
        if self._seeds.cluster_id is None and len(clusters) > 1:
            raise WrongClusterError(
                f"{address} serves the clusters {some_of(clusters, 20)}; name one in "
                "spec.external.clusterId, or give it to import as --cluster-id"
            )
        if name not in clusters:
            raise WrongClusterError(
                f"{address} lists no broker of the cluster {name}, only of {some_of(clusters, 20)}, so "
                "nothing is written; start its brokers, or correct spec.external.bootstrap or clusterId"
            )
        # During an election, a broker may be listed under its old id and its new one.
        own = {broker.address: broker for broker in reversed(brokers) if broker.cluster == name}
        if len(own) > _MOST_BROKERS:
            raise UnreachableError(
                f"{address} lists {len(own)} brokers, and at most {_MOST_BROKERS} are served"
            )
        return sorted(own.values())

    async def _visit(self, listed: Registered) -> _Broker:
        endpoint = name_servers.endpoint(self._seeds, listed.address)
        with contextlib.closing(self._connect(endpoint)) as connection, contextlib.suppress(UnreachableError):
            config = (await connection.ask(RequestCode.BROKER_CONFIG)).pairs()
            if identities.names_in(config) == (listed.cluster, listed.group):
                return _Broker(listed, config, await identities.read_log_start(connection.call))
        return _Broker(listed)  # reading it shows why

    async def _lasting_id(self, broker: _Broker, listed: Sequence[Registered]) -> int:
        """An elected master registers with the id 0. It keeps the name that it has as a slave."""
        own = broker.listed
        known = {node.id: memo for node, memo in self._known.items() if node.group == own.group}
        if own.id != MASTER_ID or not self._is_led(broker):
            return own.id
        taken = {other.id for other in listed if other.group == own.group}
        free = {id: memo for id, memo in known.items() if id not in taken}
        same = next((id for id, memo in free.items() if memo.identity.address == own.address), None)
        told = same or await self._id_by_controller(broker)
        # Controllers hand out ids from 1.
        guesses = itertools.chain([told] if told else (), sorted(free), itertools.count(1))
        return next(id for id in guesses if id not in taken)

    def _is_led(self, broker: _Broker) -> bool:
        if broker.config:
            return "true" in map(broker.config.get, ("enableControllerMode", "enableDLegerCommitLog"))
        return any(memo.is_led for node, memo in self._known.items() if node.group == broker.listed.group)

    async def _id_by_controller(self, broker: _Broker) -> int | None:
        group = broker.listed.group
        controllers = name_servers.dialled_by(broker.listed.address, broker.config, addresses.CONTROLLERS)
        for address in controllers[:_MOST_CONTROLLERS]:
            with (
                contextlib.closing(self._connect(name_servers.endpoint(self._seeds, address))) as connection,
                contextlib.suppress(UnreachableError),
                understanding("its groups"),
            ):
                reply = await connection.call(RequestCode.SYNC_STATE, json.dumps([group]).encode())
                if reply.code == ResultCode.SUCCESS:
                    state = reply.document()["replicasInfoTable"][group]
                    if identities.host_port(state["masterAddress"]) == broker.listed.address:
                        return int(state["masterBrokerId"])
        return None

    async def _sign_of_another_cluster(self, present: Mapping[tuple[str, int], _Broker]) -> str:
        """One broker with its old messages outweighs every sign, since another may have got a new disk."""
        signs = []
        for node, memo in self._known.items():
            before, broker = memo.identity.log_start, present.get(_place(node))
            if before and before.stored_at and broker and broker.log_start:
                if broker.log_start == before:
                    return ""
                if not broker.log_start.can_follow(before):
                    signs.append(f"{node.name} holds other messages than before")
        groups = {node.group for node in self._known}
        if groups and groups.isdisjoint(group for group, _ in present):
            signs.append(f"it has none of the groups {some_of(sorted(groups))}")
        if signs:
            return signs[0]
        listed = {broker.listed.address for broker in present.values()}
        moved = (
            node
            for node, memo in self._known.items()
            if _place(node) in present and memo.identity.address not in listed
        )
        return next(filter(None, await asyncio.gather(*map(self._is_still_there, moved))), "")

    async def _is_still_there(self, node: Node) -> str:
        old = self._known[node].identity
        config = (await self._visit(Registered(old.cluster, old.group, node.id, old.address))).config
        # A broker that only advertises another address may well answer on the old one too.
        advertised = config.get(addresses.CLIENT_ADDRESS) or config.get(_RUSTS_CLIENT_ADDRESS, "")
        is_there = addresses.unbracketed(advertised).lower() == old.address.host
        return f"the earlier {node.name} still runs at {old.address}" if is_there else ""

    def _as_member(self, id: int, broker: _Broker) -> Member:
        listed = broker.listed
        memos = (memo for node, memo in self._known.items() if _place(node) == (listed.group, id))
        log_start = broker.log_start or next((memo.identity.log_start for memo in memos), None)
        identity = Identity(
            cluster=listed.cluster, group=listed.group, address=listed.address, log_start=log_start
        )
        memo = Memo(
            identity=identity,
            is_master=listed.id == MASTER_ID,
            is_led=self._is_led(broker),
            bootstrap=tuple(self._seeds.addresses),
        )
        return attaching.member(listed.group, id, listed.address, memo)

    def _missing(self, node: Node) -> Member | None:
        now, memo = int(time.time()), self._known[node]
        since = memo.missing_since or now
        if now - since > FORGOTTEN_AFTER or {node.name, node.group}.intersection(self._seeds.forgotten):
            return None
        return attaching.member(node.group, node.id, None, memo.model_copy(update={"missing_since": since}))


def _place(node: Node) -> tuple[str, int]:
    return node.group, node.id
