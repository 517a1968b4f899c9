"""An address that comes to lead to another real cluster, whose broker has the same id."""

import contextlib

import pytest
from kafka.protocol.admin import CreateTopicsRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.observations import UnreachableError
from devtools.waiting import wait_for
from tests.apiserver.external.kafka_contract import BACKOFF, stored
from tests.apiserver.external.plain_kafka import FIRST, HOST
from tests.apiserver.queues.brokers import CLUSTER_ID
from tests.apiserver.runtime.relay import relay


def test_it_gets_no_write_until_the_spec_names_it(attached, kafka_3_9, kafka_3_9_on_zookeeper):
    first, second = kafka_3_9, kafka_3_9_on_zookeeper
    topic, before = f"{attached.name}.pay", stored(second)
    policy = f"queuepolicy/{topic}"
    with relay(first.ports[FIRST]) as address:
        attached.attach(f"{HOST}:{address.port}", version="3.9")
        attached.policy(topic)
        attached.until("Applied", policy)

        address.target = second.ports[FIRST]
        attached.until("ClusterMismatch", condition="Stalled")
        attached.edit(config={BACKOFF: 20_000})
        attached.policy(topic, partitions=2)
        status = attached.until("ClusterMismatch", saying="set spec.external.clusterId to")
        attached.until("ClusterMismatch", policy)
        assert (stored(second), second.replicas(topic)) == (before, [])

        # The queues' own ledger still knows the first cluster.
        attached.edit(config=None)
        attached.until("ClusterMismatch")
        attached.kubectl("delete", "secret", f"{attached.name}-state")
        attached.until("ClusterMismatch", policy, saying="its BrokerCluster now leads to another cluster")
        assert second.replicas(topic) == []

        cluster_id = status["conditions"][0]["message"].partition("clusterId to ")[2].split()[0]
        attached.edit(external=attached.spec["external"] | {"clusterId": cluster_id})
        wait_for("the topic", lambda: len(second.replicas(topic)) == 2)
        attached.kubectl("delete", policy)
    first.delete(topic)
    second.delete(topic)


async def test_a_connection_that_is_opened_anew_checks_the_id_before_its_request(kafka_3_9):
    endpoint = Endpoint(HOST, kafka_3_9.ports[FIRST], cluster_id=CLUSTER_ID)
    with (
        contextlib.closing(KafkaConnection(endpoint)) as connection,
        pytest.raises(UnreachableError, match=f"not to {CLUSTER_ID}"),
    ):
        await connection.call(CreateTopicsRequest, topics=[("never", 1, 1, [], [])], timeout_ms=8000)
