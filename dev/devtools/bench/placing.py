"""Planning moves for 100 brokers and 100,000 partitions. The layout is made up: no such cluster runs."""

import gc
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from kafka.protocol.metadata import MetadataResponse

from brokerconfig.engines.layouts import Layout, Placement, Space
from brokerconfig.operations.moves.requests import Requests
from brokerconfig.operations.moves.work import plan_work
from devtools.bench.figures import Figure

T = TypeVar("T")

_BROKERS, _NEW, _RACKS = 100, 10, 3
_TOPICS, _PARTITIONS = 5000, 20
_ROUNDS = 3


def measure() -> Iterator[Figure]:
    layout = _layout()
    decode = partial(MetadataResponse.decode, _metadata(layout), version=MetadataResponse.max_version)
    floor = [_timed(decode)[0] for _ in range(_ROUNDS)]
    leaving = Requests({str(id): id for id in range(_NEW)}, {}, rebalance=False)
    for name, requests in (
        (f"a drain of {_NEW}", leaving),
        ("a rebalance", Requests({}, {}, rebalance=True)),
    ):
        rounds = [_timed(partial(plan_work, layout, requests)) for _ in range(_ROUNDS)]
        work = f"Planning {name}, among 100 brokers and 100,000 partitions"
        yield Figure(work, "s", target=5, ours=[seconds for seconds, _ in rounds], floor=floor)
    (moves,) = rounds[0][1].moves.values()
    gained = Counter(broker for move in moves for broker in move.target)
    gained.subtract(broker for move in moves for broker in move.partition.replicas)
    copied = sum(len(move.added) for move in moves)
    work = "That rebalance, against the least for its result"
    yield Figure(work, "replicas", target=1.1, ours=[copied], floor=[(+gained).total()])


def _layout() -> Layout:
    """The last brokers are empty. The topics' sizes are log-normal, around 150 MB a partition."""
    chance, partitions = random.Random(0), []
    racks = [range(rack, _BROKERS - _NEW, _RACKS) for rack in range(_RACKS)]
    for topic in range(_TOPICS):
        size = chance.lognormvariate(18.8, 1.5)
        for index in range(_PARTITIONS):
            replicas = tuple(chance.choice(rack) for rack in chance.sample(racks, _RACKS))
            own = int(size * chance.uniform(0.8, 1.2))
            partitions.append(Placement(f"topic-{topic}", index, replicas, own, leader=replicas[0]))
    return Layout({id: Space(f"rack-{id % _RACKS}", room=2**42) for id in range(_BROKERS)}, partitions)


def _metadata(layout: Layout) -> bytes:
    topic = MetadataResponse.MetadataResponseTopic
    topics: dict[str, list[object]] = {}
    for each in layout.partitions:
        nodes = {"replica_nodes": each.replicas, "isr_nodes": each.replicas, "offline_replicas": []}
        partition = topic.MetadataResponsePartition(
            error_code=0, partition_index=each.partition, leader_id=each.leader, **nodes
        )
        topics.setdefault(each.queue, []).append(partition)
    reply = MetadataResponse(
        version=MetadataResponse.max_version,
        brokers=[(id, f"broker-{id}", 9092, space.rack) for id, space in layout.brokers.items()],
        topics=[topic(error_code=0, name=name, partitions=partitions) for name, partitions in topics.items()],
    )
    return bytes(reply.encode())


def _timed(work: Callable[[], T]) -> tuple[float, T]:
    gc.collect()
    started = time.process_time()
    result = work()
    return time.process_time() - started, result
