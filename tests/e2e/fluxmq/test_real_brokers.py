"""Three real FluxMQ pods, under a QoS 1 publisher to each."""

import time

import pytest

from devtools.waiting import wait_for
from tests.e2e.cluster import fresh_namespace
from tests.e2e.fluxmq.cluster import PODS, FluxMQ
from tests.e2e.fluxmq.safety import SafeByDefault

pytestmark = pytest.mark.real_fluxmq


@pytest.fixture(scope="module")
def cluster(sandbox):
    with fresh_namespace(sandbox, "fluxmq") as namespace:
        flux = FluxMQ(namespace, real=True)
        flux.policy("early", durability="fsync")
        flux.install()
        flux.policy("payments")
        flux.await_applied("queuepolicy/payments")
        yield flux


@pytest.fixture
def flux(cluster):
    began = time.monotonic()
    yield cluster
    print(f"took {time.monotonic() - began:.0f} s")
    cluster.patch(rollout=None)
    cluster.await_applied()


def test_a_queue_that_is_declared_before_the_first_boot_takes_no_restart(flux):
    flux.await_applied("queuepolicy/early")
    assert flux.durabilities("early") == ["fsync"] * 3
    assert not flux.event_messages("Restarting")


class TestSafeByDefault(SafeByDefault):
    pass


def test_a_tenant_binds_no_other_queue_and_restarts_nobody(flux, sandbox):
    refused = {
        "pay.bound": {"topics": ["$queue/hr.salaries/#"]},
        "pay.dead": {"config": {"dlq.enabled": True, "dlq.topic": "hr.salaries"}},
        "pay.synced": {"durability": "fsync"},
    }
    with flux.tenant("pay") as team, flux.watching_restarts(forecast=False) as restarted:
        for name, spec in {**refused, "pay.in": {}}.items():
            flux.policy(name, namespace=team, retention={"maxAge": "1d"}, **spec)
        team.kubectl("wait", "qp/pay.in", "--for=condition=Applied", "--timeout=60s")
        team.kubectl("wait", "qp", *refused, "--for=condition=Stalled", "--timeout=60s")

        assert {team.condition(f"qp/{name}", "Stalled")["reason"] for name in refused} == {"NotPermitted"}
        assert [name for name in (*refused, "hr.salaries", "pay.in") if flux.stored(PODS[0], name)] == [
            "pay.in"
        ]
        flux.await_applied()

    assert not restarted


def test_a_live_edit_restarts_nobody(flux, tmp_path):
    with flux.publishing("payments", tmp_path / "acks"), flux.watching_restarts() as restarted:
        began = time.monotonic()
        flux.configure({"log.format": "json"})
        print(f"applied after {time.monotonic() - began:.1f} s")
        flux.policy("payments", retention={"maxAge": "30d"})
        flux.await_applied("queuepolicy/payments")

    assert not restarted
    assert all('"msg":"config reload' in flux.kubectl("logs", pod, "--tail=50").stdout for pod in PODS)
    assert flux.stored(PODS[2], "payments")["Retention"]["RetentionTime"] == 30 * 86400 * 10**9


def test_a_roll_loses_nothing_that_was_acknowledged(flux, tmp_path):
    with flux.publishing("payments", tmp_path / "acks"), flux.watching_restarts() as restarted:
        began = time.monotonic()
        flux.configure({"storage.queue_sync_interval": "2s", "log.format": "text"})
        print(f"rolled in {time.monotonic() - began:.0f} s")

    assert sorted(restarted) == PODS


def test_a_queue_moves_to_fsync_with_its_records_and_syncs(flux, tmp_path):
    flux.policy("ledger", durability="buffered")
    flux.await_applied("queuepolicy/ledger")
    flux.call(PODS[0], "CreateQueue", name="undeclared", topics=["$queue/undeclared/#"])
    undeclared = flux.stored(PODS[0], "undeclared")
    before = flux.syncs_for_100_publishes(PODS[0], "ledger", tmp_path / "before")

    with flux.publishing("ledger", tmp_path / "acks"), flux.watching_restarts() as restarted:
        flux.policy("ledger", durability="fsync", topics=["$queue/ledger/#", "$queue/books/#"])
        flux.await_condition("RestartPending", reference="queuepolicy/ledger")
        flux.await_applied("queuepolicy/ledger")
        flux.await_applied()
    after = flux.syncs_for_100_publishes(PODS[0], "ledger", tmp_path / "after")
    print(f"syncs for 100 publishes: {before} buffered, {after} with fsync")

    assert sorted(restarted) == PODS
    assert before < 20 < 100 <= after
    assert flux.call(PODS[1], "GetQueue", name="ledger")["topics"] == ["$queue/books/#", "$queue/ledger/#"]
    assert flux.stored(PODS[0], "undeclared") == undeclared


def test_neither_a_lost_ledger_nor_a_deleted_policy_restarts_anybody(flux):
    flux.patch(drift={"interval": "2s"})
    with flux.watching_restarts() as restarted:
        flux.kubectl("delete", "secrets", "orders-state", "orders-state-queues")
        flux.kubectl("delete", "queuepolicy", "early")
        for ledger in ("secret/orders-state", "secret/orders-state-queues"):
            flux.kubectl("wait", ledger, "--for=create")
        wait_for("the queue to leave the file", lambda: "early" not in flux.file_of(PODS[0]))
        flux.await_applied()

    assert not restarted
    assert flux.durabilities("early") == ["fsync"] * 3


def test_a_broker_that_fails_is_rolled_back(flux, tmp_path):
    listener = {"addr": ":8883", "cert_file": "/absent.crt", "key_file": "/absent.key"}
    with flux.publishing("payments", tmp_path / "acks"), flux.watching_restarts() as restarted:
        flux.patch(config={"server.mqtt.tcp.tls": listener})
        flux.await_condition("Stalled", "RolledBack", saying="/absent.crt")
        wait_for(
            "the last good file",
            lambda: {broker["state"] for broker in flux.status()["brokers"]} == {"RestartPending"},
        )
        flux.configure({"server.mqtt.tcp.tls": None})

    assert len(set(restarted)) == 1


def test_no_restart_begins_while_a_node_is_cut_off_though_it_says_that_it_is_ready(flux):
    with flux.cut_off(PODS[2]), flux.watching_restarts() as restarted:
        flux.annotate("restart", "now")
        flux.await_condition("Reconciling", "WaitingForSafety", saying="cut off from the etcd quorum")
        assert '"ready"' in flux.inside(PODS[2], "wget", "-qO-", "http://127.0.0.1:8081/ready")
        flux.patch(rollout={"approval": "Manual"})
        flux.await_condition("RestartPending")

    assert not restarted


def test_the_cluster_survives_new_addresses_for_all_its_pods(flux):
    def addresses():
        return {flux.namespace.get("pod", pod)["status"].get("podIP") for pod in PODS}

    before, records = addresses(), flux.records("payments")
    flux.kubectl("delete", "pods", *PODS)
    for pod in PODS:
        flux.kubectl("wait", f"pod/{pod}", "--for=create", "--for=condition=Ready", "--timeout=180s")
    flux.await_applied()

    assert addresses().isdisjoint(before)
    assert flux.records("payments") == records
