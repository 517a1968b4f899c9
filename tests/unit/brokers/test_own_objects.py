import base64
import gzip

import pytest

from brokerconfig.kube.resources import CONFIG_MAPS, SECRETS
from tests.simulation.accidents import CONFIG_MAP, LEDGER
from tests.simulation.kafka import keys
from tests.simulation.scenarios import scenario


def files(world):
    return world.store.get(CONFIG_MAPS, CONFIG_MAP)["data"]


@pytest.mark.parametrize(
    "accidents", [["delete"], ["edit"], ["delete", "ledger"], ["edit", "ledger"]], ids=str
)
@scenario
async def test_a_config_map_is_rebuilt_without_the_key_that_is_waiting(world, accidents):
    world.rollout(approval="Manual")
    world.configure({"num.partitions": 3, "compression.type": "zstd"})
    await world.until("AwaitingApproval")
    before = files(world)
    if "ledger" in accidents:
        world.lose_ledger()
    if "delete" in accidents:
        world.delete_config_map()
    else:
        world.edit_config_map("orders-1")
    await world.wait(1)
    assert files(world) == before
    assert world.brokers("pendingKeys") == [["num.partitions"]] * 3


@scenario(booted=False)
async def test_a_lost_ledger_removes_nothing_and_restarts_nobody(world):
    await world.boot({"num.partitions": 3})
    world.configure({"compression.type": "zstd"})
    await world.until("Applied")
    before, writes = files(world), len(world.kafka.writes)
    world.lose_ledger()
    await world.wait(31)
    assert world.store.get(SECRETS, LEDGER)
    assert (world.reason(), files(world), len(world.kafka.writes)) == ("Applied", before, writes)
    assert world.evictions == []


@scenario
async def test_a_broker_that_hangs_when_the_ledger_is_lost_is_healed_by_a_revert(world):
    world.rollout(timeout="3s")
    world.configure(keys.HANGS)
    await world.wait(2)
    world.lose_ledger()
    await world.wait(1)
    world.revert()
    await world.until("Applied")
    assert set(world.evictions) == {"orders-1"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"not gzip", "is damaged; delete it, and the operator adopts what runs"),
        (
            gzip.compress(b'{"format": 2}', mtime=0),
            "has format 2, which a newer operator wrote; upgrade the operator",
        ),
    ],
    ids=["damaged", "newer"],
)
@scenario
async def test_a_ledger_that_cannot_be_read_stalls_the_cluster_and_is_left_alone(world, content, message):
    data = {"ledger.json.gz": base64.b64encode(content).decode()}
    secret = world.store.patch(SECRETS, LEDGER, {"data": data})
    world.configure({"compression.type": "zstd"})
    await world.until("LedgerUnreadable")
    assert (world.message(), world.holding()) == (f"the Secret orders-state {message}", {"Stalled"})
    assert world.store.get(SECRETS, LEDGER) == secret

    world.lose_ledger()
    await world.until("Applied")
    assert world.evictions == []


@pytest.mark.parametrize(("resource", "name"), [(CONFIG_MAPS, CONFIG_MAP), (SECRETS, LEDGER)])
@scenario(booted=False)
async def test_an_object_of_our_name_without_our_label_is_never_overwritten(world, resource, name):
    theirs = world.store.create(resource, {"metadata": {"name": name}, "data": {}})
    world.install()
    await world.until("Conflict")
    assert f"{name} exists without the label brokerconfig.dev/cluster=orders" in world.message()
    assert world.store.get(resource, name) == theirs

    world.store.delete(resource, name)
    await world.until("Applied")


@scenario
async def test_an_invalid_spec_changes_nothing_and_a_broker_can_still_restart(world):
    before = files(world)
    world.configure({"num.io.thread": 4, "compression.type": "zstd"})
    await world.until("InvalidConfig")
    world.delete_config_map()
    await world.wait(1)
    assert files(world) == before
    assert world.running("compression.type") == ["producer"] * 3


@scenario(booted=False)
async def test_a_flag_does_not_get_into_the_file_when_the_ledger_is_lost(world):
    world.install(flags=["num.partitions=7"])
    await world.until(world.is_applied)
    world.rollout(approval="Manual")
    world.request_restart()
    await world.until("AwaitingApproval")
    world.lose_ledger()
    await world.wait(31)
    assert world.filed("num.partitions") == [None] * 3
