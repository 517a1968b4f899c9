"""Three external brokers that come, go and move, on 4.3 and on 3.9 in both modes. It needs no sandbox."""

# ruff: noqa: F811

import pytest

from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.conftest import api_server, attached  # noqa: F401
from tests.apiserver.external.attached import HOME, TEAM, condition
from tests.apiserver.external.kafka_contract import BACKOFF, KafkaContract, attach, stored
from tests.apiserver.external.plain_kafka import FIRST, plain_kafka
from tests.apiserver.external.service import Service
from tests.apiserver.operator_process import operator_process

LEADER_RATE, FOLLOWER_RATE = "leader.replication.throttled.rate", "follower.replication.throttled.rate"
LEADERS = "leader.replication.throttled.replicas"
MODES = {"4.3": ("4.3", False), "3.9": ("3.9", False), "3.9-zookeeper": ("3.9", True)}


@pytest.fixture(scope="module")
def external_operator(api_server):
    values = {"watchNamespaces": [HOME, TEAM], "externalHosts": ["127.0.0.0/8"]}
    with operator_process(api_server, values=values) as replica:
        yield replica


@pytest.fixture(scope="module", params=MODES)
def cluster(request, tmp_path_factory):
    with plain_kafka(tmp_path_factory.mktemp("kafka"), *MODES[request.param], ids=(0, 1, 2)) as found:
        yield found


class TestOnThreeBrokers(KafkaContract):
    pass


def states(attached):
    return {broker["name"]: broker["state"] for broker in attached.get()["status"].get("brokers", ())}


def test_a_broker_goes_and_comes_back_at_another_address(attached, cluster):
    topic, override, before = f"{attached.name}.pay", f"brokeroverride/{attached.name}", stored(cluster)
    attach(attached, cluster)
    attached.policy(
        topic, partitions=3, replicas=3, config={"min.insync.replicas": 3}, deletionPolicy="Delete"
    )
    attached.until("Applied", f"queuepolicy/{topic}")

    cluster.stop(0)
    attached.until("UnderMinIsr", saying=f"{topic}-0")
    # That status may be from its controlled shutdown, during which it still answered.
    wait_for("broker 0", lambda: states(attached) == {"0": "Unreachable", "1": "Applied", "2": "Applied"})
    attached.override(attached.name, {"brokers": [0, 2]}, {BACKOFF: 20_000})
    attached.until("BrokerUnreachable", override, "broker 0 is not registered")
    wait_for("the broker that is up", lambda: cluster.broker_keys(2).get(BACKOFF) == "20000")

    cluster.start(0, host="127.0.0.200")
    attached.until("Applied", override)
    assert cluster.broker_keys(0)[BACKOFF] == "20000"
    assert condition(attached.until("Applied"), "Ready")["status"] == "True"

    attached.kubectl("delete", override, f"queuepolicy/{topic}")
    assert not cluster.replicas(topic)
    wait_for("the keys to go", lambda: stored(cluster) == before)


def test_a_new_broker_gets_what_is_declared_and_is_forgotten_once_it_has_left(attached, cluster):
    override, before = f"brokeroverride/{attached.name}", stored(cluster)
    attach(attached, cluster, config={"compression.type": "lz4", "log4j.logger.root": "WARN"})
    attached.override(attached.name, {"brokers": [7]}, {BACKOFF: 20_000})
    attached.until("TargetNotFound", override)
    attached.until("Applied")

    cluster.start(7)
    attached.until("Applied", override)
    wait_for("the log level", lambda: cluster.level("root", 7) == "WARN")
    running = cluster.broker_keys(7, layer=None)
    assert (running["compression.type"], running[BACKOFF]) == ("lz4", "20000")

    cluster.stop(7)
    attached.until("TargetNotFound", override)
    assert list(states(attached)) == ["0", "1", "2"]
    attached.edit(config=None)
    wait_for("the keys to go", lambda: stored(cluster) == before)


def test_a_value_that_works_passes_its_trial(attached, cluster):
    before = stored(cluster)
    attach(attached, cluster, config={"message.max.bytes": "512Ki"})
    attached.until("Applied")
    assert {cluster.broker_keys(id, layer=None)["message.max.bytes"] for id in cluster.ports} == {"524288"}
    attached.edit(config=None)
    wait_for("the key to go", lambda: stored(cluster) == before)


def test_a_move_leaves_the_throttles_of_others_as_they_are_though_the_ledger_is_lost(attached, cluster):
    topic, before = f"{attached.name}.pay", stored(cluster)
    cluster.create(topic)
    for _ in range(4):
        messages.produce(cluster.bootstrap, topic, 10_000)
    cluster.set_on_broker(FIRST, LEADER_RATE, "1000")
    attach(attached, cluster)
    attached.policy(topic, replicas=3)
    wait_for("the move to begin", lambda: cluster.replicas(topic) == [[0, 1, 2]])
    assert cluster.broker_keys() == {LEADER_RATE: "1000", FOLLOWER_RATE: str(50 * 2**20)}

    cluster.set(topic, LEADERS, f"0:{FIRST},5:{FIRST}")
    cluster.set_on_broker(2, FOLLOWER_RATE, "900000000")
    attached.policy(topic, replicas=3, config={"flush.ms": 60_000})
    wait_for("a pass in mid-move", lambda: "flush.ms" in cluster.keys(topic))
    attached.until("Applying", f"queuepolicy/{topic}", "copying")
    assert set(cluster.keys(topic)[LEADERS].split(",")) == {f"0:{FIRST}", f"5:{FIRST}"}

    attached.kubectl("delete", "secret", f"{attached.name}-state-queues")
    cluster.set_on_broker(FIRST, LEADER_RATE, "1000000000")
    attached.until("Applied", f"queuepolicy/{topic}")
    theirs = [{}, {LEADER_RATE: "1000000000"}, {FOLLOWER_RATE: "900000000"}]
    wait_for("our rates to go", lambda: [cluster.broker_keys(id) for id in range(3)] == theirs)
    assert cluster.keys(topic)[LEADERS] == f"5:{FIRST}"

    cluster.set_on_broker(FIRST, LEADER_RATE, None)
    cluster.set_on_broker(2, FOLLOWER_RATE, None)
    assert stored(cluster) == before


@pytest.mark.parametrize("operation", ["Alter", "AlterConfigs"])
def test_a_replica_change_that_is_forbidden_leaves_its_topic_untouched(attached, cluster, operation):
    topic = f"{attached.name}.pay"
    cluster.create(topic, {"min.insync.replicas": "2"})
    with Service(cluster) as service:
        cluster.deny(service.source, operation)
        attached.attach(service.address, version=cluster.version)
        attached.policy(topic, partitions=2, replicas=3)
        attached.until("Unsupported", f"queuepolicy/{topic}", f"{operation} on the cluster")
        wait_for("the topic to grow", lambda: len(cluster.replicas(topic)) == 2)
        assert cluster.keys(topic) == {"min.insync.replicas": "2"}
        assert {len(replicas) for replicas in cluster.replicas(topic)} == {1}


def test_a_brokers_retention_is_held_only_if_it_would_delete_what_is_needed(attached, cluster):
    topic, before = f"{attached.name}.old", stored(cluster)
    cluster.create(topic, on=[[0, 1, 2]])
    messages.produce(cluster.bootstrap, topic, 10, days_old=4)
    messages.produce(cluster.bootstrap, topic, 90)
    messages.commit(cluster.bootstrap, topic, attached.name, 3)
    attach(attached, cluster, config={"log.retention.ms": "6d"})
    attached.until("Applied")

    attached.edit(config={"log.retention.ms": "3d"})
    discard = attached.until("WouldDiscard")["discard"]
    assert (discard["messages"], discard["unread"], discard["queues"]) == (10, 7, [topic])
    assert {cluster.broker_keys(id, layer=None)["log.retention.ms"] for id in cluster.ports} == {"518400000"}
    attached.edit(config=None)
    wait_for("the key to go", lambda: stored(cluster) == before)
