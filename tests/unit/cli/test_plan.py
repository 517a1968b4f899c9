import pytest

from tests.unit.cli.calling import (
    MAIN,
    call,
    call_json,
    cluster,
    override,
    policy,
    said,
    secret,
    stateful_set,
    stream,
)

RESTART_KEY = {"num.partitions": 3}
ALL = ["orders-0", "orders-1", "orders-2"]


@pytest.fixture
def against(tmp_path):
    def against(*objects):
        (tmp_path / "before.yaml").write_text(stream(*objects))
        return "--against", tmp_path / "before.yaml"

    return against


@pytest.fixture
def plan(against):
    return lambda before, after, *flags: call_json(
        "plan", "-", *against(*before), *flags, input=stream(*after)
    )


def pods(answer):
    return [restart["pod"] for restart in answer["restarts"]]


@pytest.mark.parametrize(
    ("by", "ending"),
    [
        ("Rack", "one goes alone first, and then a step may take several of [orders-0, orders-1]"),
        ("Broker", "among equals it is this one"),
    ],
)
def test_a_plan_names_the_pods_that_may_restart_together(plan, by, ending):
    rack, others = {"broker.rack": "a"}, [override("b", {"broker.rack": "b"}, {"brokers": ["orders-2"]})]
    after = cluster(rack | RESTART_KEY, rollout={"by": by})

    _, answer = plan([cluster(rack), stateful_set(), *others], [after])

    assert pods(answer) == ALL
    assert answer["clusters"][0]["order"]["message"].endswith(ending)


def test_a_plan_tells_what_goes_live_who_restarts_what_waits_and_what_is_discarded(against):
    config = {"num.io.threads": 16, "log.retention.hours": 1}
    after = (
        cluster(config, rollout={"approval": "Manual"}),
        override("one", RESTART_KEY, {"brokers": ["orders-1"]}),
        stateful_set(),
    )
    done = call("plan", "-", *against(cluster(), stateful_set()), input=stream(*after))

    assert done.exit_code == 1
    assert done.stdout.splitlines() == [
        "BrokerCluster default/orders (kafka)",
        "  live: log.retention.ms 7d -> 1h (3 brokers)",
        "  live: num.io.threads 8 -> 16 (3 brokers)",
        "  restart: num.partitions 1 -> 3 (orders-1)",
        "  discards data: possibly, by log.retention.ms 7d -> 1h; if unread messages, or "
        "nearly all, would go, it is held until brokercluster/orders has brokerconfig.dev/discard=34a4c832",
        "  Restarts, in order:",
        "    1. orders-1  num.partitions",
        "  waits: the restarts wait for approval: brokerconfig approve orders -n default",
        "",
        "Plan: 2 live changes, 1 restart, may discard data",
    ]


def test_markdown_has_a_table_that_no_value_can_break(against):
    after = stream(cluster({"broker.rack": "a|`b`"}))
    lines = call("plan", "-", *against(cluster()), "-o", "markdown", input=after).stdout.splitlines()

    assert lines[0] == "### brokerconfig plan: 0 live changes, 3 restarts"
    assert "| **restart** | `broker.rack` | `unset` | `` a\\|`b` `` | 3 brokers |" in lines


def test_json_lists_each_restart_and_says_that_the_engine_picks_the_order(plan):
    code, answer = plan([cluster(), stateful_set(2)], [cluster(RESTART_KEY)], "-n", "shop")

    entry = {"cluster": "orders", "namespace": "shop", "keys": ["num.partitions"]}
    assert (code, answer["restarts"]) == (1, [entry | {"pod": pod} for pod in ALL[:2]])
    assert answer["clusters"][0]["order"]["certain"] is False


@pytest.mark.parametrize(
    ("before", "after", "action"),
    [
        ([cluster({"log.retention.hours": 24})], [cluster({"log": {"retention.ms": "1d"}})], "none"),
        ([cluster()], [cluster({"num.partitions": "1"}), stateful_set()], "none"),
        ([cluster()], [cluster({"num.io.threads": 9})], "update"),
        ([], [cluster(RESTART_KEY), stateful_set()], "create"),
        ([stateful_set(mounted=False)], [cluster(), stateful_set(mounted=False)], "adopt"),
        ([cluster(RESTART_KEY)], [], "delete"),
    ],
)
def test_without_a_restart_it_exits_0(plan, before, after, action):
    code, answer = plan(before, after)

    assert (code, answer["restarts"], answer["clusters"][0]["action"]) == (0, [], action)


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        (cluster({"log.dirs": "/elsewhere", **RESTART_KEY}), "log.dirs is fixed"),
        (cluster(RESTART_KEY, pools=[MAIN | {"firstId": 5}]), "spec.pools[0]: firstId is immutable"),
        (policy("audit", partitions=2), "partitions cannot be taken away"),
        (policy("audit", queue="other"), "queue is immutable"),
        (cluster() | {"spec": {"engine": "kafka", "version": 4.3, "pools": [MAIN]}}, "put it in quotes"),
    ],
)
def test_what_is_denied_changes_nothing(plan, after, expected):
    code, answer = plan([cluster(), policy("audit", partitions=6)], [after], "--no-prune")

    assert (code, answer["restarts"]) == (1, [])
    assert expected in said(answer["faults"])[0]
    assert all(cluster["action"] == "none" for cluster in answer["clusters"])


def test_what_the_input_lacks_of_its_cluster_is_deleted(plan):
    before = [
        cluster(),
        override("one", RESTART_KEY),
        policy("gone", deletionPolicy="Delete"),
        policy("kept"),
    ]
    answer = plan(before, [cluster()])[1]

    assert pods(answer) == ALL
    assert answer["clusters"][0]["discardsData"] == ["queue gone is deleted with its messages"]
    assert pods(plan(before, [cluster()], "--no-prune")[1]) == []
    assert pods(plan(before, [policy("new")])[1]) == []
    assert pods(plan(before, [before[1]], "--delete")[1]) == ALL


def test_a_shorter_retention_of_a_queue_discards_data(plan):
    before, after = (policy("audit", retention={"maxAge": age}) for age in ("3d", "1d"))
    (preview,) = plan([cluster(), before], [after])[1]["clusters"]

    assert preview["queues"] == ["retention.ms 3d -> 1d (queue audit)"]
    assert "retention.ms" in preview["discardsData"][0]


def test_a_new_template_hash_alone_stands_for_a_new_template(plan):
    before, after = (cluster(pools=[MAIN | {"templateHash": letter}]) for letter in "ab")
    assert pods(plan([before], [after])[1]) == ALL


def test_a_new_secret_value_restarts_and_is_never_shown(against):
    uses = cluster({"ssl.key.password": {"secretKeyRef": {"name": "tls", "key": "password"}}})
    flags = against(uses, secret("tls", password="hunter2"))
    done = call("plan", "-", *flags, input=stream(secret("tls", password="hunter3")))

    assert "restart: ssl.key.password changes (3 brokers)" in done.stdout
    assert "hunter" not in done.output
    assert call("plan", "-", *flags, input=stream(secret("tls", password="hunter2"))).exit_code == 0


def test_a_secret_that_is_not_at_hand_is_said_to_be_assumed(plan):
    uses = cluster({"ssl.key.password": {"secretKeyRef": {"name": "tls", "key": "password"}}})
    answer = plan([cluster(), stateful_set()], [uses])[1]

    assert pods(answer) == ALL
    assert "the Secret tls is not in the input" in answer["clusters"][0]["notes"][0]
    assert plan([uses, stateful_set()], [uses])[1]["clusters"][0]["notes"] == []


def test_a_suspended_cluster_restarts_nobody_and_says_why(plan):
    code, answer = plan([cluster()], [cluster(RESTART_KEY, suspend=True)])

    (preview,) = answer["clusters"]
    assert (code, len(preview["notRestarted"]), preview["waits"][0]["reason"]) == (0, 3, "Suspended")


def test_an_unreadable_baseline_is_not_taken_for_an_empty_one(tmp_path):
    (tmp_path / "before.yaml").write_text(stream(cluster()) + "\t- x")
    done = call("plan", "-", "--against", tmp_path, input=stream(cluster(RESTART_KEY)))

    assert done.exit_code == 2
    assert "--against cannot be read" in done.stderr


def test_with_no_cluster_it_points_to_files():
    done = call("plan", "-", input=stream(cluster()))

    assert done.exit_code == 2
    assert "--kubeconfig" in done.stderr and "--against" in done.stderr


RUST = {"engine": "rocketmq-rust", "version": "1.0"}
FLUX = {"engine": "fluxmq", "version": "0.52"}
RAFT = {"cluster.raft.enabled": True}


def test_a_live_key_that_a_broker_takes_only_by_restarting_is_a_restart(plan):
    code, answer = plan([cluster({"autoCreateTopicEnable": False}, **RUST)], [cluster(**RUST)])

    assert (code, pods(answer)) == (1, ["orders-0"])
    assert answer["clusters"][0]["live"][0]["on"] == ["orders-1", "orders-2"]


def test_an_edit_that_stalls_the_cluster_restarts_nobody(plan):
    synced, replicated = RAFT | {"storage.queue_ack_durability": "fsync"}, policy("audit", replicas=3)

    code, answer = plan([cluster(RAFT, **FLUX), replicated], [cluster(synced, **FLUX), replicated])

    assert (code, answer["valid"], pods(answer)) == (1, False, [])


def test_a_removed_pool_is_a_change(against):
    pools = [MAIN, {"name": "b", "statefulSet": "b", "group": "b"}]

    done = call("plan", "-", *against(cluster(pools=pools, **RUST)), input=stream(cluster(**RUST)))

    assert "Plan: 0 live changes, 0 restarts, 3 brokers removed" in done.stdout


@pytest.mark.parametrize(
    ("drain", "undrained"),
    [([], "orders-3, orders-4"), (["orders-4"], "orders-3"), (["orders-3", "orders-4"], "")],
)
def test_a_scale_down_names_the_nodes_that_were_not_drained(plan, drain, undrained):
    _, answer = plan([cluster(drain=drain), stateful_set(replicas=5)], [cluster(), stateful_set()])

    notes = [note.split(";")[0] for note in answer["clusters"][0]["notes"] if "not drained" in note]
    assert notes == ([f"not drained: {undrained}"] if undrained else [])


def test_a_change_of_voters_is_said_once(against):
    before = against(cluster(), stateful_set(replicas=4))

    done = call("plan", "-", *before, input=stream(cluster(drain=["orders-2"]), stateful_set(replicas=4)))

    assert done.stdout.count("removes orders-2 from the voters") == 1


def test_a_cluster_that_would_be_denied_gets_no_restarts_planned(plan):
    code, answer = plan([cluster(), stateful_set()], [cluster(**RUST), stateful_set(image="rust:1")])

    assert (code, answer["valid"], pods(answer)) == (1, False, [])
    assert "the edit of StatefulSet orders is not planned" in answer["clusters"][0]["notes"][0]


@pytest.mark.parametrize(
    "config", [RAFT, {"storage.type": "memory"}, {"cluster.etcd.client_addr": "0.0.0.0:2379"}]
)
def test_an_engines_warning_is_given_once_at_the_key_of_the_override(config):
    _, answer = call_json("validate", "-", input=stream(cluster(**FLUX), override("risky", config)))

    (warning,) = answer["warnings"]
    assert (warning["object"], warning["field"]) == (
        "BrokerOverride/risky",
        f"spec.config.{next(iter(config))}",
    )


def test_a_charts_values_are_not_planned_as_no_change(tmp_path):
    for name in ("old", "new"):
        (tmp_path / f"{name}.yaml").write_text(f"main: {{heap: {name}}}")
    done = call("plan", tmp_path / "new.yaml", "--against", tmp_path / "old.yaml")
    assert (done.exit_code, "plan what helm template prints" in done.stderr) == (2, True)
