"""A namespace's limits hold on real brokers."""

import asyncio

from brokerconfig.kube.resources import QUEUE_POLICIES
from brokerconfig.resources.controller import scheduler
from tests.apiserver.queues.scene import condition


async def tenant_of(scene, **limits):
    selector = {"matchLabels": {"team": "pay"}}
    grant = {"namespaceSelector": selector, "queues": [scene.topic("*")], "limits": limits}
    await scene.edit_cluster(queueAccess=[grant])


async def names_with(scene, namespace, reason):
    policies = await scene.client.list(QUEUE_POLICIES, namespace)
    return [body["metadata"]["name"] for body in policies if condition(body).get("reason") == reason]


async def test_a_burst_stays_within_the_limit_through_batches_and_restarts(scene, kafka, monkeypatch):
    monkeypatch.setattr(scheduler, "BATCH_SIZE", 2)
    monkeypatch.setattr(scheduler, "_NEWEST", 1)
    await tenant_of(scene, queues=3)
    pay, names = await scene.team(team="pay"), [f"q{number}" for number in range(9)]
    await asyncio.gather(*(scene.declare(name, pay, replicas=3) for name in names))
    await scene.step()
    await scene.restart()
    await scene.sweep()

    created = [name for name in names if await kafka.replicas(scene.topic(name), 0)]
    assert (len(created), len(await names_with(scene, pay, "NotPermitted"))) == (3, 6)
    at_rest = await scene.versions()
    await scene.restart()
    await scene.sweep()
    assert await scene.versions() == at_rest

    await scene.delete(created[0], pay)
    await scene.sweep()
    assert await names_with(scene, pay, "Applied") == created[1:]
    await kafka.delete(scene.topic(created[0]))
    await scene.sweep()
    await scene.sweep()
    assert len(await names_with(scene, pay, "Applied")) == 3


async def test_a_new_limit_counts_what_exists_and_lets_in_what_an_edit_makes_room_for(scene, kafka):
    await tenant_of(scene)
    pay, old = await scene.team(team="pay"), scene.topic("old")
    await scene.declare("old", pay, replicas=3, partitions=2)
    await scene.reaches("old", namespace=pay)
    await tenant_of(scene, maxAge="1d", maxBytes="4Gi")
    retention = {"maxAge": "1d", "maxBytes": "1Gi"}
    await scene.declare("new", pay, replicas=3, partitions=2, retention=retention)
    refused = await scene.reaches("new", "NotPermitted", pay)
    assert f"{old} has no limit by size" in condition(refused)["message"]
    assert (await names_with(scene, pay, "Applied"), await kafka.keys(old)) == (["old"], {})

    await scene.edit("old", pay, retention=retention)
    await scene.reaches("new", namespace=pay)
    await scene.edit("old", pay, retention={"maxAge": None}, config={"flush.ms": 1000})
    await scene.reaches("old", "NotPermitted", pay)
    assert await kafka.keys(old) == {
        "retention.ms": "86400000",
        "retention.bytes": str(2**30),
        "flush.ms": "1000",
    }
