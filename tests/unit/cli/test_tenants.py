"""What `validate` and `plan` say of tenants, of queues that hold up a roll, and of tiered topics."""

import pytest

from tests.unit.cli.calling import call_json, cluster, policy, said, stateful_set, stream

MIN_ISR = "min.insync.replicas"
PAY = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "pay", "labels": {"team": "pay"}}}
ACCESS = [{"namespaceSelector": {"matchLabels": {"team": "pay"}}, "queues": ["pay*"]}]
KAFKA = cluster(queueAccess=ACCESS)
FLUXMQ = cluster(engine="fluxmq", version="0.52", queueAccess=ACCESS)
ROCKETMQ_POOLS = [
    {"name": "main", "statefulSet": "orders"},
    {"name": "ns", "statefulSet": "ns", "roles": ["nameserver"]},
]
RESTART = {"auto.create.topics.enable": False}
SYSTEM = {
    "remote.log.storage.system.enable": True,
    "remote.log.storage.manager.class.name": "org.example.Remote",
    "remote.log.metadata.manager.listener.name": "PLAINTEXT",
}
TIERED = policy("history", config={"remote.storage.enable": True})


def tenant(name="pay-in", **spec):
    return policy(name, {"namespace": "pay"}, clusterRef={"name": "orders", "namespace": "default"}, **spec)


def validate(*objects):
    code, answer = call_json("validate", "-", input=stream(*objects))
    assert code == bool(answer["faults"])
    return said(answer["faults"]), said(answer["warnings"])


@pytest.fixture
def plan(tmp_path):
    def run(before, after):
        (tmp_path / "before.yaml").write_text(stream(*before))
        code, answer = call_json("plan", "-", "--against", tmp_path / "before.yaml", input=stream(*after))
        restarts = [restart for preview in answer["clusters"] for restart in preview["restarts"]]
        discards = any(preview["discardsData"] for preview in answer["clusters"])
        assert code == bool(answer["faults"] or restarts or discards)
        return said(answer["faults"]), restarts

    return run


@pytest.mark.parametrize("namespaces", [[PAY], []])
def test_a_binding_and_a_dead_letter_queue_outside_the_grant_are_both_named(namespaces):
    thief = tenant(topics=["$queue/hr.salaries/#"], config={"dlq.enabled": True, "dlq.topic": "hr.salaries"})
    faults, _ = validate(FLUXMQ, thief, *namespaces)
    assert [fault.partition(" reaches beyond")[0] for fault in faults] == [
        "stalls QueuePolicy/pay-in spec.topics: NotPermitted: $queue/hr.salaries/#",
        "stalls QueuePolicy/pay-in spec.config.dlq.topic: NotPermitted: hr.salaries",
    ]


@pytest.mark.parametrize(
    ("objects", "expected"),
    [
        (
            [KAFKA, tenant(config={"segment.ms": 1})],
            "denied QueuePolicy/pay-in spec.config.segment.ms: NotPermitted",
        ),
        (
            [KAFKA, tenant(replicas=1)],
            "stalls QueuePolicy/pay-in spec.replicas: NotPermitted: a topic with one",
        ),
        ([KAFKA, tenant(replicas=2)], "spec.replicas: NotPermitted: a topic with 2 replicas and min.insync"),
        ([KAFKA, tenant(config={MIN_ISR: 3})], f"spec.config.{MIN_ISR}: NotPermitted: a topic with 3"),
        (
            [KAFKA, tenant(), tenant("all", match="pay*", config={MIN_ISR: 3})],
            "all None: on pay-in, a topic with 3",
        ),
        (
            [cluster({"default.replication.factor": 1}, queueAccess=ACCESS), tenant()],
            "a topic with one replica",
        ),
        (
            [KAFKA, policy("theirs", queue="pay_a"), tenant(queue="pay.a")],
            "NotPermitted: pay.a collides with pay_a",
        ),
        (
            [FLUXMQ, tenant(durability="fsync")],
            "spec.durability: NotPermitted: ack_durability buffered -> fsync",
        ),
    ],
)
def test_validate_refuses_what_the_operator_would(objects, expected):
    (fault,), _ = validate(PAY, *objects)
    assert expected in fault


@pytest.mark.parametrize(("engine", "version"), [("rocketmq", "5.5"), ("rocketmq-rust", "1.0")])
def test_a_rocketmq_tenant_gets_no_template_topic_and_no_compaction_log(engine, version):
    rocketmq = cluster(
        {"enableCompaction": True}, engine=engine, version=version, pools=ROCKETMQ_POOLS, queueAccess=ACCESS
    )
    config = {"perm": 7, "attributes": {"cleanup.policy": "COMPACTION"}}
    faults, _ = validate(PAY, rocketmq, tenant(config=config))
    assert [fault.partition(": NotPermitted: ")[0] for fault in faults] == [
        "denied QueuePolicy/pay-in spec.config.perm",
        "denied QueuePolicy/pay-in spec.config.attributes.cleanup.policy",
    ]
    assert validate(PAY, rocketmq, policy("own", config=config), tenant(config={"perm": "R"}))[0] == []


def test_a_grant_by_name_needs_no_namespace_in_the_input():
    by_name = [
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "pay"}}, "queues": ["pay*"]}
    ]
    assert validate(cluster(queueAccess=by_name), tenant()) == ([], [])


def test_a_tenants_edit_is_planned_with_no_restart(plan):
    before = [FLUXMQ, PAY, tenant(topics=["$queue/pay-a/#"])]
    (fault,), restarts = plan(before, [FLUXMQ, PAY, tenant(topics=["$queue/pay-b/#"])])
    assert ("spec.topics: NotPermitted" in fault, restarts) == (True, [])
    assert plan(before, [FLUXMQ, PAY, tenant(topics=["$queue/pay-a/#"], retention={"maxAge": "9d"})]) == (
        [],
        [],
    )
    assert plan([FLUXMQ], before) == ([], [])


def test_the_owner_is_told_when_it_declares_a_queue_that_holds_up_rolls():
    for spec in ({"replicas": 1}, {"replicas": 2}, {"match": "*", "config": {MIN_ISR: 3}}):
        faults, (warning,) = validate(cluster(), policy("lone", **spec))
        assert not faults and "every roll will stall with WouldInterrupt" in warning
    assert validate(cluster(), policy("safe", replicas=2, config={MIN_ISR: 1})) == ([], [])
    assert validate(cluster(), stateful_set(replicas=1), policy("lone", replicas=1)) == ([], [])


def test_a_planned_restart_names_the_policies_that_will_hold_it_up(plan):
    policies = [
        policy("lone", replicas=1),
        policy("safe"),
        policy("logs"),
        policy("strict", match="logs*", config={MIN_ISR: 3}),
    ]
    (fault,), _ = plan([cluster(), *policies], [cluster(RESTART), *policies])
    assert "WouldInterrupt: QueuePolicy default/logs, default/strict, default/lone will hold up" in fault
    assert plan([cluster(), *policies], [cluster({"num.io.threads": 9}), *policies])[0] == []
    assert (
        plan([cluster(), *policies], [cluster(RESTART, rollout={"whenUnsafe": "Proceed"}), *policies])[0]
        == []
    )
    assert plan([cluster(), policies[0]], [cluster(RESTART), policy("lone", replicas=3)])[0] == []


def test_a_tiered_topic_needs_tiered_storage_on_every_node():
    pools = [
        {"name": "b", "statefulSet": "b", "roles": ["broker"], "config": SYSTEM},
        {"name": "k", "statefulSet": "k", "roles": ["controller"], "firstId": 100},
    ]
    for lacking in (cluster(), cluster(pools=pools)):
        (fault,), _ = validate(lacking, TIERED)
        assert (
            "spec.config.remote.storage.enable: needs remote.log.storage.system.enable on every node" in fault
        )
    assert validate(cluster(SYSTEM), TIERED)[0] == []


def test_tiered_storage_cannot_go_while_a_topic_uses_it(plan):
    (fault,), _ = plan([cluster(SYSTEM), TIERED], [cluster(), TIERED])
    assert "a broker that already holds one fails to start" in fault


@pytest.mark.parametrize("config", [{"remote.storage.enable": False}, {}])
def test_a_topic_leaves_tiered_storage_only_by_deleting_its_remote_data(plan, config):
    before = [cluster(SYSTEM), TIERED]
    (fault,), _ = plan(before, [cluster(SYSTEM), policy("history", config=config)])
    assert "Kafka refuses to turn it off without remote.log.delete.on.disable" in fault
    deleting = policy("history", config={**config, "remote.log.delete.on.disable": True})
    assert "Kafka refuses" not in str(plan(before, [cluster(SYSTEM), deleting])[0])


def grant(selector, **fields):
    return {"namespaceSelector": selector, "queues": ["pay*"], **fields}


BY_NAME = {"kubernetes.io/metadata.name": "hr"}
NOT_PAY = {"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["pay"]}


@pytest.mark.parametrize(
    ("access", "spec", "expected"),
    [
        (ACCESS, {"deletionPolicy": "Delete"}, "ask for allowDelete"),
        (
            [*ACCESS, grant({"matchLabels": BY_NAME}, allowDelete=True)],
            {"deletionPolicy": "Delete"},
            "allowDelete",
        ),
        ([grant({"matchLabels": BY_NAME})], {}, "does not give pay-in to the namespace pay"),
        ([grant({"matchExpressions": [NOT_PAY]})], {}, "does not give pay-in to the namespace pay"),
        (ACCESS, {"replicas": 4}, "the cluster can hold 3"),
    ],
)
def test_what_no_label_could_allow_fails_without_the_namespace(access, spec, expected):
    (fault,), _ = validate(cluster(queueAccess=access), stateful_set(), tenant(**spec))
    assert expected in fault


def test_what_a_label_could_allow_only_warns_without_the_namespace():
    access = [{**ACCESS[0], "allowDelete": True}]
    faults, warnings = validate(cluster(queueAccess=access), tenant(deletionPolicy="Delete"))
    assert (faults, "the labels of the namespace pay are not known" in str(warnings)) == ([], True)


@pytest.mark.parametrize("when_unsafe", ["Wait", "Proceed"])
def test_a_tenants_pattern_is_told_that_it_is_left_out_and_not_that_it_holds_up_rolls(when_unsafe):
    kafka = cluster(queueAccess=ACCESS, rollout={"whenUnsafe": when_unsafe})
    strict = tenant("all", match="pay*", config={MIN_ISR: 3})

    for policies in ([strict], [strict, tenant()]):
        _, (warning,) = validate(PAY, kafka, *policies)
        assert f"QueuePolicy/all spec.config.{MIN_ISR}: will stall with NotPermitted" in warning


def test_leaving_tiered_storage_is_planned_as_a_discard(tmp_path):
    off = {"remote.storage.enable": False, "remote.log.delete.on.disable": True}
    (before := tmp_path / "before.yaml").write_text(stream(cluster(SYSTEM), TIERED))
    _, answer = call_json(
        "plan", "-", "--against", before, input=stream(cluster(SYSTEM), policy("history", config=off))
    )
    (line,) = answer["clusters"][0]["discardsData"]
    assert "drops the records that are only in the remote tier (queue history)" in line


@pytest.mark.parametrize(("owners_match", "is_outranked"), [("pay*", True), ("*", True), ("pay.eu*", False)])
def test_a_key_that_the_owners_pattern_wins_everywhere_is_not_planned(tmp_path, owners_match, is_outranked):
    before = [KAFKA, PAY, policy("keep", match=owners_match, retention={"maxAge": "30d"})]
    short = tenant(match="pay*", priority=100, retention={"maxAge": "1s"}, config={"compression.type": "lz4"})
    (path := tmp_path / "before.yaml").write_text(stream(*before))

    _, answer = call_json("plan", "-", "--against", path, input=stream(*before, short))

    (preview,) = answer["clusters"]
    planned = [line.split()[0] for line in preview["queues"]]
    assert planned == ["compression.type", *([] if is_outranked else ["retention.ms"])]
    assert any("QueuePolicy default/keep wins" in line for line in said(answer["warnings"])) is is_outranked
