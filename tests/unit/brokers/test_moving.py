"""A cluster moves between two shards, under the simulation's invariants."""

import pytest

from brokerconfig.kube.cache import ClusterKey
from brokerconfig.runtime.shards import Shards
from tests.simulation import clock
from tests.simulation.manifests import NAMESPACE
from tests.simulation.replica import Replica
from tests.simulation.scenarios import scenario

ORDERS = ClusterKey(NAMESPACE, "orders")


class Shard(Replica):
    def __init__(self, world, name):
        self._shards = Shards(name)
        self._work = self._shards.confine(super()._work, lambda key: self._reconciler.release(key))
        super().__init__(world, name)

    def see(self, label):
        if self._shards.observe(ORDERS, {"metadata": {"labels": {"brokerconfig.dev/shard": label}}}):
            self._cluster_work.add(ORDERS)


@pytest.mark.parametrize("lag", [0, 0.5], ids=["at once", "with an overlap"])
@scenario
async def test_a_roll_restarts_each_broker_once_however_often_the_cluster_moves(world, lag):
    world.replicas[0].stop()
    old, new = Shard(world, "a"), Shard(world, "b")
    world.configure({"num.partitions": 3})

    for move in range(200):
        new.see(new.name)
        clock.later(lag, old.see, new.name)
        # Uneven, so that the moves meet passes at different points.
        await world.wait(lag + 0.013 * (1 + move % 40))
        old, new = new, old
        if len(world.evictions) == 3:
            break

    assert len(world.evictions) == 3
    await world.until("Applied")
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-2"]
    assert world.running("num.partitions") == ["3"] * 3
    assert await world.stays_quiet()
