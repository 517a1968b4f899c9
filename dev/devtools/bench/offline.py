"""`validate`, `plan` and the pure planners on large inputs, in CPU time. No server runs."""

import gc
import os
import re
import resource
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from typer.testing import CliRunner

from brokerconfig.admission.context import Siblings
from brokerconfig.admission.overrides import judge_override
from brokerconfig.brokers.plan import plan
from brokerconfig.cli.main import app
from brokerconfig.engines.registry import engine_names
from brokerconfig.manifests.loading import load
from brokerconfig.plans import dry_run
from brokerconfig.platforms.choosing import declared_workloads
from brokerconfig.preview.object_sets import ClusterObjects, object_set_of, objects_by_cluster
from devtools.bench import repositories
from devtools.bench.figures import Figure
from devtools.commands import run

_POLICIES = 10_000
_FEW, _MANY = 10, 100
_ROUNDS = int(os.environ.get("BENCH_ROUNDS", "3"))
_BROKERCONFIG = Path(sys.executable).with_name("brokerconfig")
# With no garbage collection, which the commands turn off too.
_PARSE = """
import gc, pathlib, sys, yaml
gc.disable()
files = (file for folder in sys.argv[1:] for file in pathlib.Path(folder).iterdir())
print(sum(1 for file in files for _ in yaml.load_all(file.read_bytes(), yaml.CSafeLoader)))
"""


async def measure() -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        for engine in engine_names():
            for figure in _policies(Path(name, engine), engine):
                yield figure
        for figure in _brokers(Path(name)):
            yield figure


def _policies(directory: Path, engine: str) -> Iterator[Figure]:
    """Both sides are new processes, start-up included, and take turns."""
    before, after = directory / "before", directory / "after"
    repositories.write_teams(before, engine, _POLICIES, edited=False)
    repositories.write_teams(after, engine, _POLICIES, edited=True)
    # This compiles the bytecode.
    run(_BROKERCONFIG, "plan", after / "cluster.yaml", "--against", before / "cluster.yaml")
    commands: dict[str, tuple[list[str | Path], list[Path], str]] = {
        "validate": ([after], [after], f"{_POLICIES + 1} objects"),
        "plan": ([after, "--against", before], [after, before], "Plan: "),
    }
    for command, (arguments, folders, verdict) in commands.items():
        figure = Figure(f"`{command}` of {_POLICIES:,} policies on {engine}, against libyaml", "s", target=3)
        for _ in range(_ROUNDS):
            seconds, said = _as_process(sys.executable, "-c", _PARSE, *folders)
            _require(int(said) > _POLICIES * len(folders), "the floor has missed documents")
            figure.floor.append(seconds)
            seconds, said = _as_process(_BROKERCONFIG, command, *arguments)
            figure.ours.append(seconds)
            figure.note = _last_line(said, verdict)
        yield figure


def _brokers(directory: Path) -> Iterator[Figure]:
    """In this process, since start-up would pad the time for few brokers. Each round has new values."""
    figures: dict[str, Figure] = {}
    # This loads the modules and the catalog.
    for work in _works(directory, 3, seed=0).values():
        work()
    for seed in range(1, 2 * _ROUNDS):
        few, many = (_works(directory, count, seed * 1000 + count) for count in (_FEW, _MANY))
        for name in few:
            title = f"{name} for {_MANY} brokers with an override each, against {_FEW}"
            figure = figures.setdefault(name, Figure(title, "ms", target=12))
            figure.floor.append(_milliseconds(few[name]))
            figure.ours.append(_milliseconds(many[name]))
    yield from figures.values()


def _works(directory: Path, count: int, seed: int) -> dict[str, Callable[[], None]]:
    files = before, after = directory / f"before-{seed}.yaml", directory / f"after-{seed}.yaml"
    for file in files:
        repositories.write_brokers(file, count, seed, edited=file == after)
    (old, new), now = map(_objects, files), datetime.now(UTC)
    brokers = dry_run.boot(old.specs, now)
    seen = dry_run.observation(new.specs, brokers, now)

    def command(verdict: str, *words: str | Path) -> None:
        _last_line(CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False).stdout, verdict)

    def admit() -> None:
        topology = old.workloads.topology
        siblings = Siblings(now, topology, old.manifest, old.overrides, brokers.ledger, pods=brokers.pods)
        warnings = judge_override(new.overrides[0], siblings).warnings
        _require(any(str(warning).startswith("live: ") for warning in warnings), "admission planned nothing")

    def one_pass() -> None:
        actions = plan(new.specs.cluster, new.overrides, brokers.ledger, seen).actions
        _require(bool(actions and actions.config_changes), "the pass changes nothing")

    return {
        "`validate`": lambda: command(f"{count + 1} objects", "validate", after),
        "`plan`": lambda: command("Plan: ", "plan", after, "--against", before),
        "Admission of one edit": admit,
        "One pass": one_pass,
    }


def _objects(file: Path) -> ClusterObjects:
    object_set = object_set_of(load([file], "default").objects)
    (objects,) = objects_by_cluster(object_set, declared_workloads, offline=True).values()
    return objects


def _as_process(*command: str | Path) -> tuple[float, str]:
    """A `plan` that may discard data exits with 1."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = run(*command, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    _require(not done.stderr, done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done.stdout


def _milliseconds(work: Callable[[], None]) -> float:
    gc.collect()
    started = time.process_time()
    work()
    return (time.process_time() - started) * 1000


def _last_line(said: str, start: str) -> str:
    """An object that is refused, or an edit that is not seen, would spare the command work."""
    line = said.splitlines()[-1]
    is_spared = re.search(r"\d fault|not checked|no changes", line)
    _require(line.startswith(start) and not is_spared, said[-2000:])
    return line


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise RuntimeError(otherwise)
