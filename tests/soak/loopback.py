"""Three real Kafka nodes on loopback, which a test starts and stops one by one. Needs no sandbox."""

import asyncio
import contextlib
import subprocess

from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.properties import render
from brokerconfig.engines.targets import Target
from devtools.commands import run
from devtools.ports import free_ports
from devtools.waiting import wait_for
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, Outsider, java

IDS = (0, 1, 2)
NODES = [Node(f"orders-{id}", "shop", "main", id, id, ("broker", "controller"), HOST) for id in IDS]


class Loopback:
    def __init__(self, directory):
        ports = free_ports(2 * len(IDS))
        self.directory, self.ports = directory, ports[: len(IDS)]
        self.controllers = [f"{HOST}:{port}" for port in ports[len(IDS) :]]
        self._processes = {}

    def configure(self, id, values):
        common = {
            "node.id": id,
            "process.roles": "broker,controller",
            "listeners": self._listeners(id),
            "advertised.listeners": self._listeners(id),
            "controller.listener.names": "CONTROLLER",
            "min.insync.replicas": 2,
            "log.cleaner.dedupe.buffer.size": 2**21,
            "log.index.size.max.bytes": 4096,
            # A loaded machine must not get a node fenced, or shut down for a late registration.
            "broker.session.timeout.ms": 20_000,
            "initial.broker.registration.timeout.ms": 300_000,
        }
        self._file(id).write_text(render(common | values))

    def format(self, id, *flags):
        run(*java(), "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._file(id), *flags)

    def start(self, id):
        with (self.directory / f"{id}.log").open("ab") as log:
            command = [*java(), "kafka.Kafka", self._file(id)]
            self._processes[id] = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def stop(self, id):
        self._processes[id].terminate()
        self._processes[id].wait(120)

    def close(self):
        for process in self._processes.values():
            process.kill()
            process.wait()

    def create_topic(self, name, replicas):
        async def create():
            with contextlib.closing(Outsider(self.ports)) as outsider:
                await outsider.create(name, on=replicas)

        asyncio.run(create())

    def health_once(self, what, holds, uncached=True):
        """The first `Health` of which `holds` is true."""
        seen = []

        def probe():
            seen[:] = [asyncio.run(self._health(uncached))]
            return seen[0] if seen[0].members and holds(seen[0]) else None

        try:
            return wait_for(f"{what} (logs in {self.directory})", probe, timeout=240, interval=1)
        except TimeoutError as error:
            error.add_note(f"Last seen: {seen[0]}")
            raise

    async def _health(self, uncached):
        targets = [Target(node, HOST, None, ({"listeners": self._listeners(node.id)},)) for node in NODES]
        admin = Kafka().admin()
        try:
            await admin.read(targets, Kafka().catalog("4.3"), CLUSTER_ID)
            return await admin.health(NODES, uncached)
        finally:
            await admin.close()

    def _listeners(self, id):
        return f"PLAINTEXT://{HOST}:{self.ports[id]},CONTROLLER://{self.controllers[id]}"

    def _file(self, id):
        return self.directory / f"{id}.properties"
