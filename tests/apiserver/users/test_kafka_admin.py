"""Kafka's user admin against real brokers, without the operator."""

from tests.apiserver.users.kafka_contract import Contract, OpenContract


class TestContract(Contract, OpenContract):
    pass
