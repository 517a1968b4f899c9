"""Lists and then watches one kind, as client-go's reflector does.

kopf's event handlers cost too much (docs/performance.md). They also tell neither when the first list is
complete, nor what was deleted while a watch was interrupted.
"""

import asyncio
import logging
from collections.abc import Callable
from typing import NamedTuple

from brokerconfig.kube.client import KubeClient
from brokerconfig.kube.errors import KubeError, NotFound
from brokerconfig.kube.resources import Json, Resource

log = logging.getLogger(__name__)

Observer = Callable[[Resource, str, str, Json | None], None]
"""Takes a kind, a namespace, a name and the body, which it may keep. There is no body if the object was
deleted or no longer matches the selector. An object that was replaced is always seen to go first."""
_Key = tuple[str, str]

# A watch is dead once it has missed this many reopenings.
_MISSED_REOPENINGS = 6
_MIN_BACKOFF, _MAX_BACKOFF = 0.2, 2.0
# These failures say nothing about our resourceVersion. After any other, such as 410, we list again.
_RESUMABLE = (None, 401, 403, 429)


class _Seen(NamedTuple):
    uid: str
    version: str


class Reflector:
    """Passes each change to `observe` once, in order. The server ends each watch after `seconds`."""

    def __init__(
        self,
        client: KubeClient,
        resource: Resource,
        namespace: str | None,
        label_selector: str | None,
        observe: Observer,
        seconds: int,
    ) -> None:
        self.path = resource.path(namespace)
        self.listed = asyncio.Event()
        self.obstacle = f"not listed yet: {self.path}"
        """What to say until `listed` is set."""
        self._client = client
        self._resource = resource
        self._namespace = namespace
        self._selector = label_selector or ""
        self._observe = observe
        self._seconds = seconds
        self._seen: dict[_Key, _Seen] = {}
        self._version: str | None = None
        self._now = asyncio.get_running_loop().time
        self._alive_at = self._now()

    def is_dead(self) -> bool:
        return self._now() - self._alive_at > _MISSED_REOPENINGS * self._seconds

    async def run(self) -> None:
        """Never gives up: all replicas get the same errors, and must keep serving admission."""
        backoff = _MIN_BACKOFF
        while True:
            began = self._now()
            try:
                await (self._watch(self._version) if self._version else self._list())
            except Exception as error:
                await asyncio.sleep(max(backoff, self._failed(error)))
                backoff = min(2 * backoff, _MAX_BACKOFF)
            else:
                self._alive_at, backoff = self._now(), _MIN_BACKOFF
                # A gateway may end each watch at once.
                await asyncio.sleep(began + _MIN_BACKOFF - self._now())

    def _failed(self, error: Exception) -> float:
        """Returns the seconds that the server asks us to wait."""
        if not isinstance(error, KubeError):
            log.warning("cannot read the answer for %s: %r", self.path, error)
            self._version = None
            return 0
        if isinstance(error, NotFound):
            # Not taken for an empty list: what was granted to BrokerUsers would be revoked.
            crd = f"{self._resource.plural}.{self._resource.group}"
            self.obstacle = f"the CRD {crd} is missing; apply the crds/ of this release, or set crds.install"
            log.warning("%s", self.obstacle)
        elif error.status != 410:
            log.warning("waiting for the API server: %s", error)
        if error.status is None or isinstance(error, NotFound):
            # Restarting the operator would bring neither the API server nor the CRD.
            self._alive_at = self._now()
        if error.status not in _RESUMABLE:
            self._version = None
        return error.retry_after

    async def _list(self) -> None:
        unlisted = set(self._seen)
        async for page in self._client.pages(self._resource, self._namespace, self._selector):
            for body in page["items"]:
                unlisted.discard(_key(body))
                self._update(body)
        for key in sorted(unlisted):
            self._remove(key)
        self._version = page["metadata"]["resourceVersion"]
        self.listed.set()

    async def _watch(self, version: str) -> None:
        query = {"labelSelector": self._selector, "resourceVersion": version, "allowWatchBookmarks": "true"}
        # The server ends each watch on time, so one that lasts a third longer has been cut off.
        events = self._client.watch(self._resource, self._namespace, query, self._seconds, self._seconds / 3)
        async for change, body in events:
            if change == "DELETED":
                self._remove(_key(body))
            elif change != "BOOKMARK":
                self._update(body)
            self._version = body["metadata"]["resourceVersion"]

    def _update(self, body: Json) -> None:
        key, metadata = _key(body), body["metadata"]
        known, seen = self._seen.get(key), _Seen(metadata["uid"], metadata["resourceVersion"])
        if known == seen:
            return
        if known and known.uid != seen.uid:
            self._remove(key)
        self._seen[key] = seen
        # Often half of an object's size, and of no use to us.
        metadata.pop("managedFields", None)
        self._notify(key, body)

    def _remove(self, key: _Key) -> None:
        if self._seen.pop(key, None):
            self._notify(key, None)

    def _notify(self, key: _Key, body: Json | None) -> None:
        try:
            self._observe(self._resource, *key, body)
        except Exception:
            log.exception("cannot take in %s %s/%s", self._resource.kind, *key)


def _key(body: Json) -> _Key:
    return body["metadata"].get("namespace", ""), body["metadata"]["name"]
