"""A running cluster moves from PLAINTEXT to TLS by the way that the refusal and the docs name."""

import time

import pytest

from tests.certificates import Authority
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.kafka.with_tls_and_sasl.setting import secret

PODS = ["orders-0", "orders-1", "orders-2"]
PROTOCOLS = {"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SSL:SSL,CONTROLLER:PLAINTEXT"}
BOTH = {**PROTOCOLS, "listeners": "PLAINTEXT://:9092,SSL://:9094,CONTROLLER://:9093"}
STEPS = [{**BOTH, "security.inter.broker.protocol": "PLAINTEXT"}, BOTH, PROTOCOLS]


def with_tls(config):
    return {"tls": {"secretName": "orders-tls"}, "config": {**VALUES["config"], **config}}


@pytest.mark.timeout(1800)
def test_tls_is_refused_in_one_step_and_works_in_three(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "to-tls") as kafka:
        authority = Authority()
        secret(kafka, "orders-tls", authority.issue("orders.to-tls.svc", "*.orders.to-tls.svc"))
        kafka.release.helm(VALUES, "--wait")
        kafka.tools.start()
        kafka.start_traffic()

        refusal = kafka.release.helm(with_tls({}), check=False)
        assert refusal.returncode
        assert "would split the cluster in mid-roll" in refusal.stderr

        for config in STEPS:
            if config is STEPS[-1]:
                kafka.assert_nothing_lost()
                tally = kafka.traffic.tally()
                kafka.traffic.stop()
            before, began = kafka.release.instances(), time.monotonic()
            kafka.release.helm(with_tls(config), "--wait")
            print(f"the roll took {time.monotonic() - began:.0f} s")
            after = kafka.release.instances()
            assert all(after[pod][0] != before[pod][0] for pod in PODS)

        kafka.tools.write("/tmp/ca.crt", authority.certificate)
        kafka.tools.write(
            "/tmp/client.properties",
            "security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location=/tmp/ca.crt\n",
        )
        offsets = kafka.tools.run("kafka-get-offsets", "--topic=payments").split()
        assert sum(int(line.rpartition(":")[2]) for line in offsets) >= tally.acknowledged
        assert (tally.failed, kafka.event_messages("RollingBack")) == (0, [])
        assert len(kafka.event_messages("Restarted")) == len(STEPS) * len(PODS)
