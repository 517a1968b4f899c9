"""Quotas, from the real process to real brokers."""

import asyncio
import base64
import gzip
import json

from brokerconfig.engines.kafka.admin.quotas import KafkaQuotaAdmin
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.targets import Target
from devtools.apiserver import ApiServer
from tests.apiserver.operator_process import operator_process
from tests.apiserver.queues.brokers import CLUSTER_ID, HOST, Outsider
from tests.apiserver.queues.workloads import API, adopt_brokers

HOME, RATE = "quotas-home", "producer_byte_rate"


async def test_quotas_are_set_repaired_and_removed_and_so_are_those_that_the_release_set(
    api_server: ApiServer, ports: list[int], kafka: Outsider
) -> None:
    def kubectl(*words: str, body: object = None) -> str:
        return api_server.kubectl(f"--namespace={HOME}", *words, input=json.dumps(body)).stdout

    def declare(user: str) -> None:
        spec = {
            "clusterRef": {"name": "orders"},
            "target": {"client": {"user": user}},
            "config": {RATE: "1Ki"},
        }
        body = {"apiVersion": API, "kind": "BrokerOverride", "metadata": {"name": user}, "spec": spec}
        kubectl("apply", "--filename=-", body=body)

    def cluster_ledger() -> dict[str, object]:
        data = json.loads(kubectl("get", "secret/orders-state", "--output=json"))["data"]["ledger.json.gz"]
        return json.loads(gzip.decompress(base64.b64decode(data)))

    async def come_to(expected: object) -> None:
        async with asyncio.timeout(60):
            while await outsider.read() != expected:  # noqa: ASYNC110
                await asyncio.sleep(0.2)

    outsider, theirs = KafkaQuotaAdmin(), {"request_percentage": 50}
    nodes = [Node(f"b{id}-0", HOME, "main", id, id, ("broker",), HOST) for id in range(len(ports))]
    await outsider.reach([Target(node, HOST, ports[node.id], ({},)) for node in nodes], CLUSTER_ID)
    try:
        with operator_process(api_server, values={"watchNamespaces": [HOME]}):
            adopt_brokers(api_server, HOME, ports, drift={"interval": "1s"})
            # Overrides wait for a valid spec, and that must name the controller's port.
            listeners = {"listeners": (await kafka.started_with(0))["listeners"]}
            patch = [{"op": "add", "path": "/spec/pools/0/config", "value": listeners}]
            kubectl("patch", "brokercluster/orders", "--type=json", "--patch", json.dumps(patch))
            observed = json.dumps({"status": {"observedGeneration": 1, "updateRevision": "first"}})
            kubectl("patch", "statefulset", "b0", "b1", "b2", "--subresource=status", "--patch", observed)
            declare("app")
            kubectl("wait", "brokeroverride/app", "--for=condition=Applied", "--timeout=30s")
            assert await outsider.read() == {"user=app": {RATE: 1024}}

            await outsider.alter({"user=app": {RATE: 5000, **theirs}})
            await come_to({"user=app": {RATE: 1024, **theirs}})
            kubectl("delete", "brokeroverride/app")
            await come_to({"user=app": theirs})
            assert "DriftRepaired" in kubectl("get", "events")
            declare("old")
            await come_to({"user=app": theirs, "user=old": {RATE: 1024}})

        kubectl("delete", "secret/orders-state-quotas", "brokeroverride/old")
        released = cluster_ledger() | {"quotas": [{"client": "user=old", "key": RATE, "applied": 1024}]}
        data = {"ledger.json.gz": base64.b64encode(gzip.compress(json.dumps(released).encode())).decode()}
        kubectl("patch", "secret/orders-state", "--patch", json.dumps({"data": data}))
        with operator_process(api_server, values={"watchNamespaces": [HOME]}):
            await come_to({"user=app": theirs})
            assert cluster_ledger()["quotas"] == []
    finally:
        await outsider.close()
