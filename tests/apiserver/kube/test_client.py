import asyncio
import secrets
from collections.abc import AsyncIterator

import pytest

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError, NotFound, TooManyRequests
from brokerconfig.kube.resources import CONFIG_MAPS, PODS, Json, Resource
from devtools.apiserver import ApiServer

NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")


@pytest.fixture
async def client(api_server: ApiServer) -> AsyncIterator[KubeClient]:
    async with KubeClient.connect(api_server.kubeconfig) as connected:
        yield connected


@pytest.fixture
async def namespace(client: KubeClient) -> str:
    name = f"client-{secrets.token_hex(3)}"
    await client.create(NAMESPACES, None, {"metadata": {"name": name}})
    return name


@pytest.fixture
async def pod(client: KubeClient, namespace: str) -> Json:
    spec = {"containers": [{"name": "broker", "image": "example.invalid/broker"}]}
    await client.create(PODS, namespace, {"metadata": {"name": "orders-0"}, "spec": spec})
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return await client.patch_status(PODS, namespace, "orders-0", {"status": status})


async def test_what_is_missing_reads_as_none_and_cannot_be_patched(
    client: KubeClient, namespace: str
) -> None:
    assert await client.get(CONFIG_MAPS, namespace, "absent") is None
    with pytest.raises(NotFound):
        await client.patch(CONFIG_MAPS, namespace, "absent", {})


async def test_a_stale_or_repeated_write_conflicts(client: KubeClient, namespace: str) -> None:
    body = {"metadata": {"name": "a"}, "data": {"x": "1", "y": "ü"}}
    first = await client.create(CONFIG_MAPS, namespace, body)
    patched = await client.patch(CONFIG_MAPS, namespace, "a", {"data": {"x": None}})
    assert patched["data"] == {"y": "ü"}

    with pytest.raises(Conflict):
        await client.replace(CONFIG_MAPS, namespace, first)
    with pytest.raises(Conflict):
        await client.create(CONFIG_MAPS, namespace, body)
    assert (await client.replace(CONFIG_MAPS, namespace, {**patched, "data": {"z": ""}}))["data"] == {"z": ""}


async def test_a_refusal_carries_the_servers_reason(client: KubeClient, namespace: str) -> None:
    with pytest.raises(KubeError, match=r"metadata\.name: Invalid value") as raised:
        await client.create(CONFIG_MAPS, namespace, {"metadata": {"name": "Not A Name"}})
    assert raised.value.status == 422


async def test_a_list_is_selected_and_complete_across_pages(client: KubeClient, namespace: str) -> None:
    bodies = [{"metadata": {"name": f"n{n}", "labels": {"a.dev/keep": str(n > 0)}}} for n in range(261)]
    await asyncio.gather(*(client.create(CONFIG_MAPS, namespace, body) for body in bodies))

    found = await client.list(CONFIG_MAPS, namespace, "a.dev/keep in (True)")

    assert len({each["metadata"]["name"] for each in found}) == 260
    assert {each["kind"] for each in found} == {"ConfigMap"}


async def test_only_the_very_pod_that_was_read_is_evicted(
    client: KubeClient, namespace: str, pod: Json
) -> None:
    uid, version = pod["metadata"]["uid"], pod["metadata"]["resourceVersion"]
    with pytest.raises(Conflict):
        await client.evict(namespace, "orders-0", "another-uid", version)
    changed = await client.patch(PODS, namespace, "orders-0", {"metadata": {"labels": {"a": "b"}}})
    with pytest.raises(Conflict):
        await client.evict(namespace, "orders-0", uid, version)

    await client.evict(namespace, "orders-0", uid, changed["metadata"]["resourceVersion"])
    assert await client.get(PODS, namespace, "orders-0") is None


async def test_a_disruption_budget_refuses_an_eviction(client: KubeClient, namespace: str, pod: Json) -> None:
    budget = {"metadata": {"name": "none"}, "spec": {"maxUnavailable": 0, "selector": {}}}
    await client.create(BUDGETS, namespace, budget)
    with pytest.raises(TooManyRequests):
        await client.evict(namespace, "orders-0", pod["metadata"]["uid"], pod["metadata"]["resourceVersion"])


async def test_a_log_is_asked_of_one_container(client: KubeClient, namespace: str, pod: Json) -> None:
    assert await client.read_log(namespace, "orders-0", "broker", True, 10) == ""
    with pytest.raises(KubeError, match="container other is not valid"):
        await client.read_log(namespace, "orders-0", "other", False, 10)
