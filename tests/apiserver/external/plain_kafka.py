"""Real Kafka as plain processes, in KRaft or on ZooKeeper. A test can start and stop each broker."""

import asyncio
import base64
import contextlib
import secrets
import socket
import subprocess

from kafka.protocol.admin import (
    CreateAclsRequest,
    CreateTopicsRequest,
    DeleteTopicsRequest,
    DescribeAclsRequest,
    DescribeClientQuotasRequest,
    DescribeConfigsRequest,
    IncrementalAlterConfigsRequest,
)
from kafka.protocol.metadata import MetadataRequest

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.properties import render
from devtools.catalogs.kafka import RELEASES
from devtools.commands import run
from devtools.ports import free_ports
from devtools.toolchain import java_bin, kafka_libs
from devtools.waiting import wait_for

HOST = "127.0.0.1"
TOPIC, GROUP, BROKER, LOGGER = 2, 3, 4, 8
OF_TOPIC, OF_BROKER, OF_CLUSTER = 1, 2, 3
"""The layer that a value comes from."""
FIRST = 1
"""The broker that is started first, and so is the controller. A broker 0 that joins sorts before it."""

_CLUSTER, _LITERAL, _DENY, _ALLOW = 4, 3, 2, 3
_OPERATIONS = {"All": 2, "Alter": 7, "Describe": 8, "DescribeConfigs": 10, "AlterConfigs": 11}
_LOG4J = {
    "log4j.rootLogger": "INFO, console",
    "log4j.appender.console": "org.apache.log4j.ConsoleAppender",
    "log4j.appender.console.layout": "org.apache.log4j.SimpleLayout",
}


@contextlib.contextmanager
def plain_kafka(directory, version="3.9", zookeeper=False, ids=(FIRST,), config=None, format_flags=()):
    with contextlib.closing(PlainKafka(directory, version, zookeeper, config or {})) as kafka:
        kafka.format_flags = format_flags
        kafka.boot(ids)
        yield kafka


class PlainKafka:
    """Each broker advertises a second listener at `service_ports`, where a `Service` may relay to it."""

    def __init__(self, directory, version, zookeeper, config):
        self.directory, self.version, self.zookeeper, self._config = directory, version, zookeeper, config
        self.ports, self.service_ports, self.backend_ports, self._processes = {}, {}, {}, {}
        self._hosts, self.format_flags = {}, ()
        (self._coordination_port,) = free_ports(1)
        self._cluster_id = base64.urlsafe_b64encode(b"\1" + secrets.token_bytes(15)).decode().rstrip("=")
        (directory / "log4j.properties").write_text(render(_LOG4J))

    @property
    def bootstrap(self):
        return f"{HOST}:{self.ports[FIRST]}"

    def boot(self, ids):
        if self.zookeeper:
            main = "org.apache.zookeeper.server.ZooKeeperServerMain"
            values = {"clientPortAddress": HOST, "clientPort": self._coordination_port, "tickTime": 2000}
            values |= {"dataDir": str(self.directory / "zookeeper"), "admin.enableServer": False}
            self._spawn("zookeeper", main, {**values, "forceSync": "no"})
            wait_for("ZooKeeper", lambda: _listens(self._coordination_port))
        self.start(FIRST)
        self.start(*(id for id in ids if id != FIRST))

    def start(self, *ids, host=HOST, config=None):
        """On new ports each time, and on the broker's old data."""
        for id in ids:
            self.ports[id], self.service_ports[id], self.backend_ports[id] = free_ports(3)
            self._hosts[id] = host
            values, data = (
                self._values(id, host) | self._config | (config or {}),
                self.directory / f"data-{id}",
            )
            if not (self.zookeeper or data.exists()):
                self._format(id, values, data)
            self._spawn(id, "kafka.Kafka", values)
        for id in ids:
            wait_for(f"broker {id} (logs in {self.directory})", lambda id=id: self._serves(id))

    def stop(self, id):
        process = self._processes.pop(id)
        process.terminate()
        process.wait(120)
        del self.ports[id]
        wait_for(f"broker {id} to leave", lambda: id not in self.listed())

    def close(self):
        for process in self._processes.values():
            process.kill()
            process.wait()

    def call(self, request, id=FIRST, **fields):
        async def call():
            with contextlib.closing(KafkaConnection(Endpoint(self._hosts[id], self.ports[id]))) as connection:
                return await connection.call(request, **fields)

        return asyncio.run(call())

    def listed(self, id=FIRST):
        return {broker.node_id for broker in self.call(MetadataRequest, id, topics=[]).brokers}

    def replicas(self, topic, id=FIRST):
        """By partition; empty if there is no such topic."""
        asked = [MetadataRequest.MetadataRequestTopic(name=topic)]
        (found,) = self.call(MetadataRequest, id, topics=asked, allow_auto_topic_creation=False).topics
        return [
            sorted(one.replica_nodes) for one in sorted(found.partitions, key=lambda one: one.partition_index)
        ]

    def keys(self, topic):
        return self._described(FIRST, TOPIC, topic, OF_TOPIC)

    def broker_keys(self, id=FIRST, layer=OF_BROKER):
        """With no layer: all that the broker runs."""
        return self._described(id, BROKER, str(id), layer)

    def level(self, logger, id=FIRST):
        return self._described(id, LOGGER, str(id), None)[logger]

    def quotas(self):
        entries = self.call(DescribeClientQuotasRequest, components=[], strict=False).entries
        return {
            entry.entity[0].entity_name: {one.key: one.value for one in entry.values} for entry in entries
        }

    def create(self, topic, keys=None, on=((FIRST,),)):
        topics = [(topic, -1, -1, list(enumerate(map(list, on))), list((keys or {}).items()))]
        reply = self.call(CreateTopicsRequest, topics=topics, timeout_ms=8000)
        assert not reply.topics[0].error_code, reply
        wait_for(f"the topic {topic}", lambda: all(self.replicas(topic, id) for id in self.ports))

    def delete(self, topic):
        self.call(DeleteTopicsRequest, topics=[(topic, None)], timeout_ms=8000)
        wait_for(f"{topic} to go", lambda: not self.replicas(topic))

    def set(self, topic, key, value):
        self._alter(FIRST, TOPIC, topic, key, value)
        wait_for(f"{key} on {topic}", lambda: self.keys(topic).get(key) == value)

    def set_on_broker(self, id, key, value):
        self._alter(id, BROKER, str(id), key, value)
        wait_for(f"{key} on broker {id}", lambda: self.broker_keys(id).get(key) == value)

    def deny(self, source, *operations, on=(_CLUSTER, "kafka-cluster")):
        """To the clients that connect from the address `source`: operations on a type and name."""
        # A resource that has an ACL is no longer open to all.
        acls = [(*on, _LITERAL, "User:*", "*", _OPERATIONS["All"], _ALLOW)]
        acls += [(*on, _LITERAL, "User:*", source, _OPERATIONS[name], _DENY) for name in operations]
        for acl in acls:
            assert not self.call(CreateAclsRequest, creations=[acl]).results[0].error_code
        names = ("resource_type", "resource_name", "pattern_type", "principal", "host")
        last = dict(
            zip(
                [*(f"{name}_filter" for name in names), "operation", "permission_type"], acls[-1], strict=True
            )
        )
        wait_for(
            "the ACLs", lambda: all(self.call(DescribeAclsRequest, id, **last).resources for id in self.ports)
        )

    def _described(self, id, kind, name, layer):
        (result,) = self.call(DescribeConfigsRequest, id, resources=[(kind, name, None)]).results
        assert not result.error_code, result
        return {entry.name: entry.value for entry in result.configs if layer in (None, entry.config_source)}

    def _alter(self, id, kind, name, key, value):
        resources = [(kind, name, [(key, int(value is None), value)])]
        reply = self.call(IncrementalAlterConfigsRequest, id, resources=resources, validate_only=False)
        assert not reply.responses[0].error_code, reply

    def _serves(self, id):
        assert self._processes[id].poll() is None, (self.directory / f"{id}.log").read_text()[-4000:]
        with contextlib.suppress(UnreachableError):
            return id in self.listed(id) and id in self.listed()
        return False

    def _values(self, id, host):
        values = {
            "listeners": f"PLAINTEXT://{host}:{self.ports[id]},SERVICE://{HOST}:{self.backend_ports[id]}",
            "advertised.listeners": f"PLAINTEXT://{host}:{self.ports[id]},SERVICE://{HOST}:{self.service_ports[id]}",
            "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SERVICE:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "log.dirs": str(self.directory / f"data-{id}"),
            "log.cleaner.dedupe.buffer.size": 2**21,
            "log.index.size.max.bytes": 4096,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "group.initial.rebalance.delay.ms": 0,
            "allow.everyone.if.no.acl.found": True,
        }
        coordination = f"{HOST}:{self._coordination_port}"
        if self.zookeeper:
            authorizer = "kafka.security.authorizer.AclAuthorizer"
            return values | {
                "broker.id": id,
                "zookeeper.connect": coordination,
                "authorizer.class.name": authorizer,
            }
        if id == FIRST:
            values["listeners"] += f",CONTROLLER://{coordination}"
        return values | {
            "node.id": id,
            "process.roles": "broker,controller" if id == FIRST else "broker",
            "controller.listener.names": "CONTROLLER",
            "controller.quorum.voters": f"{FIRST}@{coordination}",
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            # A loaded machine must not get a broker fenced.
            "broker.session.timeout.ms": 20_000,
        }

    def _format(self, id, values, data):
        if id == FIRST:
            file = self._write(id, values)
            run(
                *self._java(),
                "kafka.tools.StorageTool",
                "format",
                "-t",
                self._cluster_id,
                "-c",
                file,
                *self.format_flags,
            )
        else:
            # All that a plain broker needs. Kafka's tool would take a JVM start for it.
            data.mkdir()
            (data / "meta.properties").write_text(f"version=1\ncluster.id={self._cluster_id}\nnode.id={id}\n")

    def _spawn(self, name, main, values):
        command = [*self._java(), main, self._write(name, values)]
        with (self.directory / f"{name}.log").open("ab") as log:
            self._processes[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def _write(self, name, values):
        file = self.directory / f"{name}.properties"
        file.write_text(render(values))
        return file

    def _java(self):
        flags = ["-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        if self.version == "3.9":
            flags.append(f"-Dlog4j.configuration=file:{self.directory}/log4j.properties")
        return [java_bin() / "java", *flags, "-cp", f"{kafka_libs(RELEASES[self.version])}/*"]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
