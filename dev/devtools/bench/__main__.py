"""The command line of `make bench`."""

import argparse
import asyncio
import gc
import os
import sys
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from pathlib import Path

from devtools.bench import fleet, live_keys, queues, rolls
from devtools.bench.api import Api
from devtools.bench.figures import Figure, remarks, table
from devtools.bench.stage import Stage
from devtools.sandbox import Sandbox, SandboxError

PARTS = ("live", "roll", "fleet", "dns", "racks", "queues", "ten-thousand")
_INSIDE = "--inside"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench",
        usage='make bench [PARTS="PART ... [--profile DIRECTORY]"]',
        description="Needs root, and an idle machine.",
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
            async with stage.kafka(queues.VALUES) as brokers:
                async for figure in figures(stage, brokers):
                    yield figure


async def report(sandbox: Sandbox, options: argparse.Namespace) -> bool:
    figures = []
    print(f"Each row takes a minute or more.\n\n{table([])}", flush=True)
    async with Api.connect(sandbox.kubeconfig) as api:
        async for figure in measure(Stage(sandbox, api, options.profile), options.parts or PARTS):
            figures.append(figure)
            print(table([figure]).splitlines()[-1], *remarks(figure), sep="\n    ", flush=True)
    print(f"\nMedians, with the least and the most.\n\n{table(figures)}")
    return all(figure.is_met for figure in figures)


def main() -> None:
    options, sandbox = parse(sys.argv[1:]), Sandbox()
    if options.inside:
        # The benchmark's own pauses would be charged to whatever it is timing.
        gc.freeze()
        sys.exit(0 if asyncio.run(report(sandbox, options)) else "bench: a target is missed")
    try:
        sandbox.up()
    except SandboxError as error:
        sys.exit(f"bench: {error}")
    if options.profile:
        options.profile.mkdir(parents=True, exist_ok=True)
    command = sandbox.command(sys.executable, "-m", "devtools.bench", _INSIDE, *sys.argv[1:])
    os.execvpe(command[0], command, sandbox.environment())


if __name__ == "__main__":
    main()
