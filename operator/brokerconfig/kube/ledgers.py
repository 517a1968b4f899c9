"""The ledger's Secret."""

import base64
from dataclasses import dataclass

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import SECRETS, Json
from brokerconfig.planning.ledger import Ledger, decode, encode

_ENTRY = "ledger.json.gz"


class NotOursError(Exception):
    """An object has one of our names but not our label, so it is never overwritten."""

    def __init__(self, kind: str, name: str, cluster: str) -> None:
        super().__init__(
            f"{kind} {name} exists without the label {names.CLUSTER_LABEL}={cluster}; rename or delete it"
        )


@dataclass(frozen=True, slots=True)
class StoredLedger:
    ledger: Ledger
    metadata: Json | None = None
    """The metadata of the ledger's Secret, if that exists."""


async def load_ledger(client: KubeClient, key: ClusterKey) -> StoredLedger:
    """Always from the API server. Raises NotOursError and UnreadableLedgerError."""
    secret = await client.get(SECRETS, key.namespace, names.ledger_name(key.name))
    if secret is None:
        return StoredLedger(Ledger())
    if (secret["metadata"].get("labels") or {}).get(names.CLUSTER_LABEL) != key.name:
        raise NotOursError("Secret", names.ledger_name(key.name), key.name)
    return StoredLedger(
        decode(base64.b64decode((secret.get("data") or {}).get(_ENTRY, ""))), secret["metadata"]
    )


async def store_ledger(client: KubeClient, key: ClusterKey, stored: StoredLedger, ledger: Ledger) -> None:
    """A compare-and-swap: raises Conflict if anyone has written since `stored` was loaded."""
    data = {_ENTRY: base64.b64encode(encode(ledger)).decode()}
    if stored.metadata:
        await client.replace(SECRETS, key.namespace, {"metadata": stored.metadata, "data": data})
    else:
        metadata = {"name": names.ledger_name(key.name), "labels": {names.CLUSTER_LABEL: key.name}}
        await client.create(SECRETS, key.namespace, {"metadata": metadata, "data": data})
