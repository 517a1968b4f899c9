"""`validate` and `plan` on a team's files, which have no BrokerCluster."""

import pytest

from brokerconfig.admission.warnings import AdmissionWarning, WarningKind
from brokerconfig.catalog.findings import Finding
from brokerconfig.engines.registry import engine_names
from tests.unit.cli.calling import call, call_json, cluster, override, policy, said, secret, stream, user
from tests.unit.cli.test_tenants import tenant

KAFKA = ("--engine=kafka", "--version=4.3")


def validate(*objects, flags=KAFKA):
    code, answer = call_json("validate", "-", *flags, input=stream(*objects))
    assert code == bool(answer["faults"])
    return said(answer["faults"]), said(answer["warnings"])


@pytest.mark.parametrize(
    ("objects", "summary"),
    [
        ([tenant(config={"retention.msec": "banana"})], "1 object in 1 file: 1 object not checked"),
        ([cluster(), policy("far", clusterRef={"name": "far"})], "2 objects in 1 file: 1 object not checked"),
        ([secret("other")], "0 objects in 1 file: nothing to check"),
    ],
)
def test_what_was_not_checked_is_never_said_to_have_no_faults(objects, summary):
    done = call("validate", "-", input=stream(*objects))
    assert (done.exit_code, done.stdout.splitlines()[-1]) == (0, summary)


@pytest.mark.parametrize(
    ("obj", "fault"),
    [
        (tenant(config={"retention.msec": "banana"}), "did you mean retention.ms? Its value must be"),
        (tenant(config={"segment.ms": 1}), "spec.config.segment.ms: NotPermitted"),
        (tenant(replicas=1), "spec.replicas: NotPermitted"),
        (tenant(queue="pay in"), "spec.queue"),
        (user("app", quotas={"producer_byte_rat": 1}), "did you mean producer_byte_rate?"),
        (override("o", {"num.io.thread": 1}), "did you mean num.io.threads?"),
        (override("o", {"nope": 1}, {"client": {"user": "etl"}}), "is not a key of a quota"),
    ],
)
def test_the_engine_is_enough_to_find_what_is_wrong_in_an_object(obj, fault):
    (found,), _ = validate(obj)
    assert fault in found


def test_nothing_is_refused_that_the_unknown_cluster_may_allow():
    reference = {"secretKeyRef": {"name": "s", "key": "k"}}
    faults, (warning,) = validate(
        tenant(replicas=7, deletionPolicy="Retain", config={"min.insync.replicas": 4}),
        policy("tiered", config={"remote.storage.enable": True}),
        user("app", {"namespace": "pay"}, produces=["pay.*"]),
        override("far", {"ssl.key.password": reference, "acme.plugin.size": 1}, {"pools": ["far"]}),
    )
    assert (faults, "acme.plugin.size" in warning) == ([], True)


@pytest.mark.parametrize("engine", engine_names())
def test_every_engine_can_stand_in(engine):
    flags = [f"--engine={engine}"]
    assert validate(tenant(), flags=flags) == ([], [])
    assert "is not a key" in validate(tenant(config={"nope": 1}), flags=flags)[0][0]


def test_the_version_decides_and_a_cluster_in_the_input_beats_it():
    new = policy("pay", config={"remote.copy.lag.ms": 0})
    assert "it needs Kafka 4." in validate(new, flags=["--version=4.0.1"])[0][0]
    assert validate(cluster(engine="fluxmq", version="0.52"), policy("pay", topics=["a/#"]))[0] == []


@pytest.mark.parametrize(
    ("flags", "fix"),
    [
        (["--engine=kafak"], "did you mean kafka?"),
        (["--version=banana"], "use one of 3.9, 4.0"),
        (["--live", "--engine=kafka"], "leave out --engine"),
        (["--live"], "or check without a cluster"),
    ],
)
def test_a_wrong_call_gets_the_fix(flags, fix):
    done = call("validate", "-", *flags, input=stream(tenant()))
    assert (done.exit_code, fix in done.stderr) == (2, True)


@pytest.mark.parametrize("flags", [(), KAFKA])
def test_two_policies_for_one_queue_need_no_cluster(flags):
    (fault,), _ = validate(tenant("a", queue="pay"), tenant("b", queue="pay"), flags=flags)
    assert "QueuePolicy pay/a owns the queue pay" in fault


def test_a_grant_that_hangs_on_another_label_says_what_to_add():
    selector = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["hr"]}]}
    grants = cluster(queueAccess=[{"namespaceSelector": selector, "queues": ["pay*"]}])
    for obj in (tenant(), user("app", {"namespace": "pay"}, produces=["pay"])):
        assert "add the Namespace pay, with its labels" in str(validate(grants, obj, flags=())[1])


def test_a_forbidden_queue_is_told_its_own_namespaces_grant_only():
    grants = [
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}, "queues": [f"{name}.*"]}
        for name in ("pay", "hr")
    ]
    (fault,), _ = validate(cluster(queueAccess=grants), tenant("salaries"), flags=())
    assert "use a name that matches pay.*, or ask" in fault and "hr" not in fault


@pytest.mark.parametrize("engine", engine_names())
def test_a_plan_against_files_needs_only_the_engine(tmp_path, engine):
    old, new = {"kafka": ("3d", "1d"), "fluxmq": ("72h", "24h")}.get(engine, (3, 6))

    def version(value):
        return tenant(partitions=value) if value in (3, 6) else tenant(retention={"maxAge": value})

    (tmp_path / "old.yaml").write_text(stream(version(old), tenant("pay-old", deletionPolicy="Delete")))
    code, answer = call_json(
        "plan", "-", "--against", tmp_path, "--engine", engine, input=stream(version(new))
    )

    (planned,) = answer["clusters"]
    assert f"{old} -> {new} (queue pay-in)" in planned["queues"][0]
    assert "queue pay-old is deleted with its messages" in planned["discardsData"]
    assert (code, planned["unknown"], answer["faults"]) == (1, [], [])


@pytest.mark.parametrize("kind", ["STALL", "LEFT_OUT", "UNCHECKED", "ADVICE"])
@pytest.mark.parametrize("path", ["", "spec.config.retention.ms", "spec.consumes[0].group"])
def test_a_warning_is_read_back_as_it_was_sent(kind, path):
    sent = AdmissionWarning(WarningKind[kind], Finding(path, "NotPermitted: is wrong; fix it"))
    assert AdmissionWarning.parse(str(sent)) == sent
