import json

import pytest

from brokerconfig.catalog.keys import Mode
from brokerconfig.engines.registry import engine_names, find_engine
from brokerconfig.manifests.objects import Object
from brokerconfig.platforms.statefulset.declared import DeclaredStatefulSets
from brokerconfig.preview.explaining import explain
from brokerconfig.preview.object_sets import object_set_of, objects_by_cluster
from devtools import REPO
from tests.unit.cli.calling import call, call_json, cluster, policy, stream
from tests.unit.specs import NOW

NAME_SERVERS = {"name": "names", "statefulSet": "names", "roles": ["nameserver"]}
# A roll of a single replica group would stall.
ROCKETMQ = {
    "pools": [{"name": "main", "statefulSet": "orders"}, NAME_SERVERS],
    "rollout": {"whenUnsafe": "Proceed"},
}
# What each engine needs beyond the minimum, a live key, and a restart key.
SAMPLES = {
    "kafka": ({}, {"num.io.threads": 9}, {"num.partitions": 3}),
    "rocketmq": (ROCKETMQ, {"fileReservedTime": 100}, {"sendMessageThreadPoolNums": 7}),
    "rocketmq-rust": (ROCKETMQ, {"defaultTopicQueueNums": 5}, {"fileReservedTime": 100}),
    "fluxmq": ({}, {"log.level": "debug"}, {"broker.max_retained_messages": 77}),
}


def of(engine, config=None):
    return cluster(config, engine=engine, version=find_engine(engine).versions[-1], **SAMPLES[engine][0])


@pytest.fixture
def plan(tmp_path):
    def plan(before, after):
        (tmp_path / "before.yaml").write_text(stream(*before))
        code, answer = call_json("plan", "-", "--against", tmp_path, input=stream(*after))
        assert answer["faults"] == []
        assert code == bool(
            answer["restarts"] or any(cluster["discardsData"] for cluster in answer["clusters"])
        )
        return answer

    return plan


def restarts(answer):
    return [(restart["pod"], *restart["keys"]) for restart in answer["restarts"]]


@pytest.mark.parametrize("engine", engine_names())
def test_a_live_key_restarts_nobody_and_a_restart_key_each_broker(plan, engine):
    _, live, at_start = SAMPLES[engine]
    answer = plan([of(engine)], [of(engine, live)])
    assert (answer["restarts"], [change["key"] for change in answer["clusters"][0]["live"]]) == (
        [],
        list(live),
    )

    answer = plan([of(engine, live)], [of(engine, at_start)])
    assert sorted(restarts(answer)) == [(f"orders-{ordinal}", *at_start) for ordinal in range(3)]


@pytest.mark.parametrize("engine", engine_names())
def test_the_rendered_file_is_one_that_the_engine_reads_back(engine):
    ((key, value),) = SAMPLES[engine][2].items()
    text = call("render", "-", "--pod=orders-1", input=stream(of(engine, {key: value}))).stdout
    found = find_engine(engine)

    assert found.read_file(found.catalog(found.versions[-1]), text).started[key] == value


def test_name_servers_go_first_and_a_master_last(plan):
    asked = of("rocketmq") | {
        "metadata": {"name": "orders", "annotations": {"brokerconfig.dev/restart": "1"}}
    }
    pods = [restart["pod"] for restart in plan([of("rocketmq")], [asked])["restarts"]]

    assert pods == ["names-0", "names-1", "names-2", "orders-1", "orders-2", "orders-0"]


def test_explain_leaves_out_the_roles_that_have_no_such_key():
    (cluster_objects,) = objects_by_cluster(
        object_set_of([Object.of(of("rocketmq"), "shop")]), DeclaredStatefulSets, offline=True
    ).values()
    (found,) = explain(cluster_objects, None, "fileReservedTime", NOW)

    assert [broker.broker for broker in found.brokers] == ["orders-0", "orders-1", "orders-2"]


TOPICS = ["$queue/a/#", "$queue/b/#"]


@pytest.mark.parametrize(
    ("before", "after", "keys"),
    [
        ([], [policy("jobs", topics=TOPICS)], []),
        ([], [policy("jobs", config={"type": "stream"})], ["queues[jobs].type"]),
        ([policy("jobs")], [policy("jobs", retention={"maxAge": "30d"})], []),
        ([policy("jobs")], [policy("jobs", topics=TOPICS)], ["queues[jobs].topics"]),
        ([policy("jobs", topics=TOPICS)], [policy("jobs")], ["queues[jobs].topics"]),
        ([policy("jobs", topics=TOPICS)], [], []),
    ],
)
def test_a_queue_edit_restarts_where_the_brokers_take_it_only_at_a_start(plan, before, after, keys):
    answer = plan([of("fluxmq"), *before], [of("fluxmq"), *after])

    assert restarts(answer) == [(f"orders-{ordinal}", *keys) for ordinal in range(3) if keys]
    assert [change["key"] for change in answer["clusters"][0]["atRestart"]] == keys


def test_a_replicated_queue_that_no_restart_can_change_stalls(tmp_path):
    (tmp_path / "before.yaml").write_text(
        stream(
            of("fluxmq", {"cluster.raft.enabled": True}), policy("jobs", replicas=3, durability="buffered")
        )
    )
    edited = stream(policy("jobs", replicas=3, durability="buffered", topics=TOPICS))
    code, answer = call_json("plan", "-", "--against", tmp_path, input=edited)

    assert (code, answer["restarts"]) == (1, [])
    assert [fault["message"] for fault in answer["faults"]] == [
        "no restart can change topics of a replicated queue; declare a new queue"
    ]


@pytest.mark.parametrize("engine", engine_names())
def test_editors_and_readers_get_every_key(engine):
    found = find_engine(engine)
    offered = json.loads((REPO / f"schemas/{engine}.json").read_text())["definitions"]["brokerKeys"][
        "properties"
    ]
    table = (REPO / f"docs/keys/{engine}.md").read_text()

    for key in found.catalog(found.versions[-1]):
        assert ("not" in offered[key.name]) == (key.mode is Mode.DERIVED)
        assert f"\n| `{key.name}` |" in table


@pytest.mark.parametrize(("own", "restarts"), [({}, 0), ({"durability": "buffered"}, 3)])
def test_a_default_of_fsync_stalls_on_a_replicated_queue_that_would_inherit_it(tmp_path, own, restarts):
    raft = {"cluster.raft.enabled": True}
    (tmp_path / "before.yaml").write_text(stream(of("fluxmq", raft), policy("jobs", replicas=3, **own)))
    edited = stream(of("fluxmq", raft | {"storage.queue_ack_durability": "fsync"}))
    _, answer = call_json("plan", "-", "--against", tmp_path, input=edited)

    assert len(answer["restarts"]) == restarts
    assert ("jobs would inherit it" in str(answer["faults"])) == (not own)
