"""Feature levels of a real cluster, which was formatted on those of Kafka 4.0 and now runs 4.3."""

import json

from kafka.protocol.metadata import ApiVersionsRequest

from tests.apiserver.external.attached import API, HOME
from tests.apiserver.external.plain_kafka import FIRST, OF_CLUSTER, plain_kafka
from tests.apiserver.external.service import Service
from tests.unit.cli.calling import call

ELIGIBLE = "eligible.leader.replicas.version"
MIN_ISR = "min.insync.replicas"


def finalized(kafka):
    reply = kafka.call(ApiVersionsRequest, client_software_name="test", client_software_version="1")
    return {feature.name: feature.max_version_level for feature in reply.finalized_features}


def test_named_levels_are_raised_once_approved_and_never_lowered(attached, tmp_path):
    with plain_kafka(tmp_path, "4.3", format_flags=["--feature=metadata.version=25"]) as kafka:
        before = finalized(kafka)
        assert (before["metadata.version"], "share.version" in before) == (25, False)
        place = "--kubeconfig", str(attached.api_server.kubeconfig), "--namespace", HOME
        attached.attach(kafka.bootstrap, rollout={"approval": "Manual"})
        features = attached.until("Applied")["features"]
        assert {"name": "metadata.version", "level": "4.0-IV3", "available": "4.3-IV0"} in features
        assert "4.3-IV0" in call("status", attached.name, *place).stdout

        wanted = {"metadata.version": "4.3", "share.version": 1}
        spec = attached.spec | {"features": wanted}
        body = {"apiVersion": API, "kind": "BrokerCluster", "metadata": {"name": "x"}, "spec": spec}
        planned = call("plan", "-", "--bootstrap", kafka.bootstrap, input=json.dumps(body)).stdout
        for preview in (planned, attached.edit(features=wanted).stderr):
            assert "metadata.version 4.0-IV3 -> 4.3-IV0; this cannot be undone" in preview
        # By now Kafka has validated them.
        revision = attached.until("AwaitingApproval", saying="to raise metadata.version 4.3-IV0")["revision"]
        assert finalized(kafka) == before

        assert revision in call("approve", attached.name, *place).stdout
        attached.until("Applied")
        assert finalized(kafka) == before | {"metadata.version": 30, "share.version": 1}
        assert "is never lowered" in attached.edit(check=False, features={"metadata.version": "4.2"}).stderr
        assert 'use "4.3" or later' in attached.edit(check=False, features=None, version="4.0").stderr

        with Service(kafka) as service:
            kafka.deny(service.source, "Alter")
            attached.attach(service.address, rollout=None, features={ELIGIBLE: 1, "kraft.version": 1})
            attached.until("Unsupported", saying="lacks an ACL: Alter on the cluster; grant it")

        # Left to itself, Kafka would replace this with the 1 of the controller's file.
        kafka.set_on_broker(FIRST, MIN_ISR, "2")
        attached.attach(kafka.bootstrap)
        attached.until("Applied")
        assert finalized(kafka).items() >= {ELIGIBLE: 1, "kraft.version": 1}.items()
        assert kafka.broker_keys(layer=OF_CLUSTER)[MIN_ISR] == "2"


def test_a_cluster_on_zookeeper_has_no_levels(attached, kafka_3_9_on_zookeeper):
    created = attached.attach(
        kafka_3_9_on_zookeeper.bootstrap, version="3.9", features={"metadata.version": "3.9"}
    )
    assert "raises: metadata.version to 3.9-IV0; this cannot be undone" in created.stderr
    assert "features" not in attached.until("Unsupported", saying="no feature levels, as on ZooKeeper")
