"""Starting, stopping and entering the node, from outside it."""

import os
import subprocess
import sys
from pathlib import Path

from devtools import REPO
from devtools.cache import cache_dir
from devtools.commands import run
from devtools.sandbox import cgroups, components, host, process
from devtools.sandbox.errors import SandboxError
from devtools.sandbox.state import State
from devtools.toolchain import kubernetes_bin
from devtools.waiting import wait_for

_UNSHARE = ("unshare", "--net", "--pid", "--mount", "--uts", "--ipc", "--fork", "--kill-child")


def start(state: State) -> None:
    """Return once process 1 runs. The cluster is not ready yet."""
    plugins = host.cni_plugins()
    assert plugins, "the system packages are installed first"
    if refusal := run(*_UNSHARE, "true", check=False).stderr.strip():
        raise SandboxError(f"{refusal}. In a container, the sandbox needs it to be privileged.")
    host.load_kernel_modules()
    state.create()
    state.control_plane.write_credentials()
    for name, content in components.config_files(state, plugins).items():
        (state.config / name).write_text(content)
    for name in ("kubectl", "helm"):
        (state.bin / name).symlink_to(kubernetes_bin() / name)

    init = [sys.executable, "-m", "devtools.sandbox.init", str(state.directory)]
    # Little of our environment: a proxy setting, say, would capture the programs' calls to each other.
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(REPO / "dev"),
        "BROKERCONFIG_CACHE": str(cache_dir()),
    }
    with (state.logs / "init.log").open("w") as log:
        subprocess.run(
            ["setsid", "--fork", *_UNSHARE, *init],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=environment,
            cwd="/",
            check=True,
        )
    try:
        wait_for("process 1", lambda: process.find(state.init_record), timeout=60)
    except TimeoutError:
        raise stopped(state) from None


def stop(state: State) -> None:
    state.require_ours()
    process.kill(state.init_record)
    cgroups.remove(state)
    state.remove()


def stopped(state: State) -> SandboxError:
    log = state.logs / "init.log"
    if log.exists() and (last_words := log.read_text()[-2000:]):
        return SandboxError(f"the sandbox has stopped. {log} ends:\n{last_words}")
    return SandboxError(f"no sandbox runs in {state.directory}. Start one with `dev/sandbox up`.")


def on_network(state: State) -> list[str]:
    """A prefix for a command that has the node's network and DNS, and the machine's files.

    Each program replaces the one before it, so signals and the exit status are the command's own.
    """
    with_resolver = ["sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"']
    return [*_enter(state, "--net"), "unshare", "--mount", *with_resolver, str(state.config / "resolv.conf")]


def images(state: State) -> set[str] | None:
    """The names of the node's images, or None while containerd does not answer."""
    listed = run(*_ctr(state), "images", "list", "--quiet", check=False)
    return None if listed.returncode else set(listed.stdout.split())


def load_image(state: State, archive: Path) -> None:
    # Through stdin, since the node does not see all of the machine's directories.
    with archive.open("rb") as stream:
        done = subprocess.run([*_ctr(state), "images", "import", "-"], stdin=stream, capture_output=True)
    if done.returncode:
        raise SandboxError(f"containerd refused {archive}: {done.stderr.decode()}")


def _ctr(state: State) -> list[str]:
    # A socket that only the sandbox has: until its /run is mounted, the usual one is the machine's.
    address = f"--address={components.CONTAINERD_SOCKET}"
    return [*_enter(state, "--net", "--mount", "--pid"), "ctr", address, "--namespace=k8s.io"]


def _enter(state: State, *namespaces: str) -> list[str]:
    if (pid := process.find(state.init_record)) is None:
        raise stopped(state)
    return ["nsenter", f"--target={pid}", *namespaces]
