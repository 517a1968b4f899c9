"""Loads and stores the ledgers. Every write is a compare-and-swap, and raises Conflict if it loses."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.resources import Json
from brokerconfig.state.ledger import Ledger, decode, encode
from brokerconfig.state.resource_ledger import Codec, E
from brokerconfig.state.secrets import LedgerSecrets


@dataclass(frozen=True, slots=True)
class StoredLedger:
    ledger: Ledger
    metadata: Json | None = None
    """The metadata of the ledger's Secret, if that exists."""


async def load_ledger(client: KubeClient, key: ClusterKey) -> StoredLedger:
    """Always from the API server. Raises NotOursError and UnreadableLedgerError."""
    secrets = LedgerSecrets(client, key)
    data, metadata = await secrets.read(await secrets.head())
    return StoredLedger(Ledger() if data is None else decode(data), metadata)


async def store_ledger(client: KubeClient, key: ClusterKey, stored: StoredLedger, ledger: Ledger) -> None:
    await LedgerSecrets(client, key, metadata=stored.metadata).write(encode(ledger))


class ResourceLedger(Generic[E]):
    """Held between passes, because it is too large to read in each. Load it again after a `Conflict`."""

    def __init__(self, client: KubeClient, key: ClusterKey, kind: str, entry_type: type[E]) -> None:
        self._secrets = LedgerSecrets(client, key, kind)
        self._codec = Codec(kind, entry_type)
        self._empty = entry_type()
        self._cluster_id = ""
        self.entries: dict[str, E] = {}
        self.unsaved = False

    def entry(self, name: str) -> E:
        return self.entries.get(name, self._empty)

    async def load(self) -> None:
        """Raises NotOursError and UnreadableLedgerError."""
        if (head := await self._secrets.head()) and self._secrets.is_current(head):
            return
        data, metadata = await self._secrets.read(head)
        # If the Secret was deleted, the entries in memory are still valid.
        if data is not None:
            self._cluster_id, self.entries = await asyncio.to_thread(self._codec.decode, data)
        self._secrets.metadata, self.unsaved = metadata, data is None and bool(self.entries)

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
        await self._secrets.write(data)
        self.entries, self.unsaved = entries, False
