"""The Secrets that hold one ledger. Every write is a compare-and-swap, and raises Conflict if it loses.

A ledger that outgrows one Secret is cut into parts, and its own Secret, the head, then names those. The parts
alternate between two sets of Secrets, so a write that is cut short leaves the last ledger whole.
"""

import base64
import gzip
import hashlib

from brokerconfig.api import names
from brokerconfig.kube.cache import ClusterKey
from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import Conflict, KubeError, NotFound, NotOursError
from brokerconfig.kube.resources import SECRETS, Json
from brokerconfig.kube.secrets import decoded
from brokerconfig.state.ledger import DAMAGED, UnreadableLedgerError

# A Secret holds 1 MiB.
PART_BYTES = 1000 * 1024
MOST_PARTS = 8

_PARTS, _NONE_YET = "parts", b"none yet"
_WRITE = f"{names.GROUP}/write"
# A release that knows no parts refuses this as a newer format, and changes nothing.
_IN_PARTS = gzip.compress(b'{"format":"1, in parts"}', mtime=0)


class LedgerSecrets:
    def __init__(
        self, client: KubeClient, key: ClusterKey, kind: str = "", metadata: Json | None = None
    ) -> None:
        self._client = client
        self._key = key
        self._name = names.ledger_name(key.name, kind)
        self._entry = f"{kind or 'ledger'}.json.gz"
        self.metadata = metadata
        """The head's, as last read or written. None if there was no head."""

    async def head(self) -> Json | None:
        """Raises NotOursError."""
        return await self._get(self._name)

    def is_current(self, head: Json | None) -> bool:
        return (head and _version(head)) == (self.metadata and self.metadata["resourceVersion"])

    async def read(self, head: Json | None) -> tuple[bytes | None, Json | None]:
        """The ledger if there is one, and its head's metadata. That head may be newer than this one."""
        while head:
            entries = decoded(head)
            if _PARTS not in entries:
                return entries.get(self._entry, b""), head["metadata"]
            if entries[_PARTS] == _NONE_YET:
                return None, head["metadata"]
            digest, *part_names = _listed(entries)
            parts = [await self._get(name) for name in part_names]
            data = b"".join(decoded(part).get(self._entry, b"") for part in parts if part)
            if _digest(data) == digest:
                return data, head["metadata"]
            # Later writes may have reused the parts meanwhile.
            if (latest := await self.head()) and _version(latest) == _version(head):
                raise UnreadableLedgerError(*DAMAGED)
            head = latest
        return None, None

    async def write(self, data: bytes) -> None:
        if len(data) <= PART_BYTES:
            self.metadata = await self._put(self._name, self.metadata, {self._entry: data})
            return
        pieces = [data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]
        if len(pieces) > MOST_PARTS:
            raise KubeError(
                f"it would take over {MOST_PARTS} Secrets; manage fewer resources in this cluster"
            )
        if not self.is_current(head := await self.head()):
            raise Conflict(f"the Secret {self._name} has changed")
        entries = decoded(head) if head else {self._entry: _IN_PARTS, _PARTS: _NONE_YET}
        side = "b" if f"{self._name}-a0" in _listed(entries) else "a"
        part_names = [f"{self._name}-{side}{index}" for index in range(len(pieces))]
        # Read the parts' versions first, and then change the head. From then on, no earlier writer can
        # finish; and one that is late with a part loses to the later writer's.
        spares = [await self._get(name) for name in part_names]
        self.metadata = await self._put(self._name, self.metadata, entries, _version(head) if head else "")
        for name, spare, piece in zip(part_names, spares, pieces, strict=True):
            mark = _version(spare) if spare else ""
            await self._put(name, spare and spare["metadata"], {self._entry: piece}, mark)
        listed = " ".join([_digest(data), *part_names]).encode()
        self.metadata = await self._put(self._name, self.metadata, {self._entry: _IN_PARTS, _PARTS: listed})

    async def _get(self, name: str) -> Json | None:
        secret = await self._client.get(SECRETS, self._key.namespace, name)
        if secret and (secret["metadata"].get("labels") or {}).get(names.CLUSTER_LABEL) != self._key.name:
            raise NotOursError("Secret", name, self._key.name)
        return secret

    async def _put(self, name: str, as_read: Json | None, entries: dict[str, bytes], mark: str = "") -> Json:
        """A new `mark` gives the Secret a new version, even with the same entries."""
        metadata = as_read or {"name": name, "labels": {names.CLUSTER_LABEL: self._key.name}}
        if mark:
            metadata = {**metadata, "annotations": {**(metadata.get("annotations") or {}), _WRITE: mark}}
        data = {key: base64.b64encode(value).decode() for key, value in entries.items()}
        write = self._client.replace if as_read else self._client.create
        try:
            written: Json = (await write(SECRETS, self._key.namespace, {"metadata": metadata, "data": data}))[
                "metadata"
            ]
        except NotFound as error:
            raise Conflict(str(error)) if as_read else error from None
        return written


def _listed(entries: dict[str, bytes]) -> list[str]:
    """The ledger's digest, and the names of its parts."""
    return entries.get(_PARTS, b"").decode(errors="replace").split(" ")


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _version(secret: Json) -> str:
    return str(secret["metadata"]["resourceVersion"])
