"""Thousands of QueuePolicies on one real broker: time, fairness, admission, memory and the cost of rest."""

import asyncio
import contextlib
import itertools
import random
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime

from devtools.bench import processes, users
from devtools.bench.api import Json, Progress, by_writers, until
from devtools.bench.brokers import Brokers
from devtools.bench.figures import Figure, percentile
from devtools.bench.policies import (
    BARE_GROUP,
    KEY,
    Policies,
    bare_crd,
    fresh_value,
    require_on_brokers,
    until_applied,
    until_written,
)
from devtools.bench.stage import Stage
from devtools.driving.namespace import Namespace

_TEAM = "bench-team"
_GRANT = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": _TEAM}}, "queues": ["team-*"]}
_VALUES = {"main": {"replicas": 1, "heap": "-Xms2g -Xmx2g"}, "queueAccess": [_GRANT]}
_ROUNDS = 3
_BULK_TARGET = 1.15
_PROBE = "probe"
_PROBE_PAUSE = 0.01
_TEAM_ROUNDS = 61
# A fixed pause would start every round at the same point of the other team's batches.
_TEAM_PAUSE = (0.1, 1.5)
# Three drift checks, at the default interval.
_REST_SECONDS = 90


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}-{index:05}" for index in range(count)]


class Queues:
    """Each side is timed until a watch has shown its last object as Applied."""

    def __init__(self, stage: Stage, brokers: Brokers) -> None:
        self._stage = stage
        self._brokers = brokers
        self._real = Policies(stage.api)
        self._bare = Policies(stage.api, BARE_GROUP)
        self._status: Json = {}
        """Of an applied policy, for the floor to copy."""

    async def warm_up(self) -> None:
        names, unused = _names("warm", 200), Figure("", "s")
        for create in (True, False):
            await self.by_operator(unused, names, create)
            self._status = (await self._stage.api.call("GET", f"{self._real.path}/{names[0]}"))["status"]
            await self.by_hand(unused, names, create)
        await self.delete(names)

    async def delete(self, names: Sequence[str]) -> None:
        """The topics stay: deleting them would keep the broker's disk busy for minutes."""
        await self._real.delete(names)
        await self._bare.delete(_twins(names))

    async def by_operator(self, figure: Figure, names: Sequence[str], create: bool) -> None:
        await self._stage.until_quiet()
        value, write = fresh_value(), self._real.create if create else self._real.edit
        async with Progress.of(self._stage.api, self._real.path) as progress:
            with self._stage.watching(figure, f"{'create' if create else 'edit'}-{len(names)}"):
                figure.ours.append(await until_applied(progress, names, write, value))
        await require_on_brokers(self._brokers, names, value)

    async def by_hand(self, figure: Figure, names: Sequence[str], create: bool) -> None:
        await self._stage.until_quiet()
        async with Progress.of(self._stage.api, self._bare.path) as progress:
            with processes.accounting(figure.floor_cpu):
                figure.floor.append(await self._write_by_hand(self._bare, progress, _twins(names), create))

    async def _write_by_hand(
        self, bare: Policies, progress: Progress, names: Sequence[str], create: bool
    ) -> float:
        """Kubernetes and the broker are written side by side."""

        async def write(name: str, value: int) -> Json:
            written = await (bare.create if create else bare.edit)(name, value)
            return await bare.report(name, self._status, written["metadata"]["generation"])

        value, started = fresh_value(), time.monotonic()
        await asyncio.gather(
            until_applied(progress, names, write, value),
            self._brokers.write_topics(names, KEY, value, create),
        )
        return time.monotonic() - started

    async def in_turns(self, figure: Figure, round: int, names: Sequence[str], create: bool) -> None:
        """Each side goes first in turn, since the broker slows down with each topic."""
        for side in (self.by_operator, self.by_hand)[:: -1 if round % 2 else 1]:
            await side(figure, names, create)

    async def beside_another_team(self, names: Sequence[str]) -> Figure:
        figure = Figure("One team's edit, while another's writers fill the cores", "ms", target=3)
        api, namespace, (ours, twin) = (
            self._stage.api,
            Namespace(self._stage.sandbox, _TEAM),
            _names("team", 2),
        )
        real, bare = Policies(api, namespace=_TEAM), Policies(api, BARE_GROUP, _TEAM)
        namespace.create()
        async with Progress.of(api, real.path) as of_real, Progress.of(api, bare.path) as of_bare:
            await until_applied(of_real, [ours], real.create, fresh_value())
            await self._write_by_hand(bare, of_bare, [twin], create=True)
            writers = by_writers(itertools.cycle(names), lambda name: self._real.edit(name, fresh_value()))
            load = asyncio.create_task(writers)
            pauses = random.Random(0)
            for _ in range(_TEAM_ROUNDS):
                await asyncio.sleep(pauses.uniform(*_TEAM_PAUSE))
                by_hand, by_operator = await asyncio.gather(
                    self._write_by_hand(bare, of_bare, [twin], create=False),
                    until_applied(of_real, [ours], real.edit, fresh_value()),
                )
                figure.floor.append(1000 * by_hand)
                figure.ours.append(1000 * by_operator)
            load.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await load
        namespace.delete()
        ours_p90, floor_p90 = (percentile(side, 90) for side in (figure.ours, figure.floor))
        figure.note = f"p90: {ours_p90:,.0f} ms against {floor_p90:,.0f} ms"
        return figure

    async def admission(self, names: Sequence[str]) -> Figure:
        figure = Figure("Admission, p99, while 1,000 edits are reconciled", "ms", target=3)
        for policies in (self._bare, self._real):
            await policies.create(_PROBE, fresh_value())
        count = 0
        for _ in range(_ROUNDS):
            await self._stage.until_quiet()
            async with Progress.of(self._stage.api, self._real.path) as progress:
                load = asyncio.create_task(until_applied(progress, names, self._real.edit, fresh_value()))
                ours, floor = await asyncio.gather(_probe(self._real, load), _probe(self._bare, load))
                await load
            figure.ours.append(percentile(ours, 99))
            figure.floor.append(percentile(floor, 99))
            count += len(ours)
        figure.note = f"{count:,} dry runs through the webhook"
        return figure

    def memory(self, load: str, target: float) -> Figure:
        replicas = [pid for pid, program in processes.in_sandbox().items() if program == "brokerconfig"]
        resident, peak = (
            max(processes.memory_mib(pid, field) for pid in replicas) for field in ("VmRSS", "VmHWM")
        )
        title = f"The larger replica's resident memory with {load}"
        return Figure(title, "MiB", target, ours=[resident], note=f"At its peak: {peak:.0f} MiB")

    async def new_leader(self) -> Figure:
        """The edit is made while no replica leads. The time runs from the release of the Lease."""
        figure, api = (
            Figure("A new leader of 10,000 queues, until it applies an edit", "s", target=2),
            self._stage.api,
        )
        await self._real.create(_PROBE, fresh_value())
        for _ in range(_ROUNDS):
            await self._stage.until_quiet()
            started = time.monotonic()
            await api.items(self._real.path)
            figure.floor.append(time.monotonic() - started)
            async with Progress.of(api, self._real.path) as progress:
                async with self._stage.without_a_leader():
                    written = await self._real.edit(_PROBE, fresh_value())
                    await self._stage.until_quiet()
                    started = time.monotonic()
                figure.ours.append(await progress.until_applied(written) - started)
        return figure

    async def edit_amid_backlog(self, names: Sequence[str]) -> Figure:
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

    async def rest(self) -> list[Figure]:
        await self._stage.until_quiet()
        load = Figure("At rest with 10,000 queues: CPU", "% of a core", target=5)
        since, before = datetime.now(UTC), processes.cpu_ms(self._stage.leader)
        with self._stage.watching(load, "rest"):
            await asyncio.sleep(_REST_SECONDS)
        load.ours.append((processes.cpu_ms(self._stage.leader) - before) / _REST_SECONDS / 10)
        written = self._stage.operator_writes(since)
        return [load, Figure("At rest with 10,000 queues: writes", "writes", target=0, ours=[written])]


def _twins(names: Sequence[str]) -> list[str]:
    """The floor has topics of its own."""
    return [f"floor-{name}" for name in names]


def _bulk_figures(count: int) -> tuple[Figure, Figure]:
    return (
        Figure(f"Create {count:,} QueuePolicies and their topics", "s", _BULK_TARGET),
        Figure(f"Edit {count:,} QueuePolicies", "s", _BULK_TARGET),
    )


async def _probe(policies: Policies, load: asyncio.Task[float]) -> list[float]:
    samples = []
    while not load.done():
        samples.append(await policies.dry_run(_PROBE))
        await asyncio.sleep(_PROBE_PAUSE)
    return samples


@contextlib.asynccontextmanager
async def _on_a_new_broker(stage: Stage, values: Json) -> AsyncIterator[tuple[Queues, Brokers]]:
    async with stage.kafka(values) as brokers:
        with bare_crd(stage, "QueuePolicy", "queuepolicies"):
            queues = Queues(stage, brokers)
            await queues.warm_up()
            yield queues, brokers


async def thousand(stage: Stage) -> AsyncIterator[Figure]:
    create, edit = _bulk_figures(1000)
    async with _on_a_new_broker(stage, _VALUES) as (queues, _):
        names: list[str] = []
        for round in range(_ROUNDS):
            await queues.delete(names)
            await queues.in_turns(create, round, names := _names(f"round{round}", 1000), create=True)
        yield create
        for round in range(_ROUNDS):
            await queues.in_turns(edit, round, names, create=False)
        yield edit
        yield await queues.admission(names)
        yield queues.memory("1,000 queues", target=130)
        yield await queues.beside_another_team(names)


async def ten_thousand(stage: Stage) -> AsyncIterator[Figure]:
    """Each side has a new broker in each round. It has logins, for the users."""
    names, (create, edit) = _names("many", 10_000), _bulk_figures(10_000)
    # The sides go first in turn, and ours is last, for the figures that follow.
    sides = [
        side
        for round in range(_ROUNDS)
        for side in (Queues.by_hand, Queues.by_operator)[:: -1 if round % 2 else 1]
    ]
    for turn, side in enumerate(sides, start=1):
        async with _on_a_new_broker(stage, users.VALUES) as (queues, brokers):
            for figure in (create, edit):
                await side(queues, figure, names, create=figure is create)
            if turn < len(sides):
                continue
            for figure in (create, edit, *await queues.rest()):
                yield figure
            await users.Users(stage, brokers).by_operator(Figure("", "s"), _names("user", 1000))
            await stage.until_quiet()
            yield queues.memory("10,000 queues and 1,000 users", target=200)
            yield await queues.new_leader()
            yield await queues.edit_amid_backlog(names)
