"""Reads the Secrets that specs name, and writes each pool's own."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.ledgers import NotOursError
from brokerconfig.kube.resources import SECRETS, Json
from brokerconfig.planning.secrets import Secret


@dataclass(frozen=True, slots=True)
class PoolSecret:
    metadata: Json | None = None
    """None if there is no such Secret yet."""
    data: Mapping[str, bytes] = field(default_factory=dict, repr=False)


async def read_secret(client: KubeClient, namespace: str, name: str) -> Secret | None:
    """None also if the Secret lacks the label: a spec's author may not be allowed to read every Secret."""
    body = await client.get(SECRETS, namespace, name)
    if body is None or _label(body, names.READABLE_LABEL) != "true":
        return None
    return Secret(f"{body['metadata']['uid']}/{body['metadata']['resourceVersion']}", _data(body))


async def read_pool_secret(client: KubeClient, key: ClusterKey, pool: str) -> PoolSecret:
    name = names.secrets_name(key.name, pool)
    body = await client.get(SECRETS, key.namespace, name)
    if body is None:
        return PoolSecret()
    if _label(body, names.CLUSTER_LABEL) != key.name:
        raise NotOursError("Secret", name, key.name)
    return PoolSecret(body["metadata"], _data(body))


async def write_pool_secret(
    client: KubeClient, key: ClusterKey, pool: str, existing: PoolSecret, data: Mapping[str, bytes]
) -> None:
    if data == existing.data:
        return
    encoded = {name: base64.b64encode(value).decode() for name, value in data.items()}
    if existing.metadata:
        await client.replace(SECRETS, key.namespace, {"metadata": existing.metadata, "data": encoded})
    else:
        metadata = names.metadata_for_pods(names.secrets_name(key.name, pool), key.name)
        await client.create(SECRETS, key.namespace, {"metadata": metadata, "data": encoded})


def _label(body: Json, name: str) -> str | None:
    labels: dict[str, str] = body["metadata"].get("labels") or {}
    return labels.get(name)


def _data(body: Json) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in (body.get("data") or {}).items()}
