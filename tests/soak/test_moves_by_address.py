"""Drains on the oldest Kafkas that can be attached to, and of a broker that is dead. No sandbox."""

import pytest

from devtools.waiting import wait_for
from tests.apiserver.conftest import api_server, attached, external_operator  # noqa: F401
from tests.apiserver.moves.movable import FAST, SLOW, movable_kafka, states


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("version", "zookeeper"), [("3.9", True), ("3.9", False), ("4.0", False), ("4.3", False)]
)
def test_a_drain_is_cancelled_and_a_dead_broker_is_replaced(attached, tmp_path, version, zookeeper):  # noqa: F811
    with movable_kafka(tmp_path, version=version, zookeeper=zookeeper) as kafka:
        kafka.create("pairs", on=[[3, 1], [1, 3]])
        kafka.produce("pairs", megabytes=20)
        before = kafka.placement()
        attached.attach(kafka.bootstrap, version=version)
        attached.until("Applied")

        attached.edit(drain=[3], balance=SLOW)
        wait_for("the move", kafka.moving)
        attached.edit(drain=None)
        attached.until("Applied")
        assert (kafka.placement(), kafka.all_broker_keys(), kafka.keys("pairs")) == (before, {}, {})

        kafka.stop(3)
        attached.edit(drain=[3], balance=FAST)
        wait_for("broker 3 to be forgotten", lambda: states(attached.get()["status"]).keys() == {"1", "2"})
        attached.until("Applied")
        assert list(kafka.placement().values()) == [[2, 1], [1, 2]]
        assert (kafka.all_broker_keys(), kafka.keys("pairs"), kafka.produce("pairs")) == ({}, {}, 80)
        unregistered = (
            "get",
            "events",
            f"--field-selector=reason=BrokerUnregistered,involvedObject.name={attached.name}",
        )
        wait_for("broker 3 to be unregistered", lambda: attached.kubectl(*unregistered).stdout)
        assert kafka.registered() == {1, 2}
