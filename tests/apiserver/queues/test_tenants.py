"""A tenant stays inside its grant, on real brokers."""

import asyncio

from brokerconfig.kube.resources import QUEUE_POLICIES, Json
from tests.apiserver.queues.brokers import Outsider
from tests.apiserver.queues.scene import Scene, condition

MIN_ISR = "min.insync.replicas"


async def tenant_of(scene: Scene, *further: Json) -> str:
    grant = {"namespaceSelector": {"matchLabels": {"team": "pay"}}, "queues": [scene.topic("pay.*")]}
    await scene.edit_cluster(queueAccess=[grant, *further])
    return await scene.team(team="pay")


async def refusal(scene: Scene, name: str, namespace: str) -> str:
    return condition(await scene.reaches(name, "NotPermitted", namespace))["message"]


async def test_a_tenants_pattern_beats_nothing_of_the_owners(scene: Scene, kafka: Outsider) -> None:
    pay = await tenant_of(scene)
    await kafka.create(scene.topic("pay.free"))
    await scene.declare("pay.ledger")
    await scene.declare("keep", match=scene.topic("*"), retention={"maxAge": "unlimited"})
    await scene.reaches("pay.ledger")
    config = {"retention.ms": 1000, "flush.ms": 1000}
    await scene.declare("short", pay, match=scene.topic("pay.*"), priority=1000, config=config)

    assert (await scene.reaches("short", namespace=pay))["status"]["matchedQueues"] == 1
    await scene.sweep()
    assert await kafka.keys(scene.topic("pay.ledger")) == {"retention.ms": "-1"}
    assert await kafka.keys(scene.topic("pay.free")) == {"retention.ms": "-1", "flush.ms": "1000"}


async def test_a_tenant_gets_no_queue_that_holds_up_rolls(scene: Scene, kafka: Outsider) -> None:
    pay, topic = await tenant_of(scene), scene.topic("pay.in")
    # These brokers give a topic one replica, and a min ISR of 2.
    await scene.declare("pay.in", pay)
    assert "one replica" in await refusal(scene, "pay.in", pay)
    await scene.edit("pay.in", pay, replicas=2)
    assert f"2 replicas and {MIN_ISR} 2" in await refusal(scene, "pay.in", pay)
    assert await kafka.replicas(topic) == []

    await scene.edit("pay.in", pay, replicas=3)
    await scene.reaches("pay.in", namespace=pay)
    await scene.declare("strict", pay, match=scene.topic("pay.*"), config={MIN_ISR: 3})
    assert f"3 replicas and {MIN_ISR} 3" in await refusal(scene, "strict", pay)
    await scene.edit("pay.in", pay, replicas=1)
    assert "one replica" in await refusal(scene, "pay.in", pay)
    assert ([len(ids) for ids in await kafka.replicas(topic)], await kafka.keys(topic)) == ([3], {})


async def test_keys_that_reach_the_whole_broker_never_arrive(scene: Scene, kafka: Outsider) -> None:
    pay = await tenant_of(scene)
    await scene.declare("pay.in", pay, replicas=3, config={"segment.ms": "1h"})
    await scene.reaches("pay.in", namespace=pay)
    config = {"segment.ms": 1, "preallocate": True, "leader.replication.throttled.replicas": "*"}
    await scene.edit("pay.in", pay, config=config)

    message = await refusal(scene, "pay.in", pay)
    assert all(f"spec.config.{key}: " in message for key in config)
    assert await kafka.keys(scene.topic("pay.in")) == {"segment.ms": "3600000"}


async def test_a_name_that_collides_is_left_to_those_who_have_it(scene: Scene, kafka: Outsider) -> None:
    others = {"namespaceSelector": {"matchLabels": {"team": "ops"}}, "queues": [scene.topic("pay_ops*")]}
    pay = await tenant_of(scene, others)
    await scene.declare("pay.ops", pay, replicas=3)
    await scene.declare("pay.in", pay, replicas=3)
    await scene.declare("theirs", queue=scene.topic("pay_in"))

    for name in ("pay.ops", "pay.in"):
        assert "collides with" in await refusal(scene, name, pay)
        assert await kafka.replicas(scene.topic(name)) == []
    await scene.reaches("theirs")


async def test_no_tiered_topic_is_made_on_brokers_without_tiered_storage(
    scene: Scene, kafka: Outsider
) -> None:
    await scene.declare("history", config={"remote.storage.enable": True})
    assert "on every node" in condition(await scene.reaches("history", "InvalidConfig"))["message"]
    assert await kafka.replicas(scene.topic("history")) == []


async def test_a_teams_queue_is_created_while_anothers_batch_is_at_the_brokers(scene, kafka):
    grant = {"namespaceSelector": {"matchLabels": {"team": "pay"}}, "queues": [scene.topic("pay*")]}
    await scene.edit_cluster(queueAccess=[grant])
    pay, bulk = await scene.team(team="pay"), [f"bulk{number}" for number in range(12)]

    async def hold_the_batch(changes):
        if len(changes) == len(bulk):
            await scene.declare("pay", pay, replicas=3)
            await scene.observe(QUEUE_POLICIES)
            async with asyncio.timeout(30):
                while condition(await scene.policy("pay", pay)).get("reason") != "Applied":  # noqa: ASYNC110
                    await asyncio.sleep(0.05)
            assert await kafka.replicas(scene.topic("pay"), 0)

    for name in bulk:
        await scene.declare(name, replicas=1)
    scene.before_sending = hold_the_batch
    await scene.reaches(bulk[-1])
    assert [len(changes) for changes in scene.sent] == [len(bulk), 1]
    await scene.sweep()
    at_rest = await scene.versions()
    await scene.restart()
    await scene.sweep()
    assert await scene.versions() == at_rest
