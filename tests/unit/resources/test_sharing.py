"""Namespaces share one cluster's queue reconciler. Times are virtual."""

import asyncio
import itertools
import random

import pytest

from brokerconfig.kube.resources import SECRETS
from brokerconfig.resources.controller import scheduler
from brokerconfig.resources.queues import capacity
from tests.simulation import clock
from tests.simulation.many_queues import BROKER_SECONDS, KEY, STATUS_SECONDS, ManyQueues

BULK = [f"bulk-{number}" for number in range(800)]
SIZE = "max.message.bytes"
LEDGER = "orders-state-queues"


def slow_for_batches(count):
    return BROKER_SECONDS * count


def test_a_bulk_apply_does_not_delay_another_teams_edit():
    async def main():
        world, waits = ManyQueues(), []
        world.topics.seconds = slow_for_batches
        async with world.operator():
            world.declare("team", "one")
            alone = await world.until_applied("team", ["one"])
            for name in BULK:
                world.declare("bulk", name)
            while not all(world.ready("bulk", name) for name in BULK):
                world.declare("team", "one", **{SIZE: 2000 + len(waits)})
                waits.append(await world.until_applied("team", ["one"]))
                await asyncio.sleep(0.137)
            await world.until_applied("bulk", BULK)
        assert len(waits) > 10
        assert max(waits) < alone + STATUS_SECONDS
        assert world.topics.keys["one"] == {SIZE: 1999 + len(waits)}

    clock.run(main())


def test_an_edit_made_while_its_earlier_status_waits_is_applied():
    async def main():
        world = ManyQueues()
        async with world.operator():
            for round in range(2001, 2040):
                for name in BULK[:100]:
                    world.declare("bulk", name, **{SIZE: round})
                world.declare("team", "one", **{SIZE: round})
                await asyncio.sleep(0.11)
            await world.until_applied("bulk", BULK[:100], within=5)
        assert list(world.topics.keys.values()) == [{SIZE: 2039}] * 101

    clock.run(main())


def test_a_queue_past_the_limit_is_refused_at_once_and_the_others_go_on(monkeypatch):
    monkeypatch.setattr(capacity, "MOST_QUEUES", 3)
    monkeypatch.setattr(capacity, "_ASSURED", 1)

    async def main():
        world = ManyQueues()
        async with world.operator():
            for name in "abcde":
                world.declare("team", name)
            await asyncio.sleep(1)
            refused = world.ready("team", "e")
            world.declare("team", "a", **{SIZE: 2000})
            world.declare("other", "z")
            await world.until_applied("team", "abc", within=1)
            await world.until_applied("other", "z", within=1)
        assert sorted(world.topics.keys) == ["a", "b", "c", "z"]
        assert (refused["reason"], "limit of 3 queues" in refused["message"]) == ("DoesNotFit", True)

    clock.run(main())


def test_a_stream_of_edits_from_many_teams_starves_neither_a_backlog_nor_the_repair_of_drift():
    async def edit(world):
        for number in itertools.count(2000):
            world.declare(f"team{number % 30}", f"own{number % 30}", **{SIZE: number})
            await asyncio.sleep(1 / 150)

    async def main():
        world = ManyQueues(drift={"interval": "1s"})
        async with world.operator():
            world.declare("bulk", "drifted", **{SIZE: 2000})
            await world.until_applied("bulk", ["drifted"])
            world.topics.keys["drifted"] = {}
            editing = asyncio.create_task(edit(world))
            for name in BULK[:600]:
                world.declare("bulk", name)
            await asyncio.sleep(8 - await world.until_applied("bulk", BULK[:600], every=0.1, within=8))
            editing.cancel()
            assert world.topics.keys["drifted"] == {SIZE: 2000}

    clock.run(main())


def test_an_edit_after_a_suspend_is_not_applied_beside_the_batch_under_way():
    async def main():
        world = ManyQueues()
        world.topics.seconds = slow_for_batches
        async with world.operator():
            for name in BULK[:100]:
                world.declare("bulk", name)
            await asyncio.sleep(0.5)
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
