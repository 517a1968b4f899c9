from datetime import timedelta

import pytest

from brokerconfig.engines.observations import BrokerHealth, Health, HealthState
from tests.unit.brokers.passes import NAMES, Passes
from tests.unit.specs import cluster


@pytest.fixture
def passes():
    passes = Passes(cluster()).boot()
    passes.pods = {name: {"asks_operator": True, "readiness": "caught-up 0"} for name in NAMES}
    passes.pods["orders-0"] |= {"readiness": "", "held_unready": True}
    return passes


def annotate(passes, health_state, others=HealthState.SERVING):
    members = {name: BrokerHealth(others) for name in NAMES} | {"orders-0": BrokerHealth(health_state)}
    planned = passes.run(health=Health(members if health_state else {}))
    for name, said in planned.actions.readiness.items():
        passes.pods[name]["readiness"] = said
    return planned


def test_a_new_process_is_held_for_as_long_as_it_catches_up(passes):
    first = annotate(passes, HealthState.CATCHING_UP)
    assert first.actions.readiness == {"orders-0": "catching-up 2027-01-04T12:00:00Z"}
    assert first.wants_uncached
    assert annotate(passes, HealthState.CATCHING_UP).actions.readiness == {}

    passes.now += timedelta(hours=5)
    later = annotate(passes, HealthState.CATCHING_UP)
    assert later.actions.readiness == {"orders-0": "catching-up 2027-01-04T17:00:00Z"}
    assert later.wake_times == [passes.now + timedelta(seconds=10)]

    assert annotate(passes, HealthState.SERVING).actions.readiness == {"orders-0": "caught-up 0"}


def test_a_process_that_has_caught_up_once_is_left_alone(passes):
    annotate(passes, HealthState.SERVING)
    planned = annotate(passes, HealthState.CATCHING_UP)
    assert (planned.actions.readiness, planned.wake_times, planned.wants_uncached) == ({}, [], False)


def test_what_was_said_of_the_last_process_is_taken_back_before_the_next_is_up(passes):
    annotate(passes, HealthState.SERVING)
    del passes.reports["orders-0"]
    passes.pods["orders-0"] |= {"restarts": 1, "ready": False, "held_unready": False}
    assert annotate(passes, HealthState.DOWN).actions.readiness == {"orders-0": ""}


@pytest.mark.parametrize(
    ("health_state", "others"),
    [(None, HealthState.SERVING), (HealthState.CATCHING_UP, HealthState.CATCHING_UP)],
)
def test_the_hold_lapses_if_the_cluster_cannot_say_or_has_no_better_broker(passes, health_state, others):
    annotate(passes, HealthState.CATCHING_UP)
    passes.now += timedelta(minutes=1)
    assert annotate(passes, health_state, others).actions.readiness == {}


def test_a_pod_without_the_probe_is_not_touched(passes):
    passes.pods["orders-0"]["asks_operator"] = False
    assert annotate(passes, HealthState.CATCHING_UP).actions.readiness == {}
