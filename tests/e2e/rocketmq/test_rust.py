"""The Rust broker, as two synchronous pairs with ACLs on."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from devtools.waiting import wait_for
from tests.e2e.rocketmq.cluster import EXAMPLES, installed
from tests.e2e.rocketmq.contract import AclContract, RocketMQContract
from tests.e2e.rocketmq.external import ExternalContract


@pytest.fixture(scope="module")
def shared(sandbox):
    with installed(sandbox, "rust", "rocketmq-rust", acl=True, synchronous=True) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    yield shared
    shared.reset()


class RustContract(RocketMQContract):
    # An address from the range for documentation, which no pod has.
    crashing_edit = ("bindAddress", "192.0.2.1", "failed on bindAddress")


class TestRust(RustContract, AclContract, ExternalContract):
    def test_an_override_that_expires_sets_the_log_filter_with_no_restart(self, cluster):
        def in_force():
            return json.loads(cluster.request("orders-a-0", 28)["body"])["table"]["sreLogFilterEffective"]

        override = yaml.safe_load((EXAMPLES / "rocketmq-debug-for-a-while" / "override.yaml").read_text())
        override["spec"]["expiresAt"] = f"{datetime.now(UTC) + timedelta(seconds=12):%Y-%m-%dT%H:%M:%SZ}"
        before = in_force()

        with cluster.watching_restarts() as restarted:
            cluster.namespace.apply(override)
            wait_for("the filter", lambda: in_force() == override["spec"]["config"]["logFilter"])
            cluster.await_condition("Ready", "Expired", reference="brokeroverride/debug-the-store")

        assert in_force() == before
        assert restarted == []
