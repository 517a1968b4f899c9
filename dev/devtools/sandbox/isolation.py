"""Turning fresh namespaces into a machine that a kubelet can have to itself."""

import socket
import sys
from ipaddress import ip_network
from pathlib import Path

from devtools import REPO
from devtools.cache import cache_dir
from devtools.commands import run
from devtools.control_plane import SERVICE_NETWORK
from devtools.sandbox import cgroups
from devtools.sandbox.state import BRIDGE, NODE_ADDRESS, NODE_NAME, POD_NETWORK, State

# No namespace covers these, and the kubelet overwrites any that differs. It is shown copies.
_KUBELET_SYSCTLS = {
    "kernel.keys.root_maxbytes": 25_000_000,
    "kernel.keys.root_maxkeys": 1_000_000,
    "kernel.panic": 10,
    "kernel.panic_on_oops": 1,
    "vm.overcommit_memory": 1,
    "vm.panic_on_oom": 0,
}


def isolate(state: State) -> None:
    socket.sethostname(NODE_NAME)
    run("mount", "-t", "proc", "proc", "/proc")
    cgroups.enter(state)
    _cover_system_directories(state)
    _shield_sysctls()
    _make_network()
    # Shared only among our own namespaces: the tie to the machine's was cut when this one was made.
    run("mount", "--make-rshared", "/")


def _cover_system_directories(state: State) -> None:
    """The kubelet, containerd and CNI have paths in these built in, whatever they are told."""
    needed = sorted({state.directory, cache_dir(), REPO, Path(sys.prefix), Path(sys.base_prefix)})
    for system in (Path("/var/log"), Path("/var/lib")):
        ours = state.directory / system.relative_to("/")
        ours.mkdir(parents=True)
        # Some build servers keep their checkouts there.
        for path in (path for path in needed if path.is_relative_to(system)):
            (ours / path.relative_to(system)).mkdir(parents=True, exist_ok=True)
            run("mount", "--bind", path, ours / path.relative_to(system))
        run("mount", "--rbind", ours, system)
    run("mount", "-t", "tmpfs", "-o", "mode=755", "run", "/run")


def _shield_sysctls() -> None:
    for name, value in _KUBELET_SYSCTLS.items():
        if _sysctl(name).exists():
            copy = Path("/run") / name
            copy.write_text(f"{value}\n")
            run("mount", "--bind", copy, _sysctl(name))


def _make_network() -> None:
    for step in (
        "link set lo up",
        # Without an address of its own, a bridge takes a pod's and changes it when that pod goes.
        f"link add {BRIDGE} address 02:00:00:00:00:01 up type bridge",
        f"address add {NODE_ADDRESS}/{ip_network(POD_NETWORK).prefixlen} dev {BRIDGE}",
        # Any route will do: kube-proxy rewrites the destination, but only of a packet that has one.
        f"route add {SERVICE_NETWORK} dev {BRIDGE}",
    ):
        run("ip", *step.split())
    for name in ("net.ipv4.ip_forward", "net.bridge.bridge-nf-call-iptables"):
        _sysctl(name).write_text("1")


def _sysctl(name: str) -> Path:
    return Path("/proc/sys", *name.split("."))
