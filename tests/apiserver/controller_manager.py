"""Kubernetes' own controllers, for the tests that need one. The API server of the tests runs none."""

import contextlib
import subprocess

from devtools.toolchain import kubernetes_bin


@contextlib.contextmanager
def running_controller(api_server, name):
    command = [
        kubernetes_bin() / "kube-controller-manager",
        f"--kubeconfig={api_server.kubeconfig}",
        f"--controllers={name}",
        "--leader-elect=false",
        "--secure-port=0",
    ]
    with (api_server.directory / f"{name}.log").open("ab") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield
    finally:
        process.kill()
        process.wait()
