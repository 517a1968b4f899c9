"""The RocketMQ setups and faults that the end-to-end tier has no time for."""

import time

import pytest

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.cluster import TRAFFIC, installed
from tests.e2e.rocketmq.contract import AclContract
from tests.e2e.rocketmq.test_java import JavaContract
from tests.e2e.rocketmq.test_rust import RustContract

pytestmark = pytest.mark.timeout(1500)


@pytest.fixture(scope="class")
def shared(sandbox, request):  # noqa: F811
    with installed(sandbox, request.cls.namespace, **request.cls.setup_of_cluster) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared):
    yield shared
    shared.reset()


def upgrade(cluster, **values):
    # With the keys that other tests have set by hand, which Helm would keep and `plan` cannot know of.
    by_hand = cluster.namespace.get(cluster.reference)["spec"]["config"]
    cluster.values |= {
        **values,
        "config": {key: value for key, value in by_hand.items() if key != "namesrvAddr"},
    }
    cluster.release.helm(cluster.values, *cluster.flags, "--force-conflicts")


class TestRustAsInstalledByDefault(RustContract):
    namespace = "rust-plain"
    setup_of_cluster = {"engine": "rocketmq-rust"}

    def test_write_permission_comes_back_though_the_operator_is_killed_in_a_drain(self, cluster):
        with cluster.watching_restarts() as restarted, cluster.with_every_send_succeeding():
            override = cluster.override(
                "once", {"brokers": ["orders-a-0"]}, {"registerNameServerPeriod": 20000}
            )
            cluster.kubectl("label", override, "kept=true")
            wait_for("the drain", lambda: cluster.route_of(TRAFFIC)["orders-a"]["perm"] == 4)
            cluster.namespace.sandbox.run(
                "kubectl", "--namespace=brokerconfig", "delete", "pods", "--all", "--force"
            )
            cluster.await_applied(override)
            cluster.await_applied()

        assert restarted == ["orders-a-0"]
        assert cluster.route_of(TRAFFIC)["orders-a"]["perm"] == 6
        cluster.assert_nothing_lost()

    def test_a_broker_that_starts_while_no_name_server_is_up_waits_and_is_not_blamed(self, cluster):
        cluster.patch(rollout={"timeout": "90s"})
        cluster.kubectl("scale", "statefulset/orders-nameserver", "--replicas=0")
        cluster.kubectl("wait", "pod/orders-nameserver-0", "--for=delete")

        with cluster.watching_restarts() as restarted:
            override = cluster.override(
                "alone", {"brokers": ["orders-b-1"]}, {"registerNameServerPeriod": 20000}
            )
            cluster.kubectl("label", override, "kept=true")
            cluster.await_condition("Reconciling", "Restarting", "orders-b-1 is waiting for a name server")
            since = time.monotonic()
            wait_for("the timeout to have passed", lambda: time.monotonic() - since > 100, interval=1)
            cluster.kubectl("scale", "statefulset/orders-nameserver", "--replicas=1")
            cluster.await_applied(override)

        assert restarted == ["orders-b-1"]

    def test_a_group_that_is_added_gets_the_topics_and_restarts_nobody(self, cluster):
        with cluster.watching_restarts() as restarted:
            upgrade(cluster, groups=[{"name": "a"}, {"name": "b"}, {"name": "c", "replicas": 1}])
            cluster.await_applied()
            wait_for("the route", lambda: "orders-c" in cluster.route_of(TRAFFIC))

        assert cluster.partitions_of(TRAFFIC) == 2
        assert restarted == []


class TestJavaPairsWithAcls(JavaContract, AclContract):
    namespace = "java-acl"
    setup_of_cluster = {"engine": "rocketmq", "acl": True, "synchronous": True}

    def test_a_new_name_server_reaches_the_brokers_live(self, cluster):
        with cluster.watching_restarts() as restarted:
            upgrade(cluster, nameServers={"replicas": 2})
            cluster.kubectl(
                "wait", "pod/orders-nameserver-1", "--for=create", "--for=condition=Ready", "--timeout=120s"
            )
            wait_for(
                "its routes",
                lambda: cluster.request("orders-nameserver-1", 105, topic=TRAFFIC)["code"] == 0,
                240,
                2,
            )

        assert restarted == []

    def test_creating_topics_is_switched_on_again_with_no_restart(self, cluster):
        with cluster.watching_restarts() as restarted:
            cluster.configure({"autoCreateTopicEnable": True})

        assert restarted == []
        assert [cluster.send(pod, "created-again") for pod in cluster.masters()] == [0, 0]


class TestControllerMode:
    namespace = "controlled"
    setup_of_cluster = {"engine": "rocketmq", "controllers": {"replicas": 3}}

    def test_each_master_hands_over_before_it_restarts_and_nothing_acknowledged_is_lost(self, cluster):
        masters = cluster.masters()

        with cluster.watching_restarts() as restarted, cluster.with_every_send_succeeding():
            cluster.patch(config={"flushConsumerOffsetInterval": 4000})
            cluster.await_applied(timeout=900)

        assert sorted(restarted) == cluster.brokers
        assert sorted(cluster.masters()) == sorted(restarted[:2])
        assert sorted(restarted[2:]) == masters
        assert {message.split()[0] for message in cluster.event_messages("HandingOver")} == set(masters)
        cluster.assert_nothing_lost()

    def test_a_controllers_key_restarts_only_the_controllers_and_no_master_changes(self, cluster):
        masters = cluster.masters()

        with cluster.watching_restarts() as restarted, cluster.with_every_send_succeeding():
            cluster.configure({"controller.electMasterMaxRetryCount": 5})

        assert sorted(restarted) == [f"orders-controller-{ordinal}" for ordinal in range(3)]
        assert cluster.masters() == masters


class TestOneGroupInControllerMode:
    namespace = "one-group"
    setup_of_cluster = {"engine": "rocketmq", "controllers": {"replicas": 1}, "groups": [{"name": "a"}]}

    def test_its_master_does_not_hand_over_until_failed_sends_are_accepted(self, cluster):
        (master,) = cluster.masters()

        with cluster.watching_restarts() as restarted_meanwhile, cluster.with_every_send_succeeding():
            override = cluster.override("once", {"brokers": [master]}, {"flushConsumerOffsetInterval": 4000})
            cluster.kubectl("label", override, "kept=true")
            cluster.await_condition("Stalled", "WouldInterrupt", saying="add another group")
        assert (restarted_meanwhile, cluster.masters()) == ([], [master])

        with cluster.watching_restarts() as restarted:
            cluster.patch(rollout={"whenUnsafe": "Proceed"})
            cluster.await_applied()

        assert restarted == [master]
        cluster.assert_nothing_lost()
