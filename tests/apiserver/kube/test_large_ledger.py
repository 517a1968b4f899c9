import hashlib

from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import SECRETS
from brokerconfig.resources.queues.ledger import QUEUES, QueueEntry, QueueSetting, Shape
from brokerconfig.state.store import ResourceLedger


async def test_a_ledger_of_50_000_queues_is_stored_and_read_back(api_server):
    api_server.kubectl("create", "namespace", "large-ledger")
    key, settings = ClusterKey("large-ledger", "orders"), {"retention.ms": QueueSetting("", 1000, True)}
    names = [hashlib.sha256(b"%d" % number).hexdigest() for number in range(50_000)]
    entries = {name: QueueEntry(f"team/{name}", settings, Shape(1, 3)) for name in names}
    async with KubeClient.connect(api_server.kubeconfig) as client:
        writer, reader = (ResourceLedger(client, key, QUEUES, QueueEntry) for _ in range(2))
        await writer.store(entries)
        for owner in ("one", "two"):
            entries[names[0]] = QueueEntry(owner)
            await writer.store({names[0]: entries[names[0]]})
        await reader.load()
        stored = [secret["metadata"]["name"] for secret in await client.list(SECRETS, key.namespace)]
    assert reader.entries == entries
    assert {"orders-state-queues-a1", "orders-state-queues-b1"} < set(stored)
