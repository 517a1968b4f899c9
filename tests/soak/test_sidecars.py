"""Rolls of Kafka with containers beside the broker, under a producer. The tests build on each other."""

import shutil

import pytest

from devtools.sandbox.images.archive import assembled
from devtools.sandbox.images.rootfs import add_base
from devtools.waiting import wait_for
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import kafka_namespace
from tests.e2e.kafka.conftest import VALUES
from tests.e2e.kafka.test_metrics import busybox, exporter_jar, mirror
from tests.e2e.scraping import scrape, values

IDLE = "trap exit TERM; sleep 86400 & wait"
# With no budget, only the operator keeps a failing sidecar from every pod.
PLAIN = {**VALUES, "podDisruptionBudget": {"enabled": False}}
JAR_IMAGE = "localhost/jmx-exporter:sandbox"
FULL = PLAIN | {
    "initContainers": [busybox("proxy", IDLE) | {"restartPolicy": "Always"}],
    "sidecars": [busybox("shipper", f"echo ERROR Exiting Kafka due to fatal exception; {IDLE}")],
    "metrics": {"enabled": True, "jmx": {"image": JAR_IMAGE, "path": "/exporter.jar"}},
}


def with_jar(root):
    add_base(root)
    shutil.copy(exporter_jar(), root / "exporter.jar")


@pytest.fixture(scope="module")
def kafka(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, "sidecars") as kafka:
        kafka.release.helm(PLAIN, "--wait")
        kafka.tools.start()
        kafka.start_traffic()
        yield kafka


def replaced(kafka, before):
    return [pod for pod, (uid, _) in kafka.release.instances().items() if uid != before[pod][0]]


@pytest.mark.parametrize(
    ("broken", "said"),
    [
        ({"sidecars": [busybox("shipper", "exit 3")]}, "sidecar shipper keeps crashing: Error, exit code 3"),
        (
            {"sidecars": [busybox("shipper", IDLE) | {"image": "absent:1", "imagePullPolicy": "Never"}]},
            "sidecar shipper cannot start: ErrImageNeverPull",
        ),
        (
            {"metrics": {"enabled": True, "jmx": {"url": "http://127.0.0.1:1/agent.jar"}}},
            "set metrics.jmx.url to a mirror",
        ),
    ],
)
def test_a_failing_container_stops_the_roll_at_one_pod_and_a_revert_replaces_that_pod(kafka, broken, said):
    before = kafka.release.instances()
    kafka.release.helm(PLAIN | broken)
    kafka.await_condition("Stalled", "StartFailed", saying=said)
    (pod,) = replaced(kafka, before)

    kafka.release.helm(PLAIN)
    kafka.await_applied(timeout=240)

    assert replaced(kafka, before) == [pod]
    kafka.kubectl("wait", f"pod/{pod}", "--for=condition=Ready")
    spec = kafka.namespace.get(f"pod/{pod}")["spec"]
    assert (len(spec["containers"]), spec.get("initContainers")) == (1, None)
    kafka.assert_nothing_lost()


def test_a_jar_must_have_its_checksum_and_then_outlasts_its_mirror(kafka, sandbox):  # noqa: F811
    with mirror(sandbox) as url:
        kafka.release.helm(PLAIN | {"metrics": {"enabled": True, "jmx": {"url": url, "sha256": "0" * 64}}})
        kafka.await_condition("Stalled", "StartFailed", saying="does not have metrics.jmx.sha256")
        kafka.release.helm(PLAIN | {"metrics": {"enabled": True, "jmx": {"url": url}}})
        kafka.await_applied()

    kafka.restart_by_hand("orders-1")
    assert values(scrape(kafka.namespace)["orders-1"], "jmx_scrape_error") == [0]


def test_metrics_and_sidecars_of_both_kinds_come_in_one_roll(kafka, sandbox):  # noqa: F811
    before = kafka.release.instances()
    sandbox.load(assembled("jmx-exporter", with_jar, {}, [exporter_jar()], [JAR_IMAGE]))
    kafka.release.helm(FULL, "--wait")

    assert replaced(kafka, before) == kafka.brokers
    scraped = scrape(kafka.namespace)
    active = [
        values(scraped[pod], "kafka_controller_kafkacontroller_activecontrollercount") for pod in scraped
    ]
    assert sorted(active) == [[0], [0], [1]]
    kafka.assert_nothing_lost()


def test_new_rules_reach_the_agents_with_no_restart(kafka):
    before = kafka.release.instances()
    rule = {"pattern": "kafka.server<type=KafkaServer, name=BrokerState><>Value", "name": "own_state"}
    jmx = FULL["metrics"]["jmx"] | {"config": {"rules": [rule]}}
    kafka.release.helm(FULL | {"metrics": {"enabled": True, "jmx": jmx}}, "--wait")

    def states():
        return [values(samples, "own_state") for samples in scrape(kafka.namespace).values()]

    wait_for("the kubelet to bring the rules", lambda: states() == [[3]] * 3, timeout=240, interval=5)
    assert kafka.release.instances() == before


def test_a_bad_key_is_rolled_back_with_the_error_from_the_brokers_own_log(kafka):
    config = {**VALUES["config"], "replica.selector.class": "no.Such"}
    kafka.release.helm(FULL | {"config": config})

    kafka.await_condition("Stalled", "RolledBack", saying="no.Such", timeout=300)
    kafka.assert_nothing_lost()
