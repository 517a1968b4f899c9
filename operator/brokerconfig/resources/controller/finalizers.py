"""The finalizer that keeps a deleted object until its resources are gone."""

import contextlib
from datetime import datetime

from brokerconfig.api.base import Manifest
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import NotFound
from brokerconfig.kube.resources import Json
from brokerconfig.resources.claims import Claim
from brokerconfig.resources.kind import AnyKind


async def set_finalizer(client: KubeClient, kind: AnyKind, planned: Claim | Manifest, present: bool) -> None:
    """Does nothing if the object has changed since it was planned. The next pass plans it again."""
    metadata = await _metadata(client, kind, planned)
    finalizers = metadata.get("finalizers") or ()
    if not metadata or (kind.finalizer in finalizers) == present:
        return
    others = [finalizer for finalizer in finalizers if finalizer != kind.finalizer]
    # The list is replaced as a whole, so the version protects what others add meanwhile.
    patch = {
        "finalizers": [*others, kind.finalizer] if present else others,
        "resourceVersion": metadata["resourceVersion"],
    }
    with contextlib.suppress(NotFound):
        await client.patch(kind.api, metadata["namespace"], metadata["name"], {"metadata": patch})


async def deleting_since(client: KubeClient, kind: AnyKind, planned: Claim) -> datetime | None:
    """Asks the API server, because an irreversible step must not rely on the cache."""
    metadata = await _metadata(client, kind, planned)
    if kind.finalizer not in (metadata.get("finalizers") or ()):
        return None
    return datetime.fromisoformat(metadata["deletionTimestamp"])


async def _metadata(client: KubeClient, kind: AnyKind, planned: Claim | Manifest) -> Json:
    """Empty if the object has changed or is gone."""
    namespace, _, name = planned.id.partition("/")
    metadata: Json = (await client.get(kind.api, namespace, name) or {}).get("metadata", {})
    unchanged = (metadata.get("uid"), metadata.get("generation")) == (planned.uid, planned.generation)
    return metadata if unchanged else {}
