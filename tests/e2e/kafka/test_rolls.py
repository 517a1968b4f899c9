from concurrent.futures import ThreadPoolExecutor

from devtools.waiting import wait_for
from tests.e2e.kafka.conftest import VALUES

PODS = ["orders-0", "orders-1", "orders-2"]


def test_helm_waits_for_the_last_broker_of_a_new_image_though_the_operator_is_killed(kafka, sandbox):
    def kill_the_operator_in_mid_roll():
        kafka.await_condition("Reconciling", "Restarting")
        wait_for("a pod to go", lambda: kafka.release.instances() != before)
        kafka.kill_operator()

    before = kafka.release.instances()
    tag = kafka.namespace.get(kafka.reference)["spec"]["version"] + "-rebuilt"
    with kafka.watching_restarts() as restarted, ThreadPoolExecutor() as background:
        killed = background.submit(kill_the_operator_in_mid_roll)
        kafka.release.helm({**VALUES, "image": {"tag": tag}}, "--wait")
        pods = kafka.namespace.get("pods", *PODS)["items"]
        killed.result()

    assert [pod["spec"]["containers"][0]["image"] for pod in pods] == [f"apache/kafka:{tag}"] * 3
    assert sorted(restarted) == PODS
    kafka.assert_nothing_lost()


def test_no_restart_or_trial_begins_while_a_broker_is_cut_off_but_other_live_keys_still_apply(kafka):
    lonely = (kafka.active_controller() + 1) % 3
    other = (lonely + 1) % 3
    kafka.patch(drift={"interval": "2s"})
    live = {"log.cleaner.backoff.ms": 16000, "max.connections": 3000}

    def described():
        entity = ("--all", "--entity-type=brokers", f"--entity-name={other}")
        return kafka.tools.run("kafka-configs", "--describe", *entity, via=f"orders-{other}")

    with kafka.watching_restarts() as restarted_meanwhile, kafka.cut_off(f"orders-{lonely}"):
        kafka.await_condition("Reconciling", "BrokerUnreachable", saying=f"orders-{lonely} is fenced")
        override, _ = kafka.ask_for_restart_of(f"orders-{other}", also=live)
        kafka.await_condition("Reconciling", "WaitingForSafety", saying=f"orders-{lonely}")
        meanwhile = described()
        assert "log.cleaner.backoff.ms=16000" in meanwhile
        assert "max.connections=3000" not in meanwhile
        assert kafka.namespace.get(f"pod/orders-{lonely}")["status"]["containerStatuses"][0]["ready"]
    with kafka.watching_restarts(forecast=False) as restarted:
        kafka.await_applied(override)

    assert "max.connections=3000" in described()
    assert restarted_meanwhile == []
    assert restarted == [f"orders-{other}"]
    kafka.assert_nothing_lost()
