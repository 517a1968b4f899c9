"""A team's edits run beside another's batch, and overtake nothing that they depend on. Times are virtual."""

import asyncio
import itertools
import random
from unittest.mock import AsyncMock

import pytest

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.kube.resources import QUEUE_POLICIES, SECRETS
from brokerconfig.resources.controller import scheduler
from tests.simulation import clock
from tests.simulation.many_queues import KEY, ManyQueues, Topics, slow_for_batches

BULK = [f"bulk-{number}" for number in range(100)]
SIZE = "max.message.bytes"
LEDGER = "orders-state-queues"


async def begin_a_long_batch(world, **config):
    """It takes three seconds."""
    world.topics.seconds = slow_for_batches
    for name in BULK:
        world.declare("bulk", name, **config)
    await asyncio.sleep(0.5)


def test_a_queue_whose_successor_is_in_the_backlog_is_not_deleted():
    async def main():
        world = ManyQueues()
        async with world.operator():
            world.declare("team", "one", {"replicas": 3, "deletionPolicy": "Delete"})
            await asyncio.sleep(1)
            deleted = {"metadata": {"deletionTimestamp": clock.stamp()}, "spec": {"suspend": True}}
            await world.patch(QUEUE_POLICIES, "team", "one", deleted)
            await asyncio.sleep(20)
            await begin_a_long_batch(world)
            world.declare("bulk", "one")
            await world.patch(QUEUE_POLICIES, "team", "one", {"spec": {"suspend": False}})
            await world.until_applied("bulk", ["one"], within=30)
        assert world.topics.history["one"] == [{}]

    clock.run(main())


def test_a_key_that_moves_to_a_pattern_never_leaves_the_queue():
    async def main():
        world = ManyQueues()
        async with world.operator():
            world.declare("team", "one", **{SIZE: 9000})
            await world.until_applied("team", ["one"])
            await begin_a_long_batch(world)
            world.declare("team", "all", {"match": "one*"}, **{SIZE: 9000})
            world.declare("team", "one", **{SIZE: None})
            world.declare("team", "one-more")
            await world.until_applied("team", ["all", "one", "one-more"], within=10)
        assert world.topics.history["one"] == world.topics.history["one-more"] == [{SIZE: 9000}]

    clock.run(main())


def test_a_pattern_that_was_just_suspended_sets_nothing():
    async def main():
        world = ManyQueues()
        async with world.operator():
            world.declare("team", "all", {"match": "one*"}, **{SIZE: 9000})
            await world.until_applied("team", ["all"])
            await begin_a_long_batch(world)
            await world.patch(QUEUE_POLICIES, "team", "all", {"spec": {"suspend": True}})
            world.declare("team", "one")
            await world.until_applied("team", ["one"], within=10)
        assert world.topics.keys["one"] == {}

    clock.run(main())


def test_a_pattern_counts_a_queue_of_the_second_batch():
    async def main():
        world = ManyQueues()
        async with world.operator():
            world.declare("team", "all", {"match": "one*"}, **{SIZE: 9000})
            await world.until_applied("team", ["all"])
            world.topics.seconds = lambda count: 0.2 if count == 1 else 0.01
            for namespace, name in [("team", "one"), *(("bulk", name) for name in BULK[:12])]:
                world.declare(namespace, name)
            await asyncio.sleep(5)
        assert world.stores["team"].get(QUEUE_POLICIES, "all")["status"]["matchedQueues"] == 1

    clock.run(main())


def test_counting_what_a_bulk_edit_would_discard_delays_no_other_team():
    async def main():
        world = ManyQueues()
        world.topics.losses = AsyncMock(wraps=world.topics.losses)
        async with world.operator():
            await begin_a_long_batch(world, **{"retention.ms": 10**9})
            await world.until_applied("bulk", BULK)
            await begin_a_long_batch(world, **{"retention.ms": 10**8})
            await asyncio.sleep(0.6)
            world.topics.losses.assert_called_once()
            world.declare("team", "one")
            await world.until_applied("team", ["one"], within=0.2)

    clock.run(main())


def test_with_no_second_connection_the_first_serves_the_team():
    async def main():
        world = ManyQueues()
        world.admins[1] = Topics()
        world.admins[1].reach = AsyncMock(side_effect=UnreachableError("too many connections"))
        async with world.operator():
            await begin_a_long_batch(world)
            world.declare("team", "one")
            await asyncio.sleep(1)
            assert world.ready("team", "one") == {}
            await world.until_applied("team", ["one"], within=2)

    clock.run(main())


def test_an_edit_after_a_suspend_is_not_applied_beside_the_batch_under_way():
    async def main():
        world = ManyQueues()
        async with world.operator():
            await begin_a_long_batch(world)
            world.edit_cluster(suspend=True)
            world.declare("team", "one")
            await asyncio.sleep(10)
        assert "one" not in world.topics.keys
        assert world.ready("team", "one")["reason"] == "Suspended"

    clock.run(main())


@pytest.mark.parametrize("drifted", [[], ["one"]])
def test_an_edit_of_a_queue_in_the_batch_under_way_is_neither_undone_nor_lost(drifted):
    async def main():
        world = ManyQueues()
        async with world.operator():
            for namespace, name in [("team", "one"), *(("bulk", name) for name in BULK[:20])]:
                world.declare(namespace, name, **{SIZE: 2000})
            await asyncio.sleep(20)
        world.topics.keys |= {name: {} for name in (*drifted, *BULK[:20])}
        world.topics.history.clear()
        world.topics.seconds = lambda count: count / 20
        async with world.operator():
            await asyncio.sleep(1.5)  # the first sweep has planned, and its writes are on their way
            world.declare("team", "one", **{SIZE: 2001})
            await world.until_applied("team", ["one"], within=5)
            await asyncio.sleep(5)
        assert [keys[SIZE] for keys in world.topics.history["one"]] == [2000] * len(drifted) + [2001]

    clock.run(main())


@pytest.mark.parametrize("seed", range(12))
def test_batches_side_by_side_keep_to_limits_and_end_on_the_specs(seed, monkeypatch):
    """Teams edit, and contend for, the queues of a batch under way, while another writer bumps the ledger."""
    monkeypatch.setattr(scheduler, "BATCH_SIZE", 20)
    chance, teams, most = random.Random(seed), ("a", "b", "c"), 25
    grant = {"namespaceSelector": {}, "queues": ["*"], "limits": {"queues": most}}

    def act(world, declared, team, number):
        name = f"{chance.choice([team, team, team, 'shared'])}-{chance.randrange(30)}"
        world.declare(team, name, {"replicas": 3, "partitions": 1}, **{SIZE: number})
        declared[team, name] = number

    async def main():
        world, declared, numbers = ManyQueues(queueAccess=[grant]), {}, itertools.count(2000)
        world.topics.seconds = lambda count: chance.uniform(0, 0.02 * count)
        world.ledger_seconds = lambda: chance.uniform(0, 0.2)
        async with world.operator():
            for _ in range(50):
                team = chance.choice(teams)
                for _ in range(chance.choice([1, 1, 1, 2, 3, 15])):
                    act(world, declared, team, next(numbers))
                if chance.random() < 0.05 and world.stores[KEY.namespace].get(SECRETS, LEDGER):
                    bump = {"metadata": {"annotations": {"bump": str(next(numbers))}}}
                    world.stores[KEY.namespace].patch(SECRETS, LEDGER, bump)
                await asyncio.sleep(chance.uniform(0, 0.2))
            await asyncio.sleep(10)
            writes = world.writes, world.topics.writes
            await asyncio.sleep(40)
            assert (world.writes, world.topics.writes) == writes
        reasons = {id: world.ready(*id).get("reason") for id in declared}
        assert set(reasons.values()) <= {"Applied", "Conflict", "NotPermitted"}
        applied = [id for id in declared if reasons[id] == "Applied"]
        assert sorted(name for _, name in applied) == sorted(world.topics.keys)
        assert all(world.topics.keys[name] == {SIZE: declared[team, name]} for team, name in applied)
        assert all(sum(owner == team for owner, _ in applied) <= most for team in teams)

    clock.run(main())
