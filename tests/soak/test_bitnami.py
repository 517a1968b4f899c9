"""The commands of docs/bitnami.md, on a stand-in for Bitnami's chart and image, under a producer."""

import json
import re
from contextlib import contextmanager
from functools import partial

import pytest
import yaml

from devtools import REPO
from devtools.driving.release import Release
from devtools.driving.tools import Tools
from devtools.driving.traffic import Traffic
from devtools.sandbox.images import kafka as kafka_image
from devtools.sandbox.images.kafka_layouts import BITNAMI
from devtools.waiting import wait_for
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
        f'{tool}() {{ command {tool} "$1" -n {namespace} "${{@:2}}"; }}\n'
        for tool in ("kubectl", "helm", "brokerconfig")
    )
    script = f"{shell}cd {directory}\n{commands.replace('charts/kafka', str(REPO / 'charts/kafka'))}"
    done = kafka.namespace.sandbox.run("bash", "-ec", script, check=False, timeout=1900)
    assert done.returncode == 0, f"{done.stderr}\n{kafka.describe()}"
    return done.stderr


def install_bitnamis(kafka, values, server_side):
    kafka.namespace.run(
        *("helm", "install", "orders", REPO / "tests/bitnami/chart", "--values=-"),
        f"--server-side={str(server_side).lower()}",
        input=json.dumps({**values, "overrideConfiguration": KEYS}),
        check=True,
    )
    kafka.tools.start(CLIENT)
    # The pods' probes pass before their brokers have joined.
    for pod in kafka.release.instances():
        wait_for(f"{pod} to start", partial(has_started, kafka, pod), timeout=300, interval=2)


def has_started(kafka, pod):
    log = kafka.kubectl("logs", pod, "--container=kafka", check=False).stdout
    assert kafka.release.instances()[pod][1] == 0, log[-3000:]
    return "Kafka Server started" in log


@contextmanager
def printing_status(kafka):
    watch = ("kubectl", f"--namespace={kafka.namespace.name}", "get", "bc", "--watch", "--output=wide")
    with kafka.namespace.sandbox.popen(*watch, stdout=None) as process:
        try:
            yield
        finally:
            process.terminate()


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("case", CASES)
def test_a_release_moves_to_our_chart_with_its_data_and_no_failed_send(sandbox, case, tmp_path):  # noqa: F811
    values, ids, server_side, edits = CASES[case]
    sandbox.load(kafka_image.image("4.0.2", BITNAMI))
    with kafka_namespace(sandbox, f"bitnami-{case}") as kafka:
        namespace = kafka.namespace
        kafka.tools = Tools(Release(namespace, "orders-kafka"))
        kafka.traffic = Traffic(kafka.tools, "payments")
        install_bitnamis(kafka, values, server_side)
        kafka.start_traffic()
        before = kafka.release.instances()
        address = namespace.get("service/orders-kafka")["spec"]["clusterIP"]

        follow(kafka, KEEP_PASSWORDS, tmp_path)
        report = follow(kafka, WRITE_VALUES, tmp_path)
        written = (tmp_path / "orders.yaml").read_text()
        print(report)
        assert "cAnArY" not in report + written
        (tmp_path / "orders.yaml").write_text(yaml.safe_dump(yaml.safe_load(written) | edits))
        with printing_status(kafka), kafka.watching_restarts(forecast=False) as restarted:
            follow(kafka, UPGRADE, tmp_path)

        assert namespace.condition(kafka.reference, "Applied")["status"] == "True"
        assert sorted(restarted) == sorted(before)
        kafka.traffic.await_progress()
        tally = kafka.traffic.tally()
        print(case, tally)
        assert (tally.failed, tally.lost) == (0, 0)
        assert kafka.tools.values_of("log.retention.ms") == dict.fromkeys(ids, "345600000")
        assert namespace.get("service/orders-kafka")["spec"]["clusterIP"] == address
        kafka.kubectl("get", "secret/orders-kafka-user-passwords", "networkpolicy/orders-kafka-controller")
