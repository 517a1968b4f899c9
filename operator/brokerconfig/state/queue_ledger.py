"""What cannot be observed about queues: who owns each, and which keys we set.

Entries are tuples, and are stored as arrays, so that ten thousand are small and quick to write.
"""

import gzip
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, NamedTuple

from brokerconfig.catalog.values import Value
from brokerconfig.state.ledger import UnreadableLedgerError

FORMAT = 1
OWNER = ""
"""As the source of a key: the queue's owner, and not a pattern."""


class QueueSetting(NamedTuple):
    source: str
    value: Value
    seen: bool
    """The queue has had this value. If not, the operator is about to set it."""


class TemporaryOverride(NamedTuple):
    """A key that the operator overrides while replicas move."""

    value: Value
    before: Value | None


class Shape(NamedTuple):
    partitions: int | None = None
    replicas: int | None = None


class QueueEntry(NamedTuple):
    owner: str = ""
    settings: Mapping[str, QueueSetting] = MappingProxyType({})
    shape: Shape | None = None
    """The counts that the owner asked for and the queue has had. None until the queue is seen."""
    temporary: Mapping[str, TemporaryOverride] | None = None
    """None unless the operator is moving the queue's replicas."""
    cleared: Mapping[str, Value] | None = None
    """The discarding keys that a restart may apply, because they were judged harmless or approved."""

    def must_precede_acting(self, stored: "QueueEntry") -> bool:
        """Whether this entry claims more than `stored`. Anything else can be observed again if it is lost."""
        return (
            self.owner not in ("", stored.owner)
            or self.temporary not in (None, stored.temporary)
            or any(
                not setting.seen and setting != stored.settings.get(key)
                for key, setting in self.settings.items()
            )
            or not self.settings.keys() <= stored.settings.keys()
        )


NO_ENTRY = QueueEntry()


@dataclass(slots=True)
class QueueLedger:
    cluster_id: str = ""
    entries: dict[str, QueueEntry] = field(default_factory=dict)


class Encoder:
    """Keeps each entry's text, since a write changes few of them."""

    def __init__(self) -> None:
        self._pieces: dict[str, tuple[QueueEntry, str]] = {}

    def encode(self, ledger: QueueLedger) -> bytes:
        self._pieces = {name: self._piece(name, entry) for name, entry in ledger.entries.items()}
        queues = ",".join(text for _, text in self._pieces.values())
        text = f'{{"format":{FORMAT},"clusterId":{json.dumps(ledger.cluster_id)},"queues":{{{queues}}}}}'
        return gzip.compress(text.encode(), compresslevel=4, mtime=0)

    def _piece(self, name: str, entry: QueueEntry) -> tuple[QueueEntry, str]:
        known = self._pieces.get(name)
        if known and known[0] is entry:
            return known
        fields = entry if entry.cleared else entry[:-1]  # few queues have that field
        return entry, f"{json.dumps(name)}:{_JSON.encode(fields)}"


def encode(ledger: QueueLedger) -> bytes:
    return Encoder().encode(ledger)


def decode(data: bytes) -> QueueLedger:
    try:
        document = json.loads(gzip.decompress(data))
        if (written := document["format"]) != FORMAT:
            raise UnreadableLedgerError(
                f"has format {written}, which a newer operator wrote; upgrade the operator"
            )
        entries = {name: _entry(*fields) for name, fields in document["queues"].items()}
        return QueueLedger(document["clusterId"], entries)
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, AttributeError):
        raise UnreadableLedgerError("is damaged; delete it, and the operator adopts what runs") from None


_JSON = json.JSONEncoder(separators=(",", ":"), default=dict, check_circular=False)


def _entry(
    owner: str,
    settings: dict[str, Any],
    shape: list[Any] | None,
    temporary: dict[str, Any] | None,
    cleared: dict[str, Any] | None = None,
) -> QueueEntry:
    return QueueEntry(
        owner,
        {key: QueueSetting(*map(_frozen, stored)) for key, stored in settings.items()},
        None if shape is None else Shape(*shape),
        None
        if temporary is None
        else {key: TemporaryOverride(*map(_frozen, stored)) for key, stored in temporary.items()},
        cleared,
    )


def _frozen(item: Any) -> Any:
    return tuple(item) if isinstance(item, list) else item
