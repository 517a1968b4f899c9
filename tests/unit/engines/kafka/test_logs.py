from brokerconfig.engines.kafka.logs import read_log


def test_the_root_cause_of_the_last_trace_is_quoted():
    log = """[2027-01-04 12:00:00,000] ERROR Exiting Kafka due to fatal exception. (kafka.Kafka$)
org.apache.kafka.common.KafkaException: Could not start
\tat kafka.Kafka.main(Kafka.scala:1)
Caused by: java.lang.ClassNotFoundException: no.Such
\t... 3 more
[2027-01-04 12:00:01,000] INFO shutting down"""

    assert read_log(log).error == "java.lang.ClassNotFoundException: no.Such"


def test_without_a_trace_the_last_error_is_quoted_without_its_time():
    assert read_log("[2027-01-04 12:00:00,000] ERROR No space left\n[2027] INFO bye").error == "No space left"


def test_recovery_lasts_until_the_logs_are_loaded():
    begun = "INFO Recovering 50 logs from /data since no clean shutdown file was found\nINFO something else\n"

    assert read_log(begun).recovering
    assert not read_log(begun + "INFO Loaded 50 logs in 9000ms").recovering


def test_a_clean_start_loads_its_logs_and_recovers_none():
    begun = (
        "INFO Loading 50 logs from /data\nINFO Completed load of Log(dir=/data/orders-0) with 1 segments\n"
    )

    assert (read_log(begun).is_excused, read_log(begun).recovering) == (True, False)
    assert read_log(begun + "INFO Recovering unflushed segment 0. 0/1 recovered for orders-1.").recovering
    assert not read_log(begun + "INFO Loaded 50 logs in 9000ms").is_excused


def test_a_jvm_that_does_not_start_is_quoted():
    log = "Invalid maximum heap size: -Xmx4gg\nError: Could not create the Java Virtual Machine.\n"

    assert read_log(log).error == "Invalid maximum heap size: -Xmx4gg"


def test_a_volume_that_cannot_be_formatted_is_quoted_with_what_to_set():
    refusal = (
        "Error while writing meta.properties file /data/log: java.nio.file.AccessDeniedException: /data/log"
    )

    error = read_log(
        f"Formatting metadata directory /data/log with metadata.version 4.3-IV0.\n{refusal}\n"
    ).error

    assert error.startswith(refusal)
    assert "securityContext.fsGroup" in error
