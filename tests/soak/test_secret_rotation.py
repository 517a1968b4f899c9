"""Rolling restarts of a Kafka cluster with TLS and SASL, for a new listener and for a new password."""

# ruff: noqa: F811
import pytest

from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.with_tls_and_sasl.conftest import secured_cluster
from tests.e2e.kafka.with_tls_and_sasl.setting import (
    AUTHORITY,
    BROKERS,
    CANARY,
    HOSTS,
    install,
    secret,
    users,
)
from tests.e2e.kafka.with_tls_and_sasl.test_security import as_app, assert_the_canary_is_nowhere, served


@pytest.fixture(scope="module")
def kafka(sandbox):
    with secured_cluster(sandbox) as kafka:
        yield kafka


def test_a_new_listener_rolls_the_brokers_and_its_key_then_rotates_live(kafka):
    first, second = AUTHORITY.issue(*HOSTS), AUTHORITY.issue(*HOSTS)
    secret(kafka, "apps-tls", first)
    with kafka.watching_restarts() as restarted:
        install(kafka, "second-listener.values.yaml")
    assert sorted(restarted) == BROKERS
    assert served(kafka, "orders-0", 9094) == first["tls.crt"]

    with kafka.watching_restarts() as restarted:
        secret(
            kafka,
            "apps-tls",
            {**second, "tls.key": f"-----BEGIN PRIVATE KEY-----\n{CANARY}\n-----END PRIVATE KEY-----"},
        )
        kafka.await_condition("Stalled", "Rejected")
        assert served(kafka, "orders-0", 9094) == first["tls.crt"]
        secret(kafka, "apps-tls", second)
        kafka.await_applied()

    assert [served(kafka, pod, 9094) for pod in BROKERS] == [second["tls.crt"]] * 3
    assert restarted == []
    kafka.assert_nothing_lost()
    assert_the_canary_is_nowhere(kafka)


def test_a_rotated_password_rolls_every_node(kafka):
    old, kafka.app_password = kafka.app_password, f"second-{CANARY}"

    with kafka.watching_restarts() as restarted:
        users(kafka, kafka.app_password)
        kafka.await_condition("RestartPending", saying="sasl.jaas.config")
        kafka.await_applied()

    assert sorted(restarted) == [*BROKERS, "orders-controllers-0"]
    assert as_app(kafka, kafka.app_password, "kafka-topics", "--list").returncode == 0
    assert "Invalid username or password" in as_app(kafka, old, "kafka-topics", "--list").stderr
    kafka.assert_nothing_lost()
