"""A name from another tool gets a hint, and the object passes once the hint is followed."""

import re

import pytest
import yaml

from tests.unit.cli.calling import API, body, call, call_json, policy, stream, user


def faults(obj):
    return call_json("validate", "-", "--engine=kafka", input=stream(obj))[1]["faults"]


def follow(obj, fault):
    """Does to the letter what the message says."""
    *parents, name = re.sub(r"\[(\d)]", r".\1", fault["field"]).split(".")
    if fault["field"].removeprefix("spec.") in obj["spec"]:
        parents, name = ["spec"], fault["field"].removeprefix("spec.")
    elif parents[:2] == ["spec", "config"]:
        parents, name = parents[:2], ".".join([*parents[2:], name])
    holder, message = obj, fault["message"]
    for part in parents:
        holder = holder[int(part) if part.isdecimal() else part]
    value = holder.pop(name)
    if found := re.search(r"name it ([-.\w]+)(?:, and write (\S+) in spec.queue)?$", message):
        holder["name"] = found[1]
        obj["spec"] |= {"queue": found[2]} if found[2] else {}
    elif found := re.search(r"did you mean (\S+)\?(?: That counts \w+, so write (\w+))?$", message):
        holder[found[1]] = found[2] or value
    elif found := re.search(r"write it as spec\.(\w+)$", message):
        obj["spec"][found[1]] = value
    elif found := re.search(r"; write (\w+: .*)$", message):
        holder |= yaml.safe_load(found[1])
    elif message.endswith("move it into spec.config"):
        obj["spec"]["config"] = {name: value}
    else:
        assert message.endswith("remove it"), message


def renamed(**spec):
    return body("QueuePolicy", "pay", spec)


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (policy("pay", topicName="pay_in"), {"queue": "pay_in"}),
        (policy("pay", topic_name="pay_in"), {"queue": "pay_in"}),
        (policy("pay", topic="pay_in"), {"queue": "pay_in"}),
        (policy("pay", topicName="a", queue="b"), {"queue": "b"}),
        (policy("Pay_In.v1"), {"queue": "Pay_In.v1"}),
        (policy("pay_in", topicName="pay_in"), {"queue": "pay_in"}),
        (policy("pay", replicationFactor=3), {"replicas": 3}),
        (policy("pay", replication_factor="3"), {"replicas": 3}),
        (policy("pay", replicationFactor=-1), {}),
        (policy("pay", partitions=-1), {}),
        (policy("pay", partitions_count=6), {"partitions": 6}),
        (policy("pay", retentionMinutes=100), {"retention": {"maxAge": "100m"}}),
        (policy("pay", retention={"maxSize": "10Gi"}), {"retention": {"maxBytes": "10Gi"}}),
        (policy("pay", retentionMs=-1), {"retention": {"maxAge": "unlimited"}}),
        (policy("pay", retentionBytes=1024), {"retention": {"maxBytes": "1024"}}),
        (policy("pay", retention="3d"), {"retention": {"maxAge": "3d"}}),
        (policy("pay", retention={"hours": 72}), {"retention": {"maxAge": "72h"}}),
        (policy("pay", settings={"cleanup.policy": "compact"}), {"config": {"cleanup.policy": "compact"}}),
        (policy("pay", **{"cleanup.policy": "compact"}), {"config": {"cleanup.policy": "compact"}}),
        (policy("pay", placement={"strategy": "any"}), {}),
        (policy("pay", config={"replication.factor": 3}), {"config": {}, "replicas": 3}),
        (policy("pay", config={"num.partitions": 6}), {"config": {}, "partitions": 6}),
        (policy("pay", config={"log.retention.hours": 72}), {"config": {"retention.ms": "72h"}}),
        (policy("pay", config={"retention.days": 3}), {"config": {"retention.ms": "3d"}}),
        (renamed(cluster="orders"), {}),
        (renamed(clusterRef="orders"), {}),
        (renamed(kafkaClusterRef={"name": "orders"}), {}),
    ],
)
def test_following_the_hints_once_is_enough(obj, expected):
    found = faults(obj)
    assert found
    for fault in found:
        follow(obj, fault)

    assert (faults(obj), obj["spec"]) == ([], {"clusterRef": {"name": "orders"}, **expected})


@pytest.mark.parametrize(
    ("obj", "hint"),
    [
        (user("app", authentication={"type": "scram-sha-512"}), "write Password"),
        (user("app", authentication={"type": "tls"}), "write External, and the name"),
        (user("app", authorization={"type": "simple"}), "spec.produces"),
        (user("app", quotas={"producerByteRate": 1024}), "did you mean producer_byte_rate?"),
        (user("app", consumes=[{"topic": "pay"}]), "did you mean queue?"),
        (user("app", acls=[{"resource": "topic", "operation": "Read"}]), "write operations: [Read]"),
        (user("my_app"), "name it my-app"),
        (policy("pay", partition="six"), "did you mean partitions? Its value must be a whole number"),
        (policy("pay", config={"retention.msec": 1, "retention.ms": 2}), "That is set already"),
        (body("KafkaTopic", "pay", {}), "did you mean QueuePolicy?"),
    ],
)
def test_the_hint_has_all_that_must_change(obj, hint):
    (fault,) = faults(obj)
    assert hint in fault["message"]


def test_a_misspelt_key_never_has_its_value_quoted():
    (fault,) = faults(policy("pay", config={"retention.msec": "hunter2"}))
    assert "Its value must be" in fault["message"] and "hunter2" not in fault["message"]


def test_strimzis_own_objects_are_pointed_to_import():
    text = stream(body("KafkaTopic", "pay", {})).replace(API, "kafka.strimzi.io/v1")
    said = call("validate", "-", input=text).stdout
    assert "brokerconfig import" in said and "nothing to check" in said


def test_an_age_with_no_unit_is_not_told_to_take_quotes():
    (fault,) = faults(policy("pay", retention={"maxAge": 2}))
    assert fault["message"].endswith("; give it a unit, such as 2d, 2h or 2ms")
