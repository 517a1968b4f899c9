"""The real operator, attached to Kafka 3.9 in KRaft and on ZooKeeper."""

import pytest

from devtools.waiting import wait_for
from tests.apiserver.external.kafka_contract import BACKOFF, KafkaContract, attach, stored
from tests.apiserver.external.plain_kafka import FIRST


@pytest.fixture(params=["kafka_3_9", "kafka_3_9_on_zookeeper"])
def cluster(request):
    return request.getfixturevalue(request.param)


class TestKafka39(KafkaContract):
    pass


def test_a_broker_that_joins_gets_its_keys_and_topics_go_through_the_controller(
    attached, kafka_3_9_on_zookeeper
):
    """The new broker sorts first, and answers NOT_CONTROLLER to all that a policy needs."""
    cluster, topic, override = (
        kafka_3_9_on_zookeeper,
        f"{attached.name}.pay",
        f"brokeroverride/{attached.name}",
    )
    attach(attached, cluster, config={BACKOFF: 15_000})
    attached.override(attached.name, {"brokers": [0]}, {"min.insync.replicas": 2})
    attached.until("TargetNotFound", override)
    assert stored(cluster) == [{}]

    cluster.start(0, config={BACKOFF: 9000})
    attached.until("Applied", override)
    wait_for("the cluster's key", lambda: cluster.broker_keys(0, layer=None)[BACKOFF] == "15000")
    assert [cluster.broker_keys(id, layer=None)["min.insync.replicas"] for id in (0, FIRST)] == ["2", "1"]
    attached.kubectl("delete", override)

    config = {"message.downconversion.enable": False}
    for count in (1, 2):
        attached.policy(topic, partitions=count, replicas=count, config=config)
        attached.until("Applied", f"queuepolicy/{topic}")
    assert cluster.replicas(topic) == [[0, FIRST]] * 2
    assert cluster.keys(topic) == {"message.downconversion.enable": "false"}
    attached.edit(config=None)
    wait_for("the keys and the throttle to go", lambda: stored(cluster) == [{}, {}])

    cluster.set(topic, "min.insync.replicas", "2")
    cluster.stop(0)
    short = attached.until("UnderMinIsr")["underMinIsr"]
    assert short == {"count": 2, "partitions": [f"{topic}-0", f"{topic}-1"]}

    attached.kubectl("delete", f"queuepolicy/{topic}")
    cluster.delete(topic)
