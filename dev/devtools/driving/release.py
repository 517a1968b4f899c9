"""One installation of a broker chart."""

import json
from dataclasses import dataclass
from subprocess import CompletedProcess
from typing import Any

from devtools import REPO
from devtools.driving.namespace import Namespace

Instance = tuple[str, int]
"""A pod's UID and its container's restart count: together, one run of a broker."""


@dataclass(frozen=True)
class Release:
    namespace: Namespace
    name: str
    chart: str = "kafka"

    @property
    def reference(self) -> str:
        return f"brokercluster/{self.name}"

    def helm(self, values: dict[str, Any], *flags: str, check: bool = True) -> CompletedProcess[str]:
        """Install it, or bring it to exactly these values."""
        return self.namespace.run(
            *("helm", "upgrade", "--install", self.name, REPO / "charts" / self.chart),
            *("--reset-values", "--values=-", "--timeout=9m", *flags),
            input=json.dumps(values),
            check=check,
        )

    def instances(self) -> dict[str, Instance]:
        pods = self.namespace.get("pods", "--selector=statefulset.kubernetes.io/pod-name")["items"]
        return {
            pod["metadata"]["name"]: (
                pod["metadata"]["uid"],
                sum(container["restartCount"] for container in pod["status"].get("containerStatuses", [])),
            )
            for pod in pods
            if pod["metadata"]["name"].startswith(f"{self.name}-")
        }

    def address(self, pod: str) -> str:
        return f"{pod}.{pod.rpartition('-')[0]}.{self.namespace.name}.svc"
