"""The chart, start.sh and the operator together, on three stand-ins. These need no real broker."""

import base64

import pytest

from devtools import REPO
from tests.e2e.cluster import fresh_namespace
from tests.e2e.fluxmq.cluster import PODS, FluxMQ
from tests.e2e.fluxmq.safety import SafeByDefault


@pytest.fixture(scope="module")
def flux(sandbox):
    with fresh_namespace(sandbox, "fluxmq-stand-ins") as namespace:
        flux = FluxMQ(namespace, real=False)
        flux.install(rollout={"approval": "Manual"})
        yield flux


class TestSafeByDefault(SafeByDefault):
    pass


def test_a_live_key_and_its_secret_arrive_with_no_restart(flux):
    with flux.watching_restarts() as restarted:
        flux.kubectl("apply", "--filename", REPO / "examples" / "fluxmq-webhook")
        flux.await_applied("brokeroverride/presence")

    assert not restarted
    assert base64.b64encode(b"Bearer replace-me").decode() in flux.inside(
        PODS[0], "cat", "/tmp/brokerconfig/fluxmq.yaml"
    )
    assert "replace-me" not in flux.file_of(PODS[0])


def test_a_durability_waits_for_approval_and_then_rolls_once(flux):
    with flux.watching_restarts() as restarted:
        answer = flux.kubectl("apply", "--filename", REPO / "examples" / "fluxmq-durable-queue")
        assert "restart: ack_durability buffered -> fsync" in answer.stderr
        flux.await_condition("RestartPending", "AwaitingApproval", reference="queuepolicy/audit")
        assert flux.stored(PODS[0], "audit")["Retention"]["RetentionBytes"] == 5 * 2**30
        assert "ack_durability" not in flux.file_of(PODS[0])
        flux.approve()
        flux.await_applied("queuepolicy/audit")
        flux.await_applied()

    assert sorted(restarted) == PODS
    assert flux.durabilities("audit") == ["fsync"] * 3
