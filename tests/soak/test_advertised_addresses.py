"""A broker that advertises a valid address at which others do not reach it, under a producer."""

from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.conftest import kafka, shared_cluster  # noqa: F401

KEY = "advertised.listeners"
CONTROLLER = "CONTROLLER://$(POD_FQDN):9093"


def test_a_port_on_which_nothing_listens_is_rolled_back_before_the_broker_leads(kafka):  # noqa: F811
    assert_rolled_back_alone(kafka, "$(POD_FQDN):9094", "where nothing listens")


def test_a_broker_that_its_followers_cannot_reach_is_rolled_back_and_no_other_is_touched(kafka):  # noqa: F811
    # Each follower dials itself. The operator dials nothing, so only the followers can tell.
    assert_rolled_back_alone(kafka, "127.0.1.$(ORDINAL):9092", "does not fetch from it")


def assert_rolled_back_alone(kafka, address, error):  # noqa: F811
    failed_before = kafka.traffic.tally().failed
    with kafka.watching_restarts() as restarted:
        kafka.patch(config={KEY: f"PLAINTEXT://{address},{CONTROLLER}"})
        stalled = kafka.await_condition("Stalled", "RolledBack", saying=error, timeout=240)
        wait_for(
            "the broker to serve on its last good file",
            lambda: {broker["state"] for broker in kafka.status()["brokers"]} == {"RestartPending"},
            timeout=180,
        )
        kafka.patch(config={KEY: None})
        kafka.await_applied()

    assert restarted == [stalled["message"].partition(" ")[0]] * 2
    kafka.assert_nothing_lost()
    assert kafka.traffic.tally().failed == failed_before
