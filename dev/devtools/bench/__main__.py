"""The command line of `make bench`."""

import argparse
import asyncio
import gc
import subprocess
import sys
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from pathlib import Path

from devtools.bench import external, fleet, live_keys, moves, offline, queues, rolls, users, watching
from devtools.bench.api import Api
from devtools.bench.figures import Figure, remarks, table
from devtools.bench.stage import Stage
from devtools.sandbox import Sandbox, SandboxError

_NO_SANDBOX = {
    "external": external.measure,
    "moves": moves.measure,
    "offline": offline.measure,
    "watching": watching.measure,
}
PARTS = (*_NO_SANDBOX, "live", "roll", "fleet", "dns", "racks", "queues", "ten-thousand", "users")
_INSIDE = "--inside"
_MISSED = "bench: a target is missed"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench",
        usage='make bench [PARTS="PART ... [--profile DIRECTORY]"]',
        description=f"Needs an idle machine, and root for all parts but {', '.join(_NO_SANDBOX)}.",
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}; default: all")
    parser.add_argument("--profile", type=Path, metavar="DIRECTORY", help="record each round with py-spy")
    parser.add_argument(_INSIDE, action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(sorted(unknown))}; choose from {', '.join(PARTS)}")
    return options


async def measure(stage: Stage, parts: Collection[str]) -> AsyncIterator[Figure]:
    if {"live", "fleet", "roll"} & {*parts}:
        async with stage.kafka({}) as brokers:
            if "live" in parts:
                yield await live_keys.measure(stage, brokers)
            if "roll" in parts:
                yield await rolls.against_a_script(stage, brokers)
            if "fleet" in parts:
                yield await fleet.measure(stage, brokers)
    if "dns" in parts:
        cached = replace(stage, namespace=rolls.STOCK_DNS_NAMESPACE)
        async with cached.kafka({}) as brokers:
            yield await rolls.under_stock_dns(cached, brokers)
    if "racks" in parts:
        async with stage.kafka(rolls.rack_values()) as brokers:
            yield await rolls.by_rack(stage, brokers)
    for part, figures in (("queues", queues.thousand), ("ten-thousand", queues.ten_thousand)):
        if part in parts:
            async for figure in figures(stage):
                yield figure
    if "users" in parts:
        async with stage.kafka(users.VALUES) as brokers:
            async for figure in users.thousand(stage, brokers):
                yield figure


async def in_sandbox(sandbox: Sandbox, options: argparse.Namespace) -> AsyncIterator[Figure]:
    async with Api.connect(sandbox.kubeconfig) as api:
        async for figure in measure(Stage(sandbox, api, options.profile), options.parts or PARTS):
            yield figure


async def report(measured: AsyncIterator[Figure]) -> bool:
    figures = []
    print(f"Each row takes a minute or more.\n\n{table([])}", flush=True)
    async for figure in measured:
        figures.append(figure)
        print(table([figure]).splitlines()[-1], *remarks(figure), sep="\n    ", flush=True)
    print(f"\nMedians, with the least and the most.\n\n{table(figures)}", flush=True)
    return all(figure.is_met for figure in figures)


def main() -> None:
    options, sandbox = parse(sys.argv[1:]), Sandbox()
    parts = set(options.parts or PARTS)
    # The benchmark's own pauses would be charged to whatever it is timing.
    gc.freeze()
    if options.inside:
        sys.exit(0 if asyncio.run(report(in_sandbox(sandbox, options))) else _MISSED)
    are_met = [asyncio.run(report(measure())) for part, measure in _NO_SANDBOX.items() if part in parts]
    status = _run_inside(sandbox, options) if parts - _NO_SANDBOX.keys() else 0
    sys.exit(status or (0 if all(are_met) else _MISSED))


def _run_inside(sandbox: Sandbox, options: argparse.Namespace) -> int:
    try:
        sandbox.up()
    except SandboxError as error:
        sys.exit(f"bench: {error}")
    if options.profile:
        options.profile.mkdir(parents=True, exist_ok=True)
    command = sandbox.command(sys.executable, "-m", "devtools.bench", _INSIDE, *sys.argv[1:])
    return subprocess.call(command, env=sandbox.environment())


if __name__ == "__main__":
    main()
