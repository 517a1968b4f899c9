"""A dynamic quorum on the model: voters that come, go and lose their volumes."""

import base64

import pytest

from brokerconfig.api import names
from brokerconfig.kube.resources import CONFIG_MAPS, SECRETS
from brokerconfig.plans.sentences import labelled
from brokerconfig.state.ledger import decode
from tests.simulation.accidents import CONFIG_MAP, LEDGER
from tests.simulation.kafka.volumes import SERVERS, VOTERS
from tests.simulation.link import Mishap
from tests.simulation.scenarios import scenario
from tests.simulation.webhook import Webhook
from tests.unit.cli.test_plan_comes_true import planned

THREE, FIVE = {100, 101, 102}, {100, 101, 102, 103, 104}


def states(world):
    return dict(zip(world.brokers("name"), world.brokers(), strict=True))


def members(world):
    (stored,) = world.store.get(SECRETS, LEDGER)["data"].values()
    return decode(base64.b64decode(stored)).bootstrap.members


async def settled(world):
    await world.until(world.is_applied)
    await world.wait(1)
    assert await world.stays_quiet()


@scenario
async def test_a_new_cluster_has_a_dynamic_quorum_and_leaves_no_permit(world):
    await settled(world)

    assert world.kafka.directories.keys() == {0, 1, 2}
    assert world.filed(VOTERS) == [None] * 3
    assert "start-permits" not in world.store.get(CONFIG_MAPS, CONFIG_MAP)["data"]


@scenario(layout="split")
async def test_three_controllers_become_five_and_then_three_with_no_restart(world):
    world.scale_controllers(5)
    await settled(world)
    assert (world.kafka.voting(), len(members(world))) == (FIVE, 5)
    assert "quorum-4" in world.filed(SERVERS)[0]

    world.edit({"drain": ["quorum-3", "quorum-4"]})
    await settled(world)
    assert [name for name, state in states(world).items() if state == "Drained"] == ["quorum-3", "quorum-4"]
    assert (world.kafka.voters(), members(world)) == (THREE, ("quorum-0", "quorum-1", "quorum-2"))

    world.scale_controllers(3)
    await settled(world)
    assert "quorum-4" not in world.filed(SERVERS)[0]
    assert world.evictions == []
    assert world.events("VoterAdded") == ["quorum-3 is now a voter", "quorum-4 is now a voter"]
    assert len(world.events("VoterRemoved")) == 2


@scenario(layout="split")
async def test_brokers_restart_before_the_last_controllers_that_they_know_are_drained(world):
    world.scale_controllers(6)
    world.edit({"drain": ["quorum-0", "quorum-1", "quorum-2"]})
    await settled(world)

    assert world.kafka.voters() == {103, 104, 105}
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-2"]


@scenario(layout="split")
async def test_a_new_voter_needs_an_approval_of_its_own_and_a_window(world):
    world.rollout(approval="Manual")
    await world.until(world.is_applied)
    world.approve()
    world.scale_controllers(5)
    await world.until("AwaitingApproval")
    assert "to add quorum-3 to the quorum" in world.message()

    world.open_window(after=120)
    await world.until("AwaitingApproval")
    world.approve()
    await world.until("AwaitingWindow")
    assert world.kafka.voters() == THREE

    await world.until(world.is_applied, within=240)
    assert world.kafka.voting() == FIVE


@scenario(layout="split")
async def test_no_working_voter_leaves_while_another_is_out_of_step(world):
    world.cut_off("quorum-1", 40)
    world.edit({"drain": ["quorum-2"]})
    await world.wait(30)

    assert "cannot remove quorum-2 from the quorum yet: quorum-1 is not in step" in world.message()
    assert (states(world)["quorum-2"], world.kafka.voters()) == ("DrainPending", THREE)
    await world.until(world.is_applied)
    assert world.kafka.voters() == {100, 101}


@scenario(layout="split")
async def test_a_voter_that_was_scaled_away_can_be_drained_afterwards(world):
    world.scale_controllers(2)
    await world.until("BrokerRemoved")
    assert "quorum-2; scale the pool back up, or name it in spec.drain" in world.message()

    world.edit({"drain": ["quorum-2"]})
    await settled(world)
    assert (world.kafka.voters(), members(world)) == ({100, 101}, ("quorum-0", "quorum-1"))


@scenario(layout="split")
async def test_draining_every_voter_removes_none(world):
    world.edit({"drain": ["quorum-0", "quorum-1", "quorum-2"]})
    await world.until("DoesNotFit")
    await world.wait(60)

    assert "would leave the quorum no voter" in world.message()
    assert world.kafka.voters() == THREE


@pytest.mark.parametrize("loses_ledger", [False, True])
@scenario
async def test_a_drained_combined_pod_keeps_its_roles_and_gets_its_vote_back(world, loses_ledger):
    world.kafka.topics = {"payments": (0, 1)}
    world.edit({"drain": ["orders-2"]})
    await settled(world)
    assert (world.kafka.voters(), states(world)["orders-2"]) == ({0, 1}, "Drained")
    if loses_ledger:
        world.lose_ledger()
        await world.wait(35)
    assert world.filed("process.roles") == ["broker,controller"] * 3

    world.edit({"drain": None})
    await settled(world)
    assert (world.kafka.voting(), world.evictions) == ({0, 1, 2}, [])


@scenario(layout="split")
async def test_a_lost_ledger_restarts_nobody_after_the_quorum_has_grown(world):
    world.scale_controllers(5)
    await settled(world)
    files = world.filed(SERVERS)

    world.lose_ledger()
    await world.wait(65)
    await settled(world)

    assert (world.evictions, len(members(world)), world.filed(SERVERS)) == ([], 5, files)


@scenario(layout="split")
async def test_a_call_that_keeps_failing_makes_way_for_a_roll(world):
    for _ in range(500):
        world.trap(Mishap.FAILS, "voter")
    world.scale_controllers(4)
    await world.until(lambda: "cannot add quorum-3 to the quorum" in world.message())

    world.override("a", {"num.partitions": 3}, "quorum-3")
    await world.until(lambda: world.evictions == ["quorum-3"])

    world.traps.clear()
    await world.until(world.is_applied)


@scenario
async def test_a_voter_on_a_new_volume_is_named_and_no_roll_begins_until_it_has_caught_up(world):
    before = dict(world.kafka.directories)
    world.slow_down("orders-1", "catch_up", 20)
    world.lose_volume("orders-1")
    world.configure({"num.partitions": 3})

    await world.until(lambda: "empty volume, and is catching up on payments-0" in world.message())
    assert (states(world)["orders-1"], world.evictions) == ("Recovering", [])

    await settled(world)
    assert [voter for voter in before if world.kafka.directories[voter] != before[voter]] == [1]
    assert world.events("EmptyVolume") == ["orders-1 came back with an empty volume"]
    assert world.events("CaughtUp") == ["orders-1 has caught up on its new volume"]


@scenario(layout="split")
async def test_no_voter_is_added_while_a_broker_fills_a_new_volume(world):
    world.slow_down("orders-1", "catch_up", 40)
    world.lose_volume("orders-1")
    world.scale_controllers(4)
    await world.wait(30)

    assert (world.reason(), world.kafka.voters()) == ("Recovering", THREE)
    await world.until(world.is_applied)
    assert len(world.kafka.voting()) == 4


@scenario
async def test_a_voter_that_waits_for_its_vote_is_not_ready(world):
    world.rollout(approval="Manual")
    world.lose_volume("orders-1")
    await world.until(lambda: "to give orders-1 its vote back, annotate" in world.message())
    assert "Ready" not in world.holding()

    world.approve()
    await world.until(world.is_applied)
    assert world.kafka.voting() == {0, 1, 2}


@pytest.mark.parametrize("first_has_rejoined", [False, True])
@scenario
async def test_a_lost_majority_waits_for_a_person_and_then_elects_the_survivor(world, first_has_rejoined):
    if first_has_rejoined:
        # Its directory is then not that of the first boot.
        world.lose_volume("orders-1")
        await world.until(lambda: world.events("CaughtUp"))
    world.lose_volume("orders-1")
    world.lose_volume("orders-0")
    await world.until("EmptyVolume")
    await world.wait(60)
    assert list(world.kafka.processes) == ["orders-2"]

    world.approve_format()
    await settled(world)
    assert (world.kafka.leader, world.kafka.voting()) == (2, {0, 1, 2})


@scenario
async def test_a_voter_with_no_vote_does_not_count_when_the_next_volume_is_lost(world):
    world.rollout(approval="Manual")
    world.lose_volume("orders-1")
    await world.until(lambda: "its vote back" in world.message())
    world.lose_volume("orders-0")
    await world.until("EmptyVolume")
    assert "orders-1, orders-0 came back empty" in world.message()

    world.approve_format()
    world.rollout(approval=None)
    await world.until(world.is_applied)
    assert world.kafka.voting() == {0, 1, 2}


@scenario(static_quorum=True)
async def test_a_static_quorum_neither_grows_nor_shrinks_and_says_how_it_could(world):
    world.edit({"drain": ["orders-2"]})
    await world.until("Unsupported")

    assert (
        "a static quorum cannot let orders-2 go; set spec.features to {kraft.version: 1}" in world.message()
    )
    assert states(world)["orders-2"] == "DrainPending"
    assert all(world.filed(VOTERS))


@scenario(static_quorum=True)
async def test_a_quorum_that_became_dynamic_is_rolled_only_when_the_spec_asks(world):
    world.kafka.make_quorum_dynamic()
    await world.wait(35)
    assert (world.filed(VOTERS), world.evictions) == ([None] * 3, [])

    world.edit({"features": {"kraft.version": 1}})
    await settled(world)
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-2"]
    assert world.running(VOTERS) == [None] * 3


@scenario(static_quorum=True)
async def test_one_approval_covers_the_raise_and_the_roll_that_make_a_quorum_dynamic(world):
    world.edit({"features": {"kraft.version": 1}, "rollout": {"approval": "Manual"}})
    await world.until("AwaitingApproval")
    assert all(world.filed(VOTERS))

    world.approve()
    await settled(world)
    assert (len(world.evictions), world.running(VOTERS)) == (3, [None] * 3)


@scenario
async def test_a_cluster_that_grew_comes_back_from_its_volumes_alone(world):
    world.scale(4)
    await settled(world)
    files = world.store.get(CONFIG_MAPS, CONFIG_MAP)["data"]
    world.edit({"suspend": True})
    world.scale(0)
    await world.until(lambda: not world.kubelet.pods)
    world.lose_ledger()
    world.delete_config_map()
    world.scale(4)
    world.edit({"suspend": None})
    await world.until(world.is_applied)

    assert world.filed("process.roles") == ["broker,controller"] * 3 + ["broker"]
    assert world.filed(SERVERS)[0] in files["orders-0.properties"]


@pytest.mark.parametrize("forbidden", [(), (SECRETS,)], ids=["with the ledger", "without"])
@scenario(layout="split")
async def test_the_plan_names_the_voters_the_restarts_and_the_revision_to_approve(world, forbidden):
    def replace_the_controllers(world):
        world.scale_controllers(6)
        world.edit({"drain": ["quorum-0", "quorum-1", "quorum-2"]})

    world.rollout(approval="Manual")
    await world.until(world.is_applied)
    plan, faults = await planned(world, replace_the_controllers, forbidden)
    assert list(map(labelled, plan.votes)) == [
        "quorum: adds quorum-3, quorum-4, quorum-5 to the voters",
        "quorum: removes quorum-0, quorum-1, quorum-2 from the voters",
    ]

    # Only the ledger tells the revision.
    assert (plan.revision is None) == bool(forbidden)
    await world.until("AwaitingApproval")
    world.annotate(names.APPROVE_ANNOTATION, plan.revision or world.status()["revision"])
    await settled(world)
    assert (faults, [restart.pod for restart in plan.restarts]) == ([], world.evictions)


@scenario
async def test_the_webhook_warns_of_a_drain_that_leaves_two_voters(world):
    webhook = Webhook(world.store)
    world.edit({"drain": ["orders-2"]})
    ((_, answer),) = await webhook.review()

    said = "quorum: removes orders-2 from the voters; a quorum of two can spare neither for a restart"
    assert said in map(str, answer.warnings)


@scenario
async def test_a_drain_that_does_not_fit_takes_no_vote(world):
    world.edit({"drain": ["orders-2"]})
    await world.until("DoesNotFit")
    world.delete_pod("orders-2")
    await world.wait(60)

    assert (world.kafka.voters(), world.events("VoterRemoved")) == ({0, 1, 2}, [])


@scenario(layout="split")
async def test_a_voter_whose_pod_does_not_return_from_a_restart_can_be_drained(world):
    world.forbid_pods(10_000)
    world.override("a", {"num.partitions": 3}, "quorum-2")
    await world.until(lambda: world.evictions == ["quorum-2"])
    world.edit({"drain": ["quorum-2"]})

    await world.until(lambda: states(world)["quorum-2"] == "Drained")
    assert world.kafka.voters() == {100, 101}


@scenario(layout="split")
async def test_one_approval_covers_a_voter_that_joins_and_one_that_leaves(world):
    world.rollout(approval="Manual")
    world.scale_controllers(4)
    world.edit({"drain": ["quorum-0"]})
    await world.until("AwaitingApproval")

    world.approve()
    await world.until(lambda: world.kafka.voters() == {101, 102, 103})


async def loaded_with_four_brokers(world):
    world.load()
    world.scale(4)
    await world.until(lambda: world.is_applied() and len(world.brokers()) == 4)


def holders(world):
    return {broker for replicas in world.kafka.topics.values() for broker in replicas}


@scenario
async def test_a_broker_gives_up_its_vote_only_once_it_holds_no_replica(world):
    await loaded_with_four_brokers(world)
    world.edit({"drain": ["orders-2"]})

    await world.until(lambda: world.kafka.voters() == {0, 1})
    assert holders(world) == {0, 1, 3}
