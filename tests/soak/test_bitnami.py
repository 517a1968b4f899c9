"""The commands of docs/bitnami.md, on a stand-in for Bitnami's chart and image, under a producer."""

import json
import re

import pytest
import yaml

from devtools import REPO
from devtools.driving.release import Release
from devtools.driving.tools import Tools
from devtools.driving.traffic import Traffic
from devtools.sandbox.images import kafka as kafka_image
from devtools.sandbox.images.kafka_layouts import BITNAMI
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace

KEEP_PASSWORDS, WRITE_VALUES, UPGRADE = re.findall(
    r"```sh\n(.*?)```", (REPO / "docs/bitnami.md").read_text(), re.DOTALL
)
# SCRAM users are stored on the volumes, so a login also shows that the metadata came along.
CLIENT = (
    "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=SCRAM-SHA-256\nsasl.jaas.config="
    "org.apache.kafka.common.security.scram.ScramLoginModule required "
    'username="user1" password="cAnArYclient";\n'
)
KEYS = {"log.retention.hours": 96, "min.insync.replicas": 2}
APACHES_IMAGE = {
    "image": {"repository": "apache/kafka", "tag": kafka_image.VERSION},
}
# Its values, its brokers' ids, whether Helm 4 installed it, and what is edited before the upgrade.
CASES = {
    "combined": ({}, [0, 1, 2], False, APACHES_IMAGE),
    "separate": (
        {"controller": {"controllerOnly": True}, "broker": {"replicaCount": 3}},
        [100, 101, 102],
        True,
        {},
    ),
    "mixed": ({"broker": {"replicaCount": 1}}, [0, 1, 2, 100], False, {}),
}


def follow(kafka, commands, directory):
    """With the test's namespace as the current one."""
    namespace = kafka.namespace.name
    shell = "".join(
        f'{one}() {{ command {one} "$1" -n {namespace} "${{@:2}}"; }}\n'
        for one in ("kubectl", "helm", "brokerconfig")
    )
    script = f"{shell}cd {directory}\n{commands.replace('charts/kafka', str(REPO / 'charts/kafka'))}"
    done = kafka.namespace.sandbox.run("bash", "-ec", script, check=False, timeout=900)
    assert done.returncode == 0, f"{done.stderr}\n{kafka.describe()}"
    return done.stderr


@pytest.mark.parametrize("case", CASES)
def test_a_release_moves_to_our_chart_with_its_data_and_no_failed_send(sandbox, case, tmp_path):  # noqa: F811
    values, ids, server_side, edits = CASES[case]
    sandbox.load(kafka_image.image("4.0.2", BITNAMI))
    with kafka_namespace(sandbox, f"bitnami-{case}") as kafka:
        namespace = kafka.namespace
        kafka.tools = Tools(Release(namespace, "orders-kafka"))
        kafka.traffic = Traffic(kafka.tools, "payments")
        install = ("install", "orders", REPO / "tests/bitnami/chart", "--values=-", "--wait", "--timeout=6m")
        installed = namespace.run(
            *("helm", *install, f"--server-side={str(server_side).lower()}"),
            input=json.dumps({**values, "overrideConfiguration": KEYS}),
            check=False,
        )
        assert installed.returncode == 0, kafka.kubectl(
            "logs", "orders-kafka-controller-0", "--tail=40"
        ).stdout
        kafka.tools.start(CLIENT)
        kafka.start_traffic()
        before, address = (
            kafka.release.instances(),
            namespace.get("service/orders-kafka")["spec"]["clusterIP"],
        )

        follow(kafka, KEEP_PASSWORDS, tmp_path)
        report = follow(kafka, WRITE_VALUES, tmp_path)
        written = (tmp_path / "orders.yaml").read_text()
        print(report, written)
        assert "cAnArY" not in report + written
        (tmp_path / "orders.yaml").write_text(yaml.safe_dump(yaml.safe_load(written) | edits))
        with kafka.watching_restarts() as restarted:
            follow(kafka, UPGRADE.replace("--wait --timeout 30m", ""), tmp_path)
            kafka.await_applied(timeout=120 * len(before))

        assert sorted(restarted) == sorted(before)
        kafka.traffic.await_progress()
        tally = kafka.traffic.tally()
        print(case, tally)
        assert (tally.failed, tally.lost) == (0, 0)
        assert kafka.tools.values_of("log.retention.ms") == dict.fromkeys(ids, "345600000")
        assert namespace.get("service/orders-kafka")["spec"]["clusterIP"] == address
        kafka.kubectl("get", "secret/orders-kafka-user-passwords", "networkpolicy/orders-kafka-controller")
