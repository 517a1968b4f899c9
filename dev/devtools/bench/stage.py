"""What every benchmark stands on: the operator's pods, and a namespace with real brokers."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from brokerconfig.engines.targets import BrokerLogin
from brokerconfig.kube.secrets import decoded
from devtools.bench import processes
from devtools.bench.api import Api, is_applied, ours, until
from devtools.bench.brokers import Brokers
from devtools.bench.figures import Figure
from devtools.cache import say
from devtools.driving.namespace import Namespace
from devtools.driving.release import Release
from devtools.sandbox import Sandbox, release

NAMESPACE = "bench"
CLUSTER = "orders"
CLUSTER_PATH = f"{ours(NAMESPACE, 'brokerclusters')}/{CLUSTER}"
_LEASE = f"/apis/coordination.k8s.io/v1/namespaces/{release.NAME}/leases/{release.NAME}"
_OPERATOR_PODS = f"/api/v1/namespaces/{release.NAME}/pods"
# Of one core. Below this the machine counts as quiet.
_QUIET = 0.3


@dataclass
class Stage:
    sandbox: Sandbox
    api: Api
    profiles: Path | None
    leader_pod: str = ""
    leader: int = 0
    namespace: str = NAMESPACE

    @property
    def cluster_path(self) -> str:
        return f"{ours(self.namespace, 'brokerclusters')}/{CLUSTER}"

    async def restart_operator(self) -> None:
        """So that no benchmark is charged for the memory of another."""
        kubectl = Namespace(self.sandbox, release.NAME).kubectl
        kubectl("delete", "pods", f"--selector=app.kubernetes.io/instance={release.NAME}")
        kubectl("rollout", "status", f"deployment/{release.NAME}")
        await self._find_leader()

    @contextlib.asynccontextmanager
    async def without_a_leader(self) -> AsyncIterator[None]:
        """Takes the Lease for the block. Admission and the watches go on."""

        async def hold(holder: str | None, seconds: int) -> None:
            now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
            spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now}
            await self.api.call("PATCH", _LEASE, {"spec": spec})

        async def has_stepped_down() -> bool:
            path = f"{_OPERATOR_PODS}/{self.leader_pod}:8081/proxy/metrics"
            return "brokerconfig_leader 0" in self.sandbox.run("kubectl", "get", "--raw", path).stdout

        await hold("benchmark", 3600)
        try:
            await until("the leader to step down", has_stepped_down, every=0.2)
            yield
        finally:
            await hold(None, 1)
        await self._find_leader()

    async def _find_leader(self) -> None:
        async def is_led() -> bool:
            holder = (await self.api.call("GET", _LEASE))["spec"].get("holderIdentity") or ""
            pods = await self.api.items(_OPERATOR_PODS)
            names = (pod["metadata"]["name"] for pod in pods)
            self.leader_pod = next((name for name in names if holder.startswith(name)), "")
            return bool(self.leader_pod)

        await until("a leader", is_led, every=0.2)
        self.leader = processes.of_pod(self.leader_pod)

    @contextlib.asynccontextmanager
    async def kafka(self, values: dict[str, Any]) -> AsyncIterator[Brokers]:
        namespace = Namespace(self.sandbox, self.namespace)
        namespace.delete()
        namespace.create()
        await self.restart_operator()
        Release(namespace, CLUSTER).helm(values, "--wait")
        await self.until_applied()
        login = await self._login() if "auth" in values else None
        with contextlib.closing(Brokers(self.api, self.namespace, login)) as brokers:
            await brokers.find()
            yield brokers
        namespace.delete()

    async def _login(self) -> BrokerLogin:
        data = decoded(
            await self.api.call("GET", f"/api/v1/namespaces/{self.namespace}/secrets/{CLUSTER}-auth")
        )
        return BrokerLogin("PLAIN", data["username"].decode(), data["password"].decode())

    async def until_applied(self) -> None:
        async def applied() -> bool:
            return is_applied(await self.api.call("GET", self.cluster_path))

        await until("the cluster to be Applied", applied, every=0.1)

    async def until_quiet(self) -> None:
        """A round must not pay for what the last one left: Events, compilation, garbage."""

        async def is_quiet() -> bool:
            before = processes.machine_cpu_ms()
            await asyncio.sleep(0.5)
            return processes.machine_cpu_ms() - before < 500 * _QUIET

        try:
            await until("a quiet machine", is_quiet, every=0, patience=30)
        except TimeoutError:
            say("The machine does not come to rest; measuring all the same")

    def operator_writes(self, since: datetime) -> int:
        """By the audit log. The renewals of its Lease are not counted."""
        logs = self.sandbox.state.logs.glob("audit*.jsonl")
        entries = (json.loads(line) for log in logs for line in log.read_text().split("\n")[:-1])
        recent = (entry for entry in entries if datetime.fromisoformat(entry["stageTimestamp"]) >= since)
        return sum(entry["verb"] != "get" and entry["objectRef"]["resource"] != "leases" for entry in recent)

    @contextlib.contextmanager
    def watching(self, figure: Figure, name: str) -> Iterator[None]:
        """Around one of our rounds."""
        with contextlib.ExitStack() as stack:
            if self.profiles:
                output = self.profiles / f"{name}-{len(figure.ours)}.folded"
                stack.enter_context(processes.profiling(self.leader, output))
            stack.enter_context(processes.accounting(figure.cpu))
            yield
