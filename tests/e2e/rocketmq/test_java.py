"""Apache's broker, as the chart installs it by default."""

import pytest

from tests.e2e.rocketmq.cluster import installed
from tests.e2e.rocketmq.contract import RocketMQContract


@pytest.fixture(scope="module")
def shared(sandbox):
    with installed(sandbox, "java", "rocketmq") as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    yield shared
    shared.reset()


class JavaContract(RocketMQContract):
    crashing_edit = ("messageStorePlugIn", "no.Such", "ClassNotFoundException: no.Such")


class TestJava(JavaContract):
    pass
