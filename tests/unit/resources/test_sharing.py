"""Namespaces share one cluster's queue reconciler. Times are virtual."""

import asyncio
import itertools

from brokerconfig.resources.controller import scheduler
from brokerconfig.resources.queues import capacity
from tests.simulation import clock
from tests.simulation.many_queues import STATUS_SECONDS, ManyQueues, slow_for_batches

BULK = [f"bulk-{number}" for number in range(800)]
SIZE = "max.message.bytes"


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


def test_a_retry_does_not_wait_for_another_teams_backlog(monkeypatch):
    monkeypatch.setattr(scheduler, "BATCH_SIZE", 20)
    monkeypatch.setattr(scheduler, "_NEWEST", 4)

    async def main():
        world = ManyQueues()
        world.topics.seconds, world.topics.failing_once = slow_for_batches, {"one"}
        async with world.operator():
            for name in BULK[:200]:
                world.declare("bulk", name)
            world.declare("team", "one")
            await world.until_applied("team", ["one"], within=2)
            assert len(world.topics.keys) < 100

    clock.run(main())
