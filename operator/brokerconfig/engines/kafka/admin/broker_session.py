"""Decides which broker each call about a topic or a quota goes to."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from kafka.protocol.admin import DescribeQuorumRequest

from brokerconfig.engines.kafka import BROKER
from brokerconfig.engines.kafka.admin.limits import LimitWatch
from brokerconfig.engines.kafka.admin.peers import Connect, Connections, KafkaPeer
from brokerconfig.engines.kafka.admin.surveying import read_metadata, read_quorum
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import ResourceAdmin, Target
from brokerconfig.wording import some_of

T = TypeVar("T")

# A broker that has failed is left out for this long, or its timeouts would be added to every batch.
_SHUNNED_FOR = 10.0
_MOST_TRIES = 3


class BrokerSession(ResourceAdmin):
    def __init__(self, connect: Connect = KafkaConnection) -> None:
        self._connections = Connections(connect)
        self._peers: list[KafkaPeer] = []
        self._failed_at: dict[tuple[str, str], float] = {}
        self._limits = LimitWatch()
        self._controller: int | None = None

    async def reach(self, targets: Sequence[Target], cluster_id: str | None) -> None:
        brokers = [target for target in targets if BROKER in target.node.roles]
        self._connections.keep_only(brokers)
        recently = asyncio.get_running_loop().time() - _SHUNNED_FOR
        self._failed_at = {broker: at for broker, at in self._failed_at.items() if at > recently}
        not_failed = [target for target in brokers if (target.node.name, target.host) not in self._failed_at]
        self._controller = None
        answers = await asyncio.gather(*(self._greet(target, cluster_id) for target in not_failed or brokers))
        peers = (answer for answer in answers if isinstance(answer, KafkaPeer))
        self._peers = sorted(peers, key=lambda peer: peer.node.id != self._controller)
        if not self._peers:
            raise UnreachableError(some_of(answers, _MOST_TRIES) or "no broker answers")

    async def close(self) -> None:
        self._connections.close()

    async def _greet(self, target: Target, cluster_id: str | None) -> KafkaPeer | str:
        trouble = "it has no listener that the operator can use"
        for peer in self._connections.ways_to(target):
            try:
                reply = await read_metadata(peer.connection, ())
                # With no quorum the cluster is on ZooKeeper, where a broker passes nothing on to the
                # controller: it answers NOT_CONTROLLER. So the controller is asked first.
                forwards = not target.is_external or await peer.connection.serves(DescribeQuorumRequest)
            except UnreachableError as error:
                trouble = str(error)
                continue
            if cluster_id in (None, reply.cluster_id):
                if not forwards and (self._controller is None or reply.controller_id == peer.node.id):
                    self._controller = reply.controller_id
                return peer
            trouble = f"it belongs to the Kafka cluster {reply.cluster_id}, not to {cluster_id}"
        self._shun(target.node, target.host)
        return f"{target.node.name}: {trouble}"

    async def _ask(self, question: Callable[[KafkaPeer], Awaitable[T]]) -> T:
        troubles = []
        for peer in self._peers[:_MOST_TRIES]:
            try:
                return await question(peer)
            except UnreachableError as error:
                troubles.append(f"{peer.node.name}: {error}")
                self._shun(peer.node, peer.connection.endpoint.host)
                self._peers.remove(peer)
        raise UnreachableError(some_of(troubles) or "no broker answers")

    async def _keep_in_step(self) -> None:
        """A broker that is cut off from the quorum still answers, with what it knew before."""
        if any(peer.is_external for peer in self._peers):
            return  # the quorum may be hidden; discovery drops a broker once it is fenced
        for asked in self._peers[:3] if len(self._peers) > 1 else ():
            with contextlib.suppress(UnreachableError):
                in_step = (await read_quorum(asked.connection)).in_step
                self._peers = [peer for peer in self._peers if peer.node.id in in_step] or [asked]
                return

    def _shun(self, node: Node, host: str) -> None:
        self._failed_at[node.name, host] = asyncio.get_running_loop().time()
