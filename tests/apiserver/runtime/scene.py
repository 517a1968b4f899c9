"""A release that serves one fresh namespace, and short ways to act on it."""

import json
import secrets
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from devtools.apiserver import ApiServer
from devtools.waiting import wait_for
from tests.apiserver.operator_process import Release, Replica, installed

SAMPLE = (sys.executable, str(Path(__file__).with_name("sample_operator.py")))


class Scene:
    def __init__(self, release: Release, namespace: str) -> None:
        self.release = release
        self.namespace = namespace

    def start(self, *flags: str, **options: Any) -> AbstractContextManager[Replica]:
        return self.release.start(*flags, command=SAMPLE, **options)

    def kubectl(self, *args: str, **options: Any) -> subprocess.CompletedProcess[str]:
        return self.release.api_server.kubectl(f"--namespace={self.namespace}", *args, **options)

    def apply(
        self, body: dict[str, Any], *flags: str, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        return self.kubectl("apply", "--filename=-", *flags, input=json.dumps(body), check=check)

    def add_config_map(self, name: str) -> None:
        self.apply(config_map(name))

    @contextmanager
    def never_refused(self) -> Iterator[list[subprocess.CompletedProcess[str]]]:
        """Send one write after another through admission during the block. Yields the answers so far."""
        answers: list[subprocess.CompletedProcess[str]] = []
        done = threading.Event()

        def write() -> None:
            while not done.is_set():
                answers.append(self.apply(policy("steady"), "--dry-run=server", check=False))

        writer = threading.Thread(target=write)
        writer.start()
        try:
            wait_for("a first answer", lambda: answers)
            yield answers
            so_far = len(answers)
            wait_for("more answers", lambda: len(answers) > so_far + 1)
        finally:
            done.set()
            writer.join()
        assert [answer.stderr for answer in answers if answer.returncode] == []


@contextmanager
def new_scene(api_server: ApiServer, **values: Any) -> Iterator[Scene]:
    namespace = f"scene-{secrets.token_hex(3)}"
    with installed(api_server, {"watchNamespaces": [namespace], **values}) as release:
        scene = Scene(release, namespace)
        yield scene
        # A later operator may watch every namespace.
        scene.kubectl("delete", "configmaps", "--all", "--wait=false")


def config_map(name: str) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": {"sample": "yes"}}}


def policy(name: str, partitions: int = 1, **annotations: str) -> dict[str, Any]:
    return {
        "apiVersion": "brokerconfig.dev/v1alpha1",
        "kind": "QueuePolicy",
        "metadata": {"name": name, "annotations": annotations},
        "spec": {"clusterRef": {"name": "orders"}, "partitions": partitions},
    }


def said(replica: Replica) -> list[str]:
    return [line["message"] for line in replica.log()]


def wait_until_said(replica: Replica, message: str, times: int = 1) -> None:
    wait_for(f"{message!r} in the log", lambda: said(replica).count(message) >= times, timeout=60)
