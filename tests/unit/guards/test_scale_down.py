from unittest import mock

import pytest

from brokerconfig.api import names
from brokerconfig.engines.kafka import safety
from brokerconfig.guards import scale_down
from brokerconfig.kube.resources import BROKER_CLUSTERS
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario
from tests.unit.guards.guarded import Guarded

BROKERS = ["orders-0", "orders-1", "orders-2", "orders-3"]


async def grow(world):
    world.scale(4)
    await world.until(lambda: world.is_applied() and len(world.brokers()) == 4)


def report_drained(world, pod):
    """With no reconciler, which would report the truth."""
    world.replicas[0].stop()
    world.edit({"drain": [pod]})
    generation = world.cluster()["metadata"]["generation"]
    status = {"observedGeneration": generation, "brokers": [{"name": pod, "state": "Drained"}]}
    world.store.patch(BROKER_CLUSTERS, "orders", {"status": status})


@scenario
async def test_a_broker_goes_only_once_it_holds_nothing(world):
    guarded = Guarded(world)
    await grow(world)
    world.create_topic("wide", (1, 2, 3))

    assert await guarded.scale(3) == (
        "StatefulSet orders cannot lose orders-3: orders-3 holds replicas of wide-0. Add orders-3 to "
        "spec.drain of BrokerCluster orders (the chart value drain), and keep replicas at 4 until "
        "`brokerconfig status orders` shows Drained. To scale down regardless, first run "
        "`kubectl -n shop annotate --overwrite statefulset orders brokerconfig.dev/allow-scale-to=3`"
    )
    assert "in a change of its own" in await guarded.scale(
        3, annotations={names.DRAIN_ANNOTATION: "orders-3"}
    )

    world.create_topic("wide", (0, 1, 2))
    assert await guarded.scale(3) == ""


@scenario
async def test_the_brokers_word_beats_the_status(world):
    await grow(world)
    report_drained(world, "orders-3")
    world.create_topic("late", (3,))

    why = await Guarded(world).scale(3)
    assert "orders-3 holds replicas of late-0. The drain has not finished" in why


@scenario
async def test_with_no_answer_only_a_current_status_lets_a_broker_go(world):
    guarded = Guarded(world)
    await grow(world)
    for pod in BROKERS:
        world.deafen(pod, 100)
    assert "orders-3 may hold messages that no other broker has (no broker answers)" in await guarded.scale(3)

    report_drained(world, "orders-3")
    world.edit({"drain": None})
    assert "may hold messages" in await guarded.scale(3)

    world.start_operator()
    report_drained(world, "orders-3")
    assert await guarded.scale(3) == ""


@scenario
async def test_a_pod_that_never_ran_may_go_with_no_answer(world):
    world.forbid_pods(100)
    world.scale(4)
    await world.wait(5)
    for pod in BROKERS:
        world.deafen(pod, 100)

    assert await Guarded(world).scale(3) == ""


@scenario(layout="split")
async def test_a_voter_stays_whether_the_brokers_answer_or_are_stopped(world):
    guarded = Guarded(world)
    assert "quorum-2 is a voter" in await guarded.scale(2, "quorum")
    assert "To stop the whole cluster" in await guarded.scale(0, "quorum")

    assert await guarded.scale(0) == ""
    await world.wait(20)
    assert "quorum-2 is a voter" in await guarded.scale(2, "quorum")
    assert await guarded.scale(0, "quorum") == ""


@scenario
async def test_a_cluster_of_one_pool_can_be_stopped_and_started(world):
    guarded = Guarded(world)
    assert "holds replicas of payments-0 and is a voter" in await guarded.scale(2)

    assert await guarded.scale(0) == ""
    await world.wait(10)
    assert await guarded.scale(3) == ""
    await world.until(world.is_applied)


@scenario(layout="split racks")
async def test_one_rack_is_stopped_only_with_the_annotation_for_that_number(world):
    guarded = Guarded(world)
    assert "cannot lose east-0, east-1" in await guarded.scale(0, "east")
    assert await guarded.scale(0, "east", {names.ALLOW_SCALE_ANNOTATION: "1"})
    assert await guarded.scale(0, "east", {names.ALLOW_SCALE_ANNOTATION: "0"}) == ""


@scenario
async def test_a_later_first_ordinal_takes_the_first_pod_away(world):
    assert "cannot lose orders-0" in await Guarded(world).scale(3, ordinals={"start": 1})


@scenario(layout="split", static_quorum=True)
async def test_a_controller_that_was_added_by_mistake_can_go_again(world):
    guarded = Guarded(world)
    await guarded.scale(4, "quorum")
    await world.wait(10)

    assert await guarded.scale(3, "quorum") == ""


@scenario
async def test_an_invalid_spec_does_not_open_the_guard(world):
    world.edit({"pools": [{"name": "main", "statefulSet": "mistyped", "roles": ["broker"]}]})

    assert "cannot lose orders-2" in await Guarded(world).scale(2)


@scenario
async def test_nor_does_a_lost_ledger(world):
    world.replicas[0].stop()
    world.lose_ledger()

    assert "cannot lose orders-2" in await Guarded(world).scale(2)
    assert [bool(await Guarded(world).review(pod)) for pod in BROKERS[:2]] == [False, True]


@scenario(booted=False)
async def test_before_the_first_boot_and_without_a_cluster_anything_goes(world):
    world.forbid_pods(5)
    world.install()
    await world.wait(1)
    assert await Guarded(world).scale(2) == ""

    world.scale(3)
    await world.until(world.is_applied)
    world.replicas[0].stop()
    world.store.delete(BROKER_CLUSTERS, "orders")
    assert await Guarded(world).scale(1) == ""


@pytest.mark.simulation
@pytest.mark.parametrize(
    ("module", "name", "value", "test"),
    [
        (safety, "stranded_by", "", test_a_broker_goes_only_once_it_holds_nothing),
        (scale_down, "_presumed", "", test_a_voter_stays_whether_the_brokers_answer_or_are_stopped),
        (scale_down, "_is_drained", True, test_with_no_answer_only_a_current_status_lets_a_broker_go),
        (
            scale_down,
            "stops_the_cluster",
            True,
            test_one_rack_is_stopped_only_with_the_annotation_for_that_number,
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_without_each_check_a_scenario_fails(module, name, value, test):
    with mock.patch.object(module, name, lambda *_: value), pytest.raises(AssertionError):
        test()


@scenario(layout="split")
async def test_a_controller_goes_only_once_it_is_drained(world):
    guarded = Guarded(world)
    assert "quorum-2 is a voter of the quorum" in await guarded.scale(2, "quorum")

    world.trap(Mishap.ANSWERS_SLOWLY, "voter remove")
    world.edit({"drain": ["quorum-2"]})
    await world.until(lambda: len(world.kafka.voters()) == 2)
    assert "quorum-2 may be the way by which a broker finds the quorum" in await guarded.scale(2, "quorum")

    await world.until(world.is_applied)
    assert await guarded.scale(2, "quorum") == ""
