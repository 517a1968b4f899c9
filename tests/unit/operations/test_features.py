"""Upgrades on the simulation, from the new image to the raised levels."""

from brokerconfig.kube.resources import CONFIG_MAPS, SECRETS
from tests.simulation import manifests
from tests.simulation.accidents import CONFIG_MAP
from tests.simulation.kafka.features import NEW_IN_A_SPEC, NEW_LEVELS, OLD_IMAGE, OLD_LEVELS
from tests.simulation.scenarios import scenario
from tests.simulation.webhook import Webhook
from tests.unit.cli.test_plan_comes_true import planned

DYNAMIC_QUORUM = {"name": "kraft.version", "level": "1"}
AVAILABLE = [
    DYNAMIC_QUORUM,
    {"name": "metadata.version", "level": "4.0-IV3", "available": "4.3-IV0"},
    {"name": "share.version", "level": "0", "available": "1"},
]
RAISED = [
    DYNAMIC_QUORUM,
    {"name": "metadata.version", "level": "4.3-IV0"},
    {"name": "share.version", "level": "1"},
]


async def boot_old(world, image=OLD_IMAGE):
    world.lower_levels()
    world.install(image=image)
    await world.until(world.is_applied)


async def reviewed(world, spec):
    webhook = Webhook(world.store)
    world.edit(spec)
    ((_, answer),) = await webhook.review()
    return [str(fault) for fault in answer.faults], [str(warning) for warning in answer.warnings]


def start_file(world):
    return world.store.get(CONFIG_MAPS, CONFIG_MAP)["data"]["feature-levels"]


@scenario(booted=False)
async def test_a_new_image_raises_nothing_and_the_status_says_what_could_be_raised(world):
    await boot_old(world)
    assert world.status()["features"] == [DYNAMIC_QUORUM, {"name": "metadata.version", "level": "4.0-IV3"}]

    world.set_template()
    await world.until(lambda: len(world.evictions) == 3)
    assert not any("available" in feature for feature in world.status()["features"])
    await world.until(world.is_applied)

    assert (world.status()["features"], world.kafka.features.finalized) == (AVAILABLE, OLD_LEVELS)
    assert world.events("FeaturesAvailable") == [
        "every broker now supports metadata.version 4.3-IV0, share.version 1; name them in spec.features to "
        "raise them"
    ]
    world.delete_pod("orders-1")
    await world.until("BrokerUnreachable")
    assert world.status()["features"] == AVAILABLE


@scenario(booted=False)
async def test_one_approval_covers_the_roll_and_then_the_levels(world):
    await boot_old(world)
    world.rollout(approval="Manual")
    world.set_template()
    world.edit({"features": NEW_IN_A_SPEC})
    await world.until("AwaitingApproval")
    assert "to raise metadata.version 4.3-IV0, share.version 1, annotate" in world.message()
    assert "Ready" in world.holding()

    world.approve()
    await world.until(world.is_applied)

    assert (len(world.evictions), world.kafka.features.finalized) == (3, NEW_LEVELS)
    assert world.status()["features"] == RAISED
    assert world.events("FeaturesRaised") == ["raised to metadata.version 4.3-IV0, share.version 1"]
    assert start_file(world) == "oldest 4.3\nbecause metadata.version 4.3-IV0\n"
    assert await world.stays_quiet()


@scenario(booted=False)
async def test_levels_wait_for_their_window_and_for_the_end_of_a_suspension(world):
    await boot_old(world, manifests.IMAGE)
    world.open_window(after=60, minutes=30)
    world.edit({"features": {"share.version": 1}})
    await world.until("AwaitingWindow")
    world.edit({"suspend": True})
    await world.wait(130)
    assert (world.reason(), world.kafka.features.finalized) == ("Suspended", OLD_LEVELS)

    world.edit({"suspend": False})
    await world.until(world.is_applied)
    assert world.kafka.features.finalized == OLD_LEVELS | {"share.version": 1}


@scenario(booted=False)
async def test_a_level_that_the_image_lacks_stalls_until_the_pods_have_a_newer_one(world):
    await boot_old(world)
    world.edit({"features": {"metadata.version": "4.3"}})
    await world.until("Unsupported")
    assert world.message() == (
        "spec.features[metadata.version]: the Kafka on orders-0, orders-1, orders-2 can go only up to "
        "4.0-IV3; give the pods a newer image, or ask for no more than that"
    )
    world.set_template()
    await world.until(world.is_applied)
    assert world.kafka.features.finalized == {"metadata.version": 30}


@scenario(booted=False)
async def test_a_refusal_stalls_and_keeps_no_roll_waiting(world):
    await boot_old(world, manifests.IMAGE)
    world.kafka.features.registered[7] = OLD_LEVELS
    world.edit({"features": NEW_IN_A_SPEC})
    await world.until("Rejected")
    assert "Broker 7 only supports" in world.message()
    assert await world.stays_quiet()

    world.request_restart()
    await world.until(lambda: len(world.evictions) == 3 and world.reason() == "Rejected")
    del world.kafka.features.registered[7]
    await world.until(world.is_applied)


@scenario(booted=False)
async def test_the_plan_and_the_webhook_name_the_step_that_cannot_be_undone(world):
    await boot_old(world, manifests.IMAGE)
    world.rollout(approval="Manual")
    await world.until(world.is_applied)
    _, warnings = await reviewed(world, {"features": NEW_IN_A_SPEC})
    assert warnings == [
        "raises: metadata.version 4.0-IV3 -> 4.3-IV0; this cannot be undone: it changes the format of the "
        "cluster's metadata; no broker older than 4.3 can start afterwards",
        "raises: share.version to 1; no broker older than 4.1 can start afterwards",
        "waits: the feature levels wait for approval: brokerconfig approve orders -n shop",
    ]
    # Until it is raised, a level can be taken back.
    faults, warnings = await reviewed(world, {"features": {"metadata.version": "4.2"}})
    assert (faults, warnings[0]) == (
        [],
        "raises: metadata.version 4.0-IV3 -> 4.2-IV1; no broker older than 4.2 can start afterwards",
    )

    for forbidden in ((), (SECRETS,)):
        world.edit({"features": None})
        await world.until(world.is_applied)
        plan, faults = await planned(world, lambda _: world.edit({"features": NEW_IN_A_SPEC}), forbidden)
        steps = [(step.feature, step.old, bool(step.irreversible)) for step in plan.upgrades]
        assert steps == [("metadata.version", "4.0-IV3", True), ("share.version", None, False)]
        assert (faults, plan.restarts, list(plan.waits)) == ([], [], ["AwaitingApproval"])
        await world.until("AwaitingApproval")
        assert plan.revision == (None if forbidden else world.status()["revision"])


@scenario
async def test_a_lowered_level_and_an_old_version_are_denied_and_stall_if_they_get_past(world):
    faults, _ = await reviewed(world, {"features": {"metadata.version": "4.1"}, "version": "4.2"})
    assert faults == [
        "spec.features[metadata.version]: 4.1-IV1 is below the level in force, and a level is never lowered; "
        "set it to 4.3-IV0, or remove it",
        "spec.version: Kafka 4.2 cannot run on metadata.version 4.3-IV0, which is in force; "
        'use "4.3" or later',
    ]
    world.request_restart()
    await world.until("InvalidConfig")
    await world.wait(20)
    assert all(fault in world.message() for fault in faults)
    assert (world.evictions, world.status()["features"]) == ([], RAISED)


@scenario(booted=False)
async def test_levels_that_somebody_else_raised_block_no_edit(world):
    await boot_old(world, manifests.IMAGE)
    world.edit({"features": {"metadata.version": "4.0"}, "version": "4.0"})
    await world.until(world.is_applied)
    world.kafka.features.finalized = dict(NEW_LEVELS)
    await world.until("Rejected")
    assert "set it to 4.3-IV0, or remove it" in world.message()

    faults, _ = await reviewed(world, {"config": {"num.partitions": 3}})
    assert faults == []
    await world.until(lambda: world.running("num.partitions") == ["3"] * 3)


@scenario
async def test_an_old_image_is_named_in_the_plan_and_restarts_nobody(world):
    plan, faults = await planned(world, lambda _: world.set_template(OLD_IMAGE))
    await world.until("ImageTooOld")
    await world.wait(40)

    why = (
        "StatefulSet orders: the image apache/kafka:4.0.2 is too old: Kafka 4.0 cannot run on "
        "metadata.version 4.3-IV0, which is in force; use an image of Kafka 4.3 or later"
    )
    assert (faults[0], plan.restarts) == (f"ImageTooOld: {why}", [])
    assert why in world.message()
    assert world.evictions == []

    # As after kafka-features.sh downgrade.
    world.lower_levels()
    await world.until(world.is_applied)
    assert len(world.evictions) == 3


@scenario(booted=False)
async def test_a_new_cluster_is_told_the_levels_to_begin_with(world):
    world.forbid_pods(5)
    world.install()
    world.edit({"features": {"metadata.version": "4.3"}})
    await world.wait(2)
    assert start_file(world) == "first metadata.version=30\n"
    await world.until(world.is_applied)
    assert "first" not in start_file(world)
