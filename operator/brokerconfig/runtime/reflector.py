"""Turns one watch's lists and events into an ordered series of changes for each object."""

import logging
from collections.abc import Callable
from typing import NamedTuple

from brokerconfig.kube.resources import Json, Resource

log = logging.getLogger(__name__)

Observer = Callable[[Resource, str, str, Json | None], None]
_Key = tuple[str, str]


class _Seen(NamedTuple):
    uid: str
    version: int


class Reflector:
    """Makes up for two gaps in kopf.

    After an interruption kopf lists again, but does not report what was deleted. It also orders events by
    UID, so the events of a pod and of its replacement can overtake each other.
    """

    def __init__(self, resource: Resource, observe: Observer) -> None:
        self.resource = resource
        self.filled = False
        self._observe = observe
        self._seen: dict[_Key, _Seen] = {}
        self._unlisted: set[_Key] = set()
        self._listed_at = 0

    def listed(self, page: Json, first: bool) -> None:
        if first:
            self._unlisted = set(self._seen)
            self._listed_at = int(page["metadata"]["resourceVersion"])
        for item in page.get("items") or ():
            key, seen = _identify(item)
            self._unlisted.discard(key)
            self._update(
                key, seen, {"apiVersion": self.resource.api_version, "kind": self.resource.kind, **item}
            )
        if not page["metadata"].get("continue"):
            for key in sorted(self._unlisted):
                self._remove(key)
            self._unlisted = set()
            self.filled = True

    def changed(self, body: Json, deleted: bool) -> None:
        key, seen = _identify(body)
        known = self._seen.get(key)
        if seen.version <= self._listed_at or (known and seen.version < known.version):
            return
        if not deleted:
            self._update(key, seen, body)
        elif known:
            self._remove(key)

    def _update(self, key: _Key, seen: _Seen, body: Json) -> None:
        known = self._seen.get(key)
        if known == seen:
            return
        if known and known.uid != seen.uid:
            self._remove(key)
        self._seen[key] = seen
        # Often half of an object's size, and of no use to us.
        body["metadata"].pop("managedFields", None)
        self._tell(key, body)

    def _remove(self, key: _Key) -> None:
        del self._seen[key]
        self._tell(key, None)

    def _tell(self, key: _Key, body: Json | None) -> None:
        try:
            self._observe(self.resource, *key, body)
        except Exception:
            log.exception("cannot take in %s %s/%s", self.resource.kind, *key)


def _identify(body: Json) -> tuple[_Key, _Seen]:
    metadata = body["metadata"]
    key = metadata.get("namespace", ""), metadata["name"]
    return key, _Seen(metadata["uid"], int(metadata["resourceVersion"]))
