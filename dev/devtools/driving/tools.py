"""Kafka's command-line tools, in a pod of their own."""

import re
import shlex
from dataclasses import dataclass
from subprocess import CompletedProcess

from devtools.driving.release import Release
from devtools.sandbox.images import kafka

POD = "tools"
CLIENT_CONFIG = "/tmp/client.properties"

_ENTRY = re.compile(r"^\s+(\S+?)=(.*) sensitive=\w+ synonyms=\{(?:(\w+):)?", re.MULTILINE)


@dataclass(frozen=True)
class Reported:
    value: str
    source: str


@dataclass(frozen=True)
class Tools:
    release: Release
    port: int = 9092

    @property
    def bootstrap(self) -> str:
        return f"{self.release.name}.{self.release.namespace.name}.svc:{self.port}"

    def start(self, client_config: str = "") -> None:
        container = {
            "name": POD,
            "image": f"apache/kafka:{kafka.VERSION}",
            "command": ["sleep", "86400"],
            # Or a client that outlives a restart would dial the broker's old address for 30 s.
            "env": [{"name": "KAFKA_OPTS", "value": "-Dsun.net.inetaddr.ttl=1"}],
        }
        spec = {"containers": [container], "terminationGracePeriodSeconds": 0, "enableServiceLinks": False}
        self.release.namespace.apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": POD}, "spec": spec}
        )
        self.release.namespace.kubectl("wait", f"pod/{POD}", "--for=condition=Ready", "--timeout=120s")
        self.write(CLIENT_CONFIG, client_config)

    def shell(self, script: str, check: bool = True) -> CompletedProcess[str]:
        return self.release.namespace.kubectl("exec", POD, "--", "sh", "-c", script, check=check)

    def write(self, path: str, text: str) -> None:
        # Not through stdin: on a busy node an exec can get the end of its input and not the input.
        self.shell(f"printf %s {shlex.quote(text)} > {path}")

    def run(self, tool: str, *arguments: str, via: str | None = None) -> str:
        """`via` is the pod to start from, for when the others may not answer."""
        server = f"{self.release.address(via)}:{self.port}" if via else self.bootstrap
        command = (
            f"/opt/kafka/bin/{tool}.sh",
            f"--bootstrap-server={server}",
            f"--command-config={CLIENT_CONFIG}",
        )
        return self.release.namespace.kubectl("exec", POD, "--", *command, *arguments).stdout

    def broker_configs(self, broker_id: int) -> dict[str, Reported]:
        return self._configs("--entity-type=brokers", f"--entity-name={broker_id}")

    def topic_configs(self, topic: str) -> dict[str, Reported]:
        return self._configs("--entity-type=topics", f"--entity-name={topic}")

    def all_broker_configs(self) -> dict[int, dict[str, Reported]]:
        parts = re.split(
            r"All configs for broker (\d+)",
            self.run("kafka-configs", "--describe", "--all", "--entity-type=brokers"),
        )
        return {int(broker): _entries(text) for broker, text in zip(parts[1::2], parts[2::2], strict=True)}

    def values_of(self, key: str) -> dict[int, str]:
        return {broker: configs[key].value for broker, configs in sorted(self.all_broker_configs().items())}

    def _configs(self, *entity: str) -> dict[str, Reported]:
        return _entries(self.run("kafka-configs", "--describe", "--all", *entity))


def _entries(text: str) -> dict[str, Reported]:
    return {key: Reported(value, source) for key, value, source in _ENTRY.findall(text)}
