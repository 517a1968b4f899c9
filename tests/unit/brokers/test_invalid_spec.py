"""An invalid spec stops new work, never recovery or reporting."""

import pytest

from brokerconfig.engines.observations import UnreachableError
from brokerconfig.kube.resources import STATEFUL_SETS
from tests.simulation.kafka import keys
from tests.simulation.kafka.admin import Admin
from tests.simulation.scenarios import scenario

CODEC = "compression.type"


def scale_the_controllers(world):
    world.store.patch(STATEFUL_SETS, "quorum", {"spec": {"replicas": 4}})


def mistype_a_key(world):
    world.configure({"num.io.thread": 4})


def mistype_the_timeout(world):
    world.rollout(timeout="0s")


FAULTS = pytest.mark.parametrize("fault", [scale_the_controllers, mistype_a_key, mistype_the_timeout])


@FAULTS
@scenario(layout="split", static_quorum=True)
async def test_a_broker_that_fails_is_still_rolled_back(world, fault):
    world.configure(keys.CRASHES)
    await world.until(lambda: any(name.startswith("orders") for name in world.evictions))
    failing = world.evictions[-1]
    fault(world)
    await world.until("InvalidConfig")
    await world.until(lambda: world.evictions.count(failing) == 2 and len(world.referee.well) == 6)
    await world.wait(2)
    assert world.running("replica.selector.class")[:3] == [None] * 3
    assert world.reason() == "InvalidConfig"
    assert await world.stays_quiet()


@FAULTS
@scenario(layout="split", static_quorum=True)
async def test_an_override_still_expires_and_a_new_one_waits(world, fault):
    world.override("brief", {CODEC: "zstd"}, "orders-2", lasts=20)
    await world.wait(2)
    fault(world)
    await world.until("InvalidConfig")
    world.override("later", {CODEC: "lz4"}, "orders-0")
    await world.wait(5)
    assert world.running(CODEC)[:3] == ["producer", "producer", "zstd"]
    await world.wait(15)
    assert world.running(CODEC)[:3] == ["producer"] * 3
    assert world.message("later").startswith("its BrokerCluster is invalid")


@FAULTS
@scenario(layout="split", static_quorum=True)
async def test_each_broker_is_still_reported_on(world, fault):
    fault(world)
    await world.until("InvalidConfig")
    assert world.brokers() == ["Applied"] * 6
    world.deafen("orders-1", 100)
    await world.wait(31)
    assert (world.reason(), world.brokers()[1]) == ("InvalidConfig", "Unreachable")


@scenario
async def test_a_roll_finishes_its_broker_and_goes_on_once_the_spec_is_valid(world):
    world.configure({"num.partitions": 3})
    await world.until(lambda: world.evictions)
    mistype_a_key(world)
    await world.wait(60)
    assert world.brokers() == ["RestartPending", "Applied", "RestartPending"]
    assert world.message().endswith("no restart begins until that is fixed")

    world.unset({"num.io.thread": 4})
    await world.until("Applied")
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-2"]


@scenario
async def test_suspend_counts_though_the_spec_that_has_it_is_invalid(world):
    world.override("brief", {CODEC: "zstd"}, lasts=20)
    await world.wait(2)
    world.edit({"suspend": True, "config": {"num.io.thread": 4}})
    await world.wait(60)
    assert world.running(CODEC) == ["zstd"] * 3


@scenario(layout="split")
async def test_a_pool_that_an_invalid_spec_leaves_out_is_still_looked_after(world):
    world.edit({"pools": world.cluster()["spec"]["pools"][:1]})
    await world.until("InvalidConfig")
    assert world.brokers() == ["Applied"] * 6


@scenario
async def test_with_no_valid_spec_on_record_the_status_says_which_brokers_run(world):
    mistype_a_key(world)
    await world.until("InvalidConfig")
    world.lose_ledger()
    world.deafen("orders-1", 100)
    await world.wait(31)
    assert world.brokers() == ["Unchecked", "Unreachable", "Unchecked"]


@scenario
async def test_the_check_of_the_followers_uses_the_last_valid_timeout(world, monkeypatch):
    async def time_out(admin, node, restarted_for):
        raise UnreachableError("timed out")

    monkeypatch.setattr(Admin, "check_followers", time_out)
    world.configure({"num.partitions": 3})
    await world.until(lambda: world.evictions)
    world.rollout(timeout="5 minutes")
    await world.wait(60)
    assert (world.reason(), world.brokers()[1]) == ("InvalidConfig", "Applied")


@FAULTS
@scenario(layout="split", static_quorum=True)
async def test_with_no_valid_spec_on_record_an_override_is_not_said_to_have_fallen_back(world, fault):
    world.override("brief", {CODEC: "zstd"}, "orders-2", lasts=20)
    await world.wait(2)
    fault(world)
    await world.until("InvalidConfig")
    world.lose_ledger()
    await world.wait(60)
    assert (world.running(CODEC)[2], world.reason("brief")) == ("zstd", "InvalidConfig")


@scenario(layout="split", static_quorum=True)
async def test_an_override_is_not_expired_while_its_end_waits_for_a_restart(world):
    key = "max.connections.per.ip.overrides"
    world.override("brief", {key: "10.9.9.9:100"}, "orders-2", lasts=300)
    await world.until(lambda: world.reason("brief") == "Applied")
    world.request_restart()
    await world.until(lambda: len(world.evictions) == 6 and world.reason() == "Applied", within=250)
    scale_the_controllers(world)
    await world.wait(330)
    assert "RestartPending" in world.brokers()
    assert world.reason("brief") == "InvalidConfig"
