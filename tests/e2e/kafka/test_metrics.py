"""One restricted node under another name, with the JMX exporter, an init container and a sidecar."""

import sys
from contextlib import contextmanager

import yaml

from devtools import REPO
from devtools.sandbox.images import BUSYBOX_IMAGE
from devtools.sandbox.state import NODE_ADDRESS
from devtools.toolchain import maven_libs
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.platforms import restrict
from tests.e2e.scraping import scrape, values

RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def busybox(name, script):
    container = {"name": name, "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script]}
    return container | {"securityContext": RESTRICTED}


def exporter_jar():
    """The jar that the chart's default URL names."""
    url = yaml.safe_load((REPO / "charts/kafka/values.yaml").read_text())["metrics"]["jmx"]["url"]
    *_, artifact, version, file = url.split("/")
    return maven_libs("JMX-exporter", version, [("io.prometheus.jmx", artifact, version)]) / file


@contextmanager
def mirror(sandbox):
    """Yields the jar's URL, since pods cannot reach Maven Central."""
    folder, file = exporter_jar().parent, exporter_jar().name
    serve = (sys.executable, "-um", "http.server", "0", f"--bind={NODE_ADDRESS}", f"--directory={folder}")
    with sandbox.popen(*serve) as server:
        try:
            yield server.stdout.readline().partition("(")[2].partition(")")[0] + file
        finally:
            server.kill()


def test_a_broker_is_scraped_and_its_tools_still_run(sandbox):
    with kafka_namespace(sandbox, "metrics") as kafka:
        restrict(kafka.namespace)
        chosen = {
            **VALUES,
            "fullnameOverride": "events",
            "main": {"replicas": 1},
            "serviceAccount": {"create": True},
            "commonLabels": {"team": "platform"},
            "initContainers": [busybox("prepare", "true")],
            "sidecars": [busybox("beside", "trap exit TERM; sleep 86400 & wait")],
        }
        with mirror(sandbox) as url:
            kafka.release.helm(chosen | {"metrics": {"enabled": True, "jmx": {"url": url}}}, "--wait")

        produce = "/opt/kafka/bin/kafka-console-producer.sh --bootstrap-server events:9092 --topic audit"
        kafka.kubectl("exec", "events-0", "--", "sh", "-c", f"seq 7 | {produce}")

        ((pod, samples),) = scrape(kafka.namespace).items()
        assert pod == "events-0"
        assert values(samples, "kafka_server_brokertopicmetrics_messagesin_total", topic="audit") == [7]
        assert values(samples, "kafka_log_log_logendoffset", topic="audit", partition="0") == [7]
        assert values(samples, "kafka_controller_kafkacontroller_activecontrollercount") == [1]
        assert values(samples, "kafka_server_replicamanager_underminisrpartitioncount") == [0]
        assert values(samples, "kafka_server_raft_current_leader") == [0]
        assert values(samples, "kafka_network_requestmetrics_totaltimems", request="Produce", quantile="0.99")
        assert values(samples, "kafka_server_kafkarequesthandlerpool_requesthandleravgidlepercent")
        assert values(samples, "jvm_memory_used_bytes", area="heap")
        assert values(samples, "jmx_scrape_error") == [0]
