"""Cgroups of the sandbox's own, which its kubelet takes for the machine's root."""

import ctypes
import errno
import os
from pathlib import Path

from devtools.commands import run
from devtools.sandbox.state import State
from devtools.waiting import wait_for

ROOT = Path("/sys/fs/cgroup")
_CLONE_NEWCGROUP = 0x02000000


def v1_hierarchies(membership: str) -> dict[str, str]:
    """From the text of /proc/self/cgroup: each v1 hierarchy's controllers, and our path in it."""
    rows = (line.split(":", 2) for line in membership.splitlines())
    return {controllers: path for _, controllers, path in rows if controllers}


def enter(state: State) -> None:
    """Move this process into new cgroups and mount them as /sys/fs/cgroup. Needs a mount namespace."""
    if (ROOT / "cgroup.controllers").exists():
        _enter_v2(state)
    else:
        _enter_v1(state)


def remove(state: State) -> None:
    if not state.cgroup_record.exists():
        return
    for line in state.cgroup_record.read_text().splitlines():
        if Path(line).name == state.name:
            _remove_tree(Path(line))


def _enter_v2(state: State) -> None:
    # At the top, since the caller's cgroup holds processes and so cannot hand controllers down.
    _delegate(ROOT)
    _join(state, ROOT / state.name)
    _unshare()
    run("mount", "-t", "cgroup2", "cgroup2", ROOT)
    (ROOT / "services").mkdir(exist_ok=True)
    (ROOT / "services" / "cgroup.procs").write_text("0")
    _delegate(ROOT)


def _enter_v1(state: State) -> None:
    mounted = {}
    for controllers, path in v1_hierarchies(Path("/proc/self/cgroup").read_text()).items():
        mount = ROOT / controllers.removeprefix("name=")
        if mount.is_dir():
            mounted[controllers] = mount
            # Below the caller's, so that its limits hold. A container sees its own cgroup as the mount.
            parent = mount / path.lstrip("/")
            _join(state, (parent if parent.is_dir() else mount) / state.name)
    _unshare()
    run("mount", "-t", "tmpfs", "cgroups", ROOT)
    for controllers, mount in mounted.items():
        mount.mkdir()
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        run("mount", "-t", "cgroup", "-o", options, "cgroup", mount)
        if "," in controllers:
            for controller in controllers.split(","):
                (ROOT / controller).symlink_to(mount.name)


def _join(state: State, cgroup: Path) -> None:
    with state.cgroup_record.open("a") as record:
        print(cgroup, file=record)
    cgroup.mkdir(exist_ok=True)
    # A new v1 cpuset is empty, and takes no process until it is given CPUs and memory.
    if (cgroup / "tasks").exists():
        for setting in cgroup.glob("cpuset.*"):
            if setting.name in ("cpuset.cpus", "cpuset.mems"):
                setting.write_text((cgroup.parent / setting.name).read_text())
    (cgroup / "cgroup.procs").write_text("0")


def _delegate(cgroup: Path) -> None:
    available = set((cgroup / "cgroup.controllers").read_text().split())
    delegated = set((cgroup / "cgroup.subtree_control").read_text().split())
    for controller in available & {"cpu", "cpuset", "hugetlb", "memory", "pids"} - delegated:
        (cgroup / "cgroup.subtree_control").write_text(f"+{controller}")


def _unshare() -> None:
    # Python has os.unshare only from 3.12.
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        raise OSError(ctypes.get_errno(), "cannot make a cgroup namespace")
    run("umount", "--recursive", ROOT)


def _remove_tree(cgroup: Path) -> None:
    def removed() -> bool:
        try:
            for directory, _, _ in os.walk(cgroup, topdown=False):
                Path(directory).rmdir()
        except OSError as error:
            # A killed process leaves its cgroup a moment after it has ended.
            if error.errno != errno.EBUSY:
                raise
        return not cgroup.exists()

    wait_for(f"the processes of {cgroup} to end", removed, timeout=30)
