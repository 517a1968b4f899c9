"""A renewed certificate that a running Kafka does not take."""

from tests.certificates import Authority
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.kafka.with_tls_and_sasl.setting import secret
from tests.e2e.kafka.with_tls_and_sasl.test_security import served

HOSTS = ("orders.reload.svc", "*.orders.reload.svc")


def test_a_certificate_that_drops_a_host_name_stalls_until_a_restart_serves_it(sandbox):  # noqa: F811
    authority = Authority()
    first, renewed = authority.issue(*HOSTS, "old.example.com"), authority.issue(*HOSTS)
    with kafka_namespace(sandbox, "reload") as kafka:
        secret(kafka, "orders-tls", first)
        kafka.release.helm({**VALUES, "main": {"replicas": 1}, "tls": {"secretName": "orders-tls"}}, "--wait")

        secret(kafka, "orders-tls", renewed)
        kafka.await_condition("Stalled", "Shadowed", saying="brokerconfig restart orders", timeout=240)
        assert served(kafka, "orders-0", 9092) == first["tls.crt"]

        before = kafka.release.instances()
        sandbox.run("brokerconfig", "restart", "orders", "--namespace=reload")
        kafka.await_applied(timeout=180)

        assert kafka.release.instances() != before
        assert served(kafka, "orders-0", 9092) == renewed["tls.crt"]
