"""A real etcd and kube-apiserver on loopback, for tests. It needs no root and runs no pods."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from devtools import REPO
from devtools.commands import run
from devtools.control_plane import ControlPlane
from devtools.ports import free_ports
from devtools.toolchain import kubernetes_bin
from devtools.waiting import wait_for


class ApiServer:
    """Serves while its `with` block runs. Data and logs go to `directory`.

    No controller runs: nothing makes pods, collects garbage or finishes deleting a namespace.
    """

    def __init__(self, directory: Path, *flags: str) -> None:
        self._flags = flags
        self.directory = Path(directory).resolve()
        self._plane = ControlPlane(self.directory, "127.0.0.1", *free_ports(3))
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.kubeconfig = self._plane.kubeconfig
        self.url = self._plane.url

    def __enter__(self) -> Self:
        self._plane.write_credentials()
        try:
            self._spawn("etcd", self._plane.etcd_command())
            self._serve()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for name in reversed(list(self._processes)):
            self._kill(name)

    def kubectl(
        self, *args: str | Path, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run kubectl as the administrator."""
        flags = (f"--kubeconfig={self.kubeconfig}", f"--cache-dir={self.directory / 'kubectl-cache'}")
        return run(kubernetes_bin() / "kubectl", *flags, *args, input=input, check=check)

    def restart(self) -> None:
        """Kill kube-apiserver, which breaks every watch, and bring it back with its port and data."""
        self._kill("kube-apiserver")
        self._serve()

    def _serve(self) -> None:
        command = self._plane.apiserver_command(
            # It would refuse to publish a loopback address as the `kubernetes` Service.
            "--endpoint-reconciler-type=none",
            # With no controller to make the `default` account, this plugin refuses every pod.
            "--disable-admission-plugins=ServiceAccount",
            *self._flags,
        )
        self._spawn("kube-apiserver", command)
        wait_for(f"kube-apiserver (logs in {self.directory})", self._ready)

    def _ready(self) -> bool:
        for name, process in self._processes.items():
            if process.poll() is not None:
                log = (self.directory / f"{name}.log").read_text()
                raise RuntimeError(f"{name} exited with {process.returncode}:\n{log[-2000:]}")
        return self._plane.answers("/readyz") and self._plane.answers("/api/v1/namespaces/default")

    def _spawn(self, name: str, command: list[str]) -> None:
        with (self.directory / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _kill(self, name: str) -> None:
        process = self._processes.pop(name)
        process.kill()
        process.wait()


@contextlib.contextmanager
def with_our_crds(directory: Path) -> Iterator[ApiServer]:
    with ApiServer(directory) as server:
        server.kubectl("apply", "--server-side", "--filename", REPO / "crds")
        server.kubectl("wait", "--for=condition=Established", "--timeout=60s", "crd", "--all")
        yield server
