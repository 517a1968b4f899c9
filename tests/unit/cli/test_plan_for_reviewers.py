"""What a plan says of values, of pod templates, and of edits that cannot go through."""

import copy

import pytest

from tests.unit.cli.calling import call, call_json, cluster, override, policy, stateful_set, stream
from tests.unit.cli.test_every_engine import NAME_SERVERS

RESTART = {"brokerconfig.dev/restart": "1"}


@pytest.fixture
def plan(tmp_path):
    def run(before, after, output="text"):
        (tmp_path / "before.yaml").write_text(stream(*before))
        call_json("plan", "-", "--against", tmp_path, input=stream(*after))
        return call("plan", "-", "--against", tmp_path, "-o", output, input=stream(*after)).stdout

    return run


def with_container(annotations=None, sidecars=(), **fields):
    body = stateful_set()
    body["spec"]["template"]["metadata"]["annotations"] = annotations or {}
    body["spec"]["template"]["spec"]["containers"][0] |= fields
    body["spec"]["template"]["spec"]["containers"][:0] = sidecars
    return body


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def template_lines(text):
    lead = "  restart: pod template: "
    lines = (line for line in text.splitlines() if line.startswith(lead))
    return [line.removeprefix(lead).removesuffix(" (3 brokers)") for line in lines]


def test_times_sizes_and_rates_are_as_people_write_them(plan):
    before = [cluster(), policy("pay", config={"segment.ms": 259200000})]
    after = [
        cluster({"log.segment.bytes": 104857600, "log.cleaner.backoff.ms": 90000}),
        policy("pay", config={"segment.ms": 86400000}),
        override("etl", {"producer_byte_rate": 1048576}, {"client": {"user": "etl"}}),
    ]
    text = plan(before, after)
    for change in ("segment.ms 3d -> 1d", "bytes 1Gi -> 100Mi", "15s -> 1m30s", "rate unset -> 1Mi"):
        assert change in text


def test_offsets_are_said_to_expire_and_no_message_to_go(plan):
    text = plan([cluster()], [cluster({"offsets.retention.minutes": 60})])
    assert "7d -> 1h, which expires idle consumer groups' offsets sooner and deletes no message" in text
    assert "unread messages" not in text


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({}, {"image": "kafka:2"}, ["spec.containers[kafka].image kafka:1 -> kafka:2"]),
        (
            {"resources": {"limits": {"memory": "2Gi", "cpu": 1}}},
            {"resources": {"limits": {"memory": "4Gi", "cpu": "1000m"}}},
            ["spec.containers[kafka].resources.limits.memory 2Gi -> 4Gi"],
        ),
        (
            {"env": env(A="x", HEAP="-Xms1g -Xmx1g")},
            {"env": env(NEW="x", A="x", HEAP="-Xms2g -Xmx2g")},
            [
                "spec.containers[kafka].env[NEW].value unset -> (not shown)",
                "spec.containers[kafka].env[HEAP].value -Xms1g -Xmx1g -> -Xms2g -Xmx2g",
            ],
        ),
        ({"env": env(A="x", B="y")}, {"env": env(B="y", A="x")}, ["spec.containers[kafka].env A,B -> B,A"]),
        (
            {},
            {"sidecars": [{"name": "jmx", "image": "jmx:1", "ports": [{"containerPort": 5556}]}]},
            ["spec.containers[jmx].image unset -> jmx:1"],
        ),
    ],
)
def test_a_pod_template_says_from_what_to_what(plan, before, after, expected):
    text = plan([cluster(), with_container(**before)], [cluster(), with_container(**after)])
    assert template_lines(text) == expected
    assert "3 restarts" in text


@pytest.mark.parametrize("output", ["text", "json", "markdown"])
def test_no_free_text_of_a_pod_template_is_shown(plan, output):
    def holding(secret):
        probe = {"httpGet": {"port": 1, "path": secret, "httpHeaders": env(Authorization=secret)}}
        hook = {"preStop": {"exec": {"command": ["sh", secret]}}}
        variables = env(PASSWORD=secret, HEAP=f"-Xmx1g -Dpassword={secret}")
        return with_container(
            {"token": secret}, env=variables, args=[secret], livenessProbe=probe, lifecycle=hook
        )

    for before in (stateful_set(), holding("hunter2")):
        text = plan([cluster(), before], [cluster(), holding("hunter3")], output)
        assert "PASSWORD" in text and "hunter" not in text


@pytest.mark.parametrize(("size", "fix"), [("20Gi", "docs/tasks/grow-a-disk.md"), ("5Gi", "cannot shrink")])
def test_a_new_size_is_refused_with_the_way_to_get_it(plan, size, fix):
    before = stateful_set()
    claim = {"metadata": {"name": "data"}, "spec": {"resources": {"requests": {"storage": "10Gi"}}}}
    before["spec"]["volumeClaimTemplates"] = [claim]
    after = copy.deepcopy(before)
    after["spec"]["volumeClaimTemplates"][0]["spec"]["resources"]["requests"]["storage"] = size

    fault = plan([cluster(), before], [cluster(), after]).splitlines()[0]
    assert "error: StatefulSet/orders: spec.volumeClaimTemplates[0].spec.resources.requests.storage" in fault
    assert f"refuses 10Gi -> {size}" in fault and fix in fault


ROCKETMQ = {"engine": "rocketmq", "version": "5.5", "pools": [cluster()["spec"]["pools"][0], NAME_SERVERS]}
FLUXMQ = {"engine": "fluxmq", "version": "0.52"}


@pytest.mark.parametrize(
    ("spec", "replicas", "why"),
    [
        ({}, 1, None),
        ({}, 2, "a quorum of two controllers cannot spare one"),
        ({}, 3, None),
        ({"config": {"min.insync.replicas": 3}}, 3, "every replica of __consumer_offsets is needed"),
        (ROCKETMQ, 1, None),
        (ROCKETMQ, 2, "only its group takes sends"),
        (FLUXMQ, 2, "an etcd quorum of two cannot spare one"),
        (FLUXMQ, 3, None),
    ],
)
def test_a_restart_that_would_stall_is_named(plan, spec, replicas, why):
    def restart(**more):
        sides = (cluster(metadata=metadata, **spec, **more) for metadata in ({}, {"annotations": RESTART}))
        return plan(*([side, stateful_set(replicas)] for side in sides))

    text = restart()
    assert ("WouldInterrupt" in text, (why or "restart") in text) == (bool(why), True)
    assert "WouldInterrupt" not in restart(rollout={"whenUnsafe": "Proceed"})


def test_a_live_key_that_makes_the_roll_safe_comes_first(plan):
    text = plan([cluster({"min.insync.replicas": 3})], [cluster({"num.partitions": 3})])
    assert "3 restarts" in text and "WouldInterrupt" not in text
