"""A thousand policies on real brokers and a real API server. It needs no sandbox."""

import asyncio
from collections import Counter
from unittest.mock import patch

from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.kube.resources import QUEUE_POLICIES
from brokerconfig.resources.controller import syncer
from devtools.driving import messages
from tests.apiserver.conftest import api_server  # noqa: F401
from tests.apiserver.queues.brokers import HOST
from tests.apiserver.queues.conftest import kafka, ports, scene  # noqa: F401
from tests.apiserver.queues.scene import condition

NAMES = [f"t{index}" for index in range(1000)]


async def test_a_thousand_shorter_retentions_are_judged_in_four_batches(scene, ports, monkeypatch):  # noqa: F811
    async def come_to(**wanted):
        async with asyncio.timeout(300):
            while True:
                await scene.sweep()
                found = Counter(
                    condition(body).get("reason")
                    for body in await scene.client.list(QUEUE_POLICIES, scene.namespace)
                    if body["status"]["observedGeneration"] == body["metadata"]["generation"]
                )
                if found == wanted:
                    return

    for name in NAMES:
        await scene.declare(name, partitions=1, replicas=1, retention={"maxAge": "30d"})
    await come_to(Applied=1000)
    await asyncio.to_thread(messages.produce, f"{HOST}:{ports[0]}", scene.topic("t0"), 10, 10)
    for name in NAMES:
        await scene.edit(name, retention={"maxAge": "5d"})

    calls, call = Counter(), KafkaConnection.call
    monkeypatch.setattr(
        KafkaConnection, "call", lambda *args, **fields: calls.update([args[1].name]) or call(*args, **fields)
    )
    # On a slow machine the periodic check would come due meanwhile, and add its own calls.
    with patch.object(syncer, "_now", return_value=syncer._now()):
        await scene.sweep()

    assert sum(map(len, scene.asked)) == 1000
    assert len(scene.asked) <= 4
    # Each leader is asked for its first and last offsets, and only one of them has a record to date.
    assert calls["ListOffsetsRequest"] <= 4 * 2 * len(ports) + 1
    assert calls.total() < 100
    await come_to(Applied=999, WouldDiscard=1)
