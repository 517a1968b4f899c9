"""The example repositories, against the real operator process. No broker runs."""

import json
from collections.abc import Iterator

import pytest
import yaml

from devtools.apiserver import ApiServer
from devtools.clients import clients_bin
from devtools.commands import run
from devtools.waiting import wait_for
from tests.apiserver.gitops.clients import EXAMPLES, checkout, edit, environment, helm, rendered
from tests.apiserver.operator_process import operator_process, render

FLUX, ARGOCD, HELM = "orders", "orders-by-argocd", "orders-by-helm"


@pytest.fixture(scope="module")
def server(api_server: ApiServer, tmp_path_factory: pytest.TempPathFactory) -> Iterator[ApiServer]:
    """With the operator, and with Flux's CRDs but none of its controllers."""
    components = "--components=source-controller,kustomize-controller,helm-controller"
    home = environment(tmp_path_factory.mktemp("flux"))
    exported = run(clients_bin() / "flux", "install", "--export", components, env=home).stdout
    wanted = ("flux-system", "kustomizations.", "helmreleases.", "ocirepositories.")
    objects = yaml.load_all(exported, yaml.CSafeLoader)
    items = [obj for obj in objects if obj and obj["metadata"]["name"].startswith(wanted)]
    api_server.kubectl("create", "--filename=-", input="\n".join(map(json.dumps, items)))
    api_server.kubectl("wait", "--for=condition=Established", "--timeout=60s", "crd", "--all")
    for folder in ("clusters/production", "operator"):
        api_server.kubectl("apply", f"--filename={EXAMPLES / 'gitops-flux' / folder}")
    with operator_process(api_server, values={"watchNamespaces": [FLUX, ARGOCD, HELM]}):
        yield api_server
    for namespace in (FLUX, ARGOCD):
        api_server.kubectl("delete", "brokerconfig,statefulsets", "--all", f"--namespace={namespace}")


def flux_diff(server, copy):
    """Flux's own build and server-side dry run. Differences exit with 1, and a denial with more."""
    return run(
        *(clients_bin() / "flux", "diff", "kustomization", "orders", "--progress-bar=false"),
        *("--path=brokers/orders", "--kustomization-file=clusters/production/orders.yaml"),
        f"--kubeconfig={server.kubeconfig}",
        cwd=copy,
        env=environment(copy.parent),
        check=False,
    )


def apply(server, namespace, manifests, manager):
    flags = ("--server-side", f"--field-manager={manager}", f"--namespace={namespace}")
    server.kubectl("apply", *flags, "--filename=-", input=manifests)
    wait_until_observed(server, namespace)


def items(server, namespace, kinds):
    flags = (f"--namespace={namespace}", "--show-managed-fields", "--output=json")
    return json.loads(server.kubectl("get", kinds, *flags).stdout)["items"]


def wait_until_observed(server, namespace):
    def observed():
        found = items(server, namespace, "brokerconfig")
        return found and all(
            body["status"]["observedGeneration"] == body["metadata"]["generation"] for body in found
        )

    wait_for("every status", observed, timeout=60)


def flux_applies(server, copy):
    command = ("build", "kustomization", "orders", "--path=brokers/orders", "--dry-run")
    file = "--kustomization-file=clusters/production/orders.yaml"
    built = run(clients_bin() / "flux", *command, file, cwd=copy, env=environment(copy.parent)).stdout
    apply(server, FLUX, built, "kustomize-controller")


def test_flux_passes_a_first_apply_in_one_go_and_then_sees_no_drift(server, tmp_path):
    copy = checkout("gitops-flux", tmp_path)
    server.kubectl("delete", "brokerconfig", "--all", f"--namespace={FLUX}")

    first = flux_diff(server, copy)

    assert first.returncode == 1, first.stderr
    for name in (
        "BrokerCluster/orders/orders",
        "BrokerOverride/orders/orders-0-cleaners",
        "QueuePolicy/orders/audit",
    ):
        assert f"{name} created" in first.stdout
    flux_applies(server, copy)
    again = flux_diff(server, copy)
    assert (again.returncode, again.stdout) == (0, "")


CLEANERS = "log.cleaner.threads: 2"
PLUGINS_KEY = ("overrides.yaml", CLEANERS, "rsm.config.chunk.size: 4096")
ITS_GLOB = ("cluster.yaml", "  config:", '  allowUnknownKeys: ["rsm.config.*"]\n  config:')
TOGETHER = {
    "a glob and a key that it allows": [ITS_GLOB, PLUGINS_KEY],
    "a pool and its override": [
        (
            "cluster.yaml",
            "  config:",
            "    - {name: more, statefulSet: more, roles: [broker], firstId: 10}\n  config:",
        ),
        ("overrides.yaml", "{brokers: [orders-0]}", "{pools: [more]}"),
    ],
    "a bound and a value within it": [
        ("cluster.yaml", "num.io.threads: 8", "replica.lag.time.max.ms: 90000"),
        ("overrides.yaml", CLEANERS, "replica.fetch.wait.max.ms: 31000"),
        ("cluster.yaml", "  config:", "  config:\n    replica.socket.timeout.ms: 60000"),
    ],
    "more brokers and more replicas": [
        ("workload.yaml", "replicas: 3", "replicas: 5"),
        ("queues.yaml", "replicas: 3", "replicas: 5"),
    ],
}


@pytest.mark.parametrize("changes", TOGETHER.values(), ids=TOGETHER)
def test_flux_passes_changes_that_are_valid_only_together(server, tmp_path, changes):
    copy = checkout("gitops-flux", tmp_path)
    flux_applies(server, copy)
    for file, old, new in changes:
        edit(copy / "brokers/orders" / file, old, new)

    diff = flux_diff(server, copy)

    assert diff.returncode == 1, diff.stdout + diff.stderr
    assert diff.stdout.count("drifted") == 2


def test_a_plugins_key_reaches_no_file_without_its_glob_and_does_with_it(server, tmp_path):
    def stall():
        (override,) = items(server, FLUX, "brokeroverrides")
        held = {
            condition["type"]: condition
            for condition in override["status"]["conditions"]
            if condition["status"] == "True"
        }
        return held.get("Stalled")

    def file():
        found = [item for item in items(server, FLUX, "configmaps") if "orders-0.properties" in item["data"]]
        return found[0]["data"]["orders-0.properties"] if found else ""

    copy = checkout("gitops-flux", tmp_path)
    flux_applies(server, copy)
    wait_for("the override in the file", lambda: "log.cleaner.threads=2" in file())

    edit(copy / "brokers/orders" / PLUGINS_KEY[0], *PLUGINS_KEY[1:])
    validated = run(
        "brokerconfig", "validate", "-", input=rendered(copy), env=environment(tmp_path), check=False
    )
    flux_applies(server, copy)

    assert validated.returncode == 1
    assert "rsm.config.chunk.size: is not a key" in validated.stdout + validated.stderr
    assert "rsm.config.chunk.size: is not a key" in stall()["message"]
    assert "rsm.config" not in file()
    assert "log.cleaner.threads=2" in file()

    edit(copy / "brokers/orders" / ITS_GLOB[0], *ITS_GLOB[1:])
    flux_applies(server, copy)

    wait_for("the key in the file", lambda: "rsm.config.chunk.size=4096" in file() and not stall())


@pytest.mark.parametrize(
    ("file", "key"), [("cluster.yaml", "num.io.threads"), ("overrides.yaml", "log.cleaner.threads")]
)
def test_flux_is_still_stopped_by_a_typo(server, tmp_path, file, key):
    copy = checkout("gitops-flux", tmp_path)
    flux_applies(server, copy)
    edit(copy / "brokers/orders" / file, key, key.removesuffix("s"))

    diff = flux_diff(server, copy)

    assert diff.returncode > 1
    assert f"did you mean {key}?" in diff.stderr


def test_under_argocd_no_spec_is_written_and_nothing_inherits_its_tracking(server, tmp_path):
    objects = [body for body in yaml.safe_load_all(rendered(checkout("gitops-argocd", tmp_path))) if body]
    for obj in objects:
        metadata = obj["metadata"]
        metadata["namespace"] = ARGOCD
        metadata.setdefault("labels", {})["app.kubernetes.io/instance"] = "tracked"
        metadata.setdefault("annotations", {})["argocd.argoproj.io/tracking-id"] = (
            f"tracked:{metadata['name']}"
        )
        if obj["kind"] == "BrokerCluster":
            obj["spec"]["config"]["ssl.key.password"] = {"secretKeyRef": {"name": "tls", "key": "password"}}
    labels = {"brokerconfig.dev/readable": "true", "app.kubernetes.io/instance": "tracked"}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls", "labels": labels}}
    secret["stringData"] = {"password": "of the key"}

    apply(server, ARGOCD, yaml.safe_dump_all([secret, *objects]), "argocd-controller")

    def ours():
        found = items(server, ARGOCD, "configmaps,secrets,events")
        names = {body["metadata"]["name"] for body in found}
        return {"orders-main-config", "orders-main-secrets", "orders-state"} <= names and found

    for body in wait_for("the operator's objects", ours, timeout=60):
        if body["metadata"]["name"] != "tls":
            assert "tracked" not in json.dumps(body["metadata"])
            assert "ownerReferences" not in body["metadata"]
    sent = {(obj["kind"], obj["metadata"]["name"]): obj["spec"] for obj in objects}
    for item in items(server, ARGOCD, "brokerconfig"):
        assert (item["spec"], item["metadata"]["generation"]) == (
            sent[item["kind"], item["metadata"]["name"]],
            1,
        )
        writers = {
            entry["manager"] for entry in item["metadata"]["managedFields"] if "subresource" not in entry
        }
        assert writers == {"argocd-controller"}


def test_helm_installs_upgrades_rolls_back_and_uninstalls_a_cluster_with_its_queues(server, tmp_path):
    copy = checkout("gitops-helm", tmp_path)
    rendered(copy)
    chart = copy / "brokers/orders"

    def threads():
        (cluster,) = items(server, HELM, "brokerclusters")
        return cluster["spec"]["config"]["num.io.threads"]

    helm(server, HELM, "upgrade", "--install", "orders", chart)
    wait_until_observed(server, HELM)
    upgraded = helm(server, HELM, "upgrade", "orders", chart, r"--set=kafka.config.num\.io\.threads=16")
    assert "live: num.io.threads 8 -> 16" in upgraded.stderr
    assert threads() == 16
    helm(server, HELM, "rollback", "orders")
    assert threads() == 8
    helm(server, HELM, "uninstall", "orders")
    assert items(server, HELM, "brokerconfig") == []


def test_the_operators_values_in_the_examples_suit_its_chart(tmp_path):
    source, release = yaml.safe_load_all(
        (checkout("gitops-flux", tmp_path) / "operator/release.yaml").read_text()
    )
    application = yaml.safe_load(
        (checkout("gitops-argocd", tmp_path) / "applications/operator.yaml").read_text()
    )

    assert release["spec"]["values"] == application["spec"]["source"]["helm"]["valuesObject"]
    assert source["spec"]["ref"]["tag"] == application["spec"]["source"]["targetRevision"]
    assert f"registry.example.com/brokerconfig:{source['spec']['ref']['tag']}" in render(
        release["spec"]["values"]
    )
