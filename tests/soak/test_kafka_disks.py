"""What the operator makes of a real Kafka node that has lost a disk."""

import contextlib
import shutil

import pytest

from brokerconfig.engines.observations import HealthState
from tests.soak.loopback import IDS, Loopback
from tests.unit.brokers.passes import Passes, said
from tests.unit.brokers.test_failed_storage import evicted, request_restart
from tests.unit.specs import cluster

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
def kafka(tmp_path):
    with contextlib.closing(Loopback(tmp_path)) as kafka:
        yield kafka


def all_serve(health):
    return all(member.state is HealthState.SERVING for member in health.members.values())


def can_spare_each(health):
    return all_serve(health) and all(health.can_spare({name}) for name in health.members)


def test_a_controller_on_a_new_volume_has_no_vote_in_a_dynamic_quorum(kafka, tmp_path):
    def configure(id, **more):
        quorum = {"controller.quorum.bootstrap.servers": ",".join(kafka.controllers)}
        kafka.configure(id, {"log.dirs": str(tmp_path / f"data-{id}"), **quorum, **more})

    initial_nodes = ",".join(f"{id}@{kafka.controllers[id]}:ZGlyZWN0b3J5LWlkLTA{id}MA" for id in IDS)
    for id in IDS:
        configure(id)
        kafka.format(id, "--initial-controllers", initial_nodes)
    for id in IDS:
        kafka.start(id)
    kafka.health_once("a quorum of three", can_spare_each)

    kafka.stop(2)
    shutil.rmtree(tmp_path / "data-2")
    kafka.format(2, "--no-initial-controllers")
    kafka.start(2)
    health = kafka.health_once("the node on its new volume", all_serve)

    assert [health.can_spare({name}) for name in health.members] == [False, False, True]
    passes = Passes(cluster()).boot()
    request_restart(passes)
    assert evicted(passes.run(health=health)) == ["orders-2"]
    passes.start("orders-2")
    passes.pods["orders-2"] = {"uid": "new"}
    planned = passes.run(health=health)
    assert evicted(planned) == []
    assert "Recovering: no restart begins until orders-2 has its vote back" in said(planned)

    kafka.stop(2)
    configure(2, **{"controller.quorum.auto.join.enable": True})
    kafka.start(2)
    kafka.health_once("the remedy to give the node its vote back", can_spare_each)


def test_a_failed_log_directory_is_named_and_the_restart_that_cures_it_goes_first(kafka, tmp_path):
    voters = ",".join(f"{id}@{kafka.controllers[id]}" for id in IDS)
    for id in IDS:
        values = {
            "log.dirs": f"{tmp_path}/first-{id},{tmp_path}/second-{id}",
            "controller.quorum.voters": voters,
            # Kafka notices the failure when it writes this checkpoint.
            "replica.high.watermark.checkpoint.interval.ms": 500,
        }
        kafka.configure(id, values)
        kafka.format(id)
    for id in IDS:
        kafka.start(id)
    kafka.health_once("three nodes", all_serve)
    kafka.create_topic("pay", [IDS] * 4)
    disk = tmp_path / "second-1"
    kafka.health_once("a replica in each directory", lambda one: all_serve(one) and any(disk.glob("pay-*")))

    disk.rename(tmp_path / "gone")
    disk.touch()
    health = kafka.health_once("the replicas to go offline", lambda one: not all_serve(one))

    passes = Passes(cluster()).boot()
    at_rest = said(passes.run(health=health))
    request_restart(passes)
    assert evicted(passes.run(health=health)) == ["orders-1"]
    assert [line for line in at_rest if line.startswith("StorageFailed: orders-1") and str(disk) in line]
    kafka.health_once("a quick look to see it", lambda one: one.members["orders-1"].failed_storage, False)

    kafka.stop(1)
    kafka.start(1)
    kafka.health_once("it to be named after a restart", lambda one: one.members["orders-1"].failed_storage)

    kafka.stop(1)
    disk.unlink()
    kafka.format(1, "--ignore-formatted")
    kafka.start(1)
    kafka.health_once("the new disk to be filled", can_spare_each)
