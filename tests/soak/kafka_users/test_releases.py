"""The tests of Kafka's users on several brokers, and on the oldest and the newest release."""

import pytest

from tests.apiserver.users.authorized_kafka import OPEN, authorized_kafka
from tests.apiserver.users.kafka_applications import Applications
from tests.apiserver.users.kafka_contract import Contract, OpenContract

MODES = {"4.4": ("4.4", False), "4.0": ("4.0", False), "3.9": ("3.9", False), "3.9-zookeeper": ("3.9", True)}


@pytest.fixture(scope="class", params=MODES)
def closed(request, tmp_path_factory):
    with authorized_kafka(tmp_path_factory.mktemp("kafka"), *MODES[request.param], ids=(0, 1)) as kafka:
        yield kafka


@pytest.fixture(scope="class", params=MODES)
def open_kafka(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("kafka")
    with authorized_kafka(directory, *MODES[request.param], ids=(0, 1), config={OPEN: True}) as kafka:
        yield kafka


class TestClosed(Contract, Applications):
    pass


class TestOpen(OpenContract):
    pass
