import contextlib

import pytest

from tests.apiserver.external.plain_kafka import plain_kafka
from tests.apiserver.queues.brokers import Outsider, running_brokers


@pytest.fixture(scope="session")
def operator(external_operator):
    return external_operator


@pytest.fixture(scope="session")
def ports(tmp_path_factory):
    """Three brokers, as plain processes. A test puts back what it changes on them."""
    with running_brokers(tmp_path_factory.mktemp("kafka")) as found:
        yield found


@pytest.fixture
async def kafka(ports):
    with contextlib.closing(Outsider(ports)) as outsider:
        yield outsider


@pytest.fixture(scope="session")
def kafka_3_9(tmp_path_factory):
    """One broker, in KRaft."""
    with plain_kafka(tmp_path_factory.mktemp("kafka-3.9")) as found:
        yield found


@pytest.fixture(scope="session")
def kafka_3_9_on_zookeeper(tmp_path_factory):
    with plain_kafka(tmp_path_factory.mktemp("kafka-3.9-zookeeper"), zookeeper=True) as found:
        yield found
