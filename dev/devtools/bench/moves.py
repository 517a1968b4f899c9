"""A drain and a rebalance of four plain brokers. It needs neither the sandbox nor root."""

import asyncio
import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kafka import KafkaProducer
from kafka.protocol.admin import AlterPartitionReassignmentsRequest, CreateTopicsRequest, ElectLeadersRequest

from brokerconfig.engines.kafka.admin.surveying import read_moves, read_partitions
from devtools.apiserver import with_our_crds
from devtools.bench import loopback, placing
from devtools.bench.api import GROUP, Api, until
from devtools.bench.attached import CLUSTERS, attach, operator, until_applied
from devtools.bench.figures import Figure
from devtools.bench.loopback import LoopbackKafka
from devtools.commands import run

_TOPIC, _PARTITIONS, _MEGABYTES = "moved", 48, 12
_THROTTLE = 2 * 2**20
_ROUNDS = 3
_PATIENCE = 600
_CLUSTER = f"{CLUSTERS}/moves"
# Each of the 12 ordered pairs of brokers holds four partitions.
_EVEN = [(index % 4, (index + 1 + index // 4 % 3) % 4) for index in range(_PARTITIONS)]

_Placement = Sequence[tuple[int, ...]]


async def measure() -> AsyncIterator[Figure]:
    for figure in placing.measure():
        yield figure
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        directory = Path(name)
        (directory / "kubernetes").mkdir()
        with with_our_crds(directory / "kubernetes") as server, operator(server):
            async with (
                loopback.cluster(directory, "YmVuY2gtbW92ZXMtMDAwMQ", 4) as brokers,
                Api.connect(server.kubeconfig) as api,
            ):
                mover = _Mover(directory, brokers, api)
                await mover.fill()
                await attach(api, "moves", brokers[0].address)
                yield await _drains(mover)
                yield await _rebalance(mover)


async def _drains(mover: "_Mover") -> Figure:
    figure = Figure("A drain of 288 MiB at 2 MiB/s, against `kafka-reassign-partitions.sh`", "s", target=1.15)
    for _ in range(_ROUNDS):
        await mover.put(_EVEN)
        started = time.monotonic()
        await mover.edit({"spec": {"drain": [3], "balance": {"throttle": _THROTTLE}}})
        figure.ours.append(time.monotonic() - started)
        drained = await mover.placement()
        if any(3 in replicas for replicas in drained):
            raise RuntimeError("the drain has left replicas")
        await mover.edit({"spec": {"drain": None}})
        await mover.put(_EVEN)
        figure.floor.append(await mover.by_tool(drained))
    return figure


async def _rebalance(mover: "_Mover") -> Figure:
    """Each replica that moves leaves a log behind, which its broker keeps for a minute."""

    async def is_over() -> bool:
        removed.update(log for broker in mover.brokers for log in broker.data.glob("*-delete"))
        return bool((await mover.api.call("GET", _CLUSTER))["status"].get("rebalanced"))

    removed: set[Path] = set()
    await is_over()
    earlier, before = len(removed), _counts(await mover.placement())
    await mover.edit({"metadata": {"annotations": {f"{GROUP}/rebalance": "now"}}}, wait=False)
    await until("the rebalance", is_over, every=0.5, patience=_PATIENCE)
    await until_applied(mover.api, _CLUSTER)
    await is_over()
    least = (_counts(await mover.placement()) - before).total()
    work = "A rebalance onto a fourth broker, against the least for its result"
    return Figure(work, "replicas", target=1.1, ours=[len(removed) - earlier], floor=[least])


def _counts(placement: _Placement) -> Counter[int]:
    return Counter(broker for replicas in placement for broker in replicas)


@dataclass(frozen=True)
class _Mover:
    directory: Path
    brokers: Sequence[LoopbackKafka]
    api: Api

    async def fill(self) -> None:
        topics: list[object] = [(_TOPIC, -1, -1, list(enumerate(map(list, _EVEN))), [])]
        await self.brokers[0].connection.call(CreateTopicsRequest, topics=topics, timeout_ms=30_000)
        await asyncio.to_thread(self._produce)

    def _produce(self) -> None:
        producer, record = (
            KafkaProducer(bootstrap_servers=self.brokers[0].address, acks="all"),
            os.urandom(2**18),
        )
        for partition in range(_PARTITIONS):
            for sent in [producer.send(_TOPIC, record, partition=partition) for _ in range(4 * _MEGABYTES)]:
                sent.get(timeout=60)
        producer.close()

    async def placement(self) -> _Placement:
        return [partition.replicas for partition in await read_partitions(self.brokers[0].connection)]

    async def edit(self, patch: Mapping[str, object], wait: bool = True) -> None:
        await self.api.call("PATCH", _CLUSTER, dict(patch))
        if wait:
            await until_applied(self.api, _CLUSTER, _PATIENCE)

    async def put(self, placement: _Placement) -> None:
        """With no throttle. Both sides then start with each preferred leader leading."""
        connection = self.brokers[0].connection
        topics = [(_TOPIC, list(enumerate(placement)))]
        await connection.call(AlterPartitionReassignmentsRequest, timeout_ms=30_000, topics=topics)
        await self._until_placed(placement)
        await connection.call(ElectLeadersRequest, election_type=0, topic_partitions=None, timeout_ms=30_000)

    async def by_tool(self, placement: _Placement) -> float:
        """Until the replicas are in place. Lifting the throttle, by a second run, is not counted."""
        changed = ((index, new) for index, new in enumerate(placement) if new != _EVEN[index])
        partitions = [{"topic": _TOPIC, "partition": index, "replicas": new} for index, new in changed]
        file = self.directory / "moves.json"
        file.write_text(json.dumps({"version": 1, "partitions": partitions}))
        tool = "org.apache.kafka.tools.reassign.ReassignPartitionsCommand"
        flags = ("--bootstrap-server", self.brokers[0].address, "--reassignment-json-file", file)
        started = time.monotonic()
        await asyncio.to_thread(
            run, *loopback.java("256m", tool, *flags, "--execute", f"--throttle={_THROTTLE}")
        )
        await self._until_placed(placement)
        seconds = time.monotonic() - started
        await asyncio.to_thread(run, *loopback.java("256m", tool, *flags, "--verify"))
        return seconds

    async def _until_placed(self, placement: _Placement) -> None:
        async def is_placed() -> bool:
            return not await read_moves(self.brokers[0].connection) and await self.placement() == placement

        await until("the replicas to be in place", is_placed, every=0.1, patience=_PATIENCE)
