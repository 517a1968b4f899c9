"""Helm 4 waits by the kstatus library that Flux uses, and names each object's verdict when it gives up."""

import json
import re

import yaml

from brokerconfig.kube.client import KubeClient
from brokerconfig.runtime.webhooks import VALIDATED
from devtools.waiting import wait_for
from tests.apiserver.gitops.clients import helm
from tests.apiserver.gitops.states import SPECS, STATES

NAMESPACE = "kstatus"


async def test_kstatus_reads_every_state_of_every_kind(api_server, tmp_path):
    (tmp_path / "Chart.yaml").write_text(
        json.dumps({"apiVersion": "v2", "name": "states", "version": "1.0.0"})
    )
    (tmp_path / "templates").mkdir()
    manifests = (state.manifest(kind) for kind in SPECS for state in STATES)
    (tmp_path / "templates" / "all.yaml").write_text(yaml.safe_dump_all(manifests))
    helm(api_server, NAMESPACE, "install", "states", tmp_path, "--create-namespace")
    async with KubeClient.connect(api_server.kubeconfig) as client:
        for resource in VALIDATED:
            for state in (state for state in STATES if state.observed is not None):
                await client.patch_status(resource, NAMESPACE, state.name.lower(), {"status": state.status()})

    def verdicts():
        upgrade = ("upgrade", "states", tmp_path, "--wait", "--timeout=1s")
        answer = helm(api_server, NAMESPACE, *upgrade, check=False).stderr
        print(answer)
        found = re.findall(r"resource (\w+)/kstatus/(\S+) not ready\. status: (\w+)", answer)
        # On a busy machine it may give up before it has looked.
        return all(verdict != "Unknown" for *_, verdict in found) and set(found)

    expected = {(kind, state.name.lower(), state.kstatus) for kind in SPECS for state in STATES}
    try:
        assert wait_for("Helm's verdicts", verdicts, 20) == {
            state for state in expected if state[2] != "Current"
        }
    finally:
        helm(api_server, NAMESPACE, "uninstall", "states")
