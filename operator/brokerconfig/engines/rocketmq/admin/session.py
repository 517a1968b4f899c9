"""RocketMQ's side of `Admin`."""

import asyncio
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.closing import ReplicaGroups
from brokerconfig.engines.discards import Loss, Transitions
from brokerconfig.engines.discovery import Discovery, Seeds
from brokerconfig.engines.interface import Admin
from brokerconfig.engines.live import ConfigChange, Refusal
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import (
    Feature,
    Health,
    Report,
    UnreachableError,
    Unreached,
    answer_or_reason,
)
from brokerconfig.engines.rocketmq import safety
from brokerconfig.engines.rocketmq.addresses import CLIENT_ADDRESS
from brokerconfig.engines.rocketmq.admin import altering, describing, discovering, external, losses, probing
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.peers import Connect, RocketMQPeer, RocketMQPeers
from brokerconfig.engines.rocketmq.admin.replica_groups import ReplicaGroupReader
from brokerconfig.engines.rocketmq.admin.surveying import Survey
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.rocketmq.bootstrapping import CLUSTER_NAME
from brokerconfig.engines.rocketmq.flavours import Flavour
from brokerconfig.engines.rocketmq.safety import RocketMQClusterState
from brokerconfig.engines.targets import Target


class RocketMQAdmin(Admin):
    def __init__(self, flavour: Flavour, connect: Connect = RocketMQConnection) -> None:
        self._flavour = flavour
        self._connect = connect
        self._connections = RocketMQPeers(flavour, connect)
        self._stopwatches = safety.Stopwatches()
        self._replica_groups = ReplicaGroupReader(flavour)
        self._peers: dict[str, RocketMQPeer] = {}
        self._silences: dict[str, str] = {}
        self._refusing: set[str] = set()
        """The brokers that have refused an update. Only these are asked whether they take any."""
        self._surveyed: tuple[Sequence[Node], RocketMQClusterState] = (), RocketMQClusterState()

    async def discover(self, seeds: Seeds) -> Discovery:
        return await discovering.discover(self._connect, seeds)

    async def read(
        self, targets: Sequence[Target], catalog: Catalog, cluster_id: str | None
    ) -> Mapping[str, Report | str]:
        async def describe(peer: RocketMQPeer | str) -> Report | str:
            if isinstance(peer, str):
                return peer
            if peer.target.is_external:
                return await answer_or_reason(self._read_external(peer, catalog))
            return await answer_or_reason(describing.read_report(self._flavour, peer, catalog))

        greeted = await self._connections.greet(targets, catalog, cluster_id)
        answers = dict(zip(greeted, await asyncio.gather(*map(describe, greeted.values())), strict=True))
        self._silences = {name: answer for name, answer in answers.items() if isinstance(answer, str)}
        self._peers = {
            name: peer
            for name, peer in greeted.items()
            if isinstance(peer, RocketMQPeer) and name not in self._silences
        }
        return answers

    async def _read_external(self, peer: RocketMQPeer, catalog: Catalog) -> Report:
        report = await external.read_report(self._flavour, peer, catalog)
        if peer.node.name not in self._refusing or peer.target.suspended:
            return report
        if denial := await external.update_denial(peer):
            return replace(report, limits={**report.limits, Feature.BROKER_KEYS: denial})
        self._refusing.discard(peer.node.name)
        return report

    async def health(self, nodes: Sequence[Node], uncached: bool) -> Health:
        if any(peer.target.is_external for peer in self._peers.values()):
            return external.judge(nodes, self._peers)
        try:
            state = await Survey(self._flavour, self._peers, nodes, uncached).take()
        except UnreachableError as error:
            return Health(problem=f"the controller cannot say who is in sync: {error}")
        state = replace(state, silences={**self._silences, **state.silences})
        self._surveyed = nodes, self._stopwatches.read(state, asyncio.get_running_loop().time())
        return safety.judge(*self._surveyed)

    async def alter(self, config_changes: Sequence[ConfigChange], nodes: Sequence[Node]) -> Sequence[Refusal]:
        refusals = []
        for name in dict.fromkeys(config_change.scope for config_change in config_changes):
            own = [config_change for config_change in config_changes if config_change.scope == name]
            try:
                refusals += await altering.alter(self._flavour, self._peers[name], own)
            except UnreachableError as error:
                raise UnreachableError(f"{name}: {error}") from None
        self._refusing.update(refusal.config_change.scope for refusal in refusals)
        return refusals

    async def probe(self, node: Node, keys: Sequence[str]) -> str:
        if node.name not in self._peers:
            return self._silences.get(node.name, "it does not answer")
        return await probing.probe(self._flavour, self._connect, self._peers[node.name], self._peers, keys)

    async def check_followers(self, node: Node, restarted_for: Sequence[str]) -> Unreached | None:
        if CLIENT_ADDRESS not in restarted_for or node.name not in self._peers:
            return None
        return await probing.check_own_name(self._peers[node.name])

    async def losses(self, transitions: Transitions, catalog: Catalog) -> Sequence[Loss]:
        return await losses.of_brokers(self._flavour, catalog, self._peers, transitions)

    async def replica_groups(self, closed: Collection[str], uncached: bool) -> ReplicaGroups:
        return await self._replica_groups.read(self._peers.values(), closed, uncached)

    async def hand_over(self, node: Node) -> None:
        nodes, state = self._surveyed
        successor = safety.successor(node, nodes, state)
        if state.leader is None or successor is None:
            raise UnreachableError("the controller knows of no slave that is in sync")
        master = self._peers[node.name]
        await self._peers[state.leader].connection.ask(
            RequestCode.ELECT_MASTER,
            clusterName=master.values.get(CLUSTER_NAME),
            brokerName=master.broker_name,
            brokerId=successor,
            designateElect=True,
            invokeTime=int(time.time() * 1000),
        )

    def stranded(self, leaving: Sequence[Node]) -> Mapping[str, str]:
        return safety.stranded(leaving, *self._surveyed)

    async def close(self) -> None:
        self._connections.close()
