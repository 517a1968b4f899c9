from dataclasses import replace

from brokerconfig.admission.warnings import MOST_WARNINGS, shortened
from tests.unit.admission.test_clusters import judge, running
from tests.unit.specs import cluster

EXCEPTIONS = "max.connections.per.ip.overrides"


def started_with(config, since=None):
    ledger = running(cluster(since or config))
    return ledger.with_entries(replace(entry, good_live=config) for entry in ledger.brokers.values())


def test_the_most_disruptive_come_first():
    ordered = [
        "may discard data by log.retention.ms 7d -> 1m",
        "discards data: retention.ms 7d -> 1d",
        "QueuePolicy pay/invoices will stall: too many replicas",
        "will stall: spec.pools: no controller",
        "restart: num.partitions 1 -> 3 (3 brokers)",
        "spec.config.old.key: is deprecated",
        "live: num.io.threads 8 -> 16 (3 brokers)",
    ]
    assert shortened([ordered[index] for index in (6, 5, 4, 2, 3, 0, 1, 6)]) == ordered


def test_neither_many_live_keys_nor_many_discards_hide_a_restart():
    for prefix in ("live: key", "discards data: queue"):
        shown = shortened([*(f"{prefix}{number}" for number in range(40)), "restart: num.partitions"])
        assert "restart: num.partitions" in shown
        assert shown[MOST_WARNINGS:] == ["and 11 more"]


def test_dropping_a_live_key_that_the_brokers_started_with_is_announced_as_a_restart():
    config = {EXCEPTIONS: ("10.0.0.7:200",)}
    old = cluster({EXCEPTIONS: "10.0.0.7:200"})

    assert judge(cluster(), old, ledger=started_with(config))[1] == [
        f'restart: {EXCEPTIONS} 10.0.0.7:200 -> "" (3 brokers)'
    ]
    assert judge(cluster(), old, ledger=started_with({}, config))[1][0].startswith(f"live: {EXCEPTIONS}")


def test_a_limit_too_low_for_the_quorum_is_announced_as_a_stall():
    stall = judge(cluster({"max.connections": 20}), cluster(), ledger=running(cluster()))[1][0]

    assert stall.startswith(
        "will stall: max.connections=20 will be refused: it limits the controller listener"
    )


def test_long_warnings_stay_under_the_total_at_which_the_api_server_cuts_them():
    for length in (200, 1000, 5000):
        discards = [f"discards data: queue{number} ".ljust(length, "x") for number in range(25)]
        shown = shortened([*discards, "will stall: " + "y" * length, "restart: num.partitions"])

        assert sum(map(len, shown)) < 4096
        assert [warning.partition(":")[0] for warning in shown[-3:-1]] == ["will stall", "restart"]
        assert shown[0].startswith("discards data: queue0 ")
        assert shown[-1] == f"and {27 - len(shown[:-1])} more"


def test_a_long_warning_is_whole_if_there_is_room():
    assert shortened(["x" * 2000]) == ["x" * 2000]
