"""The real `brokerconfig run` on loopback, with the arguments, RBAC and webhooks that the chart renders."""

import http.client
import json
import os
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from devtools import REPO
from devtools.apiserver import ApiServer
from devtools.commands import run
from devtools.ports import free_ports
from devtools.toolchain import kubernetes_bin
from devtools.waiting import wait_for

CHART = REPO / "charts" / "brokerconfig"
BROKERCONFIG = (str(Path(sys.executable).with_name("brokerconfig")),)


@contextmanager
def operator_process(
    api_server: ApiServer, *flags: str, values: Mapping[str, Any] | None = None
) -> Iterator["Replica"]:
    """Yields once the API server calls the webhooks, and removes them at the end.

    They apply to every namespace, unless `values` has `watchNamespaces`.
    """
    with installed(api_server, values) as release, release.start(*flags) as replica:
        replica.wait_until_ready()
        release.wait_until_called()
        yield replica


@contextmanager
def installed(api_server: ApiServer, values: Mapping[str, Any] | None = None) -> Iterator["Release"]:
    release = Release(api_server, values or {})
    try:
        release.install()
        yield release
    finally:
        release.uninstall()


def render(values: Mapping[str, Any], name: str = "brokerconfig", namespace: str = "brokerconfig") -> str:
    command = (
        "template",
        name,
        CHART,
        f"--namespace={namespace}",
        "--values=-",
        f"--kubeconfig={os.devnull}",
    )
    given = {"image": {"repository": "example.invalid/brokerconfig"}, **values}
    return run(kubernetes_bin() / "helm", *command, input=json.dumps(given)).stdout


class Release:
    """One install of the chart, in a namespace of the same name. No pod runs: `start` stands in for one."""

    def __init__(self, api_server: ApiServer, values: Mapping[str, Any]) -> None:
        self.api_server = api_server
        self.name = f"brokerconfig-{secrets.token_hex(3)}"
        self.directory = api_server.directory / self.name
        self.token_file = self.directory / "token"
        (self.webhook_port,) = free_ports(1)
        self._namespaces: list[str] = values.get("watchNamespaces", [])
        rendered = render({"crds": {"install": False}, **values}, self.name, self.name)
        self._objects = [each for each in yaml.safe_load_all(rendered) if each]
        self.webhooks = self._named("ValidatingWebhookConfiguration", self.name)
        for webhook in self.webhooks["webhooks"]:
            path = webhook["clientConfig"]["service"]["path"]
            webhook["clientConfig"] = {"url": f"https://127.0.0.1:{self.webhook_port}{path}"}

    def install(self) -> None:
        self.directory.mkdir()
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            for name in (self.name, *self._namespaces)
        ]
        kinds = ("ServiceAccount", "Role", "AdmissionPolicy")
        access = [each for each in self._objects if any(kind in each["kind"] for kind in kinds)]
        manifests = yaml.safe_dump_all([*namespaces, *access, self.webhooks])
        self.api_server.kubectl("apply", "--server-side", "--validate=false", "--filename=-", input=manifests)
        self.issue_token()

    def uninstall(self) -> None:
        self.api_server.kubectl("delete", "validatingwebhookconfiguration", self.name, "--ignore-not-found")

    def issue_token(self, *flags: str) -> None:
        token = self.api_server.kubectl("create", "token", self.name, f"--namespace={self.name}", *flags)
        self.token_file.write_text(token.stdout.strip())

    @contextmanager
    def start(
        self,
        *flags: str,
        command: Sequence[str] = BROKERCONFIG,
        webhook_port: int | None = None,
        server: str | None = None,
        shard: str | None = None,
    ) -> Iterator["Replica"]:
        """Start a replica, without waiting for it. By default it gets the port that the webhooks name."""
        identity = f"replica-{secrets.token_hex(3)}"
        (probe_port,) = free_ports(1)
        webhook_port = webhook_port or self.webhook_port
        name = f"{self.name}-shard-{shard}" if shard else self.name
        (container,) = self._named("Deployment", name)["spec"]["template"]["spec"]["containers"]
        arguments = [
            *(argument.replace("$(POD_NAME)", identity) for argument in container["args"]),
            f"--kubeconfig={self._kubeconfig(identity, server or self.api_server.url)}",
            "--bind=127.0.0.1",
            f"--webhook-port={webhook_port}",
            f"--probe-port={probe_port}",
            "--drain-seconds=0",
            *flags,
        ]
        log_file = self.directory / f"{identity}.log"
        with log_file.open("wb") as log:
            process = subprocess.Popen(
                [*command, *arguments], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            yield Replica(self, identity, process, log_file, webhook_port, probe_port)
        finally:
            process.kill()
            process.wait()
            # pytest shows this when a test fails.
            print(f"--- the log of {identity}\n{log_file.read_text()[-20_000:]}")

    def wait_until_called(self) -> None:
        """The API server takes a moment to notice a webhook, and then its caBundle."""
        probe = {
            "apiVersion": "brokerconfig.dev/v1alpha1",
            "kind": "QueuePolicy",
            "metadata": {"name": "probe", "namespace": (*self._namespaces, self.name)[0]},
            "spec": {"clusterRef": {"name": "probe"}},
        }
        hook = "queuepolicies.brokerconfig.dev"

        def called() -> bool:
            before = self._calls(hook)
            answer = self.api_server.kubectl(
                "create", "--dry-run=server", "--filename=-", input=json.dumps(probe), check=False
            )
            return "failed calling webhook" not in answer.stderr and self._calls(hook) > before

        wait_for("the API server to call the webhook", called, timeout=30)

    def _calls(self, hook: str) -> float:
        metrics = self.api_server.kubectl("get", "--raw=/metrics").stdout.splitlines()
        counters = (line for line in metrics if line.startswith("apiserver_admission_webhook_request_total"))
        return sum(float(line.split()[-1]) for line in counters if hook in line)

    def _kubeconfig(self, identity: str, server: str) -> Path:
        kubeconfig = yaml.safe_load(self.api_server.kubeconfig.read_text())
        kubeconfig["clusters"][0]["cluster"]["server"] = server
        kubeconfig["users"][0]["user"] = {"tokenFile": str(self.token_file)}
        path = self.directory / f"{identity}.kubeconfig"
        path.write_text(json.dumps(kubeconfig))
        return path

    def _named(self, kind: str, name: str) -> dict[str, Any]:
        (found,) = (obj for obj in self._objects if (obj["kind"], obj["metadata"]["name"]) == (kind, name))
        return found


@dataclass(frozen=True)
class Replica:
    release: Release
    identity: str
    process: subprocess.Popen[bytes]
    log_file: Path
    webhook_port: int
    probe_port: int

    def log(self) -> list[dict[str, Any]]:
        """Its complete lines. Fails on one that is not JSON."""
        return [json.loads(line) for line in self.log_file.read_text().split("\n")[:-1]]

    def probe(self, path: str) -> str:
        """`ok`, or what is wrong."""
        connection = http.client.HTTPConnection("127.0.0.1", self.probe_port, timeout=10)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            text = response.read().decode().strip()
        except OSError as error:
            return str(error)
        finally:
            connection.close()
        assert (response.status == 200) == (text == "ok")
        return text

    def wait_until_ready(self) -> None:
        def ready() -> bool:
            assert self.process.poll() is None, self.log_file.read_text()
            return self.probe("/readyz") == "ok"

        wait_for(f"{self.identity} to be ready", ready, timeout=60)
