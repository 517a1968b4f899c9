"""`brokerconfig`, with a small application in place of the real one. It logs all that happens to it."""

import asyncio
import json
import logging
import sys

from prometheus_client.core import GaugeMetricFamily, Metric

from brokerconfig.cli.main import app
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import CONFIG_MAPS, QUEUE_POLICIES, Json, Resource
from brokerconfig.runtime.settings import Settings
from brokerconfig.runtime.webhooks import AdmissionRequest, AdmissionResponse

log = logging.getLogger("brokerconfig.sample")


class Operator:
    """A ConfigMap named `hang` or `crash` makes it do so. Annotations dictate each verdict."""

    def __init__(self, client: KubeClient, settings: Settings) -> None:
        self.watched: dict[Resource, str | None] = {CONFIG_MAPS: "sample", QUEUE_POLICIES: None}
        if WATCH_WIDGETS:
            self.watched[Resource("example.com", "v1", "widgets", "Widget")] = None
        self._objects: dict[str, Json] = {}
        self._crash = asyncio.Event()

    def observe(self, resource: Resource, namespace: str, name: str, body: Json | None) -> None:
        log.info("%s %s", "saw" if body else "lost", name)
        if body is None:
            del self._objects[name]
        else:
            self._objects[name] = body
        if name == "crash":
            self._crash.set()

    async def review(self, review: AdmissionRequest) -> AdmissionResponse:
        asked = review.new["metadata"].get("annotations", {})
        if "raise" in asked:
            raise ValueError(asked["raise"])
        if "echo" in asked:
            old = review.old and review.old["spec"].get("partitions")
            return AdmissionResponse(warnings=[f"{review.resource.kind} in {review.namespace} had {old}"])
        return AdmissionResponse(
            json.loads(asked.get("faults", "[]")), json.loads(asked.get("warnings", "[]"))
        )

    async def guard(self, request: object) -> str:
        return ""

    async def reconcile(self) -> None:
        log.info("reconciling")
        try:
            await self._crash.wait()
            raise RuntimeError("asked to crash")
        finally:
            log.info("resting")

    def stuck(self) -> list[str]:
        return ["hang"] if "hang" in self._objects else []

    def gauges(self) -> list[Metric]:
        return [GaugeMetricFamily("sample_objects", "All that it has seen.", len(self._objects))]


if __name__ == "__main__":
    WATCH_WIDGETS = sys.argv[-1] == "widgets" and sys.argv.pop()
    sys.modules["brokerconfig.runtime.wiring"] = sys.modules[__name__]
    app()
