"""Installing the operator from its chart, and waiting until only the new one runs."""

import json
from collections.abc import Callable
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from devtools.cache import say
from devtools.sandbox.errors import SandboxError
from devtools.waiting import wait_for

Run = Callable[..., CompletedProcess[str]]

NAME = "brokerconfig"
_KUBECTL = ("kubectl", f"--namespace={NAME}")


def install(run: Run, image: str, tree: Path) -> None:
    repository, _, tag = image.rpartition(":")
    say("Installing charts/brokerconfig")
    # No --wait: it would sit out its timeout on a crashing pod, and return while the old leader still runs.
    run(
        *("helm", "upgrade", "--install", NAME, tree / "charts" / "brokerconfig"),
        *(f"--namespace={NAME}", "--create-namespace"),
        # Values that a developer set by hand outlast the next `up`.
        "--reset-then-reuse-values",
        *(f"--set=image.repository={repository}", f"--set-string=image.tag={tag}"),
    )
    try:
        wait_for("the operator", lambda: _rolled_out(run, image), timeout=180, interval=0.5)
    except TimeoutError as error:
        raise SandboxError(f"{error}\n{_report(run)}") from None


def crashing(pods: list[Any], image: str) -> list[str]:
    """The pods that keep failing on `image`. Those of an earlier image are about to be replaced."""
    return [
        pod["metadata"]["name"]
        for pod in pods
        if pod["spec"]["containers"][0]["image"] == image and "deletionTimestamp" not in pod["metadata"]
        for container in pod["status"].get("containerStatuses", [])
        if container["restartCount"] >= 2 and "running" not in container["state"]
    ]


def _rolled_out(run: Run, image: str) -> bool:
    progress = run(*_KUBECTL, "rollout", "status", f"deployment/{NAME}", "--watch=false", check=False)
    pods = _pods(run)
    if names := crashing(pods, image):
        raise SandboxError(f"the operator crashes. {names[0]} logged:\n{_log(run, names[0])}")
    leaving = any("deletionTimestamp" in pod["metadata"] for pod in pods)
    return "successfully rolled out" in progress.stdout and not leaving


def _pods(run: Run) -> list[Any]:
    listed = run(*_KUBECTL, "get", "pods", f"--selector=app.kubernetes.io/instance={NAME}", "--output=json")
    return list(json.loads(listed.stdout)["items"])


def _log(run: Run, pod: str) -> str:
    return run(*_KUBECTL, "logs", "--tail=30", pod, check=False).stdout


def _report(run: Run) -> str:
    overview = [run(*_KUBECTL, *query).stdout for query in (("get", "pods"), ("events", "--types=Warning"))]
    return "\n".join([*overview, *(_log(run, pod["metadata"]["name"]) for pod in _pods(run))])
