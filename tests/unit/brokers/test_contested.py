"""Somebody else keeps putting a value back."""

import pytest

from brokerconfig.api import names
from brokerconfig.kube.resources import BROKER_OVERRIDES, QUEUE_POLICIES
from tests.simulation.kafka import keys
from tests.simulation.scenarios import scenario
from tests.unit.resources.test_quotas import APP, RATE, rate, restart, with_quota

CODEC, THREADS = "compression.type", "num.io.threads"
WAY_OUT = "and is left so, since someone has undone 3 repairs; stop them and set brokerconfig.dev/retry"


async def repairs(world, tamper, is_repaired, rounds=4):
    """Whether each round was repaired. Each is met by a new process of the operator."""
    outcomes = []
    for _ in range(rounds):
        tamper()
        await world.wait(40)
        outcomes.append(is_repaired())
        restart(world)
        await world.wait(10)
    return outcomes


def retry(world, resource, name):
    world.store.patch(resource, name, {"metadata": {"annotations": {names.RETRY_ANNOTATION: "again"}}})


@pytest.mark.parametrize(
    ("key", "ours", "theirs", "broker"),
    [(CODEC, "zstd", "lz4", None), (CODEC, "zstd", "lz4", "orders-1"), (THREADS, 16, 8, None)],
)
@scenario(booted=False)
async def test_a_broker_key_is_repaired_three_times_and_again_after_a_retry(world, key, ours, theirs, broker):
    await world.boot({key: ours})

    def is_repaired():
        return world.running(key) == [str(ours)] * 3

    assert await repairs(world, lambda: world.tamper({key: theirs}, broker), is_repaired) == [True] * 3 + [
        False
    ]
    assert (world.holding(), world.condition("Drifted")["reason"]) == ({"Drifted"}, "Contested")
    assert world.message().startswith(f"{key} on orders-{1 if broker else 0}")
    assert f" is {theirs}, {WAY_OUT}" in world.message()
    assert world.brokers()[1] == "Drifted"
    assert len(world.events("Contested")) == 1
    assert await world.stays_quiet()

    world.retry()
    await world.until("Applied")
    assert is_repaired()


@scenario(booted=False)
async def test_a_contested_retention_is_no_held_discard_and_an_edit_ends_the_contest(world):
    await world.boot({keys.RETENTION: 86_400_000})
    await repairs(world, lambda: world.tamper({keys.RETENTION: 172_800_000}), lambda: None)
    world.lag_consumer()
    await world.wait(65)
    assert (world.holding(), world.reason()) == ({"Drifted"}, "Contested")

    world.configure({keys.RETENTION: 259_200_000})
    await world.until("Applied")
    assert world.running(keys.RETENTION) == ["259200000"] * 3


@scenario(booted=False)
async def test_a_value_that_is_back_before_the_next_reading_is_contested_too(world):
    await world.boot({CODEC: "zstd"})
    commit = world.kafka.commit
    world.kafka.commit = lambda node, changes: commit(node, {**changes, CODEC: "lz4"})
    world.tamper({CODEC: "lz4"})
    await world.until("Contested")
    assert await world.stays_quiet()


@scenario(booted=False)
async def test_a_slow_broker_is_no_opponent(world):
    await world.boot({CODEC: "zstd"})
    world.tamper({CODEC: "lz4"})
    await world.wait(1)
    world.slow_down("orders-2", "propagation", 25)
    await world.wait(120)
    assert (world.reason(), world.events("Contested")) == ("Applied", [])


@scenario
async def test_an_override_reports_its_contested_key_and_takes_the_retry(world):
    world.override("one", {CODEC: "zstd"}, "orders-2")
    await world.until(lambda: world.reason("one") == "Applied")
    await repairs(world, lambda: world.tamper({CODEC: "lz4"}, "orders-2"), lambda: None)
    assert world.reason("one") == "Contested"

    retry(world, BROKER_OVERRIDES, "one")
    await world.until(lambda: world.reason("one") == "Applied")
    assert world.running(CODEC)[2] == "zstd"


@pytest.mark.parametrize("on_cluster", [True, False])
@scenario
async def test_a_quota_is_contested(world, on_cluster):
    await with_quota(world)
    outcomes = await repairs(
        world, lambda: world.quotas[APP].update({RATE: 5.0}), lambda: rate(world) == 1024
    )
    assert (outcomes, world.reason("app")) == ([True] * 3 + [False], "Contested")
    assert world.message("app").startswith(f"{RATE} of {APP} is 5, not 1024, {WAY_OUT}")
    assert await world.stays_quiet()

    world.retry() if on_cluster else retry(world, BROKER_OVERRIDES, "app")
    await world.until(lambda: world.reason("app") == "Applied", within=5)
    assert rate(world) == 1024


@pytest.mark.parametrize(("name", "deletes"), [("first", False), ("first", True), ("pattern", False)])
@scenario
async def test_a_queue_is_contested(world, name, deletes):
    world.has_queues, topics = True, world.kafka.declared_topics
    restart(world)
    world.policy("first", {"partitions": 1})
    world.policy(name, {"config": {CODEC: "zstd"}})
    await world.wait(35)

    def is_repaired():
        return "invoices" in topics and topics["invoices"].own[CODEC] == "zstd"

    def reason():
        conditions = world.store.get(QUEUE_POLICIES, name)["status"]["conditions"]
        return next(found["reason"] for found in conditions if found["type"] == "Drifted")

    tamper = world.delete_topic if deletes else lambda: world.tamper_with_topic({CODEC: "lz4"})
    assert (await repairs(world, tamper, is_repaired), reason()) == ([True] * 3 + [False], "Contested")
    assert await world.stays_quiet()

    world.retry() if deletes else retry(world, QUEUE_POLICIES, name)
    await world.wait(3)
    assert (is_repaired(), reason()) == (True, "NoDrift")
