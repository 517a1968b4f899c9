"""A live edit among 200 clusters, a tenth of them unreachable.

One node cannot run 600 pods. These are never scheduled: we write their status, and stand-ins answer.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime

from kafka.protocol.admin import DescribeConfigsRequest

from devtools.bench import live_keys, processes, stand_in
from devtools.bench.api import GROUP, Api, Json, by_writers, is_applied, ours, until
from devtools.bench.brokers import BROKER, PORT, Brokers
from devtools.bench.figures import Figure
from devtools.bench.stage import Stage
from devtools.driving.namespace import Namespace

_CLUSTERS = 200
_NAMESPACE = "bench-fleet"
_CORE = f"/api/v1/namespaces/{_NAMESPACE}"
# Both exist only in the sandbox's network namespace. The second drops every packet, as a dead node does.
_ANSWERING, _SILENT = "10.245", "10.246"
# Long enough, with the rounds, to span several drift checks of every cluster.
_PAUSE = 1.5
_ROUNDS = 21


async def measure(stage: Stage, brokers: Brokers) -> Figure:
    figure = Figure("A live key among 200 clusters, a tenth unreachable", "ms", target=2)
    await live_keys.warm_up(stage, brokers)
    # The brokers' JVMs go on warming up, so half of the floor comes first and half last.
    await _edit_repeatedly(stage, brokers, figure.floor, _ROUNDS)
    async with _fleet(stage, brokers):
        with stage.watching(figure, "fleet"):
            await _edit_repeatedly(stage, brokers, figure.ours, 2 * _ROUNDS)
        figure.note = f"resident memory: {processes.memory_mib(stage.leader):.0f} MiB"
    await stage.until_quiet()
    await _edit_repeatedly(stage, brokers, figure.floor, _ROUNDS)
    return figure


async def _edit_repeatedly(stage: Stage, brokers: Brokers, samples: list[float], rounds: int) -> None:
    for _ in range(rounds):
        await asyncio.sleep(_PAUSE)
        samples.append(await live_keys.by_the_operator(stage, brokers))
        await stage.until_applied()


@contextlib.asynccontextmanager
async def _fleet(stage: Stage, brokers: Brokers) -> AsyncIterator[None]:
    """All but the real cluster, whose key is edited."""
    api, namespace = stage.api, Namespace(stage.sandbox, _NAMESPACE)
    namespace.delete()
    namespace.create()
    names = {f"cluster{index}": index for index in range(1, _CLUSTERS)}
    silent = {name for name, index in names.items() if index % 10 == 1}
    await by_writers(names, lambda name: _declare(api, name))

    async def has_all(kind: str, count: int) -> bool:
        return len(await api.items(f"{_CORE}/{kind}?labelSelector={GROUP}/cluster")) == count

    await until("the files", lambda: has_all("configmaps", len(names)), every=2)
    await until("the pods", lambda: has_all("pods", 3 * len(names)), every=2)
    id, connection = next(iter(brokers.connections.items()))
    described = await connection.call(
        DescribeConfigsRequest, resources=[(BROKER, str(id), None)], include_synonyms=True
    )
    defaults = stand_in.defaults_of(described.results[0].configs)
    nodes, addresses = {}, {}
    for config_map in await api.items(f"{_CORE}/configmaps?labelSelector={GROUP}/cluster"):
        name, cluster = config_map["metadata"]["labels"][f"{GROUP}/cluster"], stand_in.Cluster(defaults)
        for ordinal in range(3):
            pod, network = f"{name}-{ordinal}", _SILENT if name in silent else _ANSWERING
            addresses[pod] = f"{network}.{names[name]}.{ordinal + 1}"
            nodes[addresses[pod]] = stand_in.Node(cluster, config_map["data"][f"{pod}.properties"])

    async def has_settled() -> bool:
        for cluster in await api.items(ours(_NAMESPACE, "brokerclusters")):
            reasons = {condition["reason"] for condition in cluster["status"].get("conditions") or ()}
            if not (
                "BrokerUnreachable" in reasons
                if cluster["metadata"]["name"] in silent
                else is_applied(cluster)
            ):
                return False
        return True

    with _routes(stage), contextlib.closing(await stand_in.serve(nodes, "0.0.0.0", PORT)):
        await by_writers(addresses, lambda pod: _mark_running(api, pod, addresses[pod]))
        await until("the fleet to settle", has_settled, every=3)
        yield
        if not await has_settled():
            raise RuntimeError("the fleet did not stay as it was")
    namespace.delete()


@contextlib.contextmanager
def _routes(stage: Stage) -> Iterator[None]:
    routes = (("local", f"{_ANSWERING}.0.0/16", "dev", "lo"), ("blackhole", f"{_SILENT}.0.0/16"))
    for route in routes:
        stage.sandbox.run("ip", "route", "replace", *route)
    try:
        yield
    finally:
        for route in routes:
            stage.sandbox.run("ip", "route", "delete", *route)


async def _declare(api: Api, name: str) -> None:
    labels = {f"{GROUP}/cluster": name}
    mount = {"name": "config", "mountPath": "/etc/brokerconfig"}
    pod = {
        "schedulerName": "nobody",
        "containers": [{"name": "kafka", "image": "none", "volumeMounts": [mount]}],
        "volumes": [{"name": "config", "configMap": {"name": f"{name}-main-config"}}],
    }
    workload = {
        "replicas": 3,
        "serviceName": name,
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    }
    stateful_set = {"metadata": {"name": name, "labels": labels}, "spec": workload}
    await api.call("POST", f"/apis/apps/v1/namespaces/{_NAMESPACE}/statefulsets", stateful_set)
    spec = {"engine": "kafka", "version": "4.3", "pools": [{"name": "main", "statefulSet": name}]}
    cluster = {"apiVersion": f"{GROUP}/v1alpha1", "kind": "BrokerCluster", "metadata": {"name": name}}
    await api.call("POST", ours(_NAMESPACE, "brokerclusters"), {**cluster, "spec": spec})


async def _mark_running(api: Api, pod: str, address: str) -> Json:
    now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    container = {"name": "kafka", "image": "none", "imageID": "", "ready": True, "restartCount": 0}
    status = {
        "phase": "Running",
        "podIP": address,
        "podIPs": [{"ip": address}],
        "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": now}],
        "containerStatuses": [{**container, "state": {"running": {"startedAt": now}}}],
    }
    return await api.call("PATCH", f"{_CORE}/pods/{pod}/status", {"status": status})
