"""The cluster that --bootstrap and --command-config name. Only commands that dial brokers import this."""

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from brokerconfig.api.addresses import parse_addresses
from brokerconfig.api.secrets import Secrets
from brokerconfig.cli.options import give_up
from brokerconfig.cli.printing import printable
from brokerconfig.config.clusters import Cluster
from brokerconfig.engines.client_config import ClientConfig, ClientConfigError
from brokerconfig.engines.discovery import Discovery, Seeds
from brokerconfig.engines.interface import Admin, Engine
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.platforms.external.hosts import AnyHost
from brokerconfig.platforms.external.platform import Attachment
from brokerconfig.platforms.external.topology import ExternalBrokers, node_of, pod_of
from brokerconfig.platforms.topology import Pod
from brokerconfig.preview.asking import RunningCluster
from brokerconfig.state.ledger import Ledger
from brokerconfig.wording import some_of

T = TypeVar("T")

_WITHOUT_PORT = re.compile(r"(?<![^\s,;])(\[[^\s,;]*\]|[^\s,;:]+)(?![^\s,;])")


def client_of(engine: Engine, bootstrap: str | None, command_config: Path | None) -> ClientConfig:
    """The file's settings, with the addresses of --bootstrap if that is given."""
    attaching = engine.attaching or give_up(f"{engine.name} cannot be attached to by its address")
    if command_config and not attaching.read_client_config:
        give_up(f"{engine.name} has no file that --command-config could read; leave it out")
    try:
        client = (attaching.read_client_config or (lambda path: ClientConfig()))(command_config)
    except ClientConfigError as error:
        give_up(printable(str(error)))
    if bootstrap is None:
        return client if client.addresses else give_up(f"{command_config} has no address; add --bootstrap")
    port = attaching.usual_port
    try:
        addresses = parse_addresses(_WITHOUT_PORT.sub(rf"\1:{port}", bootstrap), port)
    except ValueError as error:
        give_up(printable(f"--bootstrap: {error}"))
    return replace(client, addresses=list(dict.fromkeys(addresses)))


def with_brokers(engine: Engine, client: ClientConfig, work: Callable[[RunningCluster], Awaitable[T]]) -> T:
    """A failed call to the brokers ends the command."""

    async def connected() -> T:
        running = RunningCluster(engine, client, _Dialled(client), datetime.now(UTC))
        async with contextlib.aclosing(running):
            return await work(running)

    try:
        return asyncio.run(connected())
    except UnreachableError as error:
        give_up(printable(str(error)))


class _Dialled(Attachment):
    """The address and the login are the user's. Those in a spec could send the login anywhere."""

    def __init__(self, client: ClientConfig) -> None:
        super().__init__(AnyHost())
        self._client = client
        self._found: Discovery | None = None

    async def members(
        self, cluster: Cluster, ledger: Ledger, secrets: Secrets, admin: Admin
    ) -> tuple[ExternalBrokers, dict[str, Pod]]:
        assert cluster.spec.external
        client, expected = self._client, cluster.spec.external.cluster_id or None
        seeds = Seeds(client.addresses, client.credentials, self.allowed_hosts, expected)
        found = self._found = self._found or await admin.discover(seeds)
        if expected not in (None, found.cluster_id):
            raise UnreachableError(
                f"{some_of(client.addresses)} leads to the cluster {found.cluster_id}, but the clusterId of "
                f"{cluster.name} is {expected}; correct one of the two"
            )
        nodes = [node_of(member, cluster.manifest.namespace) for member in found.members]
        pods = {member.name: pod_of(member) for member in found.members}
        return ExternalBrokers(nodes, found.cluster_id), pods
