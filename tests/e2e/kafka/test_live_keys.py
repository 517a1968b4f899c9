from datetime import UTC, datetime, timedelta

from devtools.driving.tools import Reported

DEFAULT = "DYNAMIC_DEFAULT_BROKER_CONFIG"
OWN = "DYNAMIC_BROKER_CONFIG"


def everywhere(value):
    return dict.fromkeys(range(3), value)


def test_a_live_edit_reaches_every_broker_and_restarts_none(kafka):
    with kafka.watching_restarts() as restarted:
        answer = kafka.configure({"log.retention.hours": 72, "message.max.bytes": "2Mi"})
        reported = kafka.tools.all_broker_configs()

    assert "live: message.max.bytes 1048588 -> 2Mi (3 brokers)" in answer.stderr
    for broker in range(3):
        assert reported[broker]["log.retention.ms"] == Reported("259200000", DEFAULT)
        assert reported[broker]["message.max.bytes"] == Reported("2097152", DEFAULT)
        assert "log.retention.ms=259200000\n" in kafka.file_of(f"orders-{broker}")
    assert restarted == []


def test_thread_pools_are_stepped_outlast_a_restart_and_fall_back_when_removed(kafka):
    with kafka.watching_restarts() as restarted:
        kafka.configure({"num.io.threads": 32, "log.cleaner.threads": 4})
    assert restarted == []
    assert kafka.tools.values_of("num.io.threads") == everywhere("32")

    kafka.restart_by_hand("orders-1")
    reborn = kafka.tools.broker_configs(1)
    assert [
        reborn[key].value for key in ("num.io.threads", "log.cleaner.threads", "min.insync.replicas")
    ] == ["32", "4", "2"]

    # Broker 1 has started on a file with these keys, which merely deleting them would uncover.
    with kafka.watching_restarts() as restarted:
        kafka.configure({"num.io.threads": None, "log.cleaner.threads": None})
    reported = kafka.tools.all_broker_configs()
    assert restarted == []
    assert {broker: configs["num.io.threads"].value for broker, configs in reported.items()} == everywhere(
        "8"
    )
    assert {
        broker: configs["log.cleaner.threads"].value for broker, configs in reported.items()
    } == everywhere("1")
    assert "num.io.threads" not in kafka.file_of("orders-1")


def test_min_isr_is_changed_for_the_whole_cluster_and_falls_back_to_our_default(kafka):
    kafka.configure({"min.insync.replicas": 1})
    assert kafka.tools.values_of("min.insync.replicas") == everywhere("1")

    kafka.configure({"min.insync.replicas": None})
    assert kafka.tools.values_of("min.insync.replicas") == everywhere("2")


def test_an_override_for_one_broker_touches_only_it(kafka):
    others = [kafka.file_of("orders-0"), kafka.file_of("orders-1")]
    config = {"num.replica.fetchers": 4, "leader.replication.throttled.rate": "50Mi"}

    with kafka.watching_restarts() as restarted:
        kafka.await_applied(kafka.override("busy", {"brokers": ["orders-2"]}, config))
    reported = kafka.tools.all_broker_configs()

    assert restarted == []
    assert reported[2]["num.replica.fetchers"] == Reported("4", OWN)
    assert reported[2]["leader.replication.throttled.rate"].source == OWN
    assert [reported[broker]["num.replica.fetchers"] for broker in (0, 1)] == [
        Reported("1", "DEFAULT_CONFIG")
    ] * 2
    assert [kafka.file_of("orders-0"), kafka.file_of("orders-1")] == others

    kafka.kubectl("delete", "brokeroverride/busy")
    kafka.await_value("num.replica.fetchers", everywhere("1"))


def test_an_override_reverts_by_itself_when_it_expires(kafka):
    soon = (datetime.now(UTC) + timedelta(seconds=20)).strftime("%Y-%m-%dT%H:%M:%SZ")
    override = kafka.override("for-now", {"all": True}, {"log.cleaner.backoff.ms": "20s"}, expiresAt=soon)
    kafka.await_applied(override)
    assert kafka.tools.broker_configs(0)["log.cleaner.backoff.ms"].value == "20000"

    kafka.await_condition("Ready", "Expired", reference=override)

    assert kafka.tools.values_of("log.cleaner.backoff.ms") == everywhere("15000")


def test_a_value_that_only_the_broker_can_refuse_stalls_and_holds_up_no_other(kafka):
    with kafka.watching_restarts() as restarted:
        kafka.patch(config={"metric.reporters": "no.Such", "log.index.interval.bytes": 8192})
        stalled = kafka.await_condition("Stalled", "Rejected")
        kafka.await_value("log.index.interval.bytes", everywhere("8192"))
        file = kafka.file_of("orders-0")
        kafka.configure({"metric.reporters": None})

    assert "metric.reporters was refused" in stalled["message"]
    assert "no.Such" not in file
    assert restarted == []


def test_drift_is_reported_or_repaired_and_other_peoples_keys_survive(kafka):
    key, throttle = "log.segment.delete.delay.ms", "follower.replication.throttled.rate"
    kafka.patch(drift={"policy": "Report", "interval": "2s"})
    kafka.configure({key: 50000})

    kafka.alter_by_hand("--entity-name=1", f"--add-config={key}=1000,{throttle}=99999999")
    drifted = kafka.await_condition("Drifted")
    assert f"{key} on orders-1" in drifted["message"]
    assert kafka.tools.values_of(key) == {0: "50000", 1: "1000", 2: "50000"}

    kafka.patch(drift={"policy": "Repair"})
    kafka.await_applied()
    repaired = kafka.tools.broker_configs(1)
    assert repaired[key] == Reported("50000", DEFAULT)
    assert repaired[throttle].source == OWN
    assert kafka.status()["brokers"][1]["unmanagedKeys"] == [throttle]
    kafka.alter_by_hand("--entity-name=1", f"--delete-config={throttle}")
