"""Kafka as plain processes on loopback, and a relay that puts it far away."""

import asyncio
import contextlib
import subprocess
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.observations import UnreachableError
from devtools.bench.api import until
from devtools.commands import run
from devtools.ports import free_ports
from devtools.sandbox.images.kafka import VERSION
from devtools.toolchain import java_bin, kafka_libs

HOST = "127.0.0.1"


@dataclass(frozen=True, slots=True)
class LoopbackKafka:
    port: int
    far_port: int
    """Where its second listener is advertised. Only `delaying` serves that."""
    behind_relay: int
    connection: KafkaConnection
    data: Path

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"


def java(heap: str, *arguments: str | Path) -> Sequence[str]:
    return [str(java_bin() / "java"), f"-Xmx{heap}", "-cp", f"{kafka_libs(VERSION)}/*", *map(str, arguments)]


@contextlib.asynccontextmanager
async def cluster(directory: Path, cluster_id: str, brokers: int) -> AsyncIterator[list[LoopbackKafka]]:
    (controller,) = free_ports(1)
    async with contextlib.AsyncExitStack() as stack:
        nodes = (kafka(directory / f"broker-{id}", cluster_id, id, controller) for id in range(brokers))
        yield [await stack.enter_async_context(node) for node in nodes]


@contextlib.asynccontextmanager
async def kafka(
    directory: Path, cluster_id: str, id: int = 0, controller: int = 0
) -> AsyncIterator[LoopbackKafka]:
    """Node 0 is also the controller, on that port."""
    port, far_port, behind_relay, spare = free_ports(4)
    controller = controller or spare
    listeners = f"NEAR://{HOST}:{port},FAR://{HOST}:{behind_relay}"
    values = {
        "node.id": id,
        "process.roles": "broker" if id else "broker,controller",
        "listeners": listeners if id else f"{listeners},CONTROLLER://{HOST}:{controller}",
        "advertised.listeners": f"NEAR://{HOST}:{port},FAR://{HOST}:{far_port}",
        "listener.security.protocol.map": "NEAR:PLAINTEXT,FAR:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "NEAR",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"0@{HOST}:{controller}",
        "log.dirs": directory / "data",
        "log.index.size.max.bytes": 4096,
        "log.cleaner.dedupe.buffer.size": 2**21,
        "broker.session.timeout.ms": 600_000,
    }
    connection = KafkaConnection(Endpoint(HOST, port))

    async def serves() -> bool:
        with contextlib.suppress(UnreachableError):
            return len((await connection.call(MetadataRequest, topics=[])).brokers) > id
        return False

    with _process(directory, cluster_id, values), contextlib.closing(connection):
        await until("the broker", serves, every=0.2, patience=120)
        yield LoopbackKafka(port, far_port, behind_relay, connection, directory / "data")


@contextlib.contextmanager
def _process(directory: Path, cluster_id: str, values: Mapping[str, object]) -> Iterator[None]:
    directory.mkdir()
    file = directory / "server.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in values.items()))
    run(*java("256m", "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", file))
    with (
        (directory / "log").open("wb") as log,
        subprocess.Popen(java("2g", "kafka.Kafka", file), stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.kill()


@contextlib.asynccontextmanager
async def delaying(port: int, target: int, round_trip: float) -> AsyncIterator[None]:
    """Each byte takes half of `round_trip` in either direction, and none waits for the one before it."""

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        on_the_way = asyncio.Queue[tuple[float, bytes]]()

        async def deliver() -> None:
            while (sent := await on_the_way.get())[1]:
                await asyncio.sleep(sent[0] + round_trip / 2 - time.monotonic())
                writer.write(sent[1])

        with contextlib.closing(writer):
            async with asyncio.TaskGroup() as group:
                group.create_task(deliver())
                with contextlib.suppress(OSError):
                    while data := await reader.read(1 << 16):
                        on_the_way.put_nowait((time.monotonic(), data))
                on_the_way.put_nowait((0, b""))

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from_target, to_target = await asyncio.open_connection(HOST, target)
        await asyncio.gather(carry(reader, to_target), carry(from_target, writer))

    with contextlib.closing(await asyncio.start_server(relay, HOST, port)):
        yield
