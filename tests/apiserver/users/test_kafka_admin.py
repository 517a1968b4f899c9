"""Kafka's user admin against real brokers, without the operator."""

import pytest

from tests.apiserver.users.authorized_kafka import authorized_kafka
from tests.apiserver.users.kafka_contract import Contract


@pytest.fixture(scope="session")
def closed(tmp_path_factory):
    with authorized_kafka(tmp_path_factory.mktemp("closed")) as kafka:
        yield kafka


class TestContract(Contract):
    pass
