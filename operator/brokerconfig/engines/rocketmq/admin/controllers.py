"""Asks the controllers who leads, and has them elect."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.addresses import unbracketed
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.peers import RocketMQPeer
from brokerconfig.engines.rocketmq.admin.wire import understanding
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.state import SyncState


@dataclass(frozen=True, slots=True)
class ControllerQuorum:
    members: frozenset[str]
    """The controllers that know of a leader."""
    leader: RocketMQPeer | None


async def read_quorum(controllers: Sequence[RocketMQPeer]) -> ControllerQuorum:
    async def view_of(peer: RocketMQPeer) -> tuple[bool, bool]:
        try:
            fields = (await peer.connection.ask(RequestCode.CONTROLLER_LEADER)).fields
        except UnreachableError:
            return False, False
        return bool(fields.get("controllerLeaderId")), fields.get("isLeader") == "true"

    views = list(zip(controllers, await asyncio.gather(*map(view_of, controllers)), strict=True))
    return ControllerQuorum(
        frozenset(peer.node.name for peer, (follows, _) in views if follows),
        next((peer for peer, (_, leads) in views if leads), None),
    )


async def read_sync_states(leader: RocketMQPeer, brokers: Sequence[RocketMQPeer]) -> dict[str, SyncState]:
    groups = {str(peer.values.get("brokerName")): peer.node.group for peer in brokers}
    reply = await leader.connection.ask(RequestCode.SYNC_STATE, json.dumps(list(groups)).encode())
    states = {}
    with understanding("its groups"):
        table = reply.document().get("replicasInfoTable") or {}
        for name, group in groups.items():
            in_sync, lagging = (
                table.get(name, {}).get(part) or () for part in ("inSyncReplicas", "notInSyncReplicas")
            )
            states[group] = SyncState(
                {unbracketed(replica["brokerAddress"]): int(replica["brokerId"]) for replica in in_sync},
                frozenset(unbracketed(replica["brokerAddress"]) for replica in lagging),
            )
    return states


async def elect(leader: RocketMQPeer, master: RocketMQPeer, successor: int) -> None:
    await leader.connection.ask(
        RequestCode.ELECT_MASTER,
        clusterName=master.values.get(CLUSTER_NAME),
        brokerName=master.values.get("brokerName"),
        brokerId=successor,
        designateElect=True,
        invokeTime=int(time.time() * 1000),
    )
