"""Reading a replica's metrics: directly, or through a real Prometheus on loopback."""

import json
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

from devtools.clients import prometheus_bin
from devtools.ports import free_ports
from devtools.waiting import wait_for
from tests.apiserver.operator_process import Replica

JOB = "brokerconfig-metrics"
Query = Callable[[str], list[dict[str, Any]]]


def scrape(replica: Replica) -> str:
    return _get(replica.probe_port, "/metrics")


def metric(replica: Replica, name: str, **labels: str) -> float | None:
    """The sum of the series that have these labels; None if there is none."""
    samples = (
        sample for family in text_string_to_metric_families(scrape(replica)) for sample in family.samples
    )
    values = [
        sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


@contextmanager
def prometheus(directory: Path, replicas: Sequence[Replica]) -> Iterator[Query]:
    (port,) = free_ports(1)
    targets = [f"127.0.0.1:{replica.probe_port}" for replica in replicas]
    # The label is one that a ServiceMonitor adds.
    found = [{"targets": targets, "labels": {"namespace": "brokerconfig"}}]
    job = {"job_name": JOB, "scrape_interval": "1s", "honor_labels": True, "static_configs": found}
    (directory / "prometheus.yaml").write_text(json.dumps({"scrape_configs": [job]}))
    flags = ("--config.file=prometheus.yaml", "--storage.tsdb.path=data", "--log.level=error")
    command = [prometheus_bin() / "prometheus", *flags, f"--web.listen-address=127.0.0.1:{port}"]

    def query(expression: str) -> list[dict[str, Any]]:
        answer = json.loads(_get(port, f"/api/v1/query?{urlencode({'query': expression})}"))
        assert answer["status"] == "success", (expression, answer)
        return answer["data"]["result"]

    def ready() -> bool:
        assert process.poll() is None
        with suppress(ConnectionError):
            return "is Ready" in _get(port, "/-/ready")
        return False

    with subprocess.Popen(command, cwd=directory, stdin=subprocess.DEVNULL) as process:
        try:
            wait_for("Prometheus", ready)
            yield query
        finally:
            process.kill()


def _get(port: int, path: str) -> str:
    with closing(HTTPConnection("127.0.0.1", port, timeout=10)) as connection:
        connection.request("GET", path)
        return connection.getresponse().read().decode()
