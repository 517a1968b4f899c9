"""The Secret that holds a cluster's queue ledger."""

import asyncio
import base64
from collections.abc import Mapping

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, NotFound, NotOursError
from brokerconfig.kube.resources import SECRETS, Json
from brokerconfig.state.queue_ledger import NO_ENTRY, Encoder, QueueEntry, QueueLedger, decode

_ENTRY = "queues.json.gz"


def queue_ledger_name(cluster: str) -> str:
    return f"{names.ledger_name(cluster)}-queues"


class QueueLedgerStore:
    """Holds the ledger between passes, because it is too large to read in each.

    Every write is a compare-and-swap. After a `Conflict` the ledger must be loaded again.
    """

    def __init__(self, client: KubeClient, key: ClusterKey) -> None:
        self._client = client
        self._key = key
        self._name = queue_ledger_name(key.name)
        self._ledger = QueueLedger()
        self._encoder = Encoder()
        self._metadata: Json | None = None
        self.unsaved = False

    @property
    def entries(self) -> Mapping[str, QueueEntry]:
        return self._ledger.entries

    async def load(self) -> None:
        """Raises NotOursError and UnreadableLedgerError."""
        secret = await self._client.get(SECRETS, self._key.namespace, self._name)
        if secret is None:
            # If the Secret was deleted, the entries in memory are still valid.
            self._metadata, self.unsaved = None, bool(self.entries)
            return
        metadata = secret["metadata"]
        if (metadata.get("labels") or {}).get(names.CLUSTER_LABEL) != self._key.name:
            raise NotOursError("Secret", self._name, self._key.name)
        if self._metadata is None or self._metadata["resourceVersion"] != metadata["resourceVersion"]:
            data = base64.b64decode((secret.get("data") or {}).get(_ENTRY, ""))
            self._ledger = await asyncio.to_thread(decode, data)
            self._metadata, self.unsaved = metadata, False

    def belong_to(self, cluster_id: str) -> None:
        """Forget what was seen on an earlier cluster of the same name."""
        if self._ledger.cluster_id not in ("", cluster_id):
            owned = {name: QueueEntry(entry.owner) for name, entry in self.entries.items() if entry.owner}
            self._ledger, self.unsaved = QueueLedger(entries=owned), True
        self._ledger.cluster_id = cluster_id

    def note(self, entries: Mapping[str, QueueEntry]) -> None:
        """Take entries that can wait for the next write."""
        self.unsaved |= _update(self._ledger, entries)

    async def store(self, entries: Mapping[str, QueueEntry] | None = None) -> None:
        """Writes the ledger with these entries, which are kept only if the write succeeds."""
        ledger = QueueLedger(self._ledger.cluster_id, dict(self.entries))
        _update(ledger, entries or {})
        data = {_ENTRY: base64.b64encode(await asyncio.to_thread(self._encoder.encode, ledger)).decode()}
        if self._metadata:
            body = {"metadata": self._metadata, "data": data}
            try:
                secret = await self._client.replace(SECRETS, self._key.namespace, body)
            except NotFound as error:
                raise Conflict(str(error)) from error
        else:
            metadata = {"name": self._name, "labels": {names.CLUSTER_LABEL: self._key.name}}
            secret = await self._client.create(
                SECRETS, self._key.namespace, {"metadata": metadata, "data": data}
            )
        self._ledger, self._metadata, self.unsaved = ledger, secret["metadata"], False


def _update(ledger: QueueLedger, entries: Mapping[str, QueueEntry]) -> bool:
    news = {name: entry for name, entry in entries.items() if entry != ledger.entries.get(name, NO_ENTRY)}
    for name, entry in news.items():
        if entry == NO_ENTRY:
            del ledger.entries[name]
        else:
            ledger.entries[name] = entry
    return bool(news)
