"""What holds on every external Kafka. A module inherits these, and gives them its `cluster`."""

import contextlib
import socket

from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.external.attached import condition
from tests.apiserver.external.plain_kafka import FIRST, HOST, OF_CLUSTER

MONTH = "2592000000"
BACKOFF = "log.cleaner.backoff.ms"


def attach(attached, cluster, **spec):
    return attached.attach(cluster.bootstrap, version=cluster.version, **spec)


def stored(cluster):
    """All that is set on the brokers at run time."""
    return [cluster.broker_keys(id) | cluster.broker_keys(id, OF_CLUSTER) for id in sorted(cluster.ports)]


class KafkaContract:
    def test_live_keys_log_levels_and_quotas_are_set_and_taken_away(self, attached, cluster):
        before, level = stored(cluster), cluster.level("kafka.server.ReplicaManager")
        attach(attached, cluster, config={"compression.type": "zstd", "num.io.threads": 20})
        loud = {BACKOFF: 20_000, "log4j.logger.kafka.server.ReplicaManager": "WARN"}
        attached.override(attached.name, {"brokers": [FIRST]}, loud)
        attached.override(f"{attached.name}-q", {"client": {"user": "pay"}}, {"producer_byte_rate": "1Mi"})
        attached.until("Applied", f"brokeroverride/{attached.name}")
        attached.until("Applied", f"brokeroverride/{attached.name}-q")
        status = attached.until("Applied")
        assert condition(status, "Limited")["status"] == "False"
        assert (status["quorum"]["leader"], status["underMinIsr"]["count"]) == (str(FIRST), 0)
        for id in cluster.ports:
            running = cluster.broker_keys(id, layer=None)
            assert (running["compression.type"], running["num.io.threads"]) == ("zstd", "20")
        assert cluster.broker_keys()[BACKOFF] == "20000"
        assert cluster.level("kafka.server.ReplicaManager") == "WARN"
        assert cluster.quotas() == {"pay": {"producer_byte_rate": 2**20}}

        attached.kubectl("delete", "brokeroverrides", f"--selector=test={attached.name}")
        attached.edit(config=None)
        wait_for("the keys to go", lambda: stored(cluster) == before and not cluster.quotas())
        wait_for("the old level", lambda: cluster.level("kafka.server.ReplicaManager") == level)

    def test_a_topic_is_made_and_grown_and_its_unread_messages_are_kept(self, attached, cluster):
        topic, policy = f"{attached.name}.pay", f"queuepolicy/{attached.name}.pay"
        attach(attached, cluster)
        attached.policy(topic, partitions=1, replicas=1, retention={"maxAge": "30d"})
        attached.until("Applied", policy)
        messages.produce(cluster.bootstrap, topic, 10, days_old=5)
        messages.produce(cluster.bootstrap, topic, 90)
        messages.commit(cluster.bootstrap, topic, "billing", 4)

        attached.policy(topic, partitions=2, replicas=1, retention={"maxAge": "1d"})
        discard = attached.until("WouldDiscard", policy)["discard"]
        assert (discard["messages"], discard["unread"], discard["groups"]) == (10, 6, ["billing"])
        assert (cluster.keys(topic), len(cluster.replicas(topic))) == ({"retention.ms": MONTH}, 2)

        messages.commit(cluster.bootstrap, topic, "billing", 10)
        attached.until("Applied", policy)
        assert cluster.keys(topic) == {"retention.ms": "86400000"}

    def test_a_limit_that_shuts_out_new_connections_is_taken_back(self, attached, cluster):
        """The bootstrap broker is the one that tries it, so the revert needs a connection from before."""
        before = stored(cluster)
        attach(attached, cluster)
        attached.until("Applied")
        with contextlib.ExitStack() as clients:
            for _ in range(12):
                clients.enter_context(socket.create_connection((HOST, cluster.ports[FIRST])))
            attached.override(attached.name, {"brokers": [FIRST]}, {"max.connections.per.ip": 10})
            attached.until("RolledBack", f"brokeroverride/{attached.name}", saying="was taken back")
            assert stored(cluster) == before
