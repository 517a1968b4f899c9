"""A change of the brokers' retention is held while it would delete what somebody needs."""

import re
from dataclasses import replace

import pytest

from brokerconfig.api.names import ACCEPT_ANNOTATION, DISCARD_ANNOTATION
from brokerconfig.catalog.keys import Catalog
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.discards import Loss
from brokerconfig.engines.kafka.config.catalogs import broker_catalog
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.kube.resources import BROKER_OVERRIDES, CONFIG_MAPS
from tests.simulation.kafka.admin import Admin
from tests.simulation.scenarios import scenario
from tests.unit import specs

AGE, WEEK, MONTH = "log.retention.ms", "604800000", "2592000000"
CLEANER = "log.cleaner.enable"
A_FEW = [Loss("pay", 10, 1000)]
UNREAD = [Loss("pay", 1000, 1000, 1000, ("billing",))]


def token(world, override=None):
    return world.status(override)["discard"]["token"]


def previewed_token(before, after):
    (earlier, *overrides), (later, *kept) = before, after
    siblings = specs.siblings_of(earlier, overrides)
    warnings = siblings.plan(read_cluster(earlier), read_cluster(later), kept)
    (found,) = re.findall(r"discard=(\w+)", " ".join(map(str, warnings)))
    return found


async def assert_holds(world, values):
    """Also past a new operator and a restarted broker."""
    for mishap in (world.kill_operator, lambda: world.delete_pod("orders-1")):
        mishap()
        await world.wait(90)
        assert (world.reason(), world.running(AGE)) == ("WouldDiscard", values)


@scenario
async def test_a_slip_is_held_while_the_rest_is_applied_and_its_token_lets_it_through(world):
    world.kafka.losses = UNREAD
    world.configure({AGE: 30_000, "compression.type": "zstd"})
    await world.until(
        lambda: world.running("compression.type") == ["zstd"] * 3 and world.brokers() == ["Held"] * 3
    )

    wanted = previewed_token([specs.cluster()], [specs.cluster({AGE: 30_000})])
    counts = {"messages": 1000, "unread": 1000, "groups": ["billing"], "queues": ["pay"]}
    assert world.status()["discard"] == {"token": wanted, **counts}
    (event,) = world.events("WouldDiscard")
    assert event.startswith(f"{AGE} 7d -> 30s is held")
    assert await world.stays_quiet()
    await assert_holds(world, [WEEK] * 3)

    world.annotate(DISCARD_ANNOTATION, wanted)
    await world.until("Applied")
    assert (world.running(AGE), "discard" in world.status()) == (["30000"] * 3, False)


@scenario
async def test_reverting_ends_the_hold_and_an_older_token_approves_nothing(world):
    world.kafka.losses = UNREAD
    world.configure({AGE: 30_000})
    await world.until("WouldDiscard")
    older = token(world)
    world.configure({AGE: 20_000})
    world.annotate(DISCARD_ANNOTATION, older)
    await world.wait(40)
    assert f"discard={token(world)} (it has {older}, which is not for this change)" in world.message()
    assert len(world.events("WouldDiscard")) == 2

    world.configure({AGE: None})
    await world.until("Applied")
    assert world.running(AGE) == [WEEK] * 3


@scenario
async def test_a_harmless_shortening_is_never_held_and_a_longer_retention_asks_nothing(world):
    world.kafka.losses = A_FEW
    world.configure({AGE: MONTH})
    await world.until("Applied")
    assert world.kafka.loss_questions == 0

    world.configure({AGE: 86_400_000})
    await world.until("Applied")
    await world.wait(60)
    assert (world.running(AGE), world.events("WouldDiscard")) == (["86400000"] * 3, [])
    assert world.kafka.loss_questions == 1


@scenario
async def test_a_hold_ends_by_itself_once_the_group_has_caught_up(world):
    world.kafka.losses = [Loss("pay", 10, 1000, 10, ("billing",))]
    world.configure({AGE: 86_400_000})
    await world.until("WouldDiscard")
    world.kafka.losses = A_FEW
    await world.until("Applied")


async def expire(world):
    world.override("keep", {AGE: MONTH}, lasts=20)
    await world.wait(5)


async def delete(world):
    world.override("keep", {AGE: MONTH})
    await world.wait(5)
    world.delete_override("keep")


async def drop(world):
    world.configure({AGE: MONTH})
    await world.wait(5)
    world.configure({AGE: None})


async def raise_by_hand(world):
    world.configure({AGE: 518_400_000})
    world.kafka.losses = []
    await world.wait(5)
    world.kafka.losses = A_FEW
    world.tamper({AGE: MONTH})


@pytest.mark.parametrize(
    ("cause", "said"),
    [
        (expire, "has expired"),
        (delete, "BrokerOverride keep was deleted"),
        (drop, "the key is no longer declared"),
        (raise_by_hand, "someone had changed it by hand"),
    ],
)
@scenario
async def test_a_side_effect_is_held_for_any_message(world, cause, said):
    world.kafka.losses = A_FEW
    await cause(world)
    await world.until("WouldDiscard")
    assert f"{said}) is held" in world.message()
    await assert_holds(world, [MONTH] * 3)

    world.annotate(DISCARD_ANNOTATION, token(world))
    await world.until("Applied")
    assert MONTH not in world.running(AGE)


@pytest.mark.parametrize("cause", [expire, delete, drop, raise_by_hand])
@scenario
async def test_a_lost_ledger_lets_no_held_change_through(world, cause):
    world.kafka.losses = A_FEW
    await cause(world)
    await world.until("WouldDiscard")
    world.lose_ledger()
    await world.wait(90)
    world.delete_pod("orders-1")
    await world.wait(90)
    assert world.running(AGE) == [MONTH] * 3


@scenario
async def test_the_end_of_an_override_has_the_token_that_the_preview_prints(world):
    world.kafka.losses = A_FEW
    await delete(world)
    await world.until("WouldDiscard")
    before = [specs.cluster(), specs.override("keep", {AGE: MONTH})]
    assert token(world) == previewed_token(before, [specs.cluster()])


@scenario
async def test_one_brokers_override_is_held_on_that_broker_alone(world):
    world.kafka.losses = A_FEW
    world.override("keep", {AGE: MONTH}, "orders-2", lasts=20)
    await world.until("WouldDiscard")
    assert (world.running(AGE), world.brokers()) == ([WEEK, WEEK, MONTH], ["Applied", "Applied", "Held"])


@scenario
async def test_an_overrides_own_edit_stalls_it_alone_and_takes_its_own_annotation(world):
    world.kafka.losses = UNREAD
    world.override("slip", {AGE: 30_000})
    await world.until(lambda: world.reason("slip") == "WouldDiscard")
    world.annotate(DISCARD_ANNOTATION, token(world, "slip"))
    await world.wait(40)
    assert (world.reason(), world.running(AGE)) == ("Applied", [WEEK] * 3)

    approval = {"metadata": {"annotations": {DISCARD_ANNOTATION: token(world, "slip")}}}
    world.store.patch(BROKER_OVERRIDES, "slip", approval)
    await world.until(lambda: world.reason("slip") == "Applied")
    assert world.running(AGE) == ["30000"] * 3


@scenario
async def test_an_undeclared_retention_that_was_raised_by_hand_is_left_alone(world):
    world.kafka.losses = UNREAD
    world.tamper({AGE: MONTH})
    await world.wait(65)
    assert (world.reason(), world.running(AGE), world.kafka.loss_questions) == ("Applied", [MONTH] * 3, 0)


@scenario
async def test_while_the_brokers_cannot_tell_the_value_enters_no_file(world):
    for name in ("orders-0", "orders-1", "orders-2"):
        world.deafen(name, 100)
    world.kafka.losses = UNREAD
    world.configure({AGE: 30_000})
    await world.wait(10)
    assert "waits until the brokers tell what it would delete" in world.message()
    world.delete_pod("orders-0")
    await world.until("WouldDiscard", within=200)
    assert world.running(AGE) == [WEEK] * 3


@scenario
async def test_a_new_broker_starts_on_the_retention_that_is_held(world):
    world.kafka.losses = UNREAD
    world.configure({AGE: 30_000})
    await world.until("WouldDiscard")
    world.scale(4)
    await world.wait(90)
    assert world.running(AGE) == [WEEK] * 4


@scenario(booted=False)
async def test_a_restart_key_is_held_too_and_its_token_covers_the_whole_roll(world):
    await world.boot({CLEANER: False})
    world.kafka.losses = UNREAD
    world.configure({CLEANER: True})
    await world.until("WouldDiscard")
    await world.wait(60)
    assert not world.evictions

    revision = world.status()["revision"]
    world.annotate(DISCARD_ANNOTATION, token(world))
    await world.until("Applied", within=300)
    assert (len(world.evictions), world.status()["revision"]) == (3, revision)


@scenario(booted=False)
async def test_an_adoption_is_held_for_any_message(world):
    world.kafka.losses = A_FEW
    await world.boot_by_hand({AGE: MONTH}, {AGE: 86_400_000})
    await world.until("WouldDiscard")
    assert world.running(AGE) == [MONTH] * 3


@scenario(booted=False)
async def test_a_roll_waits_whole_if_the_held_key_needs_what_the_same_edit_removes(world):
    tiering = {
        "remote.log.storage.system.enable": True,
        "remote.log.storage.manager.class.name": "org.example.Remote",
        "remote.log.metadata.manager.listener.name": "PLAINTEXT",
    }
    await world.boot(tiering)
    world.kafka.losses = A_FEW
    world.unset(tiering)
    await world.until("WouldDiscard")
    await world.wait(60)
    assert not world.evictions


@scenario(booted=False)
async def test_accepting_an_adoptions_changes_does_not_approve_a_discard(world):
    world.kafka.losses = A_FEW
    await world.boot_by_hand({AGE: MONTH})
    world.annotate(ACCEPT_ANNOTATION, "*")
    world.set_template()
    await world.until(lambda: len(world.evictions) == 3, within=300)
    await world.wait(60)
    assert (world.reason(), world.running(AGE)) == ("WouldDiscard", [MONTH] * 3)


@scenario(booted=False)
async def test_a_harmless_restart_key_is_judged_again_while_it_waits_for_approval(world):
    await world.boot({CLEANER: False})
    world.rollout(approval="Manual")
    world.configure({CLEANER: True})
    await world.until("AwaitingApproval")
    world.kafka.losses = UNREAD
    await world.wait(10)
    world.approve()
    await world.wait(60)
    assert (world.reason(), world.evictions) == ("WouldDiscard", [])


@pytest.mark.parametrize("is_withdrawn", [False, True])
@scenario(booted=False)
async def test_no_roll_begins_while_the_brokers_cannot_tell_its_cost(world, monkeypatch, is_withdrawn):
    async def cannot_tell(*_):
        raise UnreachableError("the groups cannot be read")

    await world.boot({CLEANER: False})
    world.rollout(approval="Manual")
    world.kafka.losses = UNREAD if is_withdrawn else []
    world.configure({CLEANER: True})
    if is_withdrawn:
        await world.until("WouldDiscard")
        world.annotate(DISCARD_ANNOTATION, token(world))
    await world.until("AwaitingApproval")
    await world.wait(20)
    monkeypatch.setattr(Admin, "losses", cannot_tell)
    world.annotate(DISCARD_ANNOTATION, None)
    world.approve()
    await world.wait(120)
    assert (world.evictions, "the groups cannot be read" in world.message()) == ([], True)


@scenario
async def test_the_token_for_one_expiry_does_not_approve_the_next(world):
    world.kafka.losses = A_FEW
    await expire(world)
    await world.until("WouldDiscard")
    world.annotate(DISCARD_ANNOTATION, token(world))
    await world.until("Applied")
    await expire(world)
    await world.until("WouldDiscard")


@scenario
async def test_an_expiry_that_uncovers_a_shorter_value_of_somebody_elses_is_held(world):
    world.kafka.losses = A_FEW
    world.override("keep", {AGE: WEEK}, "orders-1", lasts=40)
    world.tamper({AGE: "3600000"})
    await world.wait(100)
    assert (world.reason(), world.running(AGE)) == ("WouldDiscard", ["3600000", WEEK, "3600000"])


@scenario
async def test_with_every_record_lost_and_no_broker_answering_the_files_keep_everything(world):
    world.kafka.losses = UNREAD
    world.configure({AGE: 30_000})
    await world.until("WouldDiscard")
    for name in ("orders-0", "orders-1", "orders-2"):
        world.deafen(name, 100)
    world.kill_operator()
    world.lose_ledger()
    world.delete_config_map()
    await world.wait(50)
    world.delete_pod("orders-1")
    await world.wait(200)
    assert (world.reason(), world.running(AGE)) == ("WouldDiscard", [WEEK, "-1", WEEK])


@scenario
async def test_a_shorter_time_for_offsets_restarts_nobody_while_a_group_would_lose_them(world):
    world.kafka.losses = [Loss("pay", 0, groups=("billing",), uncounted="it is idle", of_offsets=True)]
    world.configure({"offsets.retention.minutes": 1})
    await world.until("WouldDiscard")
    await world.wait(60)
    assert "7d -> 1m is held, since it would delete the offsets of billing in pay" in world.message()
    assert not world.evictions

    assert token(world) == previewed_token(
        [specs.cluster()], [specs.cluster({"offsets.retention.minutes": 1})]
    )


@scenario
async def test_a_shorter_default_of_another_version_is_held_for_any_message(world, monkeypatch):
    """No two releases of Kafka differ in such a default yet."""
    real = broker_catalog("4.4")
    keys = (replace(key, default=86_400_000) if key.name == AGE else key for key in real)
    shorter = Catalog("4.4", keys, family=real.find)
    monkeypatch.setattr(
        Kafka, "catalog", lambda _, version: shorter if version == "4.4" else broker_catalog(version)
    )
    world.kafka.losses = A_FEW
    world.edit({"version": "4.4"})
    await world.until("WouldDiscard")

    assert f"{AGE} 7d -> 1d (its default has changed) is held" in world.message()
    await assert_holds(world, [WEEK] * 3)
    assert f"{AGE}={WEEK}" in str(world.store.get(CONFIG_MAPS, "orders-main-config")["data"])
