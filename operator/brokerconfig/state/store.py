"""The Secrets that hold the ledgers. Every write is a compare-and-swap, and raises Conflict if it loses."""

import asyncio
import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, NotFound, NotOursError
from brokerconfig.kube.resources import SECRETS, Json
from brokerconfig.state.ledger import Ledger, decode, encode
from brokerconfig.state.resource_ledger import Codec, E


class _LedgerSecret:
    def __init__(self, client: KubeClient, key: ClusterKey, kind: str = "") -> None:
        self._client = client
        self._key = key
        self._name = names.ledger_name(key.name, kind)
        self._entry = f"{kind or 'ledger'}.json.gz"

    async def read(self) -> tuple[bytes, Json | None]:
        """The data and the Secret's metadata, if it exists. Raises NotOursError."""
        secret = await self._client.get(SECRETS, self._key.namespace, self._name)
        if secret is None:
            return b"", None
        if (secret["metadata"].get("labels") or {}).get(names.CLUSTER_LABEL) != self._key.name:
            raise NotOursError("Secret", self._name, self._key.name)
        return base64.b64decode((secret.get("data") or {}).get(self._entry, "")), secret["metadata"]

    async def write(self, data: bytes, as_read: Json | None) -> Json:
        """Returns the Secret."""
        metadata = as_read or {"name": self._name, "labels": {names.CLUSTER_LABEL: self._key.name}}
        body = {"metadata": metadata, "data": {self._entry: base64.b64encode(data).decode()}}
        if as_read is None:
            return await self._client.create(SECRETS, self._key.namespace, body)
        try:
            return await self._client.replace(SECRETS, self._key.namespace, body)
        except NotFound as error:
            raise Conflict(str(error)) from error


@dataclass(frozen=True, slots=True)
class StoredLedger:
    ledger: Ledger
    metadata: Json | None = None
    """The metadata of the ledger's Secret, if that exists."""


async def load_ledger(client: KubeClient, key: ClusterKey) -> StoredLedger:
    """Always from the API server. Raises NotOursError and UnreadableLedgerError."""
    data, metadata = await _LedgerSecret(client, key).read()
    return StoredLedger(decode(data) if metadata else Ledger(), metadata)


async def store_ledger(client: KubeClient, key: ClusterKey, stored: StoredLedger, ledger: Ledger) -> None:
    await _LedgerSecret(client, key).write(encode(ledger), stored.metadata)


class ResourceLedger(Generic[E]):
    """Held between passes, because it is too large to read in each. Load it again after a `Conflict`."""

    def __init__(self, client: KubeClient, key: ClusterKey, kind: str, entry_type: type[E]) -> None:
        self._secret = _LedgerSecret(client, key, kind)
        self._codec = Codec(kind, entry_type)
        self._empty = entry_type()
        self._cluster_id = ""
        self._metadata: Json | None = None
        self.entries: dict[str, E] = {}
        self.unsaved = False

    def entry(self, name: str) -> E:
        return self.entries.get(name, self._empty)

    async def load(self) -> None:
        """Raises NotOursError and UnreadableLedgerError."""
        data, metadata = await self._secret.read()
        if metadata is None:
            # If the Secret was deleted, the entries in memory are still valid.
            self._metadata, self.unsaved = None, bool(self.entries)
        elif self._metadata is None or self._metadata["resourceVersion"] != metadata["resourceVersion"]:
            self._cluster_id, self.entries = await asyncio.to_thread(self._codec.decode, data)
            self._metadata, self.unsaved = metadata, False

    def is_of_another(self, cluster_id: str | None) -> bool:
        return bool(self.entries and cluster_id) and self._cluster_id not in ("", cluster_id)

    def belong_to(self, cluster_id: str) -> None:
        """Forgets what was seen on an earlier cluster of the same name."""
        if self._cluster_id not in ("", cluster_id):
            for name, entry in list(self.entries.items()):
                self.note(name, entry.on_new_cluster())
            self.unsaved = True
        self._cluster_id = cluster_id

    def note(self, name: str, entry: E) -> None:
        """Takes an entry that can wait for the next write."""
        if entry != self.entry(name):
            self.entries[name], self.unsaved = entry, True
            if entry == self._empty:
                del self.entries[name]

    async def store(self, changed: Mapping[str, E]) -> None:
        """Writes the ledger with these entries, which are kept only if the write succeeds."""
        entries = {**self.entries, **changed}
        for name in (name for name, entry in changed.items() if entry == self._empty):
            del entries[name]
        data = await asyncio.to_thread(self._codec.encode, self._cluster_id, entries)
        secret = await self._secret.write(data, self._metadata)
        self.entries, self._metadata, self.unsaved = entries, secret["metadata"], False
