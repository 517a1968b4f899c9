from brokerconfig.engines.observations import LogReading
from brokerconfig.engines.rocketmq.logs import read_log

RECOVERING = "Starting the broker, which has to recover its store\n"


def test_javas_reason_is_the_cause_of_its_failed_setup_and_not_what_it_trips_over_afterwards():
    log = (
        "Starting the broker\n"
        "2027-01-04 12:00:00,000 ERROR RocketmqBroker: BrokerController#initialize: failed\n"
        "java.lang.RuntimeException: outer\n\tat a.B.c\n"
        "Caused by: java.lang.ClassNotFoundException: no.Such\n"
        "2027-01-04 12:00:01,000 ERROR RocketmqCommon: failed\n"
        "java.lang.NullPointerException: later\n"
    )

    assert read_log(log) == LogReading("java.lang.ClassNotFoundException: no.Such")


def test_rusts_only_line_is_named_as_no_reason():
    assert "gives no reason" in read_log("Starting the broker\nERROR core.service.failed: failed\n").error


def test_a_recovery_is_excused_until_the_broker_is_up_or_has_failed():
    assert read_log(RECOVERING).is_excused
    for end in ("boot success", '\x1b[2mlifecycle transition\x1b[0m state="ready"', "ERROR no disk"):
        assert not read_log(RECOVERING + end).is_excused
