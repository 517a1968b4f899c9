"""Kinds of topic that need a switch on RocketMQ's brokers: admission foresees what then happens."""

import pytest

from devtools.sandbox.images import rocketmq as images
from tests.e2e.cluster import fresh_namespace
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.rocketmq.cluster import SMALL_STORE
from tests.soak.test_rocketmq_volumes import install


@pytest.mark.parametrize("engine", ["rocketmq-rust", "rocketmq"])
def test_a_topic_waits_for_its_switch_and_no_roll_takes_compaction_away(sandbox, engine):  # noqa: F811
    sandbox.load(images.java_image() if engine == "rocketmq" else images.rust_image())
    with fresh_namespace(sandbox, f"switches-{engine}") as namespace:
        config = SMALL_STORE | {"enableCompaction": False}
        cluster = install(
            namespace, engine, config=config, brokers={"replicas": 1}, rollout={"whenUnsafe": "Proceed"}
        )
        for name, keys, switch, reason, saying in (
            ("mixed", {"message.type": "MIXED"}, "enableMixedMessageType", "Rejected", ""),
            ("compacted", {"cleanup.policy": "COMPACTION"}, "enableCompaction", "InvalidConfig", "by age"),
        ):
            is_foreseen = f"set {switch}: true" in cluster.policy(name, partitions=1, config=keys).stderr
            assert is_foreseen == ((engine, name) != ("rocketmq-rust", "mixed"))
            if is_foreseen:
                cluster.await_condition("Stalled", reason, saying, f"queuepolicy/{name}", timeout=60)
            else:
                cluster.await_applied(f"queuepolicy/{name}", timeout=60)

        cluster.configure({"enableMixedMessageType": True, "enableCompaction": True})
        for name in ("mixed", "compacted"):
            cluster.await_applied(f"queuepolicy/{name}", timeout=120)

        before = cluster.release.instances()
        assert "compacted will stall" in cluster.patch(config={"enableCompaction": False}).stderr
        cluster.await_condition("Stalled", "InvalidConfig", "do not go with QueuePolicy", timeout=60)
        assert cluster.release.instances() == before
