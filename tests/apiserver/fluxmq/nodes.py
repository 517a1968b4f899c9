"""Nodes on loopback addresses, each started by the real start.sh on a file from the real planner."""

import asyncio
import base64
import contextlib
import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

from brokerconfig.catalog.flattening import flatten
from brokerconfig.config.clusters import read_cluster
from brokerconfig.config.desired import resolve
from brokerconfig.engines.discards import Transition
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Report
from brokerconfig.engines.queues import as_keys
from brokerconfig.engines.targets import Target
from brokerconfig.engines.volumes import PERMITS_FILE, render_permits
from brokerconfig.state.ledger import Ledger
from tests.unit.engines.fluxmq.specs import CATALOG, ENGINE, cluster
from tests.unit.specs import NOW

STAND_IN = Path(__file__).with_name("stand_in.py")
_PORTS = {
    "server.mqtt.tcp.v3.addr": 1883,
    "server.mqtt.tcp.v5.addr": 1884,
    "server.health_addr": 8081,
    "server.admin_api_addr": 8082,
    "cluster.etcd.client_addr": 2379,
    "cluster.transport.bind_addr": 7948,
}
_TOOLS = [
    "sh",
    "awk",
    "base64",
    "cat",
    "cut",
    "date",
    "gzip",
    "hostname",
    "md5sum",
    "mkdir",
    "mkfifo",
    "mv",
    "rm",
    "sed",
    "sleep",
    "sort",
    "sync",
    "tr",
    "wget",
]


async def until(what, probe):
    try:
        async with asyncio.timeout(60):
            while not (found := await probe()):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
    except TimeoutError:
        raise AssertionError(f"waited a minute for {what}") from None
    return found


class Nodes:
    def __init__(self, directory, binary, count=1):
        self.directory, self.mount = directory, directory / "brokerconfig"
        network = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(250)}"
        self.nodes = [
            Node(f"orders-{n}", "shop", "main", n, n, ("broker",), f"{network}.{n + 1}") for n in range(count)
        ]
        self.processes, self.on_targets = {}, {}
        self.admin, self.queues = ENGINE.admin(), ENGINE.queue_admin()
        for folder in (self.mount, directory / "brokerconfig-secrets", directory / "bin"):
            folder.mkdir(parents=True)
        (self.mount / "start.sh").write_text(ENGINE.start_script())
        permits = render_permits(False, {node.name: "1" for node in self.nodes})
        (self.mount / PERMITS_FILE).write_text(permits)
        # Nothing else is on the PATH. Busybox, as in the image, wherever the machine has it.
        for tool in _TOOLS:
            (directory / "bin" / tool).symlink_to(shutil.which("busybox") or shutil.which(tool))
        command = binary or f'"{sys.executable}" "{STAND_IN}"'
        (directory / "bin/fluxmq").write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (directory / "bin/fluxmq").chmod(0o755)

    def desired(self, config, **spec):
        local = {key: f"$(POD_FQDN):{port}" for key, port in _PORTS.items()}
        for key in ("storage.badger_dir", "cluster.etcd.data_dir", "cluster.raft.data_dir"):
            local[key] = f"{self.directory}/$(POD_NAME)/{key}"
        given = dict(flatten(config, "").entries)
        manifest = cluster({**local, "server.shutdown_timeout": "1s", **given}, **spec)
        return resolve(read_cluster(manifest), [], self.nodes, Ledger(), NOW)

    def write(self, config=None, queues=None, marker="first", **spec):
        self.wanted = self.desired(config or {}, **spec)
        assert not self.wanted.faults
        for name, wanted in self.wanted.brokers.items():
            values = {**wanted.values, **wanted.identity, **as_keys(queues or {})}
            (self.mount / "next").write_text(ENGINE.render(values, marker, self.wanted.bootstrap))
            (self.mount / "next").rename(self.mount / f"{name}.yaml")

    def deliver(self, key, secret):
        reference = self.wanted.brokers["orders-0"].values[key]
        (self.directory / "brokerconfig-secrets" / reference[:-1].partition(":")[2]).write_bytes(secret)
        return reference

    def launch(self, *numbers):
        for node in [self.nodes[n] for n in numbers] or self.nodes:
            home = self.directory / node.name
            home.mkdir(exist_ok=True)
            environment = {
                "PATH": f"{self.directory}/bin",
                "TMPDIR": home,
                "POD_NAME": node.name,
                "POD_IP": node.fqdn,
                "BROKERCONFIG_VOLUME_TOKEN": "1",
            }
            with (home / "log").open("w") as log:
                self.processes[node.ordinal] = subprocess.Popen(
                    ["sh", self.mount / "start.sh"],
                    env=environment,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )

    async def start(self, *numbers):
        async def all_answer():
            for number, process in self.processes.items():
                assert process.poll() is None, self.log(number)
            answers = await self.read()
            return all(isinstance(answer, Report) for answer in answers.values()) and answers

        self.launch(*numbers)
        return await until("the nodes to answer", all_answer)

    def stop(self, *numbers, by=signal.SIGKILL):
        for number in numbers or list(self.processes):
            process = self.processes.pop(number)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, by)
            process.wait()

    async def close(self):
        self.stop()
        await self.admin.close()
        await self.queues.close()

    def targets(self, mounts=True):
        running = (self.nodes[number] for number in sorted(self.processes))
        return [Target(node, node.fqdn, None, (), mounts=mounts, **self.on_targets) for node in running]

    def reloads(self, number=0):
        return self.log(number).count("config reload")

    async def read(self, mounts=True):
        return await self.admin.read(self.targets(mounts), CATALOG, self.wanted.bootstrap.cluster_id)

    async def health(self, uncached=False):
        await self.read()
        return await self.admin.health(self.nodes, uncached)

    async def queue(self, name="audit", mounts=True):
        self.queues.expect(self.nodes)
        await self.queues.reach(self.targets(mounts), None)
        return (await self.queues.read([name], ENGINE.queues.catalog("0.52"))).get(name)

    async def change(self, change, mounts=True):
        await self.queue(change.queue, mounts)
        return (await self.queues.apply([change], self.nodes)).get(change.queue)

    async def loss(self, before, after, name="audit"):
        await self.queue(name)
        return (await self.queues.losses({name: Transition(before, after)})).get(name)

    def append(self, count, number=0, name="audit", size=1):
        value = base64.b64encode(b"x" * size).decode()
        for _ in range(count):
            self.by_hand("Append", number, queueName=f"$queue/{name}/x", value=value)

    def by_hand(self, method, number=0, **body):
        path = "api/v1/reload" if method == "reload" else f"fluxmq.queue.v1.QueueService/{method}"
        return self._request(number, path, json.dumps(body).encode())

    def get(self, what, number=0):
        return self._request(number, f"api/v1/{what}", None)

    def _request(self, number, path, data):
        url = f"http://{self.nodes[number].fqdn}:8082/{path}"
        request = urllib.request.Request(url, data, {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    def stored(self, number=0):
        path = self.directory / f"orders-{number}/storage.badger_dir/queue/config/queues.json"
        return {config["Name"]: config for config in json.loads(path.read_text())["configs"]}

    def copy(self, number=0):
        return (self.directory / f"orders-{number}/brokerconfig/fluxmq.yaml").read_text()

    def log(self, number=0):
        return (self.directory / f"orders-{number}/log").read_text()
