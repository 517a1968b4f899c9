"""kubectl in one namespace of the sandbox."""

import json
from dataclasses import dataclass
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from devtools.commands import CommandFailed
from devtools.sandbox import Sandbox
from devtools.waiting import wait_for


@dataclass(frozen=True)
class Namespace:
    sandbox: Sandbox
    name: str

    def create(self, **labels: str) -> None:
        self.apply(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name, "labels": labels}}
        )

    def delete(self) -> None:
        # Brokers that all stop at once would each wait out their grace period for a quorum.
        self.kubectl("delete", "statefulsets", "--all", "--cascade=orphan")
        self.kubectl("delete", "pods", "--all", "--grace-period=1", "--wait=false")
        self.kubectl("delete", "namespace", self.name, "--ignore-not-found", "--timeout=180s")

    def kubectl(self, *words: str, input: str | None = None, check: bool = True) -> CompletedProcess[str]:
        return self.run("kubectl", *words, input=input, check=check)

    def run(self, program: str, *words: str | Path, input: str | None, check: bool) -> CompletedProcess[str]:
        """Tries again while the webhook is away, since a test of another cluster may kill the operator."""

        def judged() -> CompletedProcess[str] | None:
            done = self.sandbox.run(program, f"--namespace={self.name}", *words, input=input, check=False)
            return None if "failed calling webhook" in done.stderr else done

        done = wait_for("the operator's webhook", judged, interval=1)
        if check and done.returncode:
            raise CommandFailed(done.returncode, done.args, done.stdout, done.stderr)
        return done

    def apply(self, manifest: object, *flags: str, check: bool = True) -> CompletedProcess[str]:
        text = manifest if isinstance(manifest, str) else json.dumps(manifest)
        return self.kubectl("apply", "--filename=-", *flags, input=text, check=check)

    def get(self, *words: str) -> Any:
        return json.loads(self.kubectl("get", *words, "--output=json").stdout)

    def condition(self, reference: str, kind: str) -> dict[str, Any]:
        """Empty until the operator has seen the object's present generation."""
        body = self.get(reference)
        status = body["status"]
        current = (
            status["conditions"] if status["observedGeneration"] == body["metadata"]["generation"] else []
        )
        return next((condition for condition in current if condition["type"] == kind), {})
