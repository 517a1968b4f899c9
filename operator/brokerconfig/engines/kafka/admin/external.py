"""The report and the health of an external cluster, which may be on ZooKeeper or show us only a part.

Nothing is restarted there, so neither the quorum nor the topics that we may not see matter.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from kafka.protocol.admin import DescribeConfigsRequest

from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.kafka import safety
from brokerconfig.engines.kafka.admin import describing, surveying
from brokerconfig.engines.kafka.admin.limits import LimitWatch
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.admin.wire import KafkaConnection, Reply
from brokerconfig.engines.kafka.config.traits import MIN_IN_SYNC
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import (
    BrokerHealth,
    Feature,
    Health,
    HealthState,
    Report,
    UnreachableError,
    UnsupportedError,
)
from brokerconfig.engines.targets import Target
from brokerconfig.wording import some_of

_MOST_TRIES = 3
_TOPICS_PER_CALL = 1000


async def read_report(watch: LimitWatch, peer: KafkaPeer, target: Target, catalog: Catalog) -> Report:
    cluster_id = (await surveying.read_metadata(peer.connection, ())).cluster_id

    async def read_keys(peer: KafkaPeer) -> Report:
        report = await describing.read_keys(peer, cluster_id, catalog)
        if not report.effective:
            raise UnsupportedError("the brokers do not tell their keys")
        return report

    async def read_levels(peer: KafkaPeer) -> Mapping[str, str]:
        return await describing.read_levels(peer, list(target.volatile_keys)) if target.volatile_keys else {}

    report, levels, refused = Report(cluster_id, None, {}, {}), dict[str, str](), {}
    try:
        report = await watch.read(peer, Feature.BROKER_KEYS, read_keys)
    except UnsupportedError as error:
        refused[Feature.BROKER_KEYS] = str(error)
    try:
        levels |= await watch.read(peer, Feature.LOG_LEVELS, read_levels)
    except UnsupportedError as error:
        refused[Feature.LOG_LEVELS] = str(error)
    limits = await watch.limits(peer, may_validate=not target.suspended)
    return replace(report, effective={**report.effective, **levels}, limits={**limits, **refused})


async def read_health(
    peers: Sequence[KafkaPeer], nodes: Sequence[Node], addressed: Collection[str]
) -> Health:
    """`addressed` names the brokers for which discovery has found an address."""
    problem = "no broker answers"
    for peer in peers[:_MOST_TRIES]:
        try:
            listed = {
                broker.node_id for broker in (await surveying.read_metadata(peer.connection, ())).brokers
            }
            short = await surveying.read_under_replicated(peer.connection)
            minimums = await _read_minimums(peer.connection, short)
        except UnreachableError as error:
            problem = str(error)
            continue
        members = {
            node.name: _judge(node, node.id in listed and node.name in addressed, short) for node in nodes
        }
        return Health(
            members,
            under_min_isr=safety.under_min_isr(short, minimums),
            partitions_under_min_isr=safety.refusing(short, minimums),
        )
    return Health(problem=problem)


def _judge(node: Node, is_registered: bool, short: Sequence[Partition]) -> BrokerHealth:
    if not is_registered:
        return BrokerHealth(HealthState.DOWN, "is not registered with its cluster")
    led = (partition for partition in short if partition.leader >= 0 and node.id in partition.replicas)
    if behind := [partition for partition in led if node.id not in partition.in_sync]:
        return BrokerHealth(HealthState.CATCHING_UP, f"is catching up on {some_of(behind)}")
    return BrokerHealth(HealthState.SERVING)


async def _read_minimums(connection: KafkaConnection, short: Sequence[Partition]) -> dict[str, int]:
    """A topic whose keys we may not read is left out."""
    names, found = sorted({partition.topic for partition in short}), dict[str, int]()
    for start in range(0, len(names), _TOPICS_PER_CALL):
        batch = names[start : start + _TOPICS_PER_CALL]
        resources = [(describing.TOPIC_RESOURCE, name, [MIN_IN_SYNC]) for name in batch]
        found |= await connection.poll(
            (MIN_IN_SYNC, start),
            _minimums,
            DescribeConfigsRequest,
            resources=resources,
            include_synonyms=False,
        )
    return found


def _minimums(reply: Reply) -> Mapping[str, int]:
    return {
        result.resource_name: int(entry.value)
        for result in reply.results
        for entry in result.configs
        if entry.name == MIN_IN_SYNC and entry.value
    }
