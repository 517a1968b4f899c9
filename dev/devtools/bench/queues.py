"""Thousands of QueuePolicies on one real broker: time, admission, memory and the cost of rest."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from devtools.bench import processes
from devtools.bench.api import Json, Progress, until
from devtools.bench.brokers import Brokers
from devtools.bench.figures import Figure, percentile
from devtools.bench.policies import (
    KEY,
    Policies,
    Write,
    bare_policies,
    fresh_value,
    require_on_brokers,
    until_applied,
    until_written,
)
from devtools.bench.stage import Stage
from devtools.driving.namespace import Namespace
from devtools.sandbox import release

VALUES = {"main": {"replicas": 1, "heap": "-Xms2g -Xmx2g"}}

_ROUNDS = 3
_PROBE = "probe"
_PROBE_PAUSE = 0.01
# Three drift checks, at the default interval.
_REST_SECONDS = 90


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}-{index:05}" for index in range(count)]


class Queues:
    def __init__(self, stage: Stage, brokers: Brokers, bare: Policies) -> None:
        self._stage = stage
        self._brokers = brokers
        self._real = Policies(stage.api)
        self._bare = bare
        self._thousand: list[str] = []

    async def create(self) -> Figure:
        figure = Figure("Create 1,000 QueuePolicies and their topics", "s", target=5)
        for prefix in ("warm", "a", "b", "c"):
            # The topics stay: deleting them would keep the broker's disk busy for minutes.
            for policies in (self._bare, self._real):
                await policies.delete(self._thousand)
            self._thousand = _names(prefix, 200 if prefix == "warm" else 1000)
            await self._stage.until_quiet()
            floor = await until_written(self._thousand, self._bare.create)
            kept = Figure("", "s") if prefix == "warm" else figure
            kept.floor.append(floor)
            await self._round(kept, "create", self._thousand, self._real.create)
        return figure

    async def edit(self) -> Figure:
        figure = Figure("Edit 1,000 QueuePolicies, until all are `Applied`", "s", target=3)
        for _ in range(_ROUNDS):
            await self._stage.until_quiet()
            figure.floor.append(await until_written(self._thousand, self._bare.edit))
            await self._round(figure, "edit", self._thousand, self._real.edit)
        return figure

    async def by_hand(self, create: Figure, edit: Figure) -> list[Figure]:
        """Against a floor that also writes each topic and each status, which no operator can leave out."""
        creations = Figure(
            "The same creations, against writing topics and statuses too", "s", ours=create.ours
        )
        edits = Figure("The same edits, against writing topics and statuses too", "s", ours=edit.ours)
        status = (await self._stage.api.call("GET", f"{self._real.path}/{self._thousand[0]}"))["status"]
        await self._bare.delete(self._thousand)
        await self._real.delete(self._thousand)
        for round in range(_ROUNDS):
            names = _names(f"floor{round}", 1000)
            creations.floor.append(await self._write_by_hand(names, status, create=True))
            edits.floor.append(await self._write_by_hand(names, status, create=False))
            await self._bare.delete(names)
        return [creations, edits]

    async def _write_by_hand(self, names: Sequence[str], status: Json, create: bool) -> float:
        async def write(name: str, value: int) -> Json:
            written = await (self._bare.create if create else self._bare.edit)(name, value)
            return await self._bare.report(name, status, written["metadata"]["generation"])

        await self._stage.until_quiet()
        started = time.monotonic()
        await asyncio.gather(
            until_written(names, write), self._brokers.write_topics(names, KEY, fresh_value(), create)
        )
        return time.monotonic() - started

    async def admission(self) -> Figure:
        figure = Figure("Admission, p99, while 1,000 edits are reconciled", "ms", target=3)
        for policies in (self._bare, self._real):
            await policies.create(_PROBE, fresh_value())
        count = 0
        for _ in range(_ROUNDS):
            await self._stage.until_quiet()
            async with Progress.of(self._stage.api, self._real.path) as progress:
                load = asyncio.create_task(
                    until_applied(progress, self._thousand, self._real.edit, fresh_value())
                )
                ours, floor = await asyncio.gather(_probe(self._real, load), _probe(self._bare, load))
                await load
            figure.ours.append(percentile(ours, 99))
            figure.floor.append(percentile(floor, 99))
            count += len(ours)
        figure.note = f"{count:,} dry runs through the webhook"
        return figure

    def memory(self, queues: int, target: float) -> Figure:
        script = "import kopf, kubernetes; print(open('/proc/self/status').read())"
        imported = Namespace(self._stage.sandbox, release.NAME).kubectl(
            "exec", self._stage.leader_pod, "--", "python", "-c", script
        )
        return Figure(
            f"Resident memory with {queues:,} queues",
            "MiB",
            target,
            absolute=True,
            ours=[processes.memory_mib(self._stage.leader)],
            floor=[processes.resident_mib(imported.stdout)],
        )

    async def ten_thousand(self, create: Figure, edit: Figure) -> AsyncIterator[Figure]:
        await self._real.delete(self._thousand)
        await self._real.create(_PROBE, fresh_value())
        names = _names("many", 10_000)
        for verb, write, floor in (("Create", self._real.create, create), ("Edit", self._real.edit, edit)):
            figure = Figure(f"{verb} 10,000, against our own 1,000", "s", target=11, floor=floor.ours)
            await self._round(figure, f"{verb.lower()}-10000", names, write)
            yield figure
        yield self.memory(10_000, target=300)
        yield await self._edit_amid_backlog(names)
        for figure in await self._rest():
            yield figure

    async def _edit_amid_backlog(self, names: Sequence[str]) -> Figure:
        """Writers alone build little backlog, so it is made while no replica leads."""
        figure = Figure("One edit behind a backlog of 10,000, against that backlog", "s", target=0.1)
        await self._stage.until_quiet()
        async with Progress.of(self._stage.api, self._real.path) as progress:
            async with self._stage.without_a_leader():
                await until_written(names, self._real.edit)
            started = time.monotonic()

            async def has_applied(count: int) -> bool:
                return len(progress.applied) >= count

            await until("the backlog to move", lambda: has_applied(1), every=0.05)
            for _ in range(5):
                asked = time.monotonic()
                written = await self._real.edit(_PROBE, fresh_value())
                figure.ours.append(await progress.until_applied(written) - asked)
            figure.note = f"{len(names) + 1 - len(progress.applied):,} older edits were still waiting"
            await until("the backlog to clear", lambda: has_applied(len(names) + 1), every=0.05)
            figure.floor.append(time.monotonic() - started)
        return figure

    async def _rest(self) -> list[Figure]:
        await self._stage.until_quiet()
        load = Figure("At rest with 10,000 queues: CPU", "% of a core", target=5)
        since, before = datetime.now(UTC), processes.cpu_ms(self._stage.leader)
        with self._stage.watching(load, "rest"):
            await asyncio.sleep(_REST_SECONDS)
        load.ours.append((processes.cpu_ms(self._stage.leader) - before) / _REST_SECONDS / 10)
        written = self._stage.operator_writes(since)
        return [load, Figure("At rest with 10,000 queues: writes", "writes", target=0, ours=[written])]

    async def _round(self, figure: Figure, name: str, names: Sequence[str], write: Write) -> None:
        await self._stage.until_quiet()
        value = fresh_value()
        async with Progress.of(self._stage.api, self._real.path) as progress:
            with self._stage.watching(figure, name):
                figure.ours.append(await until_applied(progress, names, write, value))
        await require_on_brokers(self._brokers, names, value)


async def _probe(policies: Policies, load: asyncio.Task[float]) -> list[float]:
    samples = []
    while not load.done():
        samples.append(await policies.dry_run(_PROBE))
        await asyncio.sleep(_PROBE_PAUSE)
    return samples


async def thousand(stage: Stage, brokers: Brokers) -> AsyncIterator[Figure]:
    async with bare_policies(stage) as bare:
        queues = Queues(stage, brokers, bare)
        yield (create := await queues.create())
        yield (edit := await queues.edit())
        yield await queues.admission()
        yield queues.memory(1000, target=130)
        for figure in await queues.by_hand(create, edit):
            yield figure


async def ten_thousand(stage: Stage, brokers: Brokers) -> AsyncIterator[Figure]:
    async with bare_policies(stage) as bare:
        queues = Queues(stage, brokers, bare)
        async for figure in queues.ten_thousand(await queues.create(), await queues.edit()):
            yield figure
