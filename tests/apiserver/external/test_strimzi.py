"""The real operator, attached to a real broker that looks like Strimzi's. Strimzi itself does not run."""

import contextlib

import pytest
from kafka.protocol.admin import DescribeClientQuotasRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from tests.apiserver.external.attached import HOME, TEAM, condition
from tests.apiserver.external.strimzi import StrimziApi, strimzi_broker
from tests.apiserver.queues.brokers import HOST
from tests.unit.cli.calling import call

SEGMENT, BACKOFF, RATE = "segment.ms", "log.cleaner.backoff.ms", "producer_byte_rate"
UNMANAGED = {"strimzi.io/managed": "false"}


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    with strimzi_broker(tmp_path_factory.mktemp("strimzi")) as found:
        yield found


@pytest.fixture(scope="module")
def strimzi_api(api_server):
    api = StrimziApi(api_server)
    yield api
    api.install(None)


@pytest.fixture
def strimzi(strimzi_api, operator):
    yield strimzi_api
    strimzi_api.clear()


async def clients_with_quotas(port):
    with contextlib.closing(KafkaConnection(Endpoint(HOST, port))) as connection:
        reply = await connection.call(DescribeClientQuotasRequest, components=[], strict=False)
    return {part.entity_name for entry in reply.entries for part in entry.entity}


async def test_no_topic_is_written_until_the_kafkatopics_can_be_read(
    attached, strimzi, ports, kafka, operator
):
    strimzi.install(None)
    external = {"bootstrap": [f"{HOST}:{ports[0]}"], "assumeUnmanaged": {"queues": ["vouched.*"]}}
    attached.attach(*external["bootstrap"])
    attached.edit(external=external)
    attached.policy("unknown")
    attached.policy("vouched.for")
    attached.until("Unsupported", saying="its KafkaTopics are unknown", condition="Limited")
    attached.until("Unsupported", "queuepolicy/unknown", "nothing is written: Strimzi runs this cluster")
    attached.until("Applied", "queuepolicy/vouched.for")

    strimzi.install("v1beta2")
    strimzi.kafka("another", cluster_id="another")
    strimzi.kafka(topicOperator={"watchedNamespace": "default"})
    forbidden = "the KafkaTopics of the namespace default cannot be listed; add that namespace"
    attached.until("Unsupported", saying=forbidden, condition="Limited")
    attached.until("Unsupported", "queuepolicy/unknown", forbidden)
    assert not await kafka.replicas("unknown")

    strimzi.topic("vouched.for", namespace=TEAM)
    strimzi.topic("unknown")  # in a namespace that the Topic Operator does not watch
    strimzi.kafka(topicOperator={"watchedNamespace": TEAM})
    attached.until("Applied", "queuepolicy/unknown")
    attached.until("Conflict", "queuepolicy/vouched.for", f"KafkaTopic {TEAM}/vouched.for")
    assert await kafka.replicas("unknown")
    assert [line for line in operator.log() if "/apis/kafka.strimzi.io" in str(line)] == []


async def test_a_topic_with_a_kafkatopic_is_left_alone_until_it_is_handed_over(
    attached, strimzi, ports, kafka
):
    strimzi.install("v1")
    strimzi.kafka(topicOperator={})
    strimzi.topic("renamed", topicName="s.Theirs", config={"flush.ms": 5000})
    strimzi.topic("s.paused", annotations={"strimzi.io/pause-reconciliation": "true"})
    strimzi.topic("s.released", annotations=UNMANAGED)
    strimzi.topic("s.elsewhere", cluster="another")
    topics = ["s.Theirs", "s.paused", "s.released", "s.elsewhere", "s.later"]
    for topic in topics:
        await kafka.create(topic)
    attached.attach(f"{HOST}:{ports[0]}")
    attached.policy("all", match="s.*", config={SEGMENT: 70_000})
    said = "applied to 3 queues; skips 2 that another operator manages: s.Theirs, s.paused"
    assert attached.until("Applied", "queuepolicy/all", said)["skippedQueues"] == 2
    assert [bool(await kafka.keys(topic)) for topic in topics] == [False, False, True, True, True]

    listed = attached.kubectl(
        "get", "kafkatopics.v1.kafka.strimzi.io", "--field-selector=metadata.name=renamed", "--output=yaml"
    )
    imported = call("import", "--engine=kafka", f"--name={attached.name}", "-", input=listed.stdout).stdout
    attached.kubectl("apply", "--filename=-", input=imported)
    attached.kubectl("label", "queuepolicy/renamed", f"test={attached.name}")
    status = attached.until(
        "Conflict", "queuepolicy/renamed", f"KafkaTopic {HOME}/renamed", condition="Stalled"
    )
    assert 'strimzi.io/managed="false"' in condition(status, "Stalled")["message"]
    assert ("owner" not in status, await kafka.keys("s.Theirs")) == (True, {})

    strimzi.topic("renamed", annotations=UNMANAGED, topicName="s.Theirs")
    attached.until("Applied", "queuepolicy/renamed")
    assert await kafka.keys("s.Theirs") == {"flush.ms": "5000", SEGMENT: "70000"}


async def test_a_kafkatopic_that_no_sweep_has_seen_stops_a_deletion_and_a_fallback(
    attached, strimzi, ports, kafka
):
    strimzi.install("v1")
    strimzi.kafka(topicOperator={})
    for topic in ("f.kept", "f.witness"):
        await kafka.create(topic)
    attached.attach(f"{HOST}:{ports[0]}", drift={"interval": "1h"})
    attached.policy("doomed", deletionPolicy="Delete")
    attached.policy("fallback", match="f.*", config={SEGMENT: 70_000})
    attached.until("Applied", "queuepolicy/fallback", "2 queues")
    attached.until("Applied", "queuepolicy/doomed")
    assert attached.get("queuepolicy/doomed")["metadata"]["finalizers"]

    strimzi.topic("doomed")
    attached.kubectl("delete", "queuepolicy/doomed", "--timeout=60s")
    assert await kafka.replicas("doomed")

    strimzi.topic("f.kept")
    attached.policy("fallback", match="f.*", config={"flush.ms": 5000})
    attached.until("Applied", "queuepolicy/fallback", "skips 1")
    assert await kafka.keys("f.witness") == {"flush.ms": "5000"}
    assert await kafka.keys("f.kept") == {SEGMENT: "70000"}


async def test_broker_keys_are_neither_set_nor_removed_and_log_levels_work(attached, strimzi, ports, kafka):
    strimzi.install("v1")
    external = {"bootstrap": [f"{HOST}:{ports[0]}"], "assumeUnmanaged": {"brokers": True}}
    attached.attach(*external["bootstrap"])
    attached.edit(external=external)
    attached.override("early", {"brokers": [0]}, {BACKOFF: 20_000})
    attached.until("Applied", "brokeroverride/early")

    strimzi.kafka()
    attached.until(
        "Unsupported", saying=f"spec.kafka.config of the Kafka resource {HOME}/shop", condition="Limited"
    )
    attached.until("Applied", "brokeroverride/early")
    attached.kubectl("delete", "brokeroverride/early")
    attached.edit(external={"bootstrap": external["bootstrap"]})
    attached.until("Applied")
    said = attached.override("late", {"all": True}, {"compression.type": "zstd"}).stderr
    assert "Strimzi undoes them" in said and "live:" not in said
    attached.override("loud", {"all": True}, {"log4j.logger.kafka.server.KafkaApis": "DEBUG"})
    attached.until(
        "Unsupported", "brokeroverride/late", "compression.type on broker 0 cannot be set", "Stalled"
    )
    attached.until("Applied", "brokeroverride/loud")
    attached.until("Applied")
    stored = await kafka.default_keys() | await kafka.broker_keys(0)
    assert (stored.get(BACKOFF), stored.get("compression.type")) == ("20000", None)


async def test_only_the_quotas_that_strimzi_would_keep_are_written(attached, strimzi, ports):
    ignoring = {"env": [{"name": "STRIMZI_IGNORED_USERS_PATTERN", "value": "ours-.*"}]}
    strimzi.install("v1")
    strimzi.kafka(userOperator={}, template={"userOperatorContainer": ignoring})
    attached.attach(f"{HOST}:{ports[0]}")
    clients = {
        "default": {"defaultUser": True},
        "named": {"user": "not-ours-1"},
        "ignored": {"user": "ours-1"},
        "id": {"clientId": "etl"},
    }
    for name, client in clients.items():
        attached.override(name, {"client": client}, {RATE: 1024})
    attached.override("ip", {"client": {"ip": "192.0.2.7"}}, {"connection_creation_rate": 5})
    attached.until("Unsupported", "brokeroverride/default", "spec.kafka.quotas")
    attached.until("Unsupported", "brokeroverride/named", "KafkaUser")
    for name in ("ignored", "id", "ip"):
        attached.until("Applied", f"brokeroverride/{name}")
    attached.until("Applied")
    assert await clients_with_quotas(ports[0]) == {"ours-1", "etl", "192.0.2.7"}

    strimzi.kafka()
    attached.until("Applied", "brokeroverride/named")
    assert await clients_with_quotas(ports[0]) == {"not-ours-1", "ours-1", "etl", "192.0.2.7"}


async def test_brokers_that_tell_no_key_are_known_by_their_cluster_id(attached, strimzi, ports, kafka):
    strimzi.install("v1")
    strimzi.kafka(topicOperator={})
    strimzi.topic("hidden.theirs")
    async with kafka.hiding_broker_keys():
        assert await kafka.started_with(0) == {}
        attached.attach(f"{HOST}:{ports[0]}")
        for topic in ("hidden.theirs", "hidden.ours"):
            attached.policy(topic)
        attached.until("Conflict", "queuepolicy/hidden.theirs", "KafkaTopic")
        attached.until("Applied", "queuepolicy/hidden.ours")
        assert not await kafka.replicas("hidden.theirs")
