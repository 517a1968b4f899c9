"""Histories that only the long soak draws."""

import pytest

from tests.simulation.histories import History
from tests.simulation.link import Mishap
from tests.simulation.playing import violation

pytestmark = pytest.mark.simulation

FLAG = ("set_template", "kafka:1", ["num.partitions=7"])
RARE = {
    "a cut-off broker with the ledger lost keeps its min ISR": (
        "combined",
        (0.3, "configure", {"min.insync.replicas": 3}),
        (16, "configure", {"num.partitions": 3}),
        (6, "scale", 4),
        (16, "cut_off", "orders-2", 1),
        (0.7, "lose_ledger"),
    ),
    "a cut-off broker with the ledger lost waits for its window": (
        "combined",
        (3.7, "lose_ledger"),
        (3, "cut_off", "orders-2", 14),
        (7.4, "open_window", 5),
        (0.3, "override", "risky", {"controller.quorum.request.timeout.ms": 1}, "orders-2"),
    ),
    "a new pod whose image is fixed gets no waiting key": (
        "split racks",
        (16, "set_template", "kafka:missing"),
        (16, "scale", 5),
        (3, "open_window", 5),
        (3, "configure", {"num.io.threads": 32}, {"num.partitions": 3}),
        (0.6, *FLAG),
    ),
    "a flag may enter the files when ledger and ConfigMap are both lost": (
        "combined",
        (0.03, *FLAG),
        (16, "lose_ledger"),
        (0.3, "kill_operator"),
        (0.3, "configure", {"compression.type": "zstd"}, {"num.partitions": 3}),
        (0.7, "delete_config_map"),
    ),
    "a deposed leader may report on its own generation": (
        "racks",
        (7.7, "trap", Mishap.DEPOSED, "read", 13, 14),
        (3.03, "edit_config_map", "orders-1"),
        (1.8, "edit", {"drift": {"ignore": ["num.io.threads"]}}),
        (3, "configure", {"compression.type": "producer"}, {"num.partitions": 1}),
        (0.7, "configure", {"max.connections.per.ip.overrides": "10.0.0.7:200"}),
    ),
    "a value whose trial met an outage of another cause is applied after one retry": (
        "split",
        (17.53, "configure", {"max.connections.per.ip.overrides": "10.0.0.7:200"}),
        (6.3, "deafen", "orders-1", 4),
    ),
    "a revert reaches two brokers that hang after a recovery restart and have cost the quorum": (
        "combined",
        (6, "configure", {"controller.quorum.request.timeout.ms": 1}),
        (6.03, "set_template", "kafka:stuck"),
        (6.33, "set_strategy", "RollingUpdate"),
    ),
    "a retention that is dropped from an override is held on that override": (
        "combined",
        (0, "lag_consumer"),
        (1, "override", "a", {"log.retention.ms": 2_592_000_000}, "orders-0"),
        (3, "override", "a", {"num.io.threads": 32}, "orders-1"),
    ),
    "an override's hold may outlast the lag by a drift interval": (
        "combined",
        (0, "lag_consumer"),
        (51.73, "override", "b", {"log.retention.ms": 3_600_000}, "orders-0"),
        (0.3, "edit", {"suspend": True}),
    ),
    "the status of a shadowed key also says why the roll then waits": (
        "racks",
        (1.5, "configure", {"num.replica.fetchers": 4}, {"num.partitions": 3}),
        (22, *FLAG),
        (3.3, "configure", {"min.insync.replicas": 3}),
    ),
    "a cancelled restart loses its file before a broker of another pool gets one": (
        "racks",
        (37.2, "scale", 5),
        (16, "override", "a", {"num.partitions": 6}, None),
        (0.03, "configure", {"min.insync.replicas": 3}),
    ),
    "a value on trial is not blamed for the death of the quorum's leader": (
        "combined",
        (16.3, "configure", {"max.connections.per.ip.overrides": "10.0.0.7:200"}),
        (3.2, "kill_process", "orders-0"),
        (0.03, "edit", {"rollout": {"approval": "Manual"}}),
    ),
    "a value on trial is not blamed for one kill of its canary": (
        "combined",
        (16, "configure", {"max.connections.per.ip.overrides": "10.0.0.7:200"}),
        (12, "kill_process", "orders-0"),
    ),
    "a key is shadowed while the roll rightly waits": (
        "combined",
        (6.3, "configure", {"num.io.threads": 32}, {"num.partitions": 1}),
        (22, "configure", {"min.insync.replicas": 3}),
        (1.5, *FLAG),
        (6, "set_strategy", "RollingUpdate"),
    ),
    "a good template is not blamed for what else its restart brought": (
        "combined",
        (22, "override", "risky", {"log.cleaner.dedupe.buffer.size": 8_000_000_000}, "orders-0"),
        (6, "configure", {"num.partitions": 6}),
        (9, "set_template", "kafka:oversized"),
    ),
    "a value stays ours until the node that was cut off has heard of it": (
        "split racks",
        (35.03, "cut_off", "quorum-0", 14),
        (3, "configure", {"num.io.threads": 17}, {"num.partitions": 1}),
        (1.5, "revert"),
    ),
    "a broker restarts again once the voters that it knows have left": (
        "split",
        (0, "edit", {"drain": ["quorum-0", "quorum-1", "quorum-2"]}),
        (6, "configure", {"num.partitions": 3}),
        (0, "scale_controllers", 5),
    ),
    "a held retention does not reach a silent broker as the default of another": (
        "combined",
        (0, "lag_consumer"),
        (1.5, "deafen", "orders-1", 14),
        (4.83, "tamper", {"log.retention.ms": 1000}, "orders-2"),
        (8.23, "configure", {"log.retention.ms": 3_600_000}, {"num.partitions": 3}),
    ),
}


@pytest.mark.parametrize("name", RARE)
def test_it_breaks_no_invariant(name):
    layout, *steps = RARE[name]
    assert violation(History(layout, "running", True, steps)) is None
