"""Three real FluxMQ pods with Raft on."""

import pytest

from tests.e2e.cluster import fresh_namespace
from tests.e2e.fluxmq.cluster import CONFIG, PODS, FluxMQ

pytestmark = pytest.mark.real_fluxmq


def test_a_replicated_queue_holds_off_both_fsync_and_a_roll(sandbox):
    with fresh_namespace(sandbox, "fluxmq-raft") as namespace:
        flux = FluxMQ(namespace, real=True)
        flux.install(config=CONFIG | {"cluster.raft.enabled": True})
        assert "cannot be fsync" in flux.policy("audit", check=False, replicas=3, durability="fsync").stderr
        flux.policy("audit", replicas=3, deletionPolicy="Delete")
        flux.await_applied("queuepolicy/audit")
        assert all(flux.stored(pod, "audit")["Replication"]["Enabled"] for pod in PODS)

        with flux.watching_restarts() as restarted:
            assert "will stall" in flux.patch(config={"storage.queue_ack_durability": "fsync"}).stderr
            flux.await_condition("Stalled", "InvalidConfig", saying="audit would inherit it")
            assert not any("fsync" in flux.file_of(pod) for pod in PODS)
            flux.kubectl("delete", "queuepolicy/audit", "--timeout=60s")
            flux.await_condition("Stalled", "WouldInterrupt", saying="Raft is on")
        assert not restarted
        assert not any(flux.stored(pod, "audit") for pod in PODS)
