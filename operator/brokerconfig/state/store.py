"""The ledger's Secret."""

import base64
from dataclasses import dataclass

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import NotOursError
from brokerconfig.kube.resources import SECRETS, Json
from brokerconfig.state.ledger import Ledger, decode, encode

_ENTRY = "ledger.json.gz"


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
