import pytest

from brokerconfig.config.merging import Tie
from brokerconfig.state.ledger import Ledger
from tests.unit.specs import MAIN, SPLIT, cluster, desired, override, values_of

KEY = "num.io.threads"


def test_a_minimal_cluster_is_valid_and_safe_to_roll():
    result = desired(cluster())

    assert result.faults == []
    assert values_of(result, "default.replication.factor") == [3, 3, 3]
    assert values_of(result, "min.insync.replicas") == [2, 2, 2]


def test_separate_pools_listen_only_for_their_own_role():
    result = desired(cluster(pools=SPLIT))

    assert result.faults == []
    assert result.brokers["orders-0"].values["listeners"] == ("PLAINTEXT://:9092",)
    assert result.brokers["votes-2"].values["listeners"] == ("CONTROLLER://:9093",)
    assert result.brokers["votes-2"].identity["node.id"] == 102


def test_each_level_beats_the_one_below_whatever_the_priorities():
    layers = [
        override("all", {KEY: 3}, priority=900),
        override("pool", {KEY: 4}, {"pools": ["main"]}, priority=90),
        override("one", {KEY: 5}, {"brokers": ["orders-0"]}, priority=-9),
    ]
    manifest = cluster({KEY: 1}, pools=[{**MAIN, "config": {KEY: 2}}])

    assert [values_of(desired(manifest, *layers[:count]), KEY)[0] for count in range(4)] == [2, 3, 4, 5]


def test_on_a_tie_the_first_by_name_wins_and_the_other_is_told():
    result = desired(cluster(), override("b", {KEY: 2}), override("a", {KEY: 4}), override("c", {KEY: "4"}))

    assert values_of(result, KEY) == [4, 4, 4]
    assert {name: outcome.ties for name, outcome in result.overrides.items()} == {
        "a": set(),
        "b": {Tie("b", "a", KEY)},
        "c": set(),
    }


def test_a_higher_priority_is_no_tie():
    result = desired(cluster(), override("a", {KEY: 4}), override("b", {KEY: 2}, priority=1))

    assert values_of(result, KEY) == [2, 2, 2]
    assert not result.overrides["a"].ties


def test_placeholders_are_filled_in_per_pod_and_other_text_is_kept():
    rack = "$(NAMESPACE)/$(POD_NAME)/$(ORDINAL)/$(BROKER_ID)/$(POD_FQDN)/$(reboot)"
    result = desired(cluster({"broker.rack": rack}, pools=[{**MAIN, "firstId": 10}]))

    assert values_of(result, "broker.rack")[1] == "shop/orders-1/1/11/orders-1.orders.shop.svc/$(reboot)"


def test_declared_listeners_are_advertised_under_the_pods_name():
    config = {
        "listeners": "PLAINTEXT://:9092,APPS://:9094,CONTROLLER://:9093",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,APPS:PLAINTEXT,CONTROLLER:PLAINTEXT",
    }

    result = desired(cluster(config))

    assert result.faults == []
    assert "APPS://orders-0.orders.shop.svc:9094" in values_of(result, "advertised.listeners")[0]


def test_an_override_that_makes_the_result_invalid_is_left_out_alone():
    bad, good = override("bad", {"broker.heartbeat.interval.ms": 20000}), override("good", {KEY: 4})

    result = desired(cluster(), bad, good)

    assert result.faults == []
    assert [fault.path for fault in result.overrides["bad"].faults] == [
        "spec.config.broker.heartbeat.interval.ms"
    ]
    assert values_of(result, "broker.heartbeat.interval.ms") == [None] * 3
    assert values_of(result, KEY) == [4] * 3


@pytest.mark.parametrize("mistake", [{KEY: "many"}, {"broker.heartbeat.interval.ms": 20000}])
def test_a_broken_override_keeps_its_last_good_spec(mistake):
    ledger = Ledger(overrides={"tuning": dict(override("tuning", {KEY: 4}).spec)})

    result = desired(cluster(), override("tuning", mistake), ledger=ledger)

    assert result.overrides["tuning"].faults
    assert values_of(result, KEY) == [4] * 3


def test_of_two_overrides_that_clash_the_newcomer_is_blamed():
    settled = override("settled", {"broker.heartbeat.interval.ms": 4000}, {"brokers": ["orders-0"]})
    newcomer = override("newcomer", {"broker.session.timeout.ms": 3000})

    result = desired(cluster(), settled, newcomer, ledger=Ledger(overrides={"settled": dict(settled.spec)}))

    assert [name for name, outcome in result.overrides.items() if outcome.faults] == ["newcomer"]


def test_an_expired_override_has_no_effect():
    result = desired(cluster({KEY: 6}), override("past", {KEY: 4}, expiresAt="2027-01-04T12:00:00Z"))

    assert values_of(result, KEY) == [6] * 3


def test_overlapping_ids_name_both_pods():
    (fault,) = desired(cluster(pools=[SPLIT[0], {**SPLIT[1], "firstId": 2}])).faults

    assert str(fault).startswith("spec.pools[1].firstId: votes-0 and orders-2 would both have the id 2")
