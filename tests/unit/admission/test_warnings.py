from dataclasses import replace

from brokerconfig.admission.warnings import MOST_WARNINGS, WarningKind, advise, shortened, warn
from tests.unit.admission.test_clusters import judge, running
from tests.unit.specs import cluster

EXCEPTIONS = "max.connections.per.ip.overrides"
RESTART = warn(WarningKind.RESTART, "restart: num.partitions")


def started_with(config, since=None):
    ledger = running(cluster(since or config))
    return ledger.with_entries(replace(entry, good_live=config) for entry in ledger.brokers.values())


def test_the_most_disruptive_come_first_and_the_waits_last():
    ordered = [
        *warn(WarningKind.DISCARD, "a", "b"),
        *warn(WarningKind.STALL, "c", about=("QueuePolicy", "pay/invoices")),
        *warn(WarningKind.LEFT_OUT, "d"),
        *RESTART,
        *advise("e"),
        *warn(WarningKind.LIVE, "f"),
        *warn(WarningKind.WAIT, "g"),
    ]
    assert shortened([ordered[index] for index in (7, 6, 5, 4, 2, 3, 0, 1, 6)]) == [
        *("a", "b", "QueuePolicy pay/invoices will stall: c", "will be left out: d"),
        *("restart: num.partitions", "e", "f", "g"),
    ]


def test_neither_many_live_keys_nor_many_discards_hide_a_restart():
    for kind in (WarningKind.LIVE, WarningKind.DISCARD):
        shown = shortened(warn(kind, *(f"key{number}" for number in range(40))) + RESTART)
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
        "will stall: Rejected: max.connections=20 was refused: it limits the controller listener"
    )


def test_long_warnings_stay_under_the_total_at_which_the_api_server_cuts_them():
    for length in (200, 1000, 5000):
        discards = [f"discards data: queue{number} ".ljust(length, "x") for number in range(25)]
        shown = shortened(
            warn(WarningKind.DISCARD, *discards) + warn(WarningKind.STALL, "y" * length) + RESTART
        )

        assert sum(map(len, shown)) < 4096
        assert [warning.partition(":")[0] for warning in shown[-3:-1]] == ["will stall", "restart"]
        assert shown[0].startswith("discards data: queue0 ")
        assert shown[-1] == f"and {27 - len(shown[:-1])} more"


def test_a_long_warning_is_whole_if_there_is_room():
    assert shortened(advise("x" * 2000)) == ["x" * 2000]
