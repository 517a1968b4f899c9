"""One real broker with a remote tier, in which a topic's oldest messages are all that is left of them."""

import asyncio
import contextlib

import pytest
from kafka.protocol.admin import CreateTopicsRequest

from brokerconfig.catalog.values import to_text
from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.queues.rules import KafkaTopicRules
from brokerconfig.kube.resources import QUEUE_POLICIES
from devtools.driving import messages
from devtools.toolchain import kafka_test_storage_libs
from devtools.waiting import wait_for
from tests.apiserver.queues.brokers import HOST, RELEASE, VERSION, running_brokers

DAY = 86_400_000
INVALID_CONFIG = 40
TIERING = """
min.insync.replicas=1
offsets.topic.replication.factor=1
remote.log.storage.system.enable=true
remote.log.storage.manager.class.name=org.apache.kafka.server.log.remote.storage.LocalTieredStorage
remote.log.metadata.manager.listener.name=PLAINTEXT
remote.log.manager.task.interval.ms=500
rlmm.config.remote.log.metadata.topic.replication.factor=1
rlmm.config.remote.log.metadata.topic.min.isr=1
rlmm.config.remote.log.metadata.topic.num.partitions=1
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("tiered")


@pytest.fixture(scope="module")
def ports(data):
    jars = list(kafka_test_storage_libs(RELEASE).glob("*-test.jar"))
    config = f"{TIERING}rsm.config.dir={data / 'remote'}\n"
    with running_brokers(data, racks=["a"], config=config, jars=jars) as found:
        yield found


@pytest.mark.parametrize(
    "config",
    [
        {"remote.storage.enable": True, "local.retention.ms": 10 * DAY},
        {"remote.storage.enable": True, "local.retention.ms": 10 * DAY, "retention.ms": 30 * DAY},
        {"remote.storage.enable": True, "local.retention.ms": DAY, "remote.log.copy.disable": True},
        {"remote.storage.enable": True, "local.retention.ms": DAY},
        {"local.retention.ms": 10 * DAY},
    ],
)
async def test_a_preview_foresees_what_kafka_refuses_for_an_inherited_key(ports, config):
    rules, texts = KafkaTopicRules(), [(key, to_text(value)) for key, value in config.items()]
    with contextlib.closing(KafkaConnection(Endpoint(HOST, ports[0]))) as connection:
        topics = [("tried", 1, 1, [], texts)]
        reply = await connection.call(CreateTopicsRequest, topics=topics, timeout_ms=8000, validate_only=True)
    foreseen = rules.refusal(rules.catalog(VERSION), config, rules.inherited(VERSION, {}))

    assert reply.topics[0].error_code == (INVALID_CONFIG if foreseen else 0)


async def test_switching_the_remote_tier_off_is_held_until_its_token(scene, ports, data):
    topic = scene.topic("history")

    async def call(action, *arguments):
        return await asyncio.to_thread(action, f"{HOST}:{ports[0]}", topic, *arguments)

    scene.hide_broker_keys()
    tiered = {"remote.storage.enable": True, "local.retention.ms": "1d"}
    await scene.declare("history", retention={"maxAge": "365d"}, config=tiered)
    await scene.reaches("history")
    await call(messages.produce, 100, 10)
    await call(messages.produce, 900)
    first_segment = data / "data-0" / f"{topic}-0" / f"{0:020}.log"
    await asyncio.to_thread(wait_for, "the old segment to leave the disk", lambda: not first_segment.exists())

    await call(messages.commit, "billing", 40)
    await scene.edit("history", config={"remote.storage.enable": False, "remote.log.delete.on.disable": True})
    discard = (await scene.reaches("history", "WouldDiscard"))["status"]["discard"]
    assert (discard["messages"], discard["unread"]) == (100, 60)
    assert await call(messages.readable) == 1000

    await scene.approve(discard["token"], "history", QUEUE_POLICIES)
    await scene.reaches("history")
    async with asyncio.timeout(60):
        while await call(messages.readable) != 900:
            pass
