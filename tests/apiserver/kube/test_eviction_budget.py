"""Kubernetes charges a budget for an eviction whose precondition then fails, so we send none that will."""

import secrets

import pytest

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict
from brokerconfig.kube.resources import PODS, Resource
from brokerconfig.platforms.interface import Eviction
from brokerconfig.platforms.statefulset.evictions import evict
from brokerconfig.platforms.statefulset.pods import read_pod

NAMESPACES = Resource("", "v1", "namespaces", "Namespace")
BUDGETS = Resource("policy", "v1", "poddisruptionbudgets", "PodDisruptionBudget")


async def test_a_pod_that_has_changed_since_it_was_judged_costs_no_budget(api_server):
    namespace = f"budget-{secrets.token_hex(3)}"
    async with KubeClient.connect(api_server.kubeconfig) as client:

        async def allowed():
            return (await client.get(BUDGETS, namespace, "orders"))["status"]["disruptionsAllowed"]

        await client.create(NAMESPACES, None, {"metadata": {"name": namespace}})
        spec = {"containers": [{"name": "broker", "image": "example.invalid/broker"}]}
        await client.create(PODS, namespace, {"metadata": {"name": "orders-0"}, "spec": spec})
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        judged = read_pod(await client.patch_status(PODS, namespace, "orders-0", {"status": ready}))
        budget = {"metadata": {"name": "orders"}, "spec": {"maxUnavailable": 1, "selector": {}}}
        await client.create(BUDGETS, namespace, budget)
        counts = {"disruptionsAllowed": 1, "currentHealthy": 3, "desiredHealthy": 2, "expectedPods": 3}
        await client.patch_status(
            BUDGETS, namespace, "orders", {"status": {"observedGeneration": 1, **counts}}
        )
        await client.patch(PODS, namespace, "orders-0", {"metadata": {"labels": {"a": "b"}}})

        assert await evict(client, namespace, judged) == Eviction()
        assert await allowed() == 1

        with pytest.raises(Conflict):
            await client.evict(namespace, judged.name, judged.uid, judged.resource_version)
        assert await allowed() == 0
