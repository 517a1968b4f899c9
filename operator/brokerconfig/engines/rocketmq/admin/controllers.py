"""Asks the controllers who leads, and has them elect."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.rocketmq.addresses import unbracketed
from brokerconfig.engines.rocketmq.admin.codes import Request
from brokerconfig.engines.rocketmq.admin.peers import Peer
from brokerconfig.engines.rocketmq.admin.wire import understanding
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.state import SyncState


@dataclass(frozen=True, slots=True)
class Quorum:
    members: frozenset[str]
    """Those that know of a leader."""
    leader: Peer | None


async def read_quorum(controllers: Sequence[Peer]) -> Quorum:
    async def view_of(peer: Peer) -> tuple[bool, bool]:
        try:
            fields = (await peer.connection.ask(Request.CONTROLLER_LEADER)).fields
        except UnreachableError:
            return False, False
        return bool(fields.get("controllerLeaderId")), fields.get("isLeader") == "true"

    views = list(zip(controllers, await asyncio.gather(*map(view_of, controllers)), strict=True))
    return Quorum(
        frozenset(peer.node.name for peer, (follows, _) in views if follows),
        next((peer for peer, (_, leads) in views if leads), None),
    )


async def read_sync_states(leader: Peer, brokers: Sequence[Peer]) -> dict[str, SyncState]:
    groups = {str(peer.values.get("brokerName")): peer.node.group for peer in brokers}
    reply = await leader.connection.ask(Request.SYNC_STATE, json.dumps(list(groups)).encode())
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


async def elect(leader: Peer, master: Peer, successor: int) -> None:
    await leader.connection.ask(
        Request.ELECT_MASTER,
        clusterName=master.values.get(CLUSTER_NAME),
        brokerName=master.values.get("brokerName"),
        brokerId=successor,
        designateElect=True,
        invokeTime=int(time.time() * 1000),
    )
