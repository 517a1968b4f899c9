"""The operator as a plain process with no webhook, and the clusters that it is attached to."""

import contextlib
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from devtools.apiserver import ApiServer
from devtools.bench.api import GROUP, Api, Json, is_applied, ours, until
from devtools.bench.loopback import HOST
from devtools.ports import free_ports

CLUSTERS = ours("default", "brokerclusters")


@contextlib.contextmanager
def operator(server: ApiServer) -> Iterator[None]:
    flags = {"kubeconfig": server.kubeconfig, "namespace": "default", "external-host": HOST, "bind": HOST}
    flags |= {"shard": "bench", "probe-port": str(*free_ports(1))}
    command = [str(Path(sys.executable).with_name("brokerconfig")), "run"]
    command += (f"--{name}={value}" for name, value in flags.items())
    with (
        (server.directory / "operator.log").open("wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log) as process,
    ):
        try:
            yield
        finally:
            process.kill()


async def attach(api: Api, name: str, address: str) -> None:
    spec = {"engine": "kafka", "version": "4.3", "external": {"bootstrap": [address]}}
    await api.call("POST", CLUSTERS, body("BrokerCluster", name, spec))
    await until_applied(api, f"{CLUSTERS}/{name}")


async def until_applied(api: Api, path: str, patience: float = 60) -> None:
    async def applied() -> bool:
        return is_applied(await api.call("GET", path))

    await until(f"{path} to be Applied", applied, every=0.1, patience=patience)


def body(kind: str, name: str, spec: Json) -> Json:
    metadata = {"name": name, "labels": {f"{GROUP}/shard": "bench"}}
    return {"apiVersion": f"{GROUP}/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec}
