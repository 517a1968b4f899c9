"""We trust what kubectl and Kafka's own clients trust, on this Python and on that of the operator's image."""

import json
import os
import sys
from base64 import b64encode

import pytest

from devtools import REPO
from devtools.apiserver import ApiServer
from devtools.cache import cached, fingerprint
from devtools.commands import run
from devtools.toolchain import PYTHON, kubernetes_bin, python_prefix
from tests.certificates import Authority

ISSUERS = {"old.test": Authority(), "intermediate.test": Authority(parent=Authority())}
# The name that the server's certificate must have, the only authority that is trusted, and the outcome.
CASES = [
    ("old.test", ISSUERS["old.test"], "trusted"),
    ("intermediate.test", ISSUERS["intermediate.test"], "trusted"),
    ("old.test", Authority(), "refused"),
    ("misnamed.test", ISSUERS["old.test"], "refused"),
]
CLIENTS = """
import asyncio, json, ssl, sys
from pathlib import Path
from brokerconfig.engines.targets import Tls, tls_context
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import PODS

async def as_to_kubernetes(kubeconfig):
    async with KubeClient.connect(kubeconfig) as client:
        await client.list(PODS, "default")

async def as_to_a_broker(kubeconfig):
    cluster = json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]
    context = tls_context(Tls(kubeconfig.with_suffix(".crt").read_bytes()))
    port = int(cluster["server"].rpartition(":")[2])
    name = cluster["tls-server-name"]
    _, writer = await asyncio.open_connection("127.0.0.1", port, ssl=context, server_hostname=name)
    writer.close()

for connect in (as_to_kubernetes, as_to_a_broker):
    for path in sys.argv[1:]:
        try:
            asyncio.run(connect(Path(path)))
            print("trusted")
        except Exception as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise
            print("refused")
"""


def image_python():
    def install(directory):
        command = ("sync", "--frozen", "--no-dev", "--no-install-project")
        environment = {**os.environ, "UV_PROJECT_ENVIRONMENT": str(directory / "venv")}
        run(REPO / "dev/uv", *command, "--python", python_prefix() / "bin/python3", env=environment, cwd=REPO)

    return (
        cached(f"venv-{fingerprint(*PYTHON, (REPO / 'uv.lock').read_bytes())}", install) / "venv/bin/python"
    )


@pytest.fixture(scope="module")
def kubeconfigs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("certificates")
    flags, paths = [], []
    for name, issuer in ISSUERS.items():
        pair = directory / f"{name}.pem"
        pair.write_text(issuer.issue(name)["tls-combined.pem"])
        also = ",misnamed.test" if name == "old.test" else ""
        flags.append(f"--tls-sni-cert-key={pair},{pair}:{name}{also}")
    with ApiServer(directory, *flags) as server:
        for index, (name, trusted, _) in enumerate(CASES):
            kubeconfig = json.loads(server.kubeconfig.read_text())
            kubeconfig["clusters"][0]["cluster"] |= {
                "tls-server-name": name,
                "certificate-authority-data": b64encode(trusted.certificate.encode()).decode(),
            }
            paths.append(directory / f"{index}.json")
            paths[-1].write_text(json.dumps(kubeconfig))
            paths[-1].with_suffix(".crt").write_text(trusted.certificate)
        yield paths


def test_kubectl_has_these_outcomes(kubeconfigs):
    for path, (_, _, outcome) in zip(kubeconfigs, CASES, strict=True):
        done = run(kubernetes_bin() / "kubectl", "--kubeconfig", path, "get", "--raw=/version", check=False)
        assert ("refused" if "x509" in done.stderr else done.stderr or "trusted") == outcome


@pytest.mark.parametrize("python", [lambda: sys.executable, image_python], ids=["this", "the image's"])
def test_an_old_or_intermediate_authority_is_trusted_and_chain_and_name_are_checked(kubeconfigs, python):
    environment = {**os.environ, "PYTHONPATH": str(REPO / "operator")}
    outcomes = run(python(), "-c", CLIENTS, *kubeconfigs, env=environment).stdout.split()

    assert outcomes == [outcome for _, _, outcome in CASES] * 2
