"""Passes over a cluster that is known by its address."""

from dataclasses import replace
from datetime import timedelta

import pytest

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.brokers.observe.endpoints import endpoints
from brokerconfig.brokers.pacing import Pace
from brokerconfig.brokers.plan import plan
from brokerconfig.brokers.statuses import cluster_status, override_status
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.discovery import Member
from brokerconfig.engines.observations import BrokerHealth, Feature, Health, HealthState, Report
from brokerconfig.members.observation import Observation
from brokerconfig.platforms.external.topology import ExternalBrokers, node_of, pod_of
from brokerconfig.state.ledger import Ledger, decode, encode
from tests.unit.brokers.passes import Passes, said
from tests.unit.specs import NOW, cluster, external, override

MEMBERS = [Member(str(id), id, ("broker",)) for id in range(3)]
RETENTION, CODEC, DAY = "log.retention.ms", "compression.type", 86_400_000


def seen(cluster_id="id", started=None, dynamic=None, limits=None):
    started, dynamic = started or {}, dynamic or {}
    report = Report(
        cluster_id, None, started | dynamic, started, dynamic_defaults=dynamic, limits=limits or {}
    )
    return Observation(
        NOW,
        ExternalBrokers([node_of(member, "shop") for member in MEMBERS], cluster_id),
        {member.name: pod_of(member) for member in MEMBERS},
        reports={member.name: report for member in MEMBERS},
        health=Health({member.name: BrokerHealth(HealthState.SERVING) for member in MEMBERS}),
        uncached=True,
    )


def run(manifest, observation, ledger=None, overrides=()):
    return plan(read_cluster(manifest), overrides, ledger or Ledger(), observation)


def conditions(status):
    return {found.type: (found.status, found.reason) for found in status.conditions}


def test_attaching_writes_nothing_but_the_ledger_which_then_settles():
    running = seen(started={"min.insync.replicas": 1, RETENTION: DAY}, dynamic={CODEC: "lz4"})
    actions = run(external(), running).actions
    assert (actions.config_changes, actions.config_maps, actions.to_evict) == ([], {}, [])
    assert actions.ledger.cluster_id == "id"
    ledger = run(external(), running, actions.ledger).actions.ledger
    assert run(external(), running, decode(encode(ledger))).actions.ledger == ledger


def test_a_restart_key_is_reported_and_leaves_the_cluster_ready():
    manifest = external({"num.partitions": 3, "offsets.retention.minutes": 1})
    planned = run(manifest, seen())
    found = conditions(cluster_status(manifest, planned, NOW))
    assert found["Ready"] == found["RestartPending"] == ("True", "AwaitingRestart")
    assert (planned.actions.to_evict, planned.question) == ([], None)


def test_a_first_retention_is_compared_with_the_brokers_own_and_not_with_the_default():
    assert run(external({RETENTION: 30 * DAY}), seen(started={RETENTION: -1})).question
    assert not run(external({RETENTION: 2 * DAY}), seen(started={RETENTION: DAY})).question


def test_removing_our_retention_is_a_discard_if_the_value_that_comes_back_is_shorter():
    theirs, ours = (seen(started={RETENTION: -1}, dynamic={RETENTION: days * DAY}) for days in (1, 30))
    ledger = run(external({RETENTION: 30 * DAY}), theirs).actions.ledger
    ledger = run(external({RETENTION: 30 * DAY}), ours, ledger).actions.ledger

    planned = run(external(), ours, ledger)

    assert {change.after[RETENTION] for change in planned.question.values()} == {DAY}
    assert planned.actions.config_changes == []


def test_a_held_edit_that_is_reverted_leaves_the_value_of_somebody_else():
    theirs = seen(started={RETENTION: -1}, dynamic={RETENTION: 30 * DAY})
    ledger = Ledger()
    for manifest in (external(), external({RETENTION: DAY}), external({RETENTION: DAY}), external()):
        actions = run(manifest, theirs, ledger).actions
        ledger = actions.ledger
        assert (actions.config_changes, ledger.owned) == ([], ())


def without_broker_2(running):
    return replace(running, reports={name: own for name, own in running.reports.items() if name != "2"})


def writes_while_held(manifest, running, ledger):
    """Two passes, in which the brokers never tell what would be lost."""
    first = run(manifest, running, ledger).actions
    second = run(manifest, running, first.ledger).actions
    return {(step.scope, step.value) for step in (*first.config_changes, *second.config_changes)}


@pytest.mark.parametrize("was_seen", [True, False])
def test_a_held_retention_does_not_reach_a_silent_broker_as_the_cluster_default(was_seen):
    running = seen(dynamic={RETENTION: -1})
    ledger = run(external(), running if was_seen else without_broker_2(running)).actions.ledger
    assert not writes_while_held(external({RETENTION: 30 * DAY}), without_broker_2(running), ledger)


def test_a_cluster_default_waits_for_a_silent_broker_whose_file_keeps_more():
    running = seen(started={RETENTION: DAY})
    running.reports["2"] = seen(started={RETENTION: -1}).reports["2"]
    ledger, manifest = run(external(), running).actions.ledger, external({RETENTION: 30 * DAY})

    assert run(manifest, without_broker_2(running), ledger).question.keys() == {"2"}
    assert writes_while_held(manifest, without_broker_2(running), ledger) == {
        ("0", 30 * DAY),
        ("1", 30 * DAY),
    }


def test_forbidden_broker_keys_stall_only_what_declares_them():
    limited, manifest = seen(limits={Feature.BROKER_KEYS: "the service forbids it"}), external()
    wish = override("codec", {CODEC: "zstd"})
    planned = run(manifest, limited, overrides=[wish])

    of_cluster = conditions(cluster_status(manifest, planned, NOW))
    assert (of_cluster["Ready"][0], of_cluster["Limited"]) == ("True", ("True", "Unsupported"))
    assert conditions(override_status(wish, planned, NOW))["Stalled"] == ("True", "Unsupported")
    assert planned.actions.config_changes == []


def test_queues_wait_until_the_id_is_in_the_ledger():
    read, running = read_cluster(external()), seen()
    assert not endpoints(read, Ledger(), [], running).is_recorded
    assert endpoints(read, run(external(), running).actions.ledger, [], running).is_recorded


def test_another_cluster_inherits_none_of_our_keys():
    ledger = run(external({CODEC: "zstd"}), seen()).actions.ledger
    assert ledger.owned
    actions = run(external(), seen("other", dynamic={CODEC: "lz4"}), ledger).actions
    assert (actions.ledger.cluster_id, actions.ledger.owned, actions.config_changes) == ("other", (), [])


def test_a_move_from_pools_keeps_our_keys_under_the_brokers_ids():
    ledger = replace(Passes(cluster()).boot().ledger, owned=(("", CODEC), ("orders-1", CODEC)))
    running = seen(ledger.cluster_id, dynamic={CODEC: "zstd"})
    running = replace(
        running, reports={name: report for name, report in running.reports.items() if name != "1"}
    )

    actions = run(external({CODEC: "zstd"}), running, ledger).actions

    assert (actions.ledger.owned, actions.ledger.records) == ((("", CODEC), ("1", CODEC)), {})


def test_a_move_from_pools_waits_for_the_restart_in_flight():
    passes = Passes(cluster()).boot()
    passes.manifest = cluster({"num.partitions": 3})
    (evicted,) = passes.run().actions.to_evict
    passes.pods[evicted.name] = {"terminating": True}
    del passes.reports[evicted.name]

    passes.manifest = external()

    assert "Restarting: spec.external takes effect once the present restart is over" in said(passes.run())
    assert passes.ledger.has_restart()
    assert not passes.ledger.external


def test_a_refusal_is_retried_ever_more_slowly():
    pace, now, calls = Pace(), NOW, 0
    while now < NOW + timedelta(minutes=5):
        now += timedelta(
            seconds=pace.delay([Problem(Reason.BROKER_UNREACHABLE, "no")], [], [], 30, now, True)
        )
        calls += 1
    assert calls <= 16


def test_a_broker_that_leaves_keeps_the_value_that_is_to_come_back():
    displaced = (("7", CODEC, "lz4"),)
    ledger = replace(run(external(), seen()).actions.ledger, displaced=displaced)
    assert run(external(), seen(), ledger).actions.ledger.displaced == displaced


def test_a_move_to_silent_pools_keeps_our_keys_only_for_the_same_cluster():
    booted = Passes(cluster()).boot()
    for attached_to, owned in ((booted.ledger.cluster_id, (("", CODEC),)), ("other", ())):
        passes = Passes(cluster({CODEC: "zstd"}))
        passes.ledger = run(external({CODEC: "zstd"}), seen(attached_to)).actions.ledger
        passes.run()
        passes.manifest = cluster()
        passes.reports = {
            name: replace(report, dynamic_defaults={CODEC: "zstd"}) for name, report in booted.reports.items()
        }
        passes.run()
        assert (passes.ledger.owned, passes.ledger.moved_from) == (owned, None)
