"""No PodDisruptionBudget is set, so only the guard holds an eviction back."""

import asyncio
from dataclasses import replace
from unittest import mock

import pytest

from brokerconfig.guards import eviction, guard
from brokerconfig.operations import evictions
from brokerconfig.operations.restart import rolling
from brokerconfig.state.ledger import EmptyVolume
from brokerconfig.state.store import load_ledger, store_ledger
from tests.simulation.kafka.admin import Admin
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario
from tests.unit.guards.guarded import KEY, Guarded

PODS = ["orders-0", "orders-1", "orders-2"]


async def fewest_well_until(world, done):
    fewest = len(world.referee.well)
    while not done():
        await world.wait(0.02)
        fewest = min(fewest, len(world.referee.well))
    return fewest


@scenario
async def test_evictions_of_all_brokers_at_once_pass_one_by_one(world):
    world.rollout(timeout="5m")
    world.slow_down("orders-1", "catch_up", 30)
    before = [Guarded(world).uid(pod) for pod in PODS]
    drains = asyncio.gather(*(Guarded(world).drain(pod) for pod in PODS))
    await world.wait(1)
    world.kill_operator()

    assert await fewest_well_until(world, drains.done) == 2
    await world.until(world.is_applied)
    assert set(before).isdisjoint(map(Guarded(world).uid, PODS))
    assert (await Guarded(world).ledger()).eviction is None
    assert await world.stays_quiet()


@scenario
async def test_of_two_evictions_on_two_replicas_only_one_passes(world):
    answers = await asyncio.gather(Guarded(world).review("orders-0"), Guarded(world).review("orders-1"))

    assert answers == ["", "BrokerCluster orders cannot spare orders-1 now: orders-0 is being evicted"]


@scenario
async def test_a_dry_run_is_judged_and_not_recorded(world):
    guarded = Guarded(world)
    assert [await guarded.review(pod, dry_run=True) for pod in PODS] == [""] * 3
    assert await world.stays_quiet(1)

    await guarded.review("orders-0")
    assert "orders-0 is being evicted" in await guarded.review("orders-1", dry_run=True)


@scenario
async def test_a_broker_that_was_killed_a_moment_ago_is_not_counted_on(world):
    world.kill_process("orders-0")

    assert await Guarded(world).evict("orders-1")


@scenario(layout="split")
async def test_a_broker_that_stops_is_not_counted_on_while_it_is_still_in_sync(world):
    world.lose_pod("orders-0")

    assert "orders-0 is down" in await Guarded(world).evict("orders-1")


@scenario(layout="split")
async def test_a_broker_that_catches_up_holds_up_only_those_that_it_cannot_replace(world):
    guarded = Guarded(world)
    world.slow_down("orders-0", "catch_up", 100)
    world.delete_pod("orders-0")
    await world.wait(20)

    assert "payments-0 would fall below min.insync.replicas" in await guarded.evict("orders-1")
    assert await guarded.review("quorum-0", dry_run=True) == ""
    assert await guarded.review("orders-0", dry_run=True) == ""


@scenario(layout="split")
async def test_a_voter_is_kept_while_another_is_away(world):
    world.forbid_pods(100)
    world.delete_pod("quorum-0")
    await world.wait(20)

    assert "the quorum needs it" in await Guarded(world).evict("quorum-1")
    assert await Guarded(world).evict("orders-1") == ""


@scenario(layout="split")
async def test_an_evicted_broker_that_stays_away_holds_up_others_only_until_the_timeout(world):
    guarded = Guarded(world)
    world.forbid_pods(100)
    await guarded.evict("orders-0")
    await world.wait(5)
    assert "orders-0 was evicted, and is not serving yet" in await guarded.evict("quorum-0")

    await world.wait(10)
    assert "min.insync.replicas" in await guarded.evict("orders-1")
    assert await guarded.evict("quorum-0") == ""


@scenario
async def test_a_pod_that_is_down_goes_whatever_else_is(world):
    guarded = Guarded(world)
    world.slow_down("orders-0", "recovery", 100)
    world.delete_pod("orders-0")
    assert await guarded.review("orders-0") == ""
    await world.wait(5)
    world.kill_process("orders-1")
    await world.wait(0.05)

    assert [await guarded.review(pod) for pod in ("orders-0", "orders-1")] == ["", ""]
    assert (await guarded.ledger()).eviction is None


@scenario
async def test_a_queue_that_needs_every_replica_holds_an_eviction_until_a_person_accepts(world):
    guarded = Guarded(world)
    world.create_topic("lone", (1,))

    why = await guarded.evict("orders-1")
    assert "every replica of lone is needed" in why
    assert "whenUnsafe: Proceed" in why

    world.rollout(whenUnsafe="Proceed")
    assert await guarded.evict("orders-1") == ""
    assert await guarded.evict("orders-2")


@scenario(layout="single")
async def test_the_only_broker_may_go(world):
    assert await Guarded(world).evict("orders-0") == ""


@scenario
async def test_a_roll_waits_for_an_eviction_that_has_passed_and_goes_on_if_it_never_happens(world):
    await Guarded(world).review("orders-0")
    world.request_restart()
    await world.wait(55)
    assert world.evictions == []
    assert "until the eviction of orders-0 is over" in world.message()

    await world.until(lambda: len(world.evictions) == 3)


@scenario
async def test_retries_that_a_budget_refuses_for_good_do_not_stop_a_roll(world):
    guarded = Guarded(world)
    await guarded.review("orders-0")
    world.request_restart()
    answers = []
    while not world.evictions:
        await world.wait(0.3)
        answers.append(await guarded.review("orders-0"))
        assert len(answers) < 300

    assert answers[0] == ""
    assert any("has refused its last eviction" in why for why in answers)


@scenario
async def test_a_record_lapses_with_no_reconciler(world):
    world.replicas[0].stop()
    await Guarded(world).review("orders-0")
    await world.wait(64)
    assert await Guarded(world).review("orders-1")

    await world.wait(2)
    assert await Guarded(world).review("orders-1") == ""


@scenario
async def test_an_eviction_waits_for_a_restart_that_is_claimed_but_the_restart_passes(world):
    guarded = Guarded(world)
    world.trap(Mishap.IS_SLOW, "evict", seconds=5)
    world.request_restart()
    await world.wait(2)
    ((name, restart),) = (
        (name, entry.restart) for name, entry in (await guarded.ledger()).brokers.items() if entry.restart
    )

    for other in set(PODS) - {name}:
        assert f"{name} is restarting" in await guarded.review(other)
    assert await guarded.review(name, precondition=(restart.pod_uid, restart.pod_version)) == ""
    assert (await guarded.ledger()).eviction is None


@scenario
async def test_a_restart_that_a_budget_has_long_refused_still_counts(world):
    world.set_budget(0)
    world.request_restart()
    await world.wait(30)

    answers = [await Guarded(world).review(pod, dry_run=True) for pod in PODS]
    assert sorted(why.endswith("is about to restart") for why in answers) == [False, True, True]


@pytest.mark.parametrize("head_start", [0, 0.02, 0.04, 0.06, 0.1])
@scenario
async def test_a_roll_and_a_node_drain_never_take_a_broker_each(world, head_start):
    world.request_restart()
    await world.wait(head_start)
    drains = asyncio.gather(*(Guarded(world).drain(pod) for pod in PODS))

    assert await fewest_well_until(world, lambda: drains.done() and world.is_applied()) == 2


@scenario
async def test_nothing_goes_while_a_broker_on_an_empty_volume_has_not_caught_up(world):
    guarded = Guarded(world)
    world.replicas[0].stop()
    world.lose_pod("orders-0")
    stored = await load_ledger(guarded.guard.client, KEY)
    entry = replace(stored.ledger.brokers["orders-0"], empty_volume=EmptyVolume(token="t", had_data=True))
    await store_ledger(guarded.guard.client, KEY, stored, stored.ledger.with_entries([entry]))

    assert "orders-0 came back with an empty volume" in await guarded.evict("orders-1")


@scenario
async def test_a_drained_broker_that_died_on_its_new_volume_holds_up_no_eviction(world):
    world.scale(4)
    await world.until(lambda: world.is_applied() and len(world.brokers()) == 4)
    guarded = Guarded(world)
    world.replicas[0].stop()
    world.forbid_pods(1000)
    world.lose_pod("orders-3")
    stored = await load_ledger(guarded.guard.client, KEY)
    entry = replace(stored.ledger.brokers["orders-3"], recovering=True)
    await store_ledger(guarded.guard.client, KEY, stored, stored.ledger.with_entries([entry]))
    await world.wait(20)
    assert "orders-3 came back with an empty volume" in await guarded.review("orders-1")

    world.edit({"drain": ["orders-3"]})
    assert await guarded.review("orders-1") == ""


@scenario
async def test_an_operator_that_no_broker_answers_goes_by_the_pods(world):
    guarded = Guarded(world)
    for pod in PODS:
        world.deafen(pod, 100)
    world.forbid_pods(50)

    assert await guarded.evict("orders-0") == ""
    await world.wait(20)
    assert "no broker answers the operator, and orders-0 is not ready" in await guarded.evict("orders-1")


@scenario
async def test_brokers_that_are_too_slow_to_answer_keep_their_pods(world):
    guarded = Guarded(world)
    with mock.patch.object(Admin, "health", lambda *_, **__: asyncio.sleep(60)):
        assert "have not answered in 10 s" in await guarded.evict("orders-0")

    assert await guarded.evict("orders-0") == ""


@scenario
async def test_a_broker_that_hangs_with_its_port_open_can_be_evicted_and_holds_up_the_others(world):
    read = Admin.read

    async def hanging(admin, targets, *others):
        await asyncio.sleep(60 * any(target.node.name == "orders-0" for target in targets))
        return await read(admin, targets, *others)

    world.replicas[0].stop()
    with mock.patch.object(Admin, "read", hanging):
        assert "have not answered" in await Guarded(world).evict("orders-1")
        assert await Guarded(world).evict("orders-0") == ""


@scenario
async def test_a_cached_pod_that_is_older_than_the_record_does_not_end_it(world):
    world.lag_watch("Pod", 30)
    world.delete_pod("orders-0")
    await world.wait(1)
    await world.until(lambda: len(world.referee.well) == 3, within=20)
    await world.wait(1)
    assert await Guarded(world).review("orders-0") == ""

    world.edit({"drift": {"interval": "1s"}})
    await world.wait(40)
    assert "orders-0 is being evicted" in await Guarded(world).review("orders-1")


async def _store_nothing(*_):
    return None


def _always(value):
    return lambda *_: value


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("module", "name", "replacement", "test"),
    [
        (guard, "store_ledger", _store_nothing, test_of_two_evictions_on_two_replicas_only_one_passes),
        (eviction, "_awaits_eviction", _always(""), test_of_two_evictions_on_two_replicas_only_one_passes),
        (
            evictions,
            "is_serving",
            _always(True),
            test_a_broker_that_stops_is_not_counted_on_while_it_is_still_in_sync,
        ),
        (
            evictions,
            "NeedsUncached",
            _always(None),
            test_a_cached_pod_that_is_older_than_the_record_does_not_end_it,
        ),
        (eviction, "_awaits_health", _always(""), test_a_voter_is_kept_while_another_is_away),
        (
            eviction,
            "_awaited_brokers",
            lambda *_: iter(()),
            test_an_eviction_waits_for_a_restart_that_is_claimed_but_the_restart_passes,
        ),
        (eviction, "_is_claimed", _always(False), test_a_restart_that_a_budget_has_long_refused_still_counts),
        (
            rolling,
            "_held_by_other",
            _always(None),
            test_a_roll_waits_for_an_eviction_that_has_passed_and_goes_on_if_it_never_happens,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_without_each_check_a_scenario_fails(module, name, replacement, test):
    with mock.patch.object(module, name, replacement), pytest.raises(AssertionError):
        test()


@scenario(layout="split")
async def test_no_node_is_evicted_until_a_voter_on_a_new_volume_has_its_vote_back(world):
    world.rollout(approval="Manual")
    world.lose_volume("quorum-1")
    await world.until(lambda: "its vote back" in world.message())
    assert "quorum-1 came back with an empty volume" in await Guarded(world).review("orders-0", dry_run=True)

    world.trap(Mishap.IS_SLOW, "voter add")
    world.approve()
    await world.until(lambda: len(world.kafka.voters()) == 2)
    assert "quorum-1 is joining the quorum" in await Guarded(world).review("quorum-1", dry_run=True)

    await world.until(world.is_applied)
    assert await Guarded(world).review("orders-0", dry_run=True) == ""
