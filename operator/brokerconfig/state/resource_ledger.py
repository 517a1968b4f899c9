"""The ledger of one resource kind: an entry for each resource, with what cannot be observed about it."""

import gzip
import json
from collections.abc import Mapping
from typing import Any, Generic, Protocol, Self, TypeVar

from brokerconfig.state.ledger import FORMAT, unpack

OWNER = ""
"""As the source of a key or a change: the resource's owner, and not another object that reaches it."""
CONTESTS = ""
"""The key for an entry's contests, inside one of its mappings, so that an earlier release can read it."""

_JSON = json.JSONEncoder(separators=(",", ":"), default=dict, check_circular=False)


class Entry(Protocol):
    """Immutable. An entry that is made with no arguments is empty, and is not stored."""

    @classmethod
    def from_json(cls, stored: Any) -> Self: ...

    def to_json(self) -> object: ...

    def must_precede_acting(self, stored: Self) -> bool:
        """Whether this entry claims more than `stored`. Anything else can be observed again if it is lost."""

    def on_new_cluster(self) -> Self:
        """What stays true once a new cluster has taken the name of the one that this entry describes."""


E = TypeVar("E", bound=Entry)


class Codec(Generic[E]):
    """Keeps each entry's text, since a write changes few of them."""

    def __init__(self, kind: str, entry_type: type[E]) -> None:
        self._kind = kind
        self._entry_type = entry_type
        self._pieces: dict[str, tuple[E, str]] = {}

    def encode(self, cluster_id: str, entries: Mapping[str, E]) -> bytes:
        self._pieces = {name: self._piece(name, entry) for name, entry in entries.items()}
        pieces = ",".join(text for _, text in self._pieces.values())
        text = f'{{"format":{FORMAT},"clusterId":{json.dumps(cluster_id)},"{self._kind}":{{{pieces}}}}}'
        return gzip.compress(text.encode(), compresslevel=4, mtime=0)

    def decode(self, data: bytes) -> tuple[str, dict[str, E]]:
        def read(document: Any, _: bytes) -> tuple[str, dict[str, E]]:
            stored = document[self._kind].items()
            return document["clusterId"], {name: self._entry_type.from_json(entry) for name, entry in stored}

        return unpack(data, read)

    def _piece(self, name: str, entry: E) -> tuple[E, str]:
        known = self._pieces.get(name)
        if known and known[0] is entry:
            return known
        return entry, f"{json.dumps(name)}:{_JSON.encode(entry.to_json())}"
