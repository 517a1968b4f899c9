"""The programs that users point at the project: GitOps clients, Prometheus and a workflow linter."""

import shutil
from pathlib import Path

from devtools.cache import cached, say
from devtools.commands import run
from devtools.toolchain import conda_prefix

CLIENTS = (
    "actionlint ==1.7.12",
    "argocd-cli ==3.4.3",
    "flux ==2.8.8",
    "jq ==1.8.1",
    "kustomize ==5.8.1",
    # actionlint checks each step's script with it.
    "shellcheck ==0.11.0",
)
_REDIS = ("redis-server ==8.8.0",)
_PROMETHEUS = ("prometheus", "promtool")


def clients_bin() -> Path:
    """The directory with actionlint, argocd, flux, jq, kustomize and shellcheck."""
    return conda_prefix("clients", CLIENTS) / "bin"


def redis_server() -> Path:
    """Argo CD's controller needs it. Apart from the clients, since only a soak does."""
    return conda_prefix("redis", _REDIS) / "bin" / "redis-server"


def prometheus_bin() -> Path:
    """The directory with prometheus and promtool. They are Debian's, since conda-forge has no promtool."""
    if (found := shutil.which("promtool")) and Path(found).with_name("prometheus").exists():
        return Path(found).parent
    if not shutil.which("apt-get"):
        raise RuntimeError("install prometheus and promtool into one directory on the PATH")
    return cached("prometheus", _unpack_prometheus) / "usr" / "bin"


def _unpack_prometheus(directory: Path) -> None:
    """Not installed, which would take root and start a service."""
    say(f"Unpacking Debian's Prometheus into {directory}")
    lists = directory / "lists"
    for program in _PROMETHEUS:
        # Before Debian 13 the first package holds both.
        if (directory / "usr" / "bin" / program).exists():
            continue
        if run("apt-get", "download", program, cwd=directory, check=False).returncode:
            # The machine's own package lists are missing or stale.
            (lists / "partial").mkdir(parents=True, exist_ok=True)
            apt = ("apt-get", f"--option=Dir::State::Lists={lists}", f"--option=Dir::Cache={lists}")
            run(*apt, "update", check=False)
            run(*apt, "download", program, cwd=directory)
        (package,) = directory.glob("*.deb")
        run("dpkg-deb", "--extract", package, directory)
        package.unlink()
    shutil.rmtree(lists, ignore_errors=True)
