"""The real clients, pointed at a test's own API server and files."""

import os
import shutil
import sys
from pathlib import Path

from devtools import REPO
from devtools.clients import clients_bin
from devtools.commands import run
from devtools.toolchain import kubernetes_bin

EXAMPLES = REPO / "examples"
REGISTRY = "oci://registry.example.com/charts"


def helm(api_server, namespace, *args, **options):
    flags = (f"--kubeconfig={api_server.kubeconfig}", f"--namespace={namespace}", "--qps=1000")
    return run(kubernetes_bin() / "helm", *args, *flags, env=environment(api_server.directory), **options)


def environment(home: Path) -> dict[str, str]:
    path = (Path(sys.executable).parent, clients_bin(), kubernetes_bin(), os.environ["PATH"])
    return {
        "PATH": os.pathsep.join(map(str, path)),
        "HOME": str(home),
        "KUBECONFIG": os.devnull,
        "CHARTS": str(REPO / "charts"),
    }


def checkout(example: str, directory: Path) -> Path:
    """A copy of an example, with our own charts in place of the registry's."""
    copy = shutil.copytree(EXAMPLES / example, directory / example)
    for chart in copy.rglob("Chart.yaml"):
        edit(chart, REGISTRY, (REPO / "charts" / "kafka").as_uri())
    return copy


def rendered(copy: Path) -> str:
    return run(copy / "render", cwd=copy, env=environment(copy.parent)).stdout


def edit(file: Path, old: str, new: str) -> None:
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new, 1))
