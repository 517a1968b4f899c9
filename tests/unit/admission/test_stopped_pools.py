"""A StatefulSet that is scaled to 0 is judged as the pool that it was."""

from dataclasses import replace

import pytest

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.overrides import judge_override
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.manifests.objects import Object
from brokerconfig.plans.dry_run import boot
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.platforms.statefulset.topology import StatefulSets
from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
from tests.unit.cli.calling import MAIN, call_json, cluster, override, policy, stateful_set, stream
from tests.unit.specs import NOW, siblings_of

THREADS = {"num.io.threads": 9}
CLASH = {"broker.heartbeat.interval.ms": 5000, "broker.session.timeout.ms": 5000}
OTHER = {"name": "other", "statefulSet": "other"}
SPLIT = {"pools": [{**MAIN, "roles": ["broker"]}, {**OTHER, "roles": ["controller"], "firstId": 100}]}
NARROW = {"pools": [MAIN, {**OTHER, "roles": ["broker"], "firstId": 1}]}
FLUXMQ = {"engine": "fluxmq", "version": "0.52"}
ROCKETMQ = {"engine": "rocketmq", "version": "5.5", "pools": [MAIN, {**OTHER, "roles": ["nameserver"]}]}


def workloads(pods):
    main, other = stateful_set(pods), stateful_set()
    main["spec"]["serviceName"] = "orders-headless"
    other["metadata"]["name"] = other["spec"]["serviceName"] = "other"
    other["spec"]["template"]["spec"]["volumes"][0]["configMap"]["name"] = "orders-other-config"
    return main, other


def stopped(spec, pods):
    objects = object_set_of(Object.of(body, "default") for body in (cluster(**spec), *workloads(pods)))
    (cluster_objects,) = objects_by_cluster(objects, DeclaredStatefulSets, offline=True).values()
    found = cluster_objects.workloads.topology | {
        "orders": replace(cluster_objects.workloads.topology["orders"], ordinals=range(0))
    }
    return siblings_of(
        cluster_objects.manifest, stateful_sets=found, ledger=boot(cluster_objects.specs, NOW).ledger
    )


@pytest.mark.parametrize(
    ("spec", "pods", "edit"),
    [
        ({}, 5, THREADS),
        (NARROW, 1, THREADS),
        (FLUXMQ, 1, {"log.level": "debug"}),
        (ROCKETMQ, 3, {"fileReservedTime": 999}),
    ],
)
def test_an_edit_of_a_stopped_cluster_answers_with_its_plan_alone(spec, pods, edit):
    siblings = stopped(spec, pods)
    last = override("last", edit, {"brokers": [f"orders-{pods - 1}"]})

    for judgement in (
        judge_cluster(Manifest.of(cluster(edit, **spec)), siblings.cluster, siblings),
        judge_override(Manifest.of(last), siblings),
    ):
        assert judgement.faults == []
        assert [str(warning).partition(":")[0] for warning in judgement.warnings] == ["live"]


def test_a_stopped_pool_of_brokers_limits_no_queues_replicas():
    judgement = judge_policy(
        PolicyManifest.of(policy("a", replicas=3)), None, stopped(SPLIT, 3), PolicySiblings()
    )
    assert list(map(str, judgement.warnings)) == ["live: queue a is created, or adopted if it exists"]


@pytest.mark.parametrize("spec", [SPLIT, NARROW])
def test_validate_passes_a_pool_with_no_pods(spec):
    files = stream(cluster(**spec), *workloads(0), policy("a", replicas=3))
    code, answer = call_json("validate", "-", input=files)
    assert (code, answer["faults"]) == (0, [])


def with_empty_pool(config=None, **spec):
    pool = {**OTHER, "roles": ["broker"], "firstId": 100, "config": config or {}}
    return Manifest.of(cluster(pools=[MAIN, pool], **spec))


def beside_an_empty_stateful_set():
    siblings = stopped({}, 3)
    empty = replace(siblings.topology["orders"], name="other", service="other")
    return replace(siblings, topology=StatefulSets(siblings.topology, other=empty))


def test_a_new_pool_with_no_pods_is_checked_and_counts_for_no_broker():
    siblings = beside_an_empty_stateful_set()

    (fault,) = judge_cluster(with_empty_pool(CLASH), siblings.cluster, siblings).faults
    assert fault.path.startswith("spec.pools[1].config.broker.")
    valid = judge_cluster(with_empty_pool(), siblings.cluster, siblings)
    assert (valid.faults, valid.warnings) == ([], [])

    clashing = Manifest.of(override("x", CLASH, {"pools": ["other"]}))
    assert len(judge_override(clashing, replace(siblings, cluster=with_empty_pool())).faults) == 1


def test_an_empty_pool_that_was_wrong_before_blocks_no_other_edit():
    edited = with_empty_pool(CLASH, rollout={"approval": "Manual"})
    assert judge_cluster(edited, with_empty_pool(CLASH), beside_an_empty_stateful_set()).faults == []
