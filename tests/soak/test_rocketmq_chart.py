"""charts/rocketmq as a strict cluster has it: restricted pods of any user, TLS, and clients outside."""

import re
import sys
from contextlib import contextmanager

import pytest

from devtools.sandbox.images import BUSYBOX_IMAGE
from devtools.sandbox.images import rocketmq as images
from devtools.waiting import wait_for
from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.platforms import ARBITRARY_USER, balance, restrict
from tests.e2e.rocketmq.cluster import ENVIRONMENT, SMALL_STORE, TRAFFIC, RocketMQ

pytestmark = pytest.mark.timeout(1500)

ONE_BROKER = {"groups": [{"name": "a", "replicas": 1}], "rollout": {"whenUnsafe": "Proceed"}}
EXTERNAL = {"enabled": True, "allowAnonymous": True}


class Installation(RocketMQ):
    def upgrade(self, **values):
        self.values |= values
        self.release.helm(self.values)

    def describe(self):
        logs = self.kubectl("logs", "--selector=app.kubernetes.io/name=rocketmq", "--prefix", check=False)
        return f"{super().describe()}\n{logs.stdout[-6000:]}\n{self.status()['conditions']}"

    def served_certificate(self, pod, port):
        address = self.namespace.get(f"pod/{pod}")["status"]["podIP"]
        code = f"import ssl; print(ssl.get_server_certificate({(address, port)}), end='')"
        return self.namespace.sandbox.run(sys.executable, "-c", code).stdout

    def log_files(self, pod):
        """It can write only to these two volumes. RocksDB limits the size and number of its own logs."""
        files = self.kubectl(
            "exec", pod, "--", "find", "/tmp", "/var/lib/rocketmq", "-type", "f"
        ).stdout.split()
        logs = (file for file in files if ".log" in file or "/logs/" in file)
        # RocksDB's write-ahead logs are data.
        return [file for file in logs if not re.search(r"(_LOG|/\d+\.log)$", file)]


@contextmanager
def restricted(sandbox, name, engine):  # noqa: F811
    sandbox.load(images.java_image())
    if engine == "rocketmq-rust":
        sandbox.load(images.rust_image())
    with fresh_namespace(sandbox, name) as namespace:
        restrict(namespace)
        cluster = Installation(namespace, engine)
        cluster.values = {"engine": engine, "config": SMALL_STORE, "env": ENVIRONMENT}
        cluster.values["podSecurityContext"] = ARBITRARY_USER
        yield cluster


@pytest.mark.parametrize(
    ("engine", "mode", "port"),
    [("rocketmq", "require", 9000), ("rocketmq-rust", "prefer", 10911)],
    ids=["java", "rust"],
)
def test_brokers_move_to_load_balancers_over_tls_and_no_send_fails(sandbox, engine, mode, port):  # noqa: F811
    with restricted(sandbox, f"outside-{engine}", engine) as cluster:
        cluster.issue_certificate()
        cluster.broker_port, external = port, {**EXTERNAL, "port": port}
        groups = [{"name": "a"}, {"name": "b", "replicas": 1}]
        cluster.upgrade(groups=groups, external=external, tls={"secretName": "orders-tls", "mode": mode})
        hosts = [balance(cluster.namespace, f"orders-{pod}-external") for pod in ("a-0", "a-1", "b-0")]
        cluster.name_server = f"{balance(cluster.namespace, 'orders-nameserver-0-external')}:9876"
        cluster.await_applied(timeout=240)

        with cluster.driven():
            cluster.start_traffic()
            print("Applied over TLS, and a client sends")
            renewed = cluster.issue_certificate()
            with cluster.watching_restarts() as restarted, cluster.with_every_send_succeeding():
                cluster.upgrade(config=SMALL_STORE | {"messageIndexEnable": False})
                cluster.await_applied()
                assert cluster.running_values("messageIndexEnable") == ["false"] * 3
                print("A live key is applied")
                cluster.upgrade(external=external | {"hosts": hosts})
                for pod in cluster.brokers:
                    cluster.await_applied(f"brokeroverride/{pod}-external")
                    print(f"{pod} advertises its load balancer")
                cluster.await_applied()

            assert sorted(restarted) == cluster.brokers, cluster.event_messages("Restarting")
            route = cluster.request("orders-nameserver-0", 105, topic=TRAFFIC)["body"]
            assert all(f'"{host}:{port}"' in route for host in hosts), route
            assert ".svc" not in route
            cluster.assert_nothing_lost()
            print(cluster.drive(do="count"))

        wait_for("the renewal", lambda: cluster.served_certificate("orders-nameserver-0", 9876) == renewed)
        assert cluster.kubectl("exec", "orders-a-0", "--", "id", "-u").stdout == "1000680000\n"
        assert [cluster.log_files(pod) for pod in ("orders-a-0", "orders-nameserver-0")] == [[], []]


def test_a_running_cluster_with_a_controller_comes_to_require_tls_in_three_steps(sandbox):  # noqa: F811
    with restricted(sandbox, "rocketmq-to-tls", "rocketmq") as cluster:
        cluster.issue_certificate()
        cluster.upgrade(**ONE_BROKER, controllers={"replicas": 1}, external=EXTERNAL)
        host = balance(cluster.namespace, "orders-a-0-external")
        cluster.await_applied(timeout=240)

        before = cluster.release.instances()
        cluster.upgrade(tls={"secretName": "orders-tls"})
        cluster.await_condition("Ready", saying="tls.mode: allow", status="False")
        assert cluster.release.instances() == before

        # The controller must also follow a broker to another address.
        cluster.values["external"] = {**EXTERNAL, "hosts": [host]}
        for mode in ("allow", "prefer", "require"):
            cluster.upgrade(tls={"secretName": "orders-tls", "mode": mode})
            cluster.await_applied()
            print(f"{mode} is applied")
        with cluster.driven():
            cluster.start_traffic()
            cluster.assert_nothing_lost()
            assert f'"{host}:10911"' in cluster.request("orders-nameserver-0", 105, topic=TRAFFIC)["body"]
            print(cluster.drive(do="count"))
        assert [cluster.log_files(pod) for pod in before] == [[], [], []]

        cluster.patch(admin=None)
        cluster.await_condition("Ready", saying="if it enforces TLS, set admin.tls", status="False")


def test_the_status_says_what_to_set_for_a_wrong_image_or_group(sandbox):  # noqa: F811
    with restricted(sandbox, "rocketmq-faults", "rocketmq") as cluster:
        cluster.upgrade(**ONE_BROKER, version="5.5", images={"rocketmq": BUSYBOX_IMAGE})
        cluster.await_condition("Stalled", "StartFailed", saying="the image has no java on its PATH")

        cluster.upgrade(images={}, podSecurityContext={"supplementalGroups": []})
        cluster.await_condition("Stalled", "StartFailed", saying="add the group 3000")

        cluster.upgrade(podSecurityContext={})
        cluster.await_applied(timeout=240)


def test_a_name_that_does_not_resolve_is_taken_back_from_a_rust_broker(sandbox):  # noqa: F811
    with restricted(sandbox, "rust-typo", "rocketmq-rust") as cluster:
        cluster.upgrade(**ONE_BROKER)
        cluster.await_applied(timeout=240)

        cluster.upgrade(external={**EXTERNAL, "hosts": ["typo.cluster.local"]})

        cluster.await_condition("Stalled", "RolledBack", saying="a name that does not resolve")
