"""Writes many QueuePolicies, or the same objects to a CRD that has neither webhook nor operator."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

import yaml

from devtools import REPO
from devtools.bench.api import GROUP, Api, Json, Progress, by_writers, ours
from devtools.bench.brokers import Brokers
from devtools.bench.stage import CLUSTER, NAMESPACE, Stage
from devtools.driving.namespace import Namespace

BARE_GROUP = f"floor.{GROUP}"
KEY = "retention.ms"
_values = itertools.count(86_400_000)

Write = Callable[[str, int], Awaitable[Json]]


@dataclass(frozen=True)
class Policies:
    api: Api
    group: str = GROUP
    namespace: str = NAMESPACE

    @property
    def path(self) -> str:
        return ours(self.namespace, "queuepolicies", self.group)

    async def create(self, name: str, value: int) -> Json:
        cluster = {"name": CLUSTER, **({} if self.namespace == NAMESPACE else {"namespace": NAMESPACE})}
        spec = {"clusterRef": cluster, "partitions": 1, "replicas": 1, "config": {KEY: value}}
        body = {"apiVersion": f"{self.group}/v1alpha1", "kind": "QueuePolicy", "metadata": {"name": name}}
        return await self.api.call("POST", self.path, {**body, "spec": spec})

    async def edit(self, name: str, value: int) -> Json:
        return await self.api.call("PATCH", f"{self.path}/{name}", {"spec": {"config": {KEY: value}}})

    async def report(self, name: str, like: Json, generation: int) -> Json:
        """Writes another policy's status, as an operator that costs nothing would."""
        conditions = [{**condition, "observedGeneration": generation} for condition in like["conditions"]]
        status = {**like, "observedGeneration": generation, "conditions": conditions}
        return await self.api.call(
            "PATCH", f"{self.path}/{name}/status?fieldValidation=Ignore", {"status": status}
        )

    async def dry_run(self, name: str) -> float:
        """Returns the milliseconds that it took."""
        patch, started = {"spec": {"config": {KEY: fresh_value()}}}, time.monotonic()
        await self.api.call("PATCH", f"{self.path}/{name}?dryRun=All", patch)
        return 1000 * (time.monotonic() - started)

    async def delete(self, names: Sequence[str]) -> None:
        await by_writers(names, lambda name: self.api.call("DELETE", f"{self.path}/{name}"))


def fresh_value() -> int:
    return next(_values)


@contextlib.contextmanager
def bare_crd(stage: Stage, kind: str, plural: str) -> Iterator[None]:
    """Our own CRD, schema and all, under another group."""
    definition = yaml.safe_load((REPO / "crds" / f"{plural}.yaml").read_text())
    name = f"{plural}.{BARE_GROUP}"
    definition["metadata"] = {"name": name}
    definition["spec"] |= {"group": BARE_GROUP, "names": {"kind": kind, "plural": plural}}
    namespace = Namespace(stage.sandbox, NAMESPACE)
    namespace.kubectl("delete", f"crd/{name}", "--ignore-not-found")  # an earlier part's may still be going
    namespace.apply(definition)
    namespace.kubectl("wait", f"crd/{name}", "--for=condition=Established")
    try:
        yield
    finally:
        namespace.kubectl("delete", f"crd/{name}", "--wait=false")


async def until_written(names: Sequence[str], write: Write) -> float:
    value, started = fresh_value(), time.monotonic()
    await by_writers(names, lambda name: write(name, value))
    return time.monotonic() - started


async def until_applied(progress: Progress, names: Sequence[str], write: Write, value: int) -> float:
    written: list[Json] = []

    async def write_one(name: str) -> None:
        written.append({"metadata": {**(await write(name, value))["metadata"], "managedFields": None}})

    started = time.monotonic()
    await by_writers(names, write_one)
    async with asyncio.timeout(900):
        return max([await progress.until_applied(policy) for policy in written]) - started


async def require_on_brokers(brokers: Brokers, names: Sequence[str], value: int) -> None:
    if (right := (await brokers.topic_values(names, KEY)).count(str(value))) != len(names):
        raise RuntimeError(f"{len(names)} policies are Applied, but only {right} topics have their value")
