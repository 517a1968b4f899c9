"""What the status says of the nodes, and which Events its changes give."""

import pytest

from tests.simulation.kafka import keys
from tests.simulation.scenarios import scenario

LIVE, RESTART = {"compression.type": "zstd"}, {"num.partitions": 3}


def leader_of(world):
    return world.status().get("quorum", {}).get("leader")


@scenario(layout="split racks")
async def test_the_status_has_ids_roles_racks_and_the_quorum_and_then_rests(world):
    shown = {
        node["name"]: (node["id"], node["roles"], node.get("rack")) for node in world.status()["brokers"]
    }
    assert shown == {
        f"{pool.stateful_set}-{ordinal}": (pool.first_id + ordinal, list(pool.roles), pool.rack or None)
        for pool in world.pools
        for ordinal in range(pool.replicas)
    }
    assert world.message() == "applied on 6 brokers and 3 controllers"
    assert world.status()["quorum"]["voters"] == ["quorum-0", "quorum-1", "quorum-2"]
    assert leader_of(world) in world.status()["quorum"]["voters"]
    assert world.status()["underMinIsr"] == {"count": 0, "partitions": []}
    await world.wait(600)
    assert await world.stays_quiet()


@scenario
async def test_what_a_pass_cannot_see_leaves_the_status(world):
    first = leader_of(world)
    world.cut_off(first, 60)
    await world.until(lambda: leader_of(world) not in (first, None))

    for name in world.brokers("name"):
        world.cut_off(name, 120)
    await world.until(lambda: world.brokers() == ["Unreachable"] * 3)
    assert world.status().keys().isdisjoint({"quorum", "underMinIsr"})
    assert world.brokers("id") == [0, 1, 2]


@scenario(layout="split")
async def test_partitions_under_min_isr_are_counted_and_named(world):
    world.cut_off("orders-1", 120)
    world.cut_off("orders-2", 120)
    await world.until("UnderMinIsr")
    assert world.status()["underMinIsr"] == {"count": 1, "partitions": ["payments-0"]}


@scenario(layout="split")
async def test_a_drain_that_does_not_fit_or_waits_is_pending(world):
    world.rollout(approval="Manual")
    world.set_drain("orders-0")
    await world.until("DoesNotFit")
    assert world.brokers()[0] == "DrainPending"

    world.scale(4)
    await world.until("AwaitingApproval")
    assert world.brokers()[0] == "DrainPending"
    world.approve()
    await world.until(lambda: world.brokers()[0] == "Draining")
    await world.until(lambda: world.brokers()[0] == "Drained")


@pytest.mark.parametrize(
    ("config", "state"), [(keys.REFUSED, "Rejected"), (keys.TURNS_CLIENTS_AWAY, "RolledBack")]
)
@scenario
async def test_no_broker_is_applying_a_value_that_has_been_given_up(world, config, state):
    world.configure(config)
    await world.until(state)
    for _ in range(40):
        await world.wait(2)
        assert world.brokers() == [state] * 3


@scenario
async def test_a_suspended_cluster_says_so_and_stays_ready_while_nothing_is_held_back(world):
    world.edit({"suspend": True})
    await world.until("Suspended")
    assert world.message() == "spec.suspend is set; applied on 3 brokers"
    assert (world.holding(), world.condition("Applied")["reason"]) == ({"Ready", "Applied"}, "Applied")
    assert await world.stays_quiet()

    world.configure(LIVE)
    await world.until(lambda: "holds back compression.type" in world.message())
    assert (world.holding(), world.brokers()) == (set(), ["Held"] * 3)


@scenario
async def test_a_broker_whose_restart_is_suspended_is_held_once_it_serves(world):
    world.configure(RESTART)
    await world.until(lambda: world.evictions)
    world.edit({"suspend": True})
    await world.wait(120)

    assert (world.reason(), sorted(world.brokers())) == ("Suspended", ["Held", *["RestartPending"] * 2])


@scenario
async def test_applied_is_an_event_once_for_each_edit_or_roll_of_the_cluster(world):
    assert len(world.events("Applied")) == 1
    world.configure(LIVE)
    await world.until(lambda: world.running("compression.type") == ["zstd"] * 3 and world.is_applied())
    assert len(world.events("Applied")) == 2

    world.kill_operator()
    world.override("one", {"compression.type": "lz4"}, "orders-1")
    await world.until(lambda: world.reason("one") == "Applied" and world.is_applied())
    assert len(world.events("Applied")) == 3  # the override's own

    world.set_template("kafka:2")
    await world.until(lambda: len(world.evictions) == 3 and world.is_applied())
    assert len(world.events("Applied")) == 4


@scenario
async def test_an_approval_of_another_revision_shows_in_the_status(world):
    world.rollout(approval="Manual")
    world.configure(RESTART)
    world.annotate("brokerconfig.dev/approve", "0ld")
    await world.until("AwaitingApproval")

    assert world.message().startswith("0ld is approved, but is not this revision; to restart")


@scenario
async def test_two_deployments_that_reconcile_one_cluster_do_not_race_to_sign_its_status(world):
    world.start_operator()
    for replica, shard in zip(world.replicas, "ab", strict=True):
        replica._reconciler.shard, replica._reconciler.lease = shard, f"operators/{shard}"
    before = len(world.journal.writes)
    await world.wait(120)

    assert 2 <= len(world.journal.writes) - before <= 12
    assert world.status()["lease"] == f"operators/{world.status()['shard']}"
