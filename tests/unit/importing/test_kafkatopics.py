"""KafkaTopics as `kubectl get` prints them."""

import json

from tests.unit.importing.importing import of_text


def listed(name, spec, status=None, **metadata):
    metadata |= {"name": name, "namespace": "kafka", "labels": {"strimzi.io/cluster": "shop"}}
    metadata |= {"finalizers": ["strimzi.io/topic-operator"], "resourceVersion": "7", "generation": 2}
    body = {"apiVersion": "kafka.strimzi.io/v1", "kind": "KafkaTopic", "metadata": metadata}
    return body | {"spec": spec, "status": {"topicName": name, "topicId": "x", **(status or {})}}


def test_a_list_from_the_cluster_gives_policies_that_delete_nothing():
    items = [
        listed("wide", {"partitions": 12, "replicas": 5, "config": {"min.insync.replicas": "4"}}),
        listed("bare", {}, annotations={"strimzi.io/managed": "false"}),
        listed("renamed", {"topicName": "Refused"}, {"topicName": "Kept"}),
        listed("going", {}, deletionTimestamp="2030-01-07T12:00:00Z"),
    ]
    result = of_text("kafka", json.dumps({"apiVersion": "v1", "kind": "List", "items": items}), "--name=ours")

    reference = {"clusterRef": {"name": "ours"}}
    assert result.specs("QueuePolicy") == {
        "wide": {**reference, "partitions": 12, "replicas": 5, "config": {"min.insync.replicas": 4}},
        "bare": reference,
        "renamed": {**reference, "queue": "Kept"},
    }
    assert {tuple(item["metadata"]) for item in json.loads(result.text)["items"]} == {("name", "namespace")}
    assert "is being deleted" in result.fate("queue going")
    assert any("the condition Unmanaged" in note for note in result.report["notes"])
