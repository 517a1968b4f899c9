"""As many queues as one cluster may have, on stand-ins for Kubernetes and Kafka. It needs no root."""

import asyncio
import hashlib

import pytest

from brokerconfig.kube.resources import SECRETS
from brokerconfig.resources.queues.capacity import MOST_QUEUES
from tests.simulation import clock
from tests.simulation.many_queues import KEY, ManyQueues


@pytest.mark.timeout(1800)
def test_they_are_created_and_a_new_operator_carries_on_with_no_write():
    names = [hashlib.sha256(b"%d" % number).hexdigest()[:48] for number in range(MOST_QUEUES)]

    async def main():
        world = ManyQueues()
        async with world.operator():
            for name in names:
                world.declare("team", name, **{"max.message.bytes": 3000})
            await world.until_applied("team", names, every=1)
            await asyncio.sleep(40)
        assert (len(world.topics.keys), world.topics.writes) == (50_000, 50_000)
        assert len(world.stores[KEY.namespace].list(SECRETS)) > 2

        writes = world.writes
        async with world.operator():
            await asyncio.sleep(40)
            assert world.writes == writes
            world.declare("team", "one-more")
            world.declare("team", names[0], **{"max.message.bytes": 2000})
            await world.until_applied("team", names[:1], within=1)
            await asyncio.sleep(1)
        assert world.ready("team", "one-more")["reason"] == "DoesNotFit"
        assert world.topics.keys[names[0]] == {"max.message.bytes": 2000}

    clock.run(main())
