import json

from devtools.waiting import wait_for

KEY = "advertised.listeners"
CONTROLLER = "CONTROLLER://$(POD_FQDN):9093"


def test_one_address_for_all_brokers_and_a_change_of_protocol_are_denied(kafka):
    def denial(config):
        patch = json.dumps({"spec": {"config": config}})
        answer = kafka.kubectl("patch", kafka.reference, "--type=merge", "--patch", patch, check=False)
        assert answer.returncode
        return answer.stderr

    shared = f"orders.{kafka.namespace.name}.svc:9092"
    assert f"would all advertise {shared}" in denial({KEY: f"PLAINTEXT://{shared}"})
    to_tls = {
        "security.inter.broker.protocol": "SSL",
        "listener.security.protocol.map": "SSL:SSL,CONTROLLER:SSL",
    }
    assert "would split the cluster in mid-roll" in denial(to_tls)


def test_a_broker_that_its_followers_cannot_reach_is_rolled_back_and_no_other_is_touched(kafka):
    # Each follower dials itself. The operator dials nothing, so only the followers can tell.
    assert_rolled_back_alone(kafka, "127.0.1.$(ORDINAL):9092", "does not fetch from it")


def assert_rolled_back_alone(kafka, address, error):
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
