"""FluxMQ's sweep comes every five minutes, and nothing makes it come sooner."""

import asyncio

import paho.mqtt.publish
import pytest

from brokerconfig.engines.queues import QueueChange
from devtools.sandbox.images.fluxmq import binary
from devtools.waiting import wait_for
from tests.apiserver.fluxmq.nodes import Nodes


@pytest.mark.real_fluxmq
async def test_the_sweep_empties_an_unread_queue_unless_a_policy_has_it(tmp_path):
    def count(name):
        return int(nodes.by_hand("GetQueueInfo", queueName=name).get("messageCount", 0))

    nodes = Nodes(tmp_path, binary())
    changes = [
        QueueChange("created", create=True),
        QueueChange("adopted", spread=True),
        QueueChange(
            "unlimited",
            create=True,
            values={"retention.max_age": "876000h", "retention.max_length_bytes": -1},
        ),
    ]
    names = ["by-hand", "filed", *(change.queue for change in changes)]
    try:
        nodes.write(queues={"filed": {"ack_durability": "fsync"}})
        await nodes.start()
        for name in ("adopted", "by-hand"):
            nodes.by_hand("CreateQueue", name=name, topics=[f"$queue/{name}/#"])
        for change in changes:
            assert await nodes.change(change) is None
        messages = [(f"$queue/{name}/x", "1", 1) for name in names] * 20
        await asyncio.to_thread(paho.mqtt.publish.multiple, messages, hostname=nodes.nodes[0].fqdn)
        assert [count(name) for name in names] == [20] * 5

        await asyncio.to_thread(wait_for, "the sweep", lambda: count("by-hand") == 0, 400, 2)
        assert [count(name) for name in names] == [0, 20, 20, 20, 20]
    finally:
        await nodes.close()
