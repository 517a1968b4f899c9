from dataclasses import replace

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.engines.registry import find_engine
from brokerconfig.platforms.statefulset.topology import StatefulSet
from brokerconfig.state.ledger import BrokerEntry, Ledger
from tests.unit.specs import MAIN, SPLIT, cluster, desired, override, siblings_of


def judge(new, old=None, **siblings):
    judgement = judge_cluster(new, old, siblings_of(**siblings))
    return list(map(str, judgement.faults)), list(map(str, judgement.warnings))


def running(manifest):
    """The ledger of a cluster that serves on this spec."""
    result = desired(manifest)
    ledger = Ledger(bootstrap=result.bootstrap, booted=True)
    for wanted in result.brokers.values():
        fixed = {"log.dirs": wanted.values["log.dirs"], "process.roles": wanted.identity["process.roles"]}
        ledger, marker = ledger.with_record(wanted.at_start)
        ledger = ledger.with_entries(
            [BrokerEntry(node=wanted.node, file=marker, good=marker, fixed=fixed, live=dict(wanted.live))]
        )
    return ledger


def test_a_minimal_cluster_passes_without_a_word():
    assert judge(cluster()) == ([], [])


@pytest.mark.parametrize(
    ("spec", "why"),
    [
        ({"config": {"broker.rack": "a"}}, None),
        ({}, "no two brokers have the same broker.rack"),
        ({"config": {"broker.rack": "r$(ORDINAL)"}}, "no two brokers have the same broker.rack"),
        ({"engine": "fluxmq", "version": find_engine("fluxmq").versions[-1]}, "one broker at a time"),
    ],
)
def test_a_roll_by_rack_that_can_have_no_effect_is_warned_of(spec, why):
    faults, warnings = judge(cluster(rollout={"by": "Rack"}, **spec))

    assert faults == []
    assert [why in warning for warning in warnings if warning.startswith("spec.rollout.by")] == [True] * bool(
        why
    )


def test_every_fault_comes_at_once_with_its_path():
    config = {
        "num.io.thread": 8,
        "node.id": 1,
        "broker.rack": "$(POD_FQND)",
        "broker.heartbeat.interval.ms": "10m",
    }
    manifest = cluster(
        config, pools=[{**MAIN, "config": {"min.insync.replicas": 1}}], rollout={"timeout": "10"}
    )

    faults, _ = judge(manifest)

    assert sorted(fault.partition(":")[0] for fault in faults) == [
        "spec.config.broker.heartbeat.interval.ms",
        "spec.config.broker.rack",
        "spec.config.node.id",
        "spec.config.num.io.thread",
        "spec.pools[0].config.min.insync.replicas",
        "spec.rollout.timeout",
    ]
    assert any("did you mean $(POD_FQDN)?" in fault for fault in faults)


@pytest.mark.parametrize(
    ("pools", "fault"),
    [
        (
            [{**MAIN, "roles": ["brokers", "controller"]}],
            "spec.pools[0].roles: 'brokers' is not a role; did you mean broker?",
        ),
        ([SPLIT[0]], "spec.pools: no pool has the role controller"),
        ([SPLIT[0], {**SPLIT[1], "firstId": 0}], "spec.pools[1].firstId: pool main starts at 0 too"),
        (
            [SPLIT[0], {**SPLIT[1], "statefulSet": "orders"}],
            "spec.pools[1].statefulSet: pool main has it already",
        ),
    ],
)
def test_broken_pools_give_one_fault_and_none_that_follow_from_it(pools, fault):
    (found,), _ = judge(cluster(pools=pools))

    assert found.startswith(fault)


@pytest.mark.parametrize(
    ("version", "faults", "warnings"),
    [("4.3.1", 0, 0), ("4.10", 0, 1), ("5.0", 0, 1), ("3.9", 1, 0), ("latest", 1, 0)],
)
def test_a_newer_version_warns_and_an_unknown_one_is_refused(version, faults, warnings):
    assert tuple(map(len, judge(cluster(version=version)))) == (faults, warnings)


def test_a_change_of_version_revalidates_the_keys():
    config = {"cordoned.log.dirs": "*"}

    assert judge(cluster(config, version="4.3"))[0] == []
    assert "it needs Kafka 4.3" in judge(cluster(config, version="4.2"))[0][0]


def test_an_edit_answers_with_its_plan():
    _, warnings = judge(cluster({"num.io.threads": 16, "auto.create.topics.enable": False}), cluster())

    assert warnings == [
        "live: num.io.threads 8 -> 16 (3 brokers)",
        "restart: auto.create.topics.enable true -> false (3 brokers)",
    ]


def test_approval_and_the_window_are_named_after_a_restart_and_not_after_a_live_change():
    rollout = {"approval": "Manual", "windows": [{"days": ["Tue"], "start": "02:00", "duration": "1h"}]}
    old = cluster(rollout=rollout)

    assert judge(cluster({"num.partitions": 3}, rollout=rollout), old, ledger=running(old))[1] == [
        "restart: num.partitions 1 -> 3 (3 brokers)",
        "waits: the restarts wait for approval: brokerconfig approve orders -n shop",
        "waits: the restarts wait for the next window, at 2027-01-05T02:00:00Z",
    ]
    assert judge(cluster({"num.io.threads": 9}, rollout=rollout), old)[1] == [
        "live: num.io.threads 8 -> 9 (3 brokers)"
    ]


def test_a_new_template_hash_may_be_only_new_replicas_and_so_warns_of_nothing():
    old, new = (
        cluster(pools=[MAIN | {"templateHash": hash}], rollout={"approval": "Manual"}) for hash in "ab"
    )

    assert judge(new, old) == ([], [])


def test_a_failure_of_the_planner_denies_no_edit_and_logs_no_value(monkeypatch, caplog):
    monkeypatch.setattr("brokerconfig.plans.dry_run.plan", lambda *_: int("hunter2"))

    faults, (warning,) = judge(cluster({"num.io.threads": 9}), cluster())

    assert (faults, "could not be planned" in warning) == ([], True)
    assert "ValueError" in caplog.text and "hunter2" not in caplog.text


def test_another_spelling_a_written_default_and_a_new_version_plan_nothing():
    old = cluster({"log.retention.hours": 72}, version="4.2")
    new = cluster({"log": {"retention": {"ms": "3d"}}, "auto.create.topics.enable": "True"})

    assert judge(new, old) == ([], [])


def test_reverting_an_edit_that_still_waits_announces_no_restart():
    _, warnings = judge(cluster(), cluster({"auto.create.topics.enable": False}), ledger=running(cluster()))

    assert warnings == [
        "no restart: auto.create.topics.enable goes back to the value that is running (3 brokers)"
    ]


def test_the_plan_does_not_show_the_value_of_an_unknown_key():
    _, warnings = judge(cluster({"my.token": "hunter2"}, allowUnknownKeys=["my.*"]), cluster())

    assert warnings == ["restart: my.token changes (3 brokers)"]


def test_a_fixed_key_can_change_only_until_the_first_boot():
    moved = cluster({"log.dirs": "/elsewhere"})

    assert judge(moved, cluster())[0] == []
    (fault,), _ = judge(moved, cluster(), ledger=running(cluster()))
    assert fault.startswith("spec.config.log.dirs: log.dirs is fixed at /var/lib/kafka/data/log")


def test_a_new_cluster_that_clashes_with_an_earlier_one_is_told_how_to_start_afresh():
    faults, warnings = judge(cluster({"log.dirs": "/elsewhere"}), ledger=running(cluster()))

    assert faults
    assert "kubectl delete secret,configmap -l brokerconfig.dev/cluster=orders" in warnings[0]


def test_the_controller_port_cannot_move_once_the_quorum_knows_it():
    moved = cluster({"listeners": "PLAINTEXT://:9092,CONTROLLER://:9999"})

    (fault,), _ = judge(moved, cluster(), ledger=running(cluster()))

    assert fault.startswith("spec.config.listeners: the quorum knows its controllers on port 9093")


def test_what_depends_on_a_sibling_only_warns():
    wide = {"orders": StatefulSet("orders", "orders", "orders", range(101))}
    slow = override("slow", {"broker.heartbeat.interval.ms": 4000})

    faults, warnings = judge(
        cluster({"broker.session.timeout.ms": 4000}, pools=SPLIT), stateful_sets=wide, overrides=[slow]
    )

    assert faults == []
    assert any(warning.startswith("will stall: spec.pools[1].firstId") for warning in warnings)


def test_an_override_that_the_edit_would_invalidate_is_named():
    slow = override("slow", {"broker.heartbeat.interval.ms": 4000})

    faults, warnings = judge(cluster({"broker.session.timeout.ms": 4000}), overrides=[slow])

    assert faults == []
    assert warnings[0].startswith("BrokerOverride slow will be left out")


def test_a_pool_too_large_for_one_config_map_is_told_to_split():
    many = {"orders": StatefulSet("orders", "orders", "orders", range(40))}
    manifest = cluster({"my.blob": "x" * 30_000}, allowUnknownKeys=["my.*"])

    _, warnings = judge(manifest, stateful_sets=many)

    assert "do not fit in one ConfigMap; split the pool, or shorten my.blob" in warnings[0]


@pytest.mark.parametrize(
    ("config", "warns"),
    [
        ({"log.retention.hours": 1}, True),
        ({"log.retention.ms": -1}, False),
        ({"log.retention.bytes": "1Gi"}, True),
        ({"log.cleanup.policy": "compact"}, True),
    ],
)
def test_an_edit_that_may_discard_data_says_so(config, warns):
    _, warnings = judge(cluster(config), cluster())

    assert any(warning.startswith("may discard data") for warning in warnings) is warns


def test_without_a_ledger_a_retention_that_awaits_its_restart_is_judged_by_the_earlier_spec():
    key = "offsets.retention.minutes"
    status = {"brokers": [{"name": f"orders-{index}", "pendingKeys": [key]} for index in range(3)]}

    discard, restart = judge(cluster({key: 60}), replace(cluster({key: 120}), status=status))[1]

    assert discard.startswith(f"may discard data by {key} 2h -> 1h")
    assert restart == f"restart: {key} (another value) -> 1h (3 brokers)"


def test_more_replicas_than_brokers_warns():
    _, (warning,) = judge(cluster({"default.replication.factor": 4}))

    assert warning.endswith("default.replication.factor is 4, but the cluster has 3 brokers; lower it")


@pytest.mark.parametrize("config", [{"min.insync.replicas": 3}, {"default.replication.factor": 2}])
def test_a_min_isr_that_leaves_no_replica_to_spare_warns(config):
    _, (warning,) = judge(cluster(config))

    assert warning.startswith(f"spec.config.{next(iter(config))}: ")
    assert "holds up every roll" in warning


def test_a_fixed_key_hides_no_other_fault():
    manifest = cluster({"log.dirs": "/elsewhere", "broker.heartbeat.interval.ms": 20000})

    assert len(judge(manifest, cluster(), ledger=running(cluster()))[0]) == 2


def test_a_quota_among_a_brokers_keys_is_pointed_to_its_place():
    assert "whose target is a client" in judge(cluster({"producer_byte_rate": 1}))[0][0]


def test_automatic_balancing_warns_of_its_moves_though_the_workload_was_scaled_first():
    old, new = cluster(), cluster(balance={"policy": "Automatic"})

    scaled = {"orders": StatefulSet("orders", "orders", "orders", range(4), mounted="orders-main-config")}

    assert judge(new, old, ledger=running(old), stateful_sets=scaled)[1] == [
        "moves: rebalances the brokers once orders-3 has joined"
    ]
    assert judge(new, old, ledger=running(old))[1] == [
        "moves: rebalances the brokers if one holds no replica, and whenever one joins"
    ]
