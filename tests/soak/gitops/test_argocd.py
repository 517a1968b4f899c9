"""The example repository under Argo CD's own controller, with real brokers."""

import json

import pytest
import yaml

from devtools import REPO
from devtools.commands import run
from devtools.waiting import wait_for
from tests.apiserver.gitops.clients import checkout, edit, environment
from tests.e2e.conftest import sandbox  # noqa: F401
from tests.e2e.kafka.cluster import IDLE_KEY, kafka_namespace
from tests.soak.gitops.argocd import running_argocd

NAMESPACE = "orders-by-argocd"
VALUES, OVERRIDES, CLIENTS = "values.yaml", "resources/overrides.yaml", "resources/clients.yaml"
# Stands for what must not be deployed before the brokers are ready for it.
NEXT_WAVE = {
    "apiVersion": "v1",
    "kind": "ConfigMap",
    "metadata": {"name": "clients", "annotations": {"argocd.argoproj.io/sync-wave": "1"}},
    "data": {"release": "first"},
}


class Application:
    """The example's, with our addresses in place of its own."""

    def __init__(self, argocd, directory):
        self.argocd = argocd
        self.repository = checkout("gitops-argocd", directory)
        self.folder = self.repository / "brokers/orders"
        for file in (self.folder / "resources").iterdir():
            file.write_text(file.read_text().replace("namespace: orders", f"namespace: {NAMESPACE}"))
        (self.folder / CLIENTS).write_text(json.dumps(NEXT_WAVE))
        self._git("init", "--initial-branch=main")
        self._commit()

        manifest = yaml.safe_load((self.repository / "applications/orders.yaml").read_text())
        chart, resources = manifest["spec"]["sources"]
        chart["repoURL"] = argocd.serve_chart(REPO / "charts/kafka")
        resources["repoURL"] = self.repository.as_uri()
        manifest["spec"]["destination"]["namespace"] = NAMESPACE
        argocd.namespace.apply(manifest)

    def push(self, *changes):
        for file, old, new in changes:
            edit(self.folder / file, old, new)
        self._commit()
        self.argocd.refresh("orders")

    def state(self):
        """The phase and the message of the last commit's sync, and the Application's health."""
        status = self.argocd.status("orders")
        operation = status.get("operationState", {})
        if self.revision not in operation.get("syncResult", {}).get("revisions", ()):
            operation = {}
        return operation.get("phase"), operation.get("message", ""), status.get("health", {}).get("status")

    def is_settled(self):
        phase, _, health = self.state()
        return (phase, health, self.argocd.status("orders").get("sync", {}).get("status")) == (
            "Succeeded",
            "Healthy",
            "Synced",
        )

    def _commit(self):
        self._git("add", "--all")
        self._git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message=Edit")
        self.revision = self._git("rev-parse", "HEAD").stdout.strip()

    def _git(self, *words):
        return run("git", *words, cwd=self.repository, env=environment(self.repository.parent))


@pytest.fixture
def kafka(sandbox):  # noqa: F811
    with kafka_namespace(sandbox, NAMESPACE) as kafka:
        yield kafka


@pytest.fixture
def application(sandbox, kafka, tmp_path):  # noqa: F811
    with running_argocd(sandbox, tmp_path) as argocd:
        yield Application(argocd, tmp_path)
        # pytest shows it if the test has failed.
        print(argocd.describe(), kafka.describe())


def release_of_clients(kafka):
    found = kafka.kubectl(
        "get", "configmap/clients", "--ignore-not-found", "--output=jsonpath={.data.release}"
    )
    return found.stdout


def await_next_wave(kafka, application, release):
    """Returns the states in which Argo CD waited. The brokers must be done when that wave begins."""
    states = set()

    def has_begun():
        state = application.state()
        if release_of_clients(kafka) == release:
            return True
        states.add(state)
        return False

    wait_for("the next wave", has_begun, timeout=600, interval=1)
    assert kafka.namespace.condition(kafka.reference, "Applied").get("status") == "True"
    assert [broker["state"] for broker in kafka.status()["brokers"]] == ["Applied"] * 3
    wait_for("a synced and healthy Application", application.is_settled, timeout=120, interval=1)
    return states


@pytest.mark.timeout(1800)
def test_a_sync_waits_for_the_first_boot_fails_on_a_typo_and_waits_through_a_roll(kafka, application):
    await_next_wave(kafka, application, "first")
    kafka.tools.start()
    assert kafka.partitions_of("audit") == 6
    kafka.start_traffic()

    with kafka.watching_restarts(forecast=False) as restarted:
        typo = IDLE_KEY.removesuffix("s")
        application.push((VALUES, "config:", f"config:\n  {typo}: 700000"), (CLIENTS, "first", "second"))
        wait_for("the denial", lambda: f"did you mean {IDLE_KEY}?" in application.state()[1], 120, 1)
        assert release_of_clients(kafka) == "first"

        # Argo CD is still retrying the typo. The plugin's key and its glob come in one commit.
        application.push(
            (VALUES, typo, IDLE_KEY),
            (VALUES, "config:", 'allowUnknownKeys: ["rsm.config.*"]\nconfig:'),
            (OVERRIDES, "  config:", "  config:\n    rsm.config.chunk.size: 4096"),
        )
        states = await_next_wave(kafka, application, "second")

    assert ("Running", "Progressing") in {(phase, health) for phase, _, health in states}
    assert any("waiting for healthy state of brokerconfig.dev/" in message for _, message, _ in states)
    assert sorted(restarted) == kafka.brokers
    assert kafka.running_values(IDLE_KEY) == ["700000"] * 3
    assert "rsm.config.chunk.size=4096\n" in kafka.file_of("orders-0")
    kafka.assert_nothing_lost()
