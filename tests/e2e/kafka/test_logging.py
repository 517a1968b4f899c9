"""A broker logs to the console and nowhere else, whatever its image is set up to do."""

from devtools.waiting import wait_for
from tests.e2e.kafka.test_examples import level_of


def test_no_log_file_is_written_and_the_controllers_log_is_on_the_console(kafka):
    assert kafka.kubectl("exec", "orders-0", "--", "find", "/tmp/logs", "-type", "f").stdout == ""
    assert "(org.apache.kafka.controller." in kafka.kubectl("logs", "orders-0").stdout


def test_the_roots_level_reaches_kafkas_loggers_and_a_packages_level_can_be_set(kafka):
    levels = {"log4j.logger.root": "WARN", "log4j.logger.kafka": "ERROR"}
    override = kafka.override("quiet", {"brokers": ["orders-2"]}, levels)
    kafka.await_applied(override, timeout=60)

    assert level_of(kafka, 2, "org.apache.kafka.raft.KafkaRaftClient") == "WARN"
    assert level_of(kafka, 2, "kafka.server.BrokerServer") == "ERROR"

    kafka.kubectl("delete", override)
    wait_for("the earlier level", lambda: level_of(kafka, 2, "kafka.server.BrokerServer") == "INFO")
