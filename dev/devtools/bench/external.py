"""`import` and `plan` by address, on plain brokers. It needs neither the sandbox nor root."""

import gc
import os
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from kafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest
from kafka.protocol.metadata import MetadataRequest

from devtools.bench import latency, loopback
from devtools.bench.api import until
from devtools.bench.brokers import TOPIC
from devtools.bench.figures import Figure
from devtools.bench.loopback import LoopbackKafka
from devtools.cache import say
from devtools.commands import run

_SIZES = tuple(map(int, os.environ.get("BENCH_TOPICS", "1000 10000").split()))
_ROUNDS = 5
_AT_ONCE = 1000
_PATIENCE = 300
_DAY = 86_400_000
_BROKERCONFIG = Path(sys.executable).with_name("brokerconfig")


async def measure() -> AsyncIterator[Figure]:
    with tempfile.TemporaryDirectory(prefix="bench-") as name:
        directory, made = Path(name), 0
        async with (
            loopback.kafka(directory / "full", "YmVuY2gtZnVsbC0wMDAwMQ") as full,
            loopback.kafka(directory / "empty", "YmVuY2gtZW1wdHktMDAwMQ") as empty,
        ):
            for size in _SIZES:
                await _create_topics(full, range(made, size))
                for figure in await _import_and_plan(directory, full, empty, size):
                    yield figure
                if not made:
                    yield await latency.measure(directory, near=empty, far=full)
                made = size


async def _import_and_plan(
    directory: Path, full: LoopbackKafka, empty: LoopbackKafka, size: int
) -> list[Figure]:
    floor, times = list[float](), dict[tuple[str, int], list[float]]()
    # The first round warms the brokers' JVMs, and is dropped.
    for _ in range(1 + _ROUNDS):
        floor.append(await _bare_read(full, size))
        for kafka, topics in ((full, size), (empty, 0)):
            file = directory / f"{topics}.yaml"
            seconds, written = _timed(_BROKERCONFIG, "import", "--bootstrap", kafka.address)
            _require(written.count("  partitions: 1\n") == topics, "import has missed topics")
            file.write_text(written)
            times.setdefault(("import", topics), []).append(seconds)
            seconds, said = _timed(_BROKERCONFIG, "plan", file, "--bootstrap", kafka.address)
            _require(said.endswith("Plan: no changes\n"), said)
            times.setdefault(("plan", topics), []).append(seconds)

    figures = []
    for command in ("import", "plan"):
        start_up, whole = statistics.median(times[command, 0][1:]), times[command, size][1:]
        note = f"start-up takes {start_up:.2f} s, and the whole command {statistics.median(whole):.2f} s"
        ours = [seconds - start_up for seconds in whole]
        work = f"`{command}` of {size:,} topics, less start-up"
        figures.append(Figure(work, "s", target=2, ours=ours, floor=floor[1:], note=note))

    describe = ("--bootstrap-server", full.address, "--describe", "--entity-type", "topics")
    seconds, said = _timed(*loopback.java("256m", "kafka.admin.ConfigCommand", *describe))
    _require(_name(size - 1) in said, "kafka-configs.sh has missed topics")
    work = f"The whole `import` of {size:,}, against `kafka-configs.sh --describe`"
    figures.append(Figure(work, "s", ours=times["import", size][1:], floor=[seconds]))
    return figures


async def _bare_read(kafka: LoopbackKafka, size: int) -> float:
    """Over an open connection, and with no garbage collection, which the commands turn off too."""
    gc.collect()
    gc.disable()
    started, call, described = time.monotonic(), kafka.connection.call, 0
    names = [topic.name for topic in (await call(MetadataRequest, topics=None)).topics]
    for start in range(0, len(names), _AT_ONCE):
        resources = [(TOPIC, name, None) for name in names[start : start + _AT_ONCE]]
        reply = await call(DescribeConfigsRequest, resources=resources, include_synonyms=False)
        described += sum(not result.error_code for result in reply.results)
    seconds = time.monotonic() - started
    gc.enable()
    _require(described == size, "the floor has missed topics")
    return seconds


def _name(index: int) -> str:
    return f"team{index % 40}.events-{index}"


def _keys(index: int) -> list[tuple[str, str]]:
    """Each of 40 teams has two settings of its own, and a third of the topics have one of 30 retentions."""
    team = index % 40
    keys = {"compression.type": ("zstd", "lz4")[team % 2], "max.message.bytes": (team + 1) << 18}
    own = {"retention.ms": (index // 3 % 30 + 1) * _DAY} if index % 3 == 0 else {}
    return [(key, str(value)) for key, value in (keys | own).items()]


async def _create_topics(kafka: LoopbackKafka, indexes: Sequence[int]) -> None:
    say(f"Creating {len(indexes):,} topics")
    call = kafka.connection.call
    for start in range(0, len(indexes), _AT_ONCE):
        topics: list[object] = [(_name(i), 1, 1, [], _keys(i)) for i in indexes[start : start + _AT_ONCE]]
        reply = await call(
            CreateTopicsRequest, patience=_PATIENCE, topics=topics, timeout_ms=_PATIENCE * 1000
        )
        _require(not any(topic.error_code for topic in reply.topics), "Kafka refuses a topic")

    # The broker lists a topic before it has made the log, and that work must not fall into a round.
    async def has_logs() -> bool:
        return sum(1 for _ in kafka.data.glob("team*")) > indexes[-1]

    await until("the topics' logs", has_logs, every=1)


def _timed(*command: str | Path) -> tuple[float, str]:
    started = time.monotonic()
    output = run(*command).stdout
    return time.monotonic() - started, output


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise RuntimeError(otherwise)
