"""Kafka 4.0 is upgraded to 4.3 and its levels are raised, under a producer. Then there is no way back."""

from dataclasses import replace

import pytest

from devtools.catalogs.kafka import RELEASES
from devtools.sandbox.images import kafka as kafka_image
from devtools.sandbox.images.kafka_layouts import APACHE
from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace

OLD, NEW = RELEASES["4.0"], RELEASES["4.3"]
UNKNOWN_VENDOR = replace(APACHE, repository="example/broker")
LEVELS = {
    "metadata.version": "4.3",
    "eligible.leader.replicas.version": 1,
    "share.version": 1,
    "streams.version": 1,
}


def values(release, **others):
    return {"image": {"tag": release}, **others}


def in_status(kafka, column):
    features = kafka.status()["features"]
    return {feature["name"]: feature[column] for feature in features if column in feature}


def finalized(kafka):
    """As Kafka's own tool tells them."""
    rows = (line.split() for line in kafka.tools.run("kafka-features", "describe").splitlines())
    return {row[1]: row[row.index("FinalizedVersionLevel:") + 1] for row in rows if row}


@pytest.mark.timeout(1800)
def test_4_0_is_upgraded_to_4_3_and_its_levels_are_raised_with_nothing_lost(sandbox):  # noqa: F811
    sandbox.load(kafka_image.image(OLD))
    with kafka_namespace(sandbox, "upgrade") as kafka:
        helm = kafka.release.helm
        helm(values(OLD), "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        assert in_status(kafka, "level")["metadata.version"] == "4.0-IV3"
        assert "metadata.version" not in in_status(kafka, "available")
        before = kafka.release.instances()

        # One edit asks for the image and for all but one of the levels.
        first = {name: level for name, level in LEVELS.items() if name != "streams.version"}
        assert "this cannot be undone" in helm(values(NEW, features=first)).stderr
        wait_for("the roll to begin", lambda: kafka.release.instances() != before, timeout=120, interval=1)
        kafka.kill_operator()
        assert in_status(kafka, "level")["metadata.version"] == "4.0-IV3"
        kafka.await_applied()
        upgraded = kafka.release.instances()
        assert all(upgraded[pod][0] != before[pod][0] and upgraded[pod][1] == 0 for pod in kafka.brokers)
        assert in_status(kafka, "available") == {"streams.version": "1"}
        shown = kafka.namespace.run("brokerconfig", "status", "orders", input=None, check=True).stdout
        assert "streams.version" in shown

        helm(values(NEW, features=LEVELS), "--wait")
        assert (
            finalized(kafka).items() >= {**dict.fromkeys(LEVELS, "1"), "metadata.version": "4.3-IV0"}.items()
        )
        assert "streams.version" not in in_status(kafka, "available")

        refusal = helm(values(OLD), check=False).stderr
        assert f"the image apache/kafka:{OLD} is too old" in refusal
        assert "spec.version: Kafka 4.0 cannot run on metadata.version 4.3-IV0" in refusal
        assert kafka.release.instances() == upgraded
        kafka.assert_nothing_lost()


@pytest.mark.timeout(1800)
def test_a_new_cluster_begins_on_its_levels_and_an_old_image_of_another_name_does_not_start(sandbox):  # noqa: F811
    sandbox.load(kafka_image.image(OLD, UNKNOWN_VENDOR))
    with kafka_namespace(sandbox, "first-levels") as kafka:
        good = values(NEW, main={"replicas": 1}, features={"metadata.version": "4.1", "share.version": 0})
        kafka.release.helm(good, "--wait")
        levels = in_status(kafka, "level")
        assert (levels["metadata.version"], levels["share.version"]) == ("4.1-IV1", "0")

        kafka.release.helm(
            good | {"version": "4.3", "image": {"repository": UNKNOWN_VENDOR.repository, "tag": OLD}}
        )
        why = (
            "the image has Kafka 4.0, which cannot run on metadata.version 4.1-IV1; use an image of Kafka 4.1"
        )
        kafka.await_condition("Stalled", "StartFailed", why)
        kafka.release.helm(good)
        kafka.await_applied()
