"""Three real Kafka brokers on loopback, and a client that asks them behind the operator's back."""

import asyncio
import contextlib
import os
import subprocess
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from pathlib import Path

from kafka.protocol.admin import (
    CreateAclsRequest,
    CreateTopicsRequest,
    DeleteAclsRequest,
    DeleteTopicsRequest,
    DescribeAclsRequest,
    DescribeConfigsRequest,
    IncrementalAlterConfigsRequest,
)
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.groups import KafkaGroupAdmin
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.targets import Target
from devtools.commands import run
from devtools.ports import free_ports
from devtools.toolchain import java_bin, kafka_libs
from devtools.waiting import wait_for

RELEASE = os.environ.get("BROKERCONFIG_TEST_KAFKA", "4.3.1")
VERSION = RELEASE.rpartition(".")[0]
HOST = "127.0.0.1"
CLUSTER_ID = "cXVldWVzLXRlc3RzLTAwMQ"
RACKS = ("a", "a", "b")
TOPIC, GROUP, BROKER = 2, 3, 4


def java(heap: str = "192m", jars: Sequence[Path] = ()) -> list[str]:
    flags = (f"-Xmx{heap}", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
    return [str(java_bin() / "java"), *flags, "-cp", ":".join([f"{kafka_libs(RELEASE)}/*", *map(str, jars)])]


@contextlib.contextmanager
def running_brokers(
    directory: Path,
    racks: Sequence[str] = RACKS,
    heap: str = "192m",
    config: str = "",
    jars: Sequence[Path] = (),
    edit: Callable[[str], str] = str,
) -> Iterator[list[int]]:
    """Yields their ports. The first is also the controller. `edit` rewrites each one's file."""
    controller, *ports = free_ports(len(racks) + 1)
    with contextlib.ExitStack() as stack:
        for id, (port, rack) in enumerate(zip(ports, racks, strict=True)):
            file = directory / f"{id}.properties"
            file.write_text(edit(_properties(directory / f"data-{id}", id, port, controller, rack) + config))
            if id:
                _format_empty(directory / f"data-{id}", id)
            else:
                run(*java(), "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", file)
            log = stack.enter_context((directory / f"{id}.log").open("wb"))
            command = [*java(heap, jars), "kafka.Kafka", str(file)]
            process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
        wait_for(f"the brokers (logs in {directory})", lambda: asyncio.run(_all_serve(ports)))
        yield ports


async def _all_serve(ports: Sequence[int]) -> bool:
    with contextlib.closing(Outsider(ports)) as outsider, contextlib.suppress(UnreachableError):
        for id in range(len(ports)):
            await outsider.broker_keys(id)
        return True
    return False


def _format_empty(data: Path, id: int) -> None:
    """All that a node needs which is no controller. Kafka's tool would take a JVM start for it."""
    data.mkdir()
    (data / "meta.properties").write_text(f"version=1\ncluster.id={CLUSTER_ID}\nnode.id={id}\n")


def _properties(data: Path, id: int, port: int, controller: int, rack: str) -> str:
    own = f"PLAINTEXT://{HOST}:{port}"
    values = {
        "node.id": id,
        "process.roles": "broker" if id else "broker,controller",
        "listeners": own if id else f"{own},CONTROLLER://{HOST}:{controller}",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.voters": f"0@{HOST}:{controller}",
        "broker.rack": rack,
        "log.dirs": data,
        "min.insync.replicas": 2,
        "auto.create.topics.enable": "false",
        "log.cleaner.dedupe.buffer.size": 2**21,
        "log.index.size.max.bytes": 4096,
        "offsets.topic.num.partitions": 3,
        "share.coordinator.state.topic.num.partitions": 1,
        "log.initial.task.delay.ms": 0,
        "log.retention.check.interval.ms": 1000,
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "group.initial.rebalance.delay.ms": 0,
        # A loaded machine must not get a broker fenced.
        "broker.session.timeout.ms": 60_000,
    }
    return "".join(f"{key}={value}\n" for key, value in values.items())


@contextlib.asynccontextmanager
async def group_admin(ports: Mapping[int, int]) -> AsyncIterator[KafkaGroupAdmin]:
    """`ports` is by broker id."""
    admin = KafkaGroupAdmin()
    nodes = {Node(str(id), "", "", id, id, ("broker",), HOST): port for id, port in ports.items()}
    await admin.reach([Target(node, HOST, port, ({},)) for node, port in nodes.items()], None)
    try:
        yield admin
    finally:
        await admin.close()


class Outsider:
    def __init__(self, ports: Sequence[int]) -> None:
        self._connections = [KafkaConnection(Endpoint(HOST, port)) for port in ports]

    def close(self) -> None:
        for connection in self._connections:
            connection.close()

    async def replicas(self, topic: str, broker: int = -1) -> list[list[int]]:
        """By partition; empty if there is no such topic."""
        asked = [MetadataRequest.MetadataRequestTopic(name=topic)]
        reply = await self._connections[broker].call(
            MetadataRequest, topics=asked, allow_auto_topic_creation=False
        )
        partitions = sorted(reply.topics[0].partitions, key=lambda one: one.partition_index)
        return [list(partition.replica_nodes) for partition in partitions]

    async def keys(self, topic: str, broker: int = -1) -> dict[str, str]:
        return await self._own(self._connections[broker], TOPIC, topic, source=1)

    async def broker_keys(self, id: int) -> dict[str, str]:
        return await self._own(self._connections[id], BROKER, str(id), source=2)

    async def default_keys(self) -> dict[str, str]:
        return await self._own(self._connections[0], BROKER, "", source=3)

    async def cluster_defaults(self) -> dict[str, str]:
        return await self._own(self._connections[0], BROKER, "0", source=3)

    async def started_with(self, id: int) -> dict[str, str]:
        return await self._own(self._connections[id], BROKER, str(id), source=4)

    async def create(
        self, topic: str, keys: Mapping[str, str] | None = None, on: Sequence[Sequence[int]] = ((0,),)
    ) -> None:
        topics = [(topic, -1, -1, list(enumerate(map(list, on))), list((keys or {}).items()))]
        reply = await self._connections[0].call(CreateTopicsRequest, topics=topics, timeout_ms=8000)
        assert not reply.topics[0].error_code, reply
        for broker in range(len(self._connections)):
            while not await self.replicas(topic, broker):
                pass

    async def delete(self, topic: str) -> None:
        await self._connections[0].call(DeleteTopicsRequest, topics=[(topic, None)], timeout_ms=8000)
        while await self.replicas(topic, 0):
            pass

    async def set(self, topic: str, key: str, value: str) -> None:
        await self._alter(self._connections[0], TOPIC, topic, key, value)
        while (await self.keys(topic, 0)).get(key) != value:
            pass

    async def set_on_broker(self, id: int, key: str, value: str | None) -> None:
        await self._alter(self._connections[id], BROKER, str(id), key, value)
        while (await self.broker_keys(id)).get(key) != value:
            pass

    def hiding_group(self, group: str) -> contextlib.AbstractAsyncContextManager[None]:
        literal, describe, deny = 3, 8, 2
        return self._with_acl((GROUP, group, literal, "User:ANONYMOUS", "*", describe, deny))

    @contextlib.asynccontextmanager
    async def hiding_broker_keys(self) -> AsyncIterator[None]:
        cluster, everything, describe_configs, deny, allow = (
            (4, "kafka-cluster", 3, "User:*", "*"),
            2,
            10,
            2,
            3,
        )
        # A resource that has an ACL is no longer open to all.
        async with (
            self._with_acl((*cluster, everything, allow)),
            self._with_acl((*cluster, describe_configs, deny)),
        ):
            yield

    @contextlib.asynccontextmanager
    async def _with_acl(self, acl: Sequence[object]) -> AsyncIterator[None]:
        await self._connections[0].call(CreateAclsRequest, creations=[acl])
        await self._await_acl(acl, present=True)
        try:
            yield
        finally:
            await self._connections[0].call(DeleteAclsRequest, filters=[acl])
            await self._await_acl(acl, present=False)

    async def _await_acl(self, acl: Sequence[object], present: bool) -> None:
        names = ("resource_type", "resource_name", "pattern_type", "principal", "host")
        fields = [*(f"{name}_filter" for name in names), "operation", "permission_type"]
        asked = dict(zip(fields, acl, strict=True))
        for connection in self._connections:
            while bool((await connection.call(DescribeAclsRequest, **asked)).resources) != present:
                pass

    async def _own(self, connection: KafkaConnection, kind: int, name: str, source: int) -> dict[str, str]:
        reply = await connection.call(DescribeConfigsRequest, resources=[(kind, name, None)])
        return {
            config.name: config.value for config in reply.results[0].configs if config.config_source == source
        }

    async def _alter(
        self, connection: KafkaConnection, kind: int, name: str, key: str, value: str | None
    ) -> None:
        resources = [(kind, name, [(key, int(value is None), value)])]
        reply = await connection.call(
            IncrementalAlterConfigsRequest, resources=resources, validate_only=False
        )
        assert not reply.responses[0].error_code, reply
