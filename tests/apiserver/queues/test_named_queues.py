import base64

from brokerconfig.kube.resources import BROKER_CLUSTERS, QUEUE_POLICIES, SECRETS
from brokerconfig.resources.queues import kind
from brokerconfig.resources.queues.plan import plan_queue
from devtools.ports import free_ports
from tests.apiserver.queues.brokers import Outsider
from tests.apiserver.queues.scene import LEDGER, Scene, condition


async def test_a_queue_is_created_grown_and_has_keys_set_and_removed(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("audit")
    config = {"cleanup.policy": "compact, delete", "min.cleanable.dirty.ratio": 1e-05}
    await scene.declare("audit", partitions=2, replicas=3, config=config, retention={"maxBytes": 4096})
    policy = await scene.reaches("audit")
    assert (policy["status"]["partitions"], policy["status"]["replicas"]) == (2, 3)
    assert [len(replica) for replica in await kafka.replicas(topic)] == [3, 3]
    assert (await kafka.keys(topic))["cleanup.policy"] == "compact,delete"

    await scene.edit("audit", partitions=3, config=None, retention={"maxAge": "3d"}, durability="fsync")
    await scene.reaches("audit")
    for broker in range(3):
        assert len(await kafka.replicas(topic, broker)) == 3
        assert await kafka.keys(topic, broker) == {
            "retention.ms": "259200000",
            "retention.bytes": "4096",
            "flush.messages": "1",
        }
    assert await scene.events("audit") == ["QueueCreated", "QueueChanged"]


async def test_an_adopted_queue_keeps_the_keys_that_others_set(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("old")
    await kafka.create(topic, {"segment.ms": "70000", "retention.ms": "1000000"}, on=[[1], [2]])
    await scene.declare("old", config={"retention.ms": "1h"})
    assert (await scene.reaches("old"))["status"]["unmanagedKeys"] == ["segment.ms"]
    assert await kafka.keys(topic) == {"segment.ms": "70000", "retention.ms": "3600000"}

    await scene.edit("old", config=None)
    await scene.reaches("old")
    assert await kafka.keys(topic) == {"segment.ms": "70000"}
    assert await kafka.replicas(topic) == [[1], [2]]


async def test_a_deleted_policy_leaves_the_queue_and_its_keys(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("kept", retention={"maxAge": "unlimited"})
    assert "finalizers" not in (await scene.reaches("kept"))["metadata"]
    await scene.delete("kept")
    await scene.sweep()
    assert await kafka.keys(scene.topic("kept")) == {"retention.ms": "-1"}


async def test_a_second_claim_changes_nothing_until_the_owner_has_gone(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("owner")
    await scene.declare("owner", config={"segment.ms": 70000})
    await scene.reaches("owner")
    await scene.declare("a-rival", queue=topic, partitions=2, config={"segment.ms": 80000})
    assert f"{scene.namespace}/owner" in condition(await scene.reaches("a-rival", "Conflict"))["message"]

    await scene.delete(LEDGER, kind=SECRETS)
    await scene.restart()
    await scene.sweep()
    await scene.reaches("a-rival", "Conflict")
    assert await kafka.keys(topic) == {"segment.ms": "70000"}

    await scene.delete("owner")
    await scene.reaches("a-rival")
    assert await kafka.keys(topic) == {"segment.ms": "80000"}


async def test_a_steady_state_writes_nothing_even_after_a_restart(scene: Scene) -> None:
    await scene.declare("calm", replicas=2, config={"min.cleanable.dirty.ratio": 1e-05, "preallocate": "no"})
    await scene.declare("all", match=scene.topic("*"), config={"cleanup.policy": ["delete", "compact"]})
    await scene.declare("broken", config={"retention.m": 1})
    await scene.reaches("calm")
    await scene.sweep()
    scene.sent.clear()
    before = await scene.versions()

    await scene.sweep()
    await scene.restart()
    await scene.sweep()
    assert (await scene.versions(), scene.sent) == (before, [])


async def test_a_key_dropped_while_the_operator_was_down_is_removed(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("late", config={"segment.ms": 70000})
    await scene.reaches("late")
    await scene.restart()
    await scene.edit("late", config=None)
    await scene.reaches("late")
    assert await kafka.keys(scene.topic("late")) == {}


async def test_losing_the_ledger_removes_nothing(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("lost", config={"segment.ms": 70000})
    await scene.reaches("lost")
    await scene.restart()
    await scene.delete(LEDGER, kind=SECRETS)
    await scene.edit("lost", config=None)
    assert (await scene.reaches("lost"))["status"]["unmanagedKeys"] == ["segment.ms"]


async def test_a_damaged_ledger_stalls_until_it_is_deleted(scene: Scene) -> None:
    await scene.declare("hurt")
    await scene.reaches("hurt")
    damage = {"data": {"queues.json.gz": base64.b64encode(b"noise").decode()}}
    await scene.client.patch(SECRETS, scene.namespace, LEDGER, damage)
    await scene.sweep()
    await scene.reaches("hurt", "LedgerUnreadable")
    await scene.delete(LEDGER, kind=SECRETS)
    await scene.reaches("hurt")


async def test_a_secret_of_the_ledgers_name_without_our_label_is_not_touched(
    scene: Scene, kafka: Outsider
) -> None:
    theirs = await scene.client.create(SECRETS, scene.namespace, {"metadata": {"name": LEDGER}})
    await scene.declare("blocked")
    await scene.reaches("blocked", "Conflict")
    assert await scene.client.get(SECRETS, scene.namespace, LEDGER) == theirs
    assert await kafka.replicas(scene.topic("blocked")) == []


async def test_nothing_is_changed_on_a_ledger_that_another_has_written_since(scene: Scene) -> None:
    await scene.declare("first")
    await scene.reaches("first")
    await scene.client.patch(
        SECRETS, scene.namespace, LEDGER, {"metadata": {"annotations": {"by": "another"}}}
    )
    await scene.declare("second")
    scene.sent.clear()
    await scene.step()
    assert scene.sent == []
    await scene.reaches("second")


async def test_drift_is_repaired_unless_it_is_ignored(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("drift")
    await scene.edit_cluster(drift={"ignore": ["segment.*"]})
    await scene.declare("drift", config={"segment.ms": 70000, "retention.ms": 5000000})
    await scene.reaches("drift")
    await kafka.set(topic, "segment.ms", "90000")
    await kafka.set(topic, "retention.ms", "90000")
    await scene.sweep()
    assert await kafka.keys(topic) == {"segment.ms": "90000", "retention.ms": "5000000"}

    await kafka.delete(topic)
    await scene.sweep()
    assert await kafka.keys(topic) == {"segment.ms": "70000", "retention.ms": "5000000"}
    assert await scene.events("drift") == ["QueueCreated", "DriftRepaired", "DriftRepaired"]


async def test_a_sweep_plans_only_what_has_changed_on_the_brokers_or_in_its_status(
    scene: Scene, kafka: Outsider, monkeypatch
) -> None:
    names, planned = ("still", "drifts", "forged"), set()
    for name in names:
        await scene.declare(name, config={"retention.ms": 5000000})
        await scene.reaches(name)
    await scene.sweep()
    monkeypatch.setattr(kind, "plan_queue", lambda *given: planned.add(given[2]) or plan_queue(*given))

    await kafka.set(scene.topic("drifts"), "retention.ms", "90000")
    await scene.client.patch_status(QUEUE_POLICIES, scene.namespace, "forged", {"status": {"partitions": 99}})
    await scene.sweep()

    assert planned == {scene.topic("drifts"), scene.topic("forged")}
    assert await kafka.keys(scene.topic("drifts")) == {"retention.ms": "5000000"}
    assert (await scene.policy("forged"))["status"]["partitions"] == 1


async def test_reported_drift_stays_while_edits_are_still_applied(scene: Scene, kafka: Outsider) -> None:
    topic = scene.topic("drift")
    await scene.edit_cluster(drift={"policy": "Report"})
    await scene.declare("drift", config={"segment.ms": 70000})
    await scene.reaches("drift")
    await kafka.set(topic, "segment.ms", "90000")
    await scene.restart()
    await scene.edit("drift", config={"retention.ms": 5000000})
    assert "is 1m30s, not 1m10s" in condition(await scene.reaches("drift", "Drifted"), "Drifted")["message"]
    assert await kafka.keys(topic) == {"segment.ms": "90000", "retention.ms": "5000000"}

    await kafka.delete(topic)
    await scene.sweep()
    assert "deleted" in condition(await scene.reaches("drift", "Drifted"))["message"]
    assert await kafka.replicas(topic) == []


async def test_a_suspended_cluster_gets_no_change(scene: Scene) -> None:
    await scene.edit_cluster(suspend=True)
    await scene.declare("held")
    await scene.reaches("held", "Suspended")
    assert (scene.sent, await scene.client.get(SECRETS, scene.namespace, LEDGER)) == ([], None)
    await scene.edit_cluster(suspend=False)
    await scene.reaches("held")


async def test_bad_policies_stall_alone_in_a_batch_of_good_ones(scene: Scene, kafka: Outsider) -> None:
    scene.hide_broker_keys()
    await kafka.create(scene.topic("wide"), on=[[0], [1]])
    await scene.declare("wide", partitions=1, config={"segment.ms": 70000})
    await scene.declare("typo", config={"retention.m": 1})
    await scene.declare("internal", queue="__consumer_offsets")
    await scene.declare("tiered", config={"remote.storage.enable": True})
    await scene.declare("huge", partitions=20_000)
    await scene.declare("twin-a", queue=scene.topic("a.b"))
    await scene.declare("twin-b", queue=scene.topic("a_b"))
    for number in range(20):
        await scene.declare(f"good-{number}")
    await scene.step()

    assert len(scene.sent) == 1
    for name in ("twin-a", *(f"good-{number}" for number in range(20))):
        await scene.reaches(name)
    for name, reason, words in (
        ("wide", "InvalidConfig", "cannot be taken away"),
        ("typo", "InvalidConfig", "did you mean retention.ms"),
        ("internal", "InvalidConfig", "internal"),
        ("tiered", "Rejected", "Tiered Storage"),
        ("huge", "Rejected", "partitions"),
        ("twin-b", "Rejected", "collides"),
    ):
        assert words in condition(await scene.reaches(name, reason), "Stalled")["message"]
    assert await kafka.keys(scene.topic("wide")) == {}


async def test_an_invalid_edit_leaves_the_last_good_keys(scene: Scene, kafka: Outsider) -> None:
    await scene.declare("good", config={"segment.ms": 70000})
    await scene.reaches("good")
    await scene.edit("good", config={"segment.ms": "soon"})
    await scene.reaches("good", "InvalidConfig")
    assert await kafka.keys(scene.topic("good")) == {"segment.ms": "70000"}


async def test_an_outage_is_named_on_what_it_holds_up_and_only_there(scene: Scene, ports: list[int]) -> None:
    await scene.declare("done")
    done = await scene.reaches("done")
    scene.point_at(free_ports(1))
    await scene.declare("new")
    assert "orders-0" in condition(await scene.reaches("new", "BrokerUnreachable"), "Reconciling")["message"]
    await scene.sweep()
    assert await scene.policy("done") == done

    scene.point_at([*free_ports(1), *ports[1:]])
    await scene.reaches("new")


async def test_brokers_of_another_cluster_are_not_changed(scene: Scene, ports: list[int]) -> None:
    scene.point_at(ports, cluster_id="another")
    await scene.declare("astray")
    assert "not to another" in condition(await scene.reaches("astray", "BrokerUnreachable"))["message"]
    assert scene.sent == []


async def test_a_policy_waits_for_its_cluster(scene: Scene) -> None:
    cluster = await scene.client.get(BROKER_CLUSTERS, *scene.key)
    await scene.delete("orders", kind=BROKER_CLUSTERS)
    await scene.declare("early")
    await scene.reaches("early", "ClusterNotFound")
    body = {"metadata": {"name": "orders"}, "spec": cluster["spec"]}
    await scene.client.create(BROKER_CLUSTERS, scene.namespace, body)
    await scene.reaches("early")
