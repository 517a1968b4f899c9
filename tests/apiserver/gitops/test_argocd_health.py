import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from brokerconfig.api.status import STALLING, WORKING, Reason
from devtools import REPO
from devtools.clients import clients_bin
from devtools.commands import run
from tests.apiserver.gitops.clients import environment
from tests.apiserver.gitops.states import SPECS, STATES

PATCH = REPO / "argocd" / "health-checks.yaml"
STOCK = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}, "data": {"mine": "kept"}}
APPLIED = STATES[0]


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    """Argo CD's ConfigMap, patched by kustomize."""
    directory = tmp_path_factory.mktemp("argocd")
    shutil.copy(PATCH, directory)
    (directory / "stock.yaml").write_text(json.dumps(STOCK))
    kustomization = {"resources": ["stock.yaml"], "patches": [{"path": PATCH.name}]}
    (directory / "kustomization.yaml").write_text(json.dumps(kustomization))
    run(clients_bin() / "kustomize", "build", directory, f"--output={directory / 'argocd-cm.yaml'}")
    return directory / "argocd-cm.yaml"


def health(settings, kind, state, **spec):
    body = state.manifest(kind) | {"spec": SPECS[kind] | spec, "status": state.status()}
    body["metadata"]["generation"] = 1
    file = settings.with_name(f"{kind}-{state.name}.yaml")
    file.write_text(json.dumps(body))
    command = ("admin", "settings", "resource-overrides", "health", file, f"--argocd-cm-path={settings}")
    lines = run(clients_bin() / "argocd", *command, env=environment(settings.parent)).stdout.splitlines()
    return tuple(line.partition(": ")[2] for line in lines)


def test_kubectl_patches_as_kustomize_does_and_every_kind_gets_the_one_script(api_server, settings):
    api_server.kubectl("create", "namespace", "argocd")
    api_server.kubectl("create", "--namespace=argocd", "--filename=-", input=json.dumps(STOCK))
    patch = ("patch", "configmap", "argocd-cm", "--namespace=argocd", f"--patch-file={PATCH}")
    data = json.loads(api_server.kubectl(*patch, "--output=json").stdout)["data"]

    assert data == yaml.safe_load(settings.read_text())["data"]
    assert data.pop("mine") == "kept"
    assert (len(data), len(set(data.values()))) == (len(SPECS), 1)


def test_each_state_has_its_health(settings):
    # Each call takes a while. So the kinds take turns, and one reason stands for all that stall or work.
    alike = (STALLING | WORKING) - {Reason.ROLLED_BACK, Reason.RESTARTING}
    states = [state for state in STATES if state.name not in alike]
    with ThreadPoolExecutor(2) as pool:
        found = pool.map(lambda kind, state: health(settings, kind, state), list(SPECS) * len(states), states)
        answers = {state.name: answer for state, answer in zip(states, found, strict=True)}

    assert {name: status for name, (status, _) in answers.items()} == {
        state.name: state.argocd for state in states
    }
    assert answers["stalled-in-a-roll"][1] == "StartFailed: the details"


def test_a_suspended_cluster_shows_as_such_although_nothing_is_held_back(settings):
    assert health(settings, "BrokerCluster", APPLIED, suspend=True) == ("Suspended", "spec.suspend is set")
