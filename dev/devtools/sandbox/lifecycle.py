"""The sandbox as its users see it: up, run and down."""

import json
import os
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from devtools import REPO, commands
from devtools.cache import cache_dir, locked, say
from devtools.sandbox import host, node, process, release, snapshots
from devtools.sandbox.images import Image, busybox, fluxmq, kafka, rocketmq
from devtools.sandbox.images import operator as operator_image
from devtools.sandbox.state import NODE_NAME, State
from devtools.sandbox.storage import STORAGE_CLASS
from devtools.toolchain import kubernetes_bin
from devtools.waiting import wait_for


class Sandbox:
    def __init__(self, directory: Path | None = None) -> None:
        self.state = State(directory.resolve()) if directory else State.from_environment()
        self.kubeconfig = self.state.control_plane.kubeconfig

    @property
    def running(self) -> bool:
        return process.find(self.state.init_record) is not None

    def up(self, *, operator: bool = True, tree: Path = REPO) -> None:
        """Start the sandbox unless it runs, and install the operator of `tree`. Workloads stay."""
        host.require_root()
        with self._lock():
            if not self.running:
                self._start()
            self.load(busybox.image())
            self.load(kafka.image())
            self._await_cluster()
            for manifest in (STORAGE_CLASS, snapshots.CRD):
                self.run("kubectl", "apply", "--filename=-", input=json.dumps(manifest))
            if operator:
                image = operator_image.image(tree)
                self.load(image)
                release.install(self.run, image.names[0], tree)

    def load_other_brokers(self) -> None:
        """`up` loads Kafka alone, since the Rust broker takes minutes to build."""
        for image in filter(None, (rocketmq.java_image(), rocketmq.rust_image(), fluxmq.image())):
            self.load(image)

    def down(self) -> None:
        """End every process of the sandbox and remove its state. The download cache stays."""
        host.require_root()
        with self._lock():
            node.stop(self.state)

    def run(
        self, *command: str | Path, input: str | None = None, check: bool = True, timeout: float | None = 600
    ) -> subprocess.CompletedProcess[str]:
        """Run a command on the sandbox's network and capture its output."""
        done = commands.run(
            *self.command(*command), input=input, check=False, timeout=timeout, env=self.environment()
        )
        done.args = [str(word) for word in command]
        if check and done.returncode:
            raise commands.CommandFailed(done.returncode, done.args, done.stdout, done.stderr)
        return done

    def popen(self, *command: str | Path, **options: Any) -> subprocess.Popen[str]:
        """Start a command on the sandbox's network, with stdout piped unless `options` say otherwise."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, **options}
        return subprocess.Popen(self.command(*command), env=self.environment(), text=True, **options)

    def command(self, *command: str | Path) -> list[str]:
        host.require_root()
        return [*node.on_network(self.state), *map(str, command)]

    def environment(self) -> dict[str, str]:
        """The caller's, less whatever would send a client to a proxy or to another cluster."""
        kept = {
            name: value
            for name, value in os.environ.items()
            if not name.upper().endswith("_PROXY")
            and not name.startswith(("HELM_KUBE", "HELM_NAMESPACE", "KUBERNETES_"))
        }
        path = [str(self.state.bin), str(Path(sys.executable).parent), os.environ["PATH"]]
        return kept | {
            "PATH": os.pathsep.join(path),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.state.directory / "kubectl-cache"),
            "BROKERCONFIG_SANDBOX": str(self.state.directory),
        }

    def _lock(self) -> AbstractContextManager[None]:
        return locked(cache_dir() / "locks" / self.state.name)

    def _start(self) -> None:
        self.state.require_ours()
        host.require_overlay_support(self.state.directory, "BROKERCONFIG_SANDBOX")
        say(
            f"Starting a sandbox in {self.state.directory}. Where they are missing, this installs:\n"
            f"    into {cache_dir()}: Kubernetes, etcd, Helm, CoreDNS, a JDK, Maven and Python\n"
            "      from conda-forge, Kafka from Maven Central, the operator's dependencies from PyPI\n"
            f"    system packages: {' '.join(host.missing_packages()) or 'none is missing'}"
        )
        host.install_packages()
        kubernetes_bin()
        # A reboot or a crash leaves the files of the last sandbox.
        node.stop(self.state)
        node.start(self.state)

    def load(self, image: Image) -> None:
        """Give the node this image, unless it has it."""
        wait_for(f"containerd (logs in {self.state.logs})", lambda: node.images(self.state) is not None)
        if not set(image.names) <= (node.images(self.state) or set()):
            with image.archive() as archive:
                say(f"Loading {image.names[0]}")
                node.load_image(self.state, archive)

    def _await_cluster(self) -> None:
        def ready() -> bool:
            # Pods can start once the node has shed its taints and a namespace has its account.
            taints = ("kubectl", "get", "node", NODE_NAME, "--output=jsonpath={.spec.taints[*].key}")
            found = self.run(*taints, check=False)
            return (
                found.returncode == 0
                and "not-ready" not in found.stdout
                and self.run("kubectl", "get", "serviceaccount", "default", check=False).returncode == 0
            )

        wait_for(f"the node to be ready (logs in {self.state.logs})", ready, timeout=300, interval=0.5)
