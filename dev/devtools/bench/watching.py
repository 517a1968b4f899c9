"""What it costs to watch 10,000 QueuePolicies: with kopf's event handlers, and with our reflector."""

import asyncio
import gc
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path
from typing import Any

import kopf
import uvloop

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.login import KubeLogin
from brokerconfig.kube.resources import QUEUE_POLICIES
from brokerconfig.runtime.reflector import Reflector
from devtools.apiserver import with_our_crds
from devtools.bench.api import Api, by_writers
from devtools.bench.figures import Figure
from devtools.bench.policies import Policies
from devtools.bench.processes import memory_mib
from devtools.bench.stage import NAMESPACE

_NAMES = [f"queue-{number}" for number in range(10_000)]
_CONDITION = {
    "status": "True",
    "reason": "Applied",
    "message": "",
    "lastTransitionTime": "2027-01-01T00:00:00Z",
}
_STATUS = {"conditions": [{"type": name, **_CONDITION} for name in ("Ready", "Applied")]}


async def _with_kopf(login: KubeLogin, count: Callable[[], None]) -> None:
    @kopf.on.login()
    async def log_in(**_: Any) -> kopf.AiohttpSession:
        return kopf.AiohttpSession(server=login.server, aiohttp_session=login.session())

    @kopf.on.event(QUEUE_POLICIES.group, QUEUE_POLICIES.version, QUEUE_POLICIES.plural)
    async def on_event(**_: Any) -> None:
        count()

    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    settings.scanning.disabled = True
    # Small pages and short-lived workers keep its heap small.
    settings.watching.chunk_size = 100
    settings.queueing.idle_timeout = 0.05
    await kopf.operator(settings=settings, standalone=True, clusterwide=True)


async def _with_reflector(login: KubeLogin, count: Callable[[], None]) -> None:
    await Reflector(KubeClient(login, timeout=30), QUEUE_POLICIES, None, None, lambda *_: count(), 30).run()


_WATCHERS = {"reflector": _with_reflector, "kopf": _with_kopf}


async def _watch(watcher: str, kubeconfig: Path) -> None:
    """Prints a line after every 10,000 events: their CPU time, and the memory gained since the start."""
    login = await KubeLogin.load(kubeconfig)
    # As in the operator.
    gc.freeze()
    gc.set_threshold(10_000)
    memory, cpu, events = memory_mib(os.getpid()), time.process_time(), 0

    def count() -> None:
        nonlocal cpu, events
        events += 1
        if events % len(_NAMES) == 0:
            print(time.process_time() - cpu, memory_mib(os.getpid()) - memory, flush=True)
            cpu = time.process_time()

    await _WATCHERS[watcher](login, count)


async def measure() -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory() as directory, with_our_crds(Path(directory)) as server:
        server.kubectl("create", "namespace", NAMESPACE)
        for figure in await _compare(server.kubeconfig):
            yield figure


async def _compare(kubeconfig: Path) -> list[Figure]:
    async def report(work: str) -> Figure:
        lines = [await child.stdout.readline() for child in children if child.stdout]
        (ours, our_memory), (theirs, their_memory) = (map(float, line.split()) for line in lines)
        note = f"Memory gained: {our_memory:.0f} MiB, and {their_memory:.0f} MiB with kopf"
        title = f"{work} of 10,000 watched policies, in CPU time, against kopf's handlers"
        return Figure(title, "s", ours=[ours], floor=[theirs], note=note)

    async with Api.connect(kubeconfig) as api:
        policies = Policies(api)
        await by_writers(_NAMES, lambda name: policies.create(name, 86_400_000))
        command = (sys.executable, "-m", "devtools.bench.watching")
        children = [
            await asyncio.create_subprocess_exec(*command, name, kubeconfig, stdout=asyncio.subprocess.PIPE)
            for name in _WATCHERS
        ]
        try:
            listing = await report("The first list")
            await by_writers(_NAMES, lambda name: policies.report(name, _STATUS, 1))
            return [listing, await report("A change to each")]
        finally:
            for child in children:
                child.kill()
                await child.wait()


if __name__ == "__main__":
    uvloop.run(_watch(sys.argv[1], Path(sys.argv[2])))
