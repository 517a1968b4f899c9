"""Each edit is planned against the simulation's objects, and then happens in it."""

import copy

import pytest

from brokerconfig.cli.gathering import gather
from brokerconfig.kube.errors import KubeError
from brokerconfig.kube.resources import BROKER_CLUSTERS, BROKER_OVERRIDES, PODS, SECRETS, STATEFUL_SETS
from brokerconfig.manifests.objects import Object
from brokerconfig.plans.model import Plan
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.preview.comparing import compare
from brokerconfig.preview.explaining import explain
from brokerconfig.preview.object_sets import objects_by_cluster
from tests.simulation import clock
from tests.simulation.kafka import keys
from tests.simulation.manifests import NAMESPACE
from tests.simulation.scenarios import scenario

RESTART_KEY = {"num.partitions": 3}
EDITED = (BROKER_CLUSTERS, BROKER_OVERRIDES, STATEFUL_SETS)


class Snapshot:
    """A client that reads the store as it was."""

    def __init__(self, store, forbidden=()):
        self.forbidden = forbidden
        self.objects = {
            resource: {
                body["metadata"]["name"]: copy.deepcopy(body) | {"kind": resource.kind}
                for body in store.list(resource)
            }
            for resource in (*EDITED, PODS, SECRETS)
        }
        for found in self.objects.values():
            for body in found.values():
                body["metadata"]["namespace"] = NAMESPACE

    async def get(self, resource, namespace, name):
        return self._of(resource).get(name)

    async def list(self, resource, namespace, label_selector=None):
        return list(self._of(resource).values())

    def _of(self, resource):
        if resource in self.forbidden:
            raise KubeError("forbidden", 403)
        return self.objects.get(resource, {})


async def planned(world, edit, forbidden=()):
    before = Snapshot(world.store, forbidden)
    edit(world)
    old, new = (
        [Object.of(body, NAMESPACE, "edit") for kind in EDITED for body in side.objects[kind].values()]
        for side in (before, Snapshot(world.store))
    )
    given = [obj for obj in new if all(obj.body != other.body for other in old)]
    deleted = {obj.identity for obj in old} - {obj.identity for obj in new}
    comparison = compare(await gather(before, given or old), given, deleted, clock.date())
    # An edit that changes no object has no plan.
    (preview,) = comparison.plans or [Plan(old[0].identity)]
    return preview, [problem.message for problem in comparison.problems if problem.fails]


async def comes_true(world, edit, count, forbidden=(), approve=False):
    preview, faults = await planned(world, edit, forbidden)
    gone = []
    world.store.watchers.append(lambda kind, name, old, new: kind == PODS and not new and gone.append(name))
    if approve:
        await world.until("AwaitingApproval")
        world.approve()
    await world.wait(2)
    await world.until(world.is_applied, within=300)

    assert (faults, len(gone)) == ([], count)
    assert sorted(restart.pod for restart in preview.restarts) == sorted(gone)
    assert preview.revision in (None, world.status()["revision"])
    return preview, gone


EDITS = {
    "a live key": (lambda world: world.configure({"num.io.threads": 16}), 0),
    "a default": (lambda world: world.configure({"num.partitions": 1}), 0),
    "a restart key": (lambda world: world.configure(RESTART_KEY), 3),
    "an override": (lambda world: world.override("one", RESTART_KEY, "orders-2"), 1),
    "an image and a key": (lambda world: (world.set_template("kafka:2"), world.configure(RESTART_KEY)), 3),
    "a request": (lambda world: world.request_restart(), 3),
    "more pods": (lambda world: world.scale(4), 0),
}


@pytest.mark.parametrize("name", EDITS)
@scenario
async def test_the_restarts_are_those_that_happen(world, name):
    await comes_true(world, *EDITS[name])


@scenario(layout="split")
async def test_a_pool_restarts_alone(world):
    preview, _ = await comes_true(world, lambda world: world.set_template("kafka:2"), 3)
    assert preview.at_restart[0].detail == "spec.containers[kafka].image"


@scenario(booted=False)
async def test_a_live_key_that_only_a_restart_can_drop(world):
    await world.boot(config := {"max.connections.per.ip.overrides": "10.0.0.1:5"})
    await comes_true(world, lambda world: world.unset(config), 3)


@scenario
async def test_a_deleted_override(world):
    world.override("one", RESTART_KEY, "orders-2")
    await world.until(lambda: world.reason("one") == "Applied")
    await comes_true(world, lambda world: world.delete_override("one"), 1)


@scenario
async def test_a_stateful_set_that_rolls_itself_goes_first_and_from_the_top(world):
    world.set_strategy("RollingUpdate")
    await world.wait(2)
    preview, gone = await comes_true(world, EDITS["an image and a key"][0], 6)
    assert [restart.pod for restart in preview.restarts if restart.by_platform] == gone[:3]


@pytest.mark.parametrize("forbidden", [(), (SECRETS, PODS)], ids=["with the ledger", "without"])
@pytest.mark.parametrize("pending", ["a restart key", "a request", "an image and a key"])
@scenario
async def test_a_pending_restart_counts_for_a_live_edit(world, pending, forbidden):
    world.rollout(approval="Manual")
    EDITS[pending][0](world)
    await world.until("AwaitingApproval")
    await world.wait(1)
    preview, _ = await comes_true(world, EDITS["a live key"][0], 3, forbidden, approve=True)

    assert all(change.was_pending for change in preview.at_restart)
    assert list(preview.waits) == ["AwaitingApproval"]
    assert sum("RBAC" in note for note in preview.notes) == len(forbidden)


@scenario
async def test_taking_back_a_pending_edit_restarts_nobody(world):
    world.rollout(approval="Manual")
    world.configure(RESTART_KEY)
    await world.until("AwaitingApproval")
    await comes_true(world, lambda world: world.unset(RESTART_KEY), 0)


@scenario
async def test_in_mid_roll_those_that_have_restarted_go_again(world):
    world.rollout(pause="20s")
    world.configure(RESTART_KEY)
    await world.until(lambda: "pausing" in world.message())
    await comes_true(world, lambda world: world.unset(RESTART_KEY), 1)


@scenario
async def test_a_revision_that_failed_is_not_tried_again_until_a_retry(world):
    world.configure(keys.CRASHES)
    await world.until(lambda: world.reason() == "RolledBack" and len(world.referee.well) == 3)
    await world.wait(1)
    preview, faults = await planned(world, EDITS["a live key"][0])
    assert (preview.restarts, faults[0][:10]) == ([], "RolledBack")

    assert len((await planned(world, lambda world: world.retry()))[0].restarts) == 3


@scenario
async def test_a_shadowed_key_restarts_nobody_again(world):
    world.set_template(flags=["num.partitions=7"])
    world.configure(RESTART_KEY)
    await world.until(lambda: world.status() and world.brokers() == ["Shadowed"] * 3)
    preview, faults = await planned(world, EDITS["a live key"][0])
    assert (preview.restarts, faults[0][:8]) == ([], "Shadowed")


@scenario(booted=False)
async def test_an_adopted_cluster_restarts_only_once_it_mounts_our_file(world):
    await world.boot_by_hand()
    await world.until("Applied")
    preview, faults = await planned(world, lambda world: world.configure(RESTART_KEY))
    assert (preview.restarts, faults[0][:16]) == ([], "ConfigNotMounted")

    await world.until("ConfigNotMounted")
    preview, _ = await comes_true(world, lambda world: world.set_template(mounted=True), 3)
    assert preview.restarts[0].keys == ["(pod template)", "num.partitions"]


@scenario(booted=False)
async def test_a_move_that_would_change_a_key_restarts_nobody_until_that_is_declared(world):
    own = {"log.retention.ms": 345_600_000, "min.insync.replicas": 1}
    await world.boot_by_hand(own, {"num.io.threads": 12, **RESTART_KEY})
    world.tamper({"num.replica.fetchers": 2}, "orders-1")
    await world.wait(31)
    preview, faults = await planned(world, lambda world: world.set_template(mounted=True))
    assert (preview.restarts, faults[0][:16]) == ([], "AdoptionMismatch")

    await world.until("AdoptionMismatch")
    await comes_true(world, lambda world: world.configure(own), 3)


@scenario(booted=False)
async def test_a_bad_first_config_is_fixed_with_no_approval(world):
    world.install(keys.CRASHES)
    world.rollout(approval="Manual")
    await world.until(lambda: world.status() and world.brokers() == ["Failed"] * 3)
    preview, _ = await comes_true(world, lambda world: world.unset(keys.CRASHES), 3)
    assert preview.waits == {}


@scenario
async def test_explain_tells_what_each_broker_runs(world):
    world.configure({"num.io.threads": 16})
    world.override("one", {"num.io.threads": 12}, "orders-1")
    world.rollout(approval="Manual")
    world.configure(RESTART_KEY)
    await world.until("AwaitingApproval")
    await world.wait(5)
    client = Snapshot(world.store)
    baseline = await gather(client, [Object.of(client.objects[BROKER_CLUSTERS]["orders"], NAMESPACE)])
    ((identity, cluster_objects),) = objects_by_cluster(
        baseline.object_set, DeclaredStatefulSets, offline=False
    ).items()

    for key in ("num.io.threads", "num.partitions", "message.max.bytes"):
        (found,) = explain(cluster_objects, baseline.facts[identity].ledger, key, clock.date())
        assert [str(broker.running) for broker in found.brokers] == world.running(key)
        assert {broker.state for broker in found.brokers} == {
            "awaits a restart" if key in RESTART_KEY else "applied"
        }


@scenario
async def test_a_new_template_is_approved_though_its_revisions_cannot_be_read(world):
    world.edit({"rollout": {"approval": "Manual"}})
    await world.wait(2)
    await comes_true(world, lambda world: world.set_template("kafka:2"), 3, approve=True)
