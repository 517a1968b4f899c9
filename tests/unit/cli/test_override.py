"""`brokerconfig override --dry-run`, and how the offline commands see what it prints."""

import pytest
import yaml

from tests.unit.cli.calling import call, call_json, cluster, override, policy, stream

MONTH = policy("audit", retention={"maxAge": "30d"})


def printed(*words):
    return yaml.safe_load(call("override", "orders", *words, "--dry-run").stdout)


def planned(tmp_path, before, after):
    (tmp_path / "old.yaml").write_text(stream(cluster(), *before))
    return call("plan", "-", "--against", tmp_path / "old.yaml", input=stream(cluster(), *after))


def on_audit(age, name="night", **spec):
    return override(name, {"retention.ms": age}, {"queues": ["audit"]}, **spec)


@pytest.mark.parametrize(
    ("words", "target"),
    [
        (["num.io.threads=16"], {"all": True}),
        (["num.io.threads=16", "--broker=orders-0,orders-1"], {"brokers": ["orders-0", "orders-1"]}),
        (["num.io.threads=16", "--pool=main"], {"pools": ["main"]}),
        (["retention.ms=90d", "--queue=audit", "--queue=2024"], {"queues": ["audit", "2024"]}),
    ],
)
def test_what_it_prints_is_valid(words, target):
    body = printed(*words, "--for=1h30m")
    assert (body["spec"]["target"], body["spec"]["expiresAfter"]) == (target, "1h30m")
    assert call_json("validate", "-", input=stream(cluster(), body))[1]["faults"] == []


def test_a_value_stays_text():
    assert printed("a=off", "b=x=y: #z", "--for=5m")["spec"]["config"] == {"a": "off", "b": "x=y: #z"}


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["a=1", "--for=5"], "--for: 5 has no unit; write 5m for minutes, or 5h for hours"),
        (["a=1", "--for=0s"], "--for: 0s is out of range"),
        (["a=1", "--for=soon"], "write a number and a unit"),
        (["a=1"], "--for"),
        (["a", "--for=5m"], "'a' is not KEY=VALUE"),
        (["a=1", "a=2", "--for=5m"], "a is given twice"),
        (["a=1", "--for=5m", "--pool=a", "--queue=b"], "only one of --broker, --pool and --queue"),
        (["a=1", "--for=5m", "--queue="], "--queue: a name is empty"),
    ],
)
def test_a_wrong_call_gets_the_fix(words, said):
    done = call("override", "orders", *words, "--dry-run")
    assert (done.exit_code, said in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    ("objects", "said"),
    [
        ([override("a", {"retention.ms": "1d"}, {"queues": ["a b"]})], "spec.target.queues[0]"),
        ([override("a", {"log.retention.ms": "1d"}, {"queues": ["audit"]})], "retention.ms"),
        ([override("a", {"num.partitions": 3}, expiresAfter="1h")], "or remove spec.expiresAfter"),
        ([on_audit("60d", "a"), on_audit("90d", "b")], "wins by name"),
    ],
)
def test_validate_finds_what_is_wrong(objects, said):
    done = call("validate", "-", input=stream(cluster(), MONTH, *objects))
    assert (done.exit_code, said in done.stdout) == (1, True), done.stdout


def test_a_queue_that_no_policy_names_gets_the_nearest_that_one_does():
    typo = override("a", {"retention.ms": "90d"}, {"queues": ["audti"]})
    assert "did you mean audit?" in call("validate", "-", input=stream(cluster(), MONTH, typo)).stdout


def test_a_plan_shows_the_start_and_the_end(tmp_path):
    start = planned(tmp_path, [MONTH], [MONTH, on_audit("90d")])
    assert (start.exit_code, "live: retention.ms 30d -> 90d (queue audit)" in start.stdout) == (0, True)
    end = planned(tmp_path, [MONTH, on_audit("90d")], [MONTH])
    assert (end.exit_code, "live: retention.ms 90d -> 30d (queue audit)" in end.stdout) == (1, True)
    assert "if any message would go, it is held until brokercluster/orders has" in end.stdout


@pytest.mark.parametrize(
    ("others", "fields", "said"),
    [
        ([on_audit("90d")], {}, "takes effect when BrokerOverride night ends"),
        ([], {"suspend": True}, "audit is left as it is until spec.suspend is removed"),
    ],
)
def test_an_edit_that_waits_is_not_planned_as_a_change(tmp_path, others, fields, said):
    done = planned(
        tmp_path, [MONTH, *others], [policy("audit", retention={"maxAge": "1d"}, **fields), *others]
    )
    assert (done.exit_code, said in done.stdout + done.stderr, "30d -> 1d" in done.stdout) == (0, True, False)


def test_resuming_promises_no_token(tmp_path):
    shorter = policy("audit", retention={"maxAge": "1d"})
    done = planned(tmp_path, [policy("audit", retention={"maxAge": "30d"}, suspend=True)], [shorter])
    assert "live: retention.ms 30d -> 1d" in done.stdout
    assert "the status of queuepolicy/audit then has the token" in done.stdout


def test_an_overrides_end_beside_an_edit_of_the_policy_is_one_change(tmp_path):
    done = planned(tmp_path, [MONTH, on_audit("90d")], [policy("audit", retention={"maxAge": "3d"})])
    assert "live: retention.ms 90d -> 3d" in done.stdout
    assert ("30d -> 3d" in done.stdout, "queuepolicy/audit has" in done.stdout) == (False, False)


def test_an_override_never_sets_a_queues_key_that_takes_a_restart():
    def faults(config):
        given = stream(override("a", config, {"queues": ["audit"]}))
        return [
            fault["message"]
            for fault in call_json("validate", "-", "--engine=fluxmq", input=given)[1]["faults"]
        ]

    assert faults({"limits.max_message_size": "1Mi"}) == []
    assert faults({"dlq.enabled": False})[0].endswith("set it in the queue's QueuePolicy")
