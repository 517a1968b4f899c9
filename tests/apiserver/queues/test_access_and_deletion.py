from brokerconfig.api.policy import DELETE_FINALIZER
from brokerconfig.kube.namespaces import NAMESPACES
from brokerconfig.kube.resources import BROKER_CLUSTERS, EVENTS, QUEUE_POLICIES, Json
from tests.apiserver.queues.brokers import Outsider
from tests.apiserver.queues.scene import Scene


def grant(scene: Scene, allow_delete: bool = False) -> list[Json]:
    selector = {"matchLabels": {"team": "pay"}}
    return [{"namespaceSelector": selector, "queues": [scene.topic("pay.*")], "allowDelete": allow_delete}]


async def test_another_namespace_gets_only_the_queues_that_it_was_given(
    scene: Scene, kafka: Outsider
) -> None:
    pay, other = await scene.team(team="pay"), await scene.team(team="other")
    await scene.declare("pay.in", pay, replicas=3)
    await scene.reaches("pay.in", "NotPermitted", pay)

    await scene.edit_cluster(queueAccess=grant(scene))
    await scene.declare("hr.in", pay)
    await scene.declare("all", pay, match=scene.topic("*"), config={"flush.ms": 1000})
    await scene.declare("pay.gone", pay, deletionPolicy="Delete")
    await scene.declare("pay.out", other)
    await scene.reaches("pay.in", "Applied", pay)
    for name, namespace in (("hr.in", pay), ("all", pay), ("pay.gone", pay), ("pay.out", other)):
        await scene.reaches(name, "NotPermitted", namespace)
        assert await kafka.replicas(scene.topic(name)) == []
    assert await kafka.keys(scene.topic("pay.in")) == {}


async def test_taking_access_away_deletes_nothing(scene: Scene, kafka: Outsider) -> None:
    pay = await scene.team(team="pay")
    await scene.edit_cluster(queueAccess=grant(scene, allow_delete=True))
    await scene.declare("short", match=scene.topic("*"), retention={"maxAge": "1h"})
    await scene.declare("pay.in", pay, replicas=3, deletionPolicy="Delete", retention={"maxAge": "unlimited"})
    assert (await scene.reaches("pay.in", "Applied", pay))["metadata"]["finalizers"] == [DELETE_FINALIZER]

    await scene.client.patch(NAMESPACES, None, pay, {"metadata": {"labels": {"team": None}}})
    await scene.sweep()
    assert "finalizers" not in (await scene.reaches("pay.in", "NotPermitted", pay))["metadata"]
    assert await kafka.keys(scene.topic("pay.in")) == {"retention.ms": "-1"}
    await scene.delete("pay.in", pay)
    await scene.sweep()
    assert await kafka.replicas(scene.topic("pay.in"))


async def test_delete_removes_the_queue_also_if_the_operator_was_down(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("doomed", deletionPolicy="Delete")
    await scene.reaches("doomed")
    await scene.restart()
    await scene.delete("doomed")
    await scene.sweep()
    assert (await scene.policy("doomed"), await kafka.replicas(scene.topic("doomed"))) == (None, [])
    assert await scene.events("doomed") == ["QueueCreated", "QueueDeleted"]


async def test_a_deleted_queue_has_its_event_though_the_policy_has_left_the_cache(
    scene: Scene, monkeypatch
) -> None:
    async def patch_and_watch(*arguments):
        answer = await patch(*arguments)
        await scene.observe(QUEUE_POLICIES)
        return answer

    team, patch = await scene.team(), scene.client.patch
    await scene.edit_cluster(queueAccess=[{"namespaceSelector": {}, "queues": ["*"], "allowDelete": True}])
    await scene.declare("doomed", team, replicas=3, deletionPolicy="Delete")
    await scene.reaches("doomed", namespace=team)
    await scene.delete("doomed", team)
    monkeypatch.setattr(scene.client, "patch", patch_and_watch)
    await scene.sweep()
    await scene.step()  # the pass that this watch event starts

    assert await scene.policy("doomed", team) is None
    assert "QueueDeleted" in [event["reason"] for event in await scene.client.list(EVENTS, team)]
    assert await scene.events("orders") == ["QueueDeleted"]


async def test_a_second_claim_deletes_nothing(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("owner")
    await scene.reaches("owner")
    await scene.declare("rival", queue=scene.topic("owner"), deletionPolicy="Delete")
    assert "finalizers" not in (await scene.reaches("rival", "Conflict"))["metadata"]
    await scene.delete("rival")
    await scene.sweep()
    assert await kafka.replicas(scene.topic("owner"))


async def test_a_deletion_waits_for_the_brokers_until_the_policy_says_retain(
    scene: Scene, kafka: Outsider
) -> None:
    await scene.declare("spared", deletionPolicy="Delete")
    await scene.reaches("spared")
    scene.point_at([])
    await scene.delete("spared")
    await scene.reaches("spared", "BrokerUnreachable")
    await scene.edit("spared", deletionPolicy="Retain")
    await scene.step()
    assert await scene.policy("spared") is None
    assert await kafka.replicas(scene.topic("spared"))


async def test_a_deletion_waits_while_the_cluster_is_suspended(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("held", deletionPolicy="Delete")
    await scene.reaches("held")
    await scene.edit_cluster(suspend=True)
    await scene.delete("held")
    await scene.reaches("held", "Suspended")
    assert await kafka.replicas(scene.topic("held"))


async def test_no_policy_hangs_once_its_cluster_is_gone(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("orphan", deletionPolicy="Delete")
    await scene.reaches("orphan")
    await scene.delete("orders", kind=BROKER_CLUSTERS)
    await scene.delete("orphan")
    await scene.step()
    assert await scene.policy("orphan") is None
    assert await kafka.replicas(scene.topic("orphan"))
