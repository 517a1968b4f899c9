from contextlib import contextmanager

import pytest

from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.with_tls_and_sasl.setting import (
    ADMIN_PASSWORD,
    AUTHORITY,
    CANARY,
    HOSTS,
    client_config,
    install,
    secret,
    users,
)


@contextmanager
def secured_cluster(sandbox):
    with kafka_namespace(sandbox, "secured") as kafka:
        secret(kafka, "orders-tls", AUTHORITY.issue(*HOSTS))
        kafka.app_password = f"first-{CANARY}"
        users(kafka, kafka.app_password, readable="false")
        install(kafka, wait=False)
        kafka.await_condition(
            "Reconciling", "WaitingForSecret", saying="Secret orders-users does not exist, or lacks the label"
        )
        users(kafka, kafka.app_password)
        kafka.await_applied()
        kafka.tools.start(client_config("admin", ADMIN_PASSWORD))
        kafka.tools.write("/tmp/ca.crt", AUTHORITY.certificate)
        kafka.start_traffic()
        yield kafka


@pytest.fixture(scope="session")
def kafka(sandbox):
    with secured_cluster(sandbox) as kafka:
        yield kafka
