import pytest
import yaml

from brokerconfig.api.names import ACCEPT_ANNOTATION
from tests.simulation.scenarios import scenario


@scenario(booted=False)
async def test_a_cluster_on_its_own_files_gets_declared_live_keys_and_no_defaults(world):
    await world.boot_by_hand({"min.insync.replicas": 1}, {"compression.type": "zstd"})
    await world.until("Applied")
    assert world.kafka.shared == {"min.insync.replicas": "1", "compression.type": "zstd"}
    assert world.evictions == []


@scenario(booted=False)
async def test_a_restart_key_is_reported_until_the_stateful_set_moves_onto_our_file(world):
    await world.boot_by_hand(config={"num.partitions": 3})
    await world.until("ConfigNotMounted")
    assert world.message().startswith("num.partitions on orders-0, orders-1, orders-2 would take a restart")
    assert await world.stays_quiet()
    assert world.evictions == []

    world.set_template(mounted=True)
    await world.until("Applied")
    assert sorted(world.evictions) == ["orders-0", "orders-1", "orders-2"]
    assert {process.cluster_id for process in world.kafka.processes.values()} == {"set-up-by-hand"}
    assert world.running("num.partitions") == ["3"] * 3


@scenario(booted=False)
async def test_the_move_onto_our_file_waits_while_a_fixed_key_differs(world):
    await world.boot_by_hand({"log.dirs": "/data"})
    world.set_template(mounted=True)
    await world.until("AdoptionMismatch")
    assert "orders-0 runs with log.dirs=/data, not /var/lib/kafka/data/log" in world.message()
    await world.wait(60)
    assert (world.evictions, world.filed("log.dirs")) == ([], [])

    world.configure({"log.dirs": "/data"})
    await world.until("Applied")
    assert world.running("log.dirs") == ["/data"] * 3


def lines_to_add(world):
    return yaml.safe_load(world.message().rpartition("add to spec.config ")[2])


@scenario(booted=False)
async def test_the_move_waits_for_each_key_that_would_change_and_the_lines_given_end_that(world):
    own = {"log.retention.hours": 720, "auto.create.topics.enable": "false", "min.insync.replicas": 1}
    await world.boot_by_hand(own | {"num.partitions": 1})
    world.set_template(mounted=True)
    await world.until("AdoptionMismatch")
    await world.wait(60)
    assert (world.evictions, world.filed("log.dirs")) == ([], [])
    assert lines_to_add(world) == {
        "auto.create.topics.enable": False,
        "log.retention.ms": 720 * 3_600_000,
        "min.insync.replicas": 1,
    }

    world.configure(lines_to_add(world))
    await world.until("Applied")
    assert world.running("auto.create.topics.enable") == ["false"] * 3


@scenario(booted=False)
async def test_a_pod_that_is_replaced_meanwhile_does_not_start_without_its_keys(world):
    await world.boot_by_hand({"auto.create.topics.enable": "false"})
    world.set_template(mounted=True)
    await world.until("AdoptionMismatch")
    world.delete_pod("orders-1")
    await world.wait(60)
    assert (world.reason(), sorted(world.kafka.processes)) == ("AdoptionMismatch", ["orders-0", "orders-2"])


@scenario(booted=False)
async def test_a_key_changes_once_that_is_accepted_but_a_fixed_one_never(world):
    await world.boot_by_hand({"num.partitions": 3, "queued.max.requests": 9, "log.dirs": "/data"})
    world.set_template(mounted=True)
    world.annotate(ACCEPT_ANNOTATION, "num.partitions, log.*")
    await world.until("AdoptionMismatch")
    assert lines_to_add(world) == {"queued.max.requests": 9}
    assert "runs with log.dirs=/data" in world.message()

    world.configure({"queued.max.requests": 9, "log.dirs": "/data"})
    await world.until("Applied")
    assert world.running("num.partitions") == ["1"] * 3


@scenario
async def test_scaling_up_restarts_nobody_and_adds_a_plain_broker(world):
    world.scale(4)
    await world.until(world.is_applied)
    assert world.running("process.roles") == ["broker,controller"] * 3 + ["broker"]
    assert (world.message(), world.evictions) == ("applied on 4 brokers", [])


@scenario
async def test_a_new_broker_does_not_get_a_key_that_is_waiting(world):
    world.rollout(approval="Manual")
    world.configure({"num.partitions": 3})
    await world.until("AwaitingApproval")
    revision = world.status()["revision"]
    world.scale(4)
    await world.wait(3)
    assert world.running("num.partitions") == ["1"] * 4
    assert world.status()["revision"] == revision


@scenario
async def test_scaling_down_is_reported_while_the_broker_that_left_holds_replicas(world):
    world.scale(4)
    await world.until(world.is_applied)
    world.kafka.topics["refunds"] = (1, 2, 3)
    world.scale(3)
    await world.until("BrokerRemoved")
    assert world.message().startswith("node 3 is in no pool but holds replicas of refunds-0; scale the pool")

    del world.kafka.topics["refunds"]
    await world.until("Applied")
    assert world.file_text("orders-3") is None


@scenario
async def test_scaling_a_voter_away_is_reported_and_it_can_come_back(world):
    world.scale(2)
    await world.until("BrokerRemoved")
    assert "cannot do without orders-2; scale the pool back up" in world.message()
    world.scale(3)
    await world.until(world.is_applied)
    assert world.evictions == []


@pytest.mark.parametrize("moment", [0.28, 0.73], ids=["as the pods start", "once they run"])
@scenario(booted=False)
async def test_a_pool_that_is_scaled_during_the_first_boot_ends_with_one_quorum(world, moment):
    world.install()
    await world.wait(moment)
    world.scale(5)
    await world.until(world.is_applied)
    assert len(set(world.running("controller.quorum.bootstrap.servers"))) == 1
    assert world.kafka.voting() == world.kafka.voters()
    await world.wait(1)  # for the Event that follows the status
    assert await world.stays_quiet()
