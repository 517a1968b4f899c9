"""A broker that has lost a disk never catches up, so nothing waits for it to."""

from dataclasses import replace

import pytest

from brokerconfig.api import names
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState, Obstacle
from tests.unit.brokers.passes import NAMES, Passes, said
from tests.unit.specs import cluster


def health(obstacle=None):
    failed = BrokerHealth(HealthState.CATCHING_UP, "has lost /disk2", obstacle=obstacle, failed_storage=True)
    return Health({name: BrokerHealth(HealthState.SERVING) for name in NAMES} | {"orders-1": failed})


def request_restart(passes, token="1"):
    passes.manifest = replace(passes.manifest, annotations={names.RESTART_ANNOTATION: token})


def evicted(planned):
    return [pod.name for pod in planned.actions.to_evict]


def stalls(planned):
    return any(line.startswith("StorageFailed: orders-1 has lost /disk2; ") for line in said(planned))


def test_an_edit_does_not_restart_it_since_the_disk_may_still_be_broken():
    passes = Passes(cluster()).boot()
    passes.manifest = cluster({"auto.create.topics.enable": False})
    planned = passes.run(health=health())

    assert (evicted(planned), stalls(planned)) == ([], True)


def test_a_requested_restart_begins_with_it_and_goes_no_further_while_the_disk_is_broken():
    passes = Passes(cluster()).boot()
    request_restart(passes)
    planned = passes.run(health=health())
    assert (evicted(planned), stalls(planned)) == (["orders-1"], False)

    passes.start("orders-1")
    passes.pods["orders-1"] = {"uid": "new"}
    planned = passes.run(health=health())
    assert (evicted(planned), stalls(planned)) == ([], True)

    request_restart(passes, "2")
    assert evicted(passes.run(health=health())) == ["orders-1"]


@pytest.mark.parametrize("permanent", [False, True])
def test_the_replicas_on_its_other_disks_still_count(permanent):
    passes = Passes(cluster()).boot()
    request_restart(passes)
    planned = passes.run(health=health(Obstacle("pay-0 needs it", permanent)))

    assert evicted(planned) == []
    assert stalls(planned) and "StorageFailed: orders-1 cannot restart" in "".join(said(planned))


@pytest.mark.parametrize(
    "line",
    [
        "ERROR Shutdown broker because all log dirs in /var/lib/kafka/data/log have failed",
        "ERROR Shutdown broker because the metadata log dir /var/lib/kafka/data/log has failed",
        "java.io.IOException: No space left on device",
    ],
)
def test_a_node_that_stops_for_its_only_disk_has_a_status_that_says_what_to_do(line):
    passes = Passes(cluster()).boot()
    del passes.reports["orders-1"]
    passes.pods["orders-1"] = {"crashing": True, "ready": False}

    planned = passes.run(logs={"orders-1": Kafka().read_log(f"INFO Starting\n{line}\n")})

    (stall,) = (problem for problem in said(planned) if problem.startswith("StorageFailed: orders-1"))
    assert line.removeprefix("ERROR ") in stall and "enlarge or fix the volume" in stall
