"""The real Rust programs under start.sh, on the IPv6 loopback address. The sandbox's pods have no IPv6."""

import asyncio
import os
import socket
import subprocess
from contextlib import ExitStack, closing, contextmanager

from brokerconfig.engines.connections import Endpoint
from brokerconfig.engines.nodes import Bootstrap
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.registry import find_engine
from brokerconfig.engines.rocketmq import addresses
from brokerconfig.engines.rocketmq.admin.frames import RequestCode
from brokerconfig.engines.rocketmq.admin.wire import RocketMQConnection
from brokerconfig.engines.volumes import PERMITS_FILE, render_permits
from devtools.rocketmq import rust_build
from devtools.waiting import wait_for

ENGINE = find_engine("rocketmq-rust")


def free_ports(count):
    with ExitStack() as stack:
        listening = (socket.create_server(("::1", 0), family=socket.AF_INET6) for _ in range(count))
        return [stack.enter_context(sock).getsockname()[1] for sock in listening]


@contextmanager
def started(pod, role, values):
    pod.mkdir()
    values = {"brokerconfig.role": role, "brokerconfig.pod": f"{pod.name}.a.shop.svc", **values}
    (pod / "start.sh").write_text(ENGINE.start_script())
    (pod / ENGINE.file_name(pod.name)).write_text(
        ENGINE.render(values, "marker", Bootstrap("orders", (), {}))
    )
    (pod / PERMITS_FILE).write_text(render_permits(False, {pod.name: "1"}))
    environment = {"POD_NAME": pod.name, "POD_IP": "::1", "BROKERCONFIG_VOLUME_TOKEN": "1"}
    environment |= dict.fromkeys(("HOME", "TMPDIR"), str(pod))
    environment["PATH"] = f"{rust_build() / 'bin'}:{os.environ['PATH']}"
    with subprocess.Popen(["sh", pod / "start.sh"], env=environment, cwd=pod) as process:
        try:
            yield
        finally:
            process.kill()


def broker(pod, number, port, replication_port, name_server):
    values = {"brokerName": "a", "brokerId": number, "brokerRole": "SLAVE" if number else "ASYNC_MASTER"}
    values |= {"listenPort": port, "haListenPort": replication_port, "namesrvAddr": f"[::1]:{name_server}"}
    values |= {f"{table}.storePathRootDir": f"{pod}/{table}" for table in ("broker", "store")}
    values |= {"brokerIP1": "::1", "brokerIP2": "::1", "mappedFileSizeCommitLog": 2**24}
    return started(pod, "broker", values)


def ask(port, request):
    async def once():
        with closing(RocketMQConnection(Endpoint("::1", port))) as connection:
            return (await connection.ask(request)).document()

    try:
        return asyncio.run(once())
    except UnreachableError:
        return {}


def test_a_pair_registers_and_replicates_where_only_ipv6_is_dialled(tmp_path):
    name_server, master, slave, *replication = free_ports(5)

    def registered():
        groups = ask(name_server, RequestCode.CLUSTER_INFO).get("brokerAddrTable") or {}
        return groups.get("a", {}).get("brokerAddrs", {})

    with (
        started(tmp_path / "n-0", "nameserver", {"nameserver.listenPort": name_server}),
        broker(tmp_path / "a-0", 0, master, replication[0], name_server),
    ):
        wait_for("the master's registration", registered)
        with broker(tmp_path / "a-1", 1, slave, replication[1], name_server):
            wait_for("the slave's registration", lambda: len(registered()) == 2)
            assert addresses.unbracketed(registered()["0"]) == f"::1:{master}"
            wait_for("replication", lambda: ask(master, RequestCode.REPLICATION).get("haConnectionInfo"))
