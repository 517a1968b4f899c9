"""Rolls: against a script that deletes each pod, and by rack against broker by broker."""

import asyncio
import itertools
import socket
import time
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from brokerconfig.brokers import start_delays
from brokerconfig.engines.observations import UnreachableError
from devtools.bench.api import Progress, ours, until
from devtools.bench.brokers import Brokers
from devtools.bench.figures import Figure
from devtools.bench.stage import CLUSTER, Stage

STOCK_DNS_NAMESPACE = "stock-dns-bench"
_RESTART_KEY = "connections.max.idle.ms"
_values = itertools.count(700_000)


def rack_values() -> Any:
    return yaml.safe_load(Path(__file__).with_name("racks.values.yaml").read_text())


async def against_a_script(stage: Stage, brokers: Brokers) -> Figure:
    figure = Figure("A roll of three brokers", "s", target=1.1)
    await brokers.create_topic("payments", partitions=12)
    for _ in range(3):
        await stage.until_quiet()
        figure.floor.append(await _by_script(stage, brokers))
        await stage.until_applied()
        await stage.until_quiet()
        with stage.watching(figure, "roll"):
            figure.ours.append(await _by_the_operator(stage, "Broker"))
    await brokers.find()
    return figure


async def under_stock_dns(stage: Stage, brokers: Brokers) -> Figure:
    """The script's pods start at once, as they would without the operator."""
    figure = Figure("The same with a 30 s DNS cache", "s")
    config_map = f"/api/v1/namespaces/{stage.namespace}/configmaps/{CLUSTER}-main-config"
    await brokers.create_topic("payments", partitions=12)
    for _ in range(2):
        await until("DNS to know every pod", partial(_names_are_current, stage), every=0.5)
        await stage.until_quiet()
        with stage.watching(figure, "dns-roll"):
            figure.ours.append(await _by_the_operator(stage, "Broker"))
        await stage.api.call("PATCH", stage.cluster_path, {"spec": {"suspend": True}})
        await stage.until_applied()
        await stage.api.call("PATCH", config_map, {"data": {start_delays.FILE: None}})
        await stage.until_quiet()
        figure.floor.append(await _by_script(stage, brokers))
        await stage.api.call("PATCH", stage.cluster_path, {"spec": {"suspend": False}})
        await stage.until_applied()
    return figure


async def _names_are_current(stage: Stage) -> bool:
    for pod in await stage.api.items(_pods(stage)):
        name = f"{pod['metadata']['name']}.{CLUSTER}.{stage.namespace}.svc"
        try:
            if await asyncio.to_thread(socket.gethostbyname, name) != pod["status"]["podIP"]:
                return False
        except socket.gaierror:
            return False
    return True


async def by_rack(stage: Stage, brokers: Brokers) -> Figure:
    figure = Figure("A roll of six brokers in three racks, `by: Rack`", "s", target=0.75)
    await brokers.create_topic("payments", partitions=12)
    for _ in range(3):
        await stage.until_quiet()
        figure.floor.append(await _by_the_operator(stage, "Broker"))
        await stage.until_quiet()
        with stage.watching(figure, "rack-roll"):
            figure.ours.append(await _by_the_operator(stage, "Rack"))
    return figure


async def _by_the_operator(stage: Stage, by: str) -> float:
    """The key goes to the pools of brokers, so that dedicated controllers stay up."""
    pools = (await stage.api.call("GET", stage.cluster_path))["spec"]["pools"]
    value, before = next(_values), await _uids(stage)
    rolled = [pool for pool in pools if "broker" in pool["roles"]]
    for pool in rolled:
        pool["config"] = {**pool.get("config", {}), _RESTART_KEY: value}
    async with Progress.of(stage.api, ours(stage.namespace, "brokerclusters")) as progress:
        started = time.monotonic()
        patch = {"spec": {"pools": pools, "rollout": {"by": by}}}
        ended = await progress.until_applied(await stage.api.call("PATCH", stage.cluster_path, patch))
    kept = {name.rpartition("-")[0] for name, _ in before.items() & (await _uids(stage)).items()}
    if missed := kept & {pool["statefulSet"] for pool in rolled}:
        raise RuntimeError(f"Applied, but pods of {', '.join(missed)} have not restarted")
    return ended - started


async def _by_script(stage: Stage, brokers: Brokers) -> float:
    await brokers.find()
    everyone, started = dict(brokers.pods), time.monotonic()

    async def is_replaced(pod: str, uid: str) -> bool:
        return (await _uids(stage)).get(pod, uid) != uid

    async def is_back(witness: int) -> bool:
        try:
            return await brokers.in_sync_everywhere(witness) == everyone.keys()
        except UnreachableError:
            return False

    for id, pod in everyone.items():
        uid = (await stage.api.call("DELETE", f"{_pods(stage)}/{pod}"))["metadata"]["uid"]
        await until(f"a new {pod}", partial(is_replaced, pod, uid), every=0.1)
        await until(
            "a full ISR", partial(is_back, next(broker for broker in everyone if broker != id)), every=0.1
        )
        await brokers.find()
    return time.monotonic() - started


async def _uids(stage: Stage) -> dict[str, str]:
    return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in await stage.api.items(_pods(stage))}


def _pods(stage: Stage) -> str:
    return f"/api/v1/namespaces/{stage.namespace}/pods"
