"""Argo CD's application controller and repo server, as processes on the sandbox's network."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from devtools import REPO
from devtools.clients import clients_bin, redis_server
from devtools.driving.namespace import Namespace
from devtools.ports import free_ports
from devtools.waiting import wait_for

NAMESPACE = "argocd"
_KINDS = {"Application": "applications", "AppProject": "appprojects"}


def _definition(kind, plural):
    """No package has Argo CD's CRDs. Like them, these have no status subresource."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.argoproj.io"},
        "spec": {
            "group": "argoproj.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": schema}],
        },
    }


def _install(namespace):
    for kind, plural in _KINDS.items():
        namespace.apply(_definition(kind, plural))
        namespace.kubectl("wait", f"crd/{plural}.argoproj.io", "--for=condition=Established")
    labels = {"app.kubernetes.io/part-of": "argocd"}
    namespace.apply(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm", "labels": labels}}
    )
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "argocd-secret", "labels": labels}}
    namespace.apply({**secret, "stringData": {"server.secretkey": "unused"}})
    project = {
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    }
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "metadata": {"name": "default"}}
    namespace.apply({**head, "spec": project})
    namespace.kubectl("patch", "configmap", "argocd-cm", f"--patch-file={REPO / 'argocd/health-checks.yaml'}")


class ArgoCD:
    def __init__(self, sandbox, directory, processes):
        self.namespace = Namespace(sandbox, NAMESPACE)
        self._sandbox = sandbox
        self._directory = directory
        self._processes = processes

    def start(self):
        redis, repo_server, *metrics = free_ports(4)
        self._serve("redis", redis, redis_server(), "--bind", "127.0.0.1", "--port", redis, "--save", "")
        argocd = (clients_bin() / "argocd", f"--redis=127.0.0.1:{redis}", "--logformat=text")
        self._serve(
            "argocd-repo-server",
            repo_server,
            *argocd,
            *("--address=127.0.0.1", f"--port={repo_server}"),
            *("--metrics-address=127.0.0.1", f"--metrics-port={metrics[0]}"),
        )
        self._serve(
            "argocd-application-controller",
            metrics[1],
            *argocd,
            *(f"--namespace={NAMESPACE}", f"--repo-server=127.0.0.1:{repo_server}"),
            f"--metrics-port={metrics[1]}",
        )

    def serve_chart(self, chart):
        """Returns the address of a Helm repository that has it."""
        (port,) = free_ports(1)
        folder = self._directory / "charts"
        self._sandbox.run("helm", "package", chart, f"--destination={folder}")
        self._sandbox.run("helm", "repo", "index", folder)
        server = (sys.executable, "-m", "http.server", "--bind=127.0.0.1", f"--directory={folder}", port)
        self._serve("charts", port, *server)
        return f"http://127.0.0.1:{port}"

    def status(self, application):
        return self.namespace.get(f"applications.argoproj.io/{application}").get("status", {})

    def refresh(self, application):
        """As a Git host's webhook does."""
        reference = f"applications.argoproj.io/{application}"
        self.namespace.kubectl("annotate", "--overwrite", reference, "argocd.argoproj.io/refresh=normal")

    def describe(self):
        logs = [f"{log.name}:\n{log.read_text()[-2500:]}" for log in sorted(self._directory.glob("*.log"))]
        statuses = [item.get("status") for item in self.namespace.get("applications.argoproj.io")["items"]]
        return "\n".join([*logs, json.dumps(statuses)])

    def _serve(self, name, port, *command):
        settings = {
            # The one binary is each of Argo CD's programs.
            "ARGOCD_BINARY_NAME": name,
            # The cluster `in-cluster` is then that of KUBECONFIG.
            "ARGOCD_FAKE_IN_CLUSTER": "true",
            "ARGOCD_GPG_ENABLED": "false",
            "HOME": self._directory,
            "TMPDIR": self._directory,
        }
        path = self._directory / f"{name}.log"
        with path.open("w") as log:
            words = ("env", *(f"{key}={value}" for key, value in settings.items()), *command)
            process = self._sandbox.popen(*words, stdout=log, stderr=subprocess.STDOUT)
        self._processes.callback(process.wait)
        self._processes.callback(process.kill)

        def listens():
            assert process.poll() is None, path.read_text()
            return self._sandbox.run("ss", "--no-header", "--listening", "--tcp", f"sport = :{port}").stdout

        wait_for(f"{name} to listen", listens, timeout=120, interval=0.5)


@contextmanager
def running_argocd(sandbox, directory):
    with ExitStack() as stack:
        argocd = ArgoCD(sandbox, directory, stack)
        argocd.namespace.delete()
        argocd.namespace.create()
        definitions = (f"{plural}.argoproj.io" for plural in _KINDS.values())
        stack.callback(argocd.namespace.kubectl, "delete", "crd", *definitions, "--ignore-not-found")
        stack.callback(argocd.namespace.delete)
        _install(argocd.namespace)
        argocd.start()
        yield argocd
