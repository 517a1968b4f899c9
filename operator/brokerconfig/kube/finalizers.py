"""The finalizer of a QueuePolicy that deletes its queue."""

import contextlib
from datetime import datetime

from brokerconfig.api.policy import DELETE_FINALIZER, PolicyManifest
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import NotFound
from brokerconfig.kube.resources import QUEUE_POLICIES, Json


async def set_finalizer(client: KubeClient, id: str, uid: str, generation: int, present: bool) -> None:
    """Does nothing if the policy has changed since it was planned. The next pass plans it again."""
    body = await _read(client, id, uid, generation)
    if body is None or PolicyManifest.of(body).has_finalizer == present:
        return
    metadata = body["metadata"]
    others = [finalizer for finalizer in metadata.get("finalizers") or () if finalizer != DELETE_FINALIZER]
    # The list is replaced as a whole, so the version protects what others add meanwhile.
    patch = {
        "finalizers": [*others, DELETE_FINALIZER] if present else others,
        "resourceVersion": metadata["resourceVersion"],
    }
    with contextlib.suppress(NotFound):
        await client.patch(QUEUE_POLICIES, metadata["namespace"], metadata["name"], {"metadata": patch})


async def deleting_since(client: KubeClient, id: str, uid: str, generation: int) -> datetime | None:
    """Asks the API server, because an irreversible step must not rely on the cache."""
    body = await _read(client, id, uid, generation)
    if body is None or not PolicyManifest.of(body).has_finalizer:
        return None
    return datetime.fromisoformat(body["metadata"]["deletionTimestamp"])


async def _read(client: KubeClient, id: str, uid: str, generation: int) -> Json | None:
    namespace, _, name = id.partition("/")
    body = await client.get(QUEUE_POLICIES, namespace, name)
    return (
        body
        if body and (body["metadata"]["uid"], body["metadata"]["generation"]) == (uid, generation)
        else None
    )
