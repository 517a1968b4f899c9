import asyncio

from kafka.protocol.consumer import ListOffsetsRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.queues.moving import OUR_RATE
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.kube.resources import SECRETS
from devtools.commands import run
from tests.apiserver.queues.brokers import HOST, RACKS, Outsider, java
from tests.apiserver.queues.scene import LEDGER, Scene, condition

LEADER_RATE, FOLLOWER_RATE = "leader.replication.throttled.rate", "follower.replication.throttled.rate"


async def produce(port: int, topic: str, records: int, size: int) -> None:
    """Kafka's own producer, with acks=all and no retry."""
    settings = (f"bootstrap.servers={HOST}:{port}", "acks=all", "retries=0", "enable.idempotence=false")
    flags = (f"--topic={topic}", f"--num-records={records}", f"--record-size={size}", "--throughput=-1")
    tool = "org.apache.kafka.tools.ProducerPerformance"
    await asyncio.to_thread(run, *java(), tool, *flags, "--producer-props", *settings)


async def end_offset(port: int, topic: str) -> int:
    connection = KafkaConnection(Endpoint(HOST, port))
    try:
        partition = ListOffsetsRequest.ListOffsetsTopic.ListOffsetsPartition(partition_index=0, timestamp=-1)
        reply = await connection.call(ListOffsetsRequest, replica_id=-1, topics=[(topic, [partition])])
    finally:
        connection.close()
    return reply.topics[0].partitions[0].offset


async def no_throttle_is_left(kafka: Outsider) -> None:
    async with asyncio.timeout(10):
        while any([await kafka.broker_keys(id) for id in range(3)]):
            pass


async def test_replicas_are_added_and_removed_across_racks(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("spread")
    await kafka.create(topic, on=[[0], [1], [2]])
    await scene.declare("spread")
    for count in (2, 3, 2):
        await scene.edit("spread", replicas=count)
        assert (await scene.reaches("spread"))["status"]["replicas"] == count
        placed = await kafka.replicas(topic, 0)
        assert [replicas[0] for replicas in placed] == [0, 1, 2]
        assert all(
            len(replicas) == count and {RACKS[id] for id in replicas} == {"a", "b"} for replicas in placed
        )
        assert await kafka.keys(topic) == {}
        await no_throttle_is_left(kafka)


async def test_a_slow_move_takes_writes_respects_a_set_rate_and_is_cleared_up_after_a_crash(
    scene: Scene, kafka: Outsider, ports: list[int]
) -> None:
    topic = scene.topic("slow")
    await kafka.create(topic, {"min.insync.replicas": "2"})
    await produce(ports[0], topic, records=300, size=100_000)
    await kafka.set_on_broker(0, LEADER_RATE, "1000")
    try:
        await scene.declare("slow", replicas=3)
        await scene.reaches("slow", "Applying")
        while len((await kafka.replicas(topic))[0]) < 3:
            await scene.step()
        assert await kafka.broker_keys(0) == {LEADER_RATE: "1000", FOLLOWER_RATE: OUR_RATE}
        assert await kafka.broker_keys(1) == {LEADER_RATE: OUR_RATE, FOLLOWER_RATE: OUR_RATE}

        await produce(ports[0], topic, records=10, size=10)
        assert await end_offset(ports[0], topic) == 310
        await scene.sweep()
        moving = await scene.reaches("slow", "Applying")
        assert condition(moving, "Reconciling")["message"] == "copying: 0 of 1 partition at 3 replicas"

        await scene.restart()
        await kafka.set_on_broker(0, LEADER_RATE, "1000000000")
        await scene.reaches("slow")
        assert await kafka.keys(topic) == {"min.insync.replicas": "2"}
        assert await end_offset(ports[0], topic) == 310
        assert (await kafka.broker_keys(0))[LEADER_RATE] == "1000000000"
    finally:
        await kafka.set_on_broker(0, LEADER_RATE, None)
    await no_throttle_is_left(kafka)


async def test_a_lowered_min_isr_comes_back_though_the_ledger_is_lost_in_mid_move(
    scene: Scene, kafka: Outsider
) -> None:
    topic = scene.topic("forgotten")
    await kafka.create(topic, {"min.insync.replicas": "2"})
    await scene.declare("forgotten", replicas=3)
    async with asyncio.timeout(60):
        while (await kafka.keys(topic))["min.insync.replicas"] != "1":
            await scene.step()

    await scene.delete(LEDGER, kind=SECRETS)
    await scene.restart()

    await scene.reaches("forgotten")
    kept = await kafka.keys(topic)
    assert (kept["min.insync.replicas"], kept.get("segment.jitter.ms")) == ("2", None)
    await no_throttle_is_left(kafka)


async def test_a_throttle_of_ours_that_no_ledger_remembers_is_lifted(scene: Scene, kafka: Outsider) -> None:
    await kafka.set_on_broker(1, LEADER_RATE, OUR_RATE)
    await scene.declare("any")
    await scene.sweep()
    await no_throttle_is_left(kafka)
