"""A live edit of one attached cluster, while the operator also serves one that is 100 ms away."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

from kafka.protocol.admin import DescribeConfigsRequest

from devtools.apiserver import with_our_crds
from devtools.bench.api import Api, ours, until
from devtools.bench.attached import CLUSTERS, attach, body, operator, until_applied
from devtools.bench.brokers import BROKER
from devtools.bench.figures import Figure
from devtools.bench.loopback import HOST, LoopbackKafka, delaying

_ROUND_TRIP = 0.1
_ROUNDS, _WARM_UP = 15, 5
_PAUSE = 0.3
_KEY = "log.segment.delete.delay.ms"
_POLICIES = ours("default", "queuepolicies")
_values = itertools.count(100_000)


async def measure(directory: Path, near: LoopbackKafka, far: LoopbackKafka) -> Figure:
    figure = Figure("A live key on an attached cluster, while another is 100 ms away", "ms", target=1.25)
    far_times: list[float] = []
    (directory / "kubernetes").mkdir()
    with with_our_crds(directory / "kubernetes") as server, operator(server):
        async with Api.connect(server.kubeconfig) as api:
            await attach(api, "near", near.address)
            for _ in range(_WARM_UP):
                await _edit(api, "near", near)
            # The broker's JVM goes on warming up, so half of the floor comes first and half last.
            figure.floor += [await _edit(api, "near", near) for _ in range(_ROUNDS)]
            async with _far_cluster(api, far):
                for _ in range(2 * _ROUNDS):
                    # Each round falls into a pass over the far cluster that has a write to make.
                    both = _edit(api, "near", near, after=_ROUND_TRIP), _edit(api, "far", far, every=0.1)
                    near_time, far_time = await asyncio.gather(*both)
                    figure.ours.append(near_time)
                    far_times.append(far_time)
            figure.floor += [await _edit(api, "near", near) for _ in range(_ROUNDS)]
    figure.note = f"the same edit of the far cluster takes {sorted(far_times)[len(far_times) // 2]:.0f} ms"
    return figure


@contextlib.asynccontextmanager
async def _far_cluster(api: Api, far: LoopbackKafka) -> AsyncIterator[None]:
    async with delaying(far.far_port, far.behind_relay, _ROUND_TRIP):
        await attach(api, "far", f"{HOST}:{far.far_port}")
        spec = {"clusterRef": {"name": "far"}, "match": "team0.*", "config": {"compression.type": "zstd"}}
        await api.call("POST", _POLICIES, body("QueuePolicy", "far", spec))
        await until_applied(api, f"{_POLICIES}/far")
        yield
        for path in (_POLICIES, CLUSTERS):
            await api.call("DELETE", f"{path}/far")


async def _edit(api: Api, name: str, kafka: LoopbackKafka, after: float = 0, every: float = 0.003) -> float:
    """From the write until the broker reports the value."""

    async def reports(value: int) -> bool:
        reply = await kafka.connection.call(DescribeConfigsRequest, resources=[(BROKER, "0", [_KEY])])
        return bool(reply.results[0].configs[0].value == str(value))

    await asyncio.sleep(_PAUSE + after)
    value, started = next(_values), time.monotonic()
    await api.call("PATCH", f"{CLUSTERS}/{name}", {"spec": {"config": {_KEY: value}}})
    await until(f"{_KEY} on {name}", partial(reports, value), every, patience=60)
    elapsed = 1000 * (time.monotonic() - started)
    await until_applied(api, f"{CLUSTERS}/{name}")
    return elapsed
