"""The chart on each vendor's image, as a user that the image does not know, and on one without Kafka."""

import pytest

from devtools.sandbox.images import kafka as kafka_image
from devtools.sandbox.images.kafka_layouts import APACHE, BITNAMI, CONFLUENT
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace

ONE_NODE = {"main": {"replicas": 1}}
# What OpenShift gives a pod that names no user.
ARBITRARY_USER = {"runAsUser": 1000680000, "runAsGroup": 0, "fsGroup": 1000680000}


@pytest.mark.parametrize(
    ("layout", "version"),
    [(APACHE, kafka_image.VERSION), (BITNAMI, "4.0.2"), (CONFLUENT, kafka_image.VERSION)],
    ids=["apache", "bitnami", "confluent"],
)
def test_a_vendors_image_serves_as_any_user_in_a_restricted_namespace(sandbox, layout, version):  # noqa: F811
    sandbox.load(kafka_image.image(version, layout))
    with kafka_namespace(sandbox, f"image-{layout.repository.partition('/')[0]}") as kafka:
        kafka.tools.start()
        kafka.kubectl(
            "label", "namespace", kafka.namespace.name, "pod-security.kubernetes.io/enforce=restricted"
        )
        image = {"repository": layout.repository, "tag": version}
        kafka.release.helm({**ONE_NODE, "image": image, "podSecurityContext": ARBITRARY_USER})
        kafka.await_applied(timeout=180)

        kafka.start_traffic(replicas=1)

        kafka.assert_nothing_lost()
        assert kafka.kubectl("exec", "orders-0", "--", "id", "-u").stdout.strip() == "1000680000"
        assert kafka.kubectl("exec", "orders-0", "--", "find", "/tmp/logs", "-type", "f").stdout == ""


def test_the_status_says_what_to_set_for_an_image_without_kafka_or_a_volume_without_access(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "image-faults") as kafka:
        busybox = {"repository": "localhost/busybox", "tag": "sandbox"}
        kafka.release.helm({**ONE_NODE, "image": busybox, "version": kafka_image.VERSION})
        kafka.await_condition("Stalled", "StartFailed", saying="set the variable KAFKA_HOME")

        stranger = {"runAsUser": 2000, "runAsGroup": 2000, "fsGroup": None}
        kafka.release.helm({**ONE_NODE, "podSecurityContext": stranger})
        kafka.await_condition("Stalled", "StartFailed", saying="securityContext.fsGroup")

        kafka.release.helm(ONE_NODE)
        kafka.await_applied(timeout=180)
