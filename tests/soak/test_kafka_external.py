"""The chart's external listener, with a client that can reach the brokers only through their Services."""

import json
import sys

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.with_tls_and_sasl.setting import PLAIN, secret

FIRST_PORT = 31400
CLIENT = """
import json, sys
from kafka import KafkaConsumer, KafkaProducer, TopicPartition
login = dict(bootstrap_servers=sys.argv[1], security_protocol="SASL_PLAINTEXT", sasl_mechanism="PLAIN",
             sasl_plain_username="admin", sasl_plain_password=sys.argv[2])
producer = KafkaProducer(acks="all", max_block_ms=20_000, **login)
for partition in range(3):
    producer.send("outside", b"%d" % partition, partition=partition).get(timeout=60)
consumer = KafkaConsumer(auto_offset_reset="earliest", consumer_timeout_ms=60_000, **login)
consumer.assign([TopicPartition("outside", partition) for partition in range(3)])
print(json.dumps(sorted(int(next(consumer).value) for _ in range(3))))
"""


def test_a_running_cluster_gains_node_ports_in_one_roll_and_then_a_broker(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "kafka-external") as kafka:
        jaas = f'{PLAIN} required username="admin" password="right" user_admin="right";'
        secret(kafka, "users", {"jaas.conf": jaas, "username": "admin", "password": "right"})
        values = {"sasl": {"secretName": "users"}, "main": {"replicas": 1}}
        kafka.release.helm(values)
        kafka.tools.start(
            f"security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config={jaas}\n"
        )
        kafka.await_applied(timeout=180)
        node = kafka.namespace.get("pod/orders-0")["status"]["hostIP"]
        values["external"] = {"enabled": True, "type": "NodePort", "port": FIRST_PORT, "hosts": [node]}

        with kafka.watching_restarts() as restarted:
            kafka.release.helm(values)
            kafka.await_applied(timeout=180)
            kafka.release.helm(values | {"main": {"replicas": 2}})
            kafka.await_applied(timeout=180)
            kafka.await_applied("brokeroverride/orders-1-external", timeout=180)
        kafka.tools.run("kafka-topics", "--create", "--topic=outside", "--replica-assignment=0:1,1:0,1:0")

        assert restarted == ["orders-0"], kafka.event_messages("Restarting")
        advertised = kafka.tools.values_of("advertised.listeners")
        assert [address.rpartition(",")[2] for address in advertised.values()] == [
            f"EXTERNAL://{node}:{FIRST_PORT + id}" for id in (0, 1)
        ]
        client = (sys.executable, "-c", CLIENT, f"{node}:{FIRST_PORT}")
        assert json.loads(sandbox.run(*client, "right").stdout) == [0, 1, 2]
        assert sandbox.run(*client, "wrong", check=False).returncode != 0
