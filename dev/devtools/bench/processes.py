"""The sandbox's processes as the machine sees them: their CPU time, their memory, and a profile."""

import contextlib
import os
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

_MS_PER_TICK = 1000 // os.sysconf("SC_CLK_TCK")
_NAMES = {
    "java": "brokers",
    "kube-apiserver": "API server",
    "etcd": "etcd",
    "brokerconfig": "operator",
    "py-spy": "profiler",
}


def in_sandbox() -> dict[int, str]:
    """The name of each process that descends from the one that holds this network namespace."""
    parents, names = {}, {}
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            name, _, rest = path.read_text().partition("(")[2].rpartition(")")
            names[int(path.parent.name)], parents[int(path.parent.name)] = name, int(rest.split()[1])
    family = {pid for pid in names if _network(pid) == _network(os.getpid())}
    while children := {pid for pid, parent in parents.items() if parent in family} - family:
        family |= children
    return {pid: names[pid] for pid in family}


def of_pod(name: str) -> int:
    """The operator's process in this pod."""
    for pid, program in in_sandbox().items():
        if program == "brokerconfig" and f"HOSTNAME={name}" in _read(pid, "environ").split("\0"):
            return pid
    raise LookupError(f"no operator runs in {name}")


def cpu_ms(pid: int) -> int:
    fields = _read(pid, "stat").rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) * _MS_PER_TICK if fields else 0


def machine_cpu_ms() -> int:
    user, nice, system = Path("/proc/stat").read_text().split()[1:4]
    return (int(user) + int(nice) + int(system)) * _MS_PER_TICK


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    return int(_read(pid, "status").partition(f"{field}:")[2].split()[0]) / 1024


@contextlib.contextmanager
def accounting(spent: Counter[str]) -> Iterator[None]:
    """Adds the CPU time of the block, by program. A process that ends meanwhile is not counted."""
    programs = in_sandbox()
    before = {pid: cpu_ms(pid) for pid in programs}
    yield
    for pid, program in programs.items():
        name = "benchmark" if pid == os.getpid() else _NAMES.get(program, "rest of Kubernetes")
        spent[name] += max(0, cpu_ms(pid) - before[pid])


@contextlib.contextmanager
def profiling(pid: int, output: Path) -> Iterator[None]:
    """Writes folded stacks, which speedscope and flamegraph.pl read."""
    spy = (Path(sys.executable).with_name("py-spy"), "record", "--nonblocking", "--gil", "--function")
    command = (*spy, "--rate=200", "--format=raw", f"--output={output}", f"--pid={pid}")
    # The caller may have left SIGINT ignored, and py-spy writes its file on that signal alone.
    with subprocess.Popen(("env", "--default-signal=INT", *command), stdout=subprocess.DEVNULL) as recorder:
        try:
            yield
        finally:
            recorder.send_signal(signal.SIGINT)


def _network(pid: int) -> str:
    try:
        return str(Path(f"/proc/{pid}/ns/net").readlink())
    except OSError:
        return ""


def _read(pid: int, name: str) -> str:
    try:
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    except OSError:
        return ""
