import contextlib
import secrets
from collections.abc import AsyncIterator, Iterator

import pytest

from brokerconfig.kube.client import KubeClient
from devtools.apiserver import ApiServer
from tests.apiserver.queues.brokers import Outsider, running_brokers
from tests.apiserver.queues.scene import Scene


@pytest.fixture(scope="session")
def ports(tmp_path_factory: pytest.TempPathFactory) -> Iterator[list[int]]:
    with running_brokers(tmp_path_factory.mktemp("kafka")) as found:
        yield found


@pytest.fixture
async def kafka(ports: list[int]) -> AsyncIterator[Outsider]:
    with contextlib.closing(Outsider(ports)) as outsider:
        yield outsider


@pytest.fixture
async def scene(api_server: ApiServer, ports: list[int], kafka: Outsider) -> AsyncIterator[Scene]:
    async with KubeClient.connect(api_server.kubeconfig) as client:
        opened = Scene(client, f"q{secrets.token_hex(3)}", ports)
        await opened.open()
        yield opened
        await opened.reconciler.close()
