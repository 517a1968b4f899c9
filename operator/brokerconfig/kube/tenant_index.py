"""The cached objects of a kind that may belong to a cluster in another namespace."""

import sys
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Generic, TypeVar

from brokerconfig.api.base import Manifest

M = TypeVar("M", bound=Manifest)
_Cluster = tuple[str, str]
_TEXTS_AND_INTEGERS = frozenset({str, int})


class TenantIndex(Generic[M]):
    def __init__(self) -> None:
        self._by_id: dict[str, M] = {}
        self._by_cluster: dict[_Cluster, dict[str, None]] = {}

    def get(self, id: str) -> M | None:
        return self._by_id.get(id)

    def get_under(self, cluster: _Cluster, id: str) -> M | None:
        return self._by_id[id] if id in self._by_cluster.get(cluster, ()) else None

    def ids_under(self, cluster: _Cluster) -> Collection[str]:
        return list(self._by_cluster.get(cluster, ()))

    def under(self, cluster: _Cluster) -> list[M]:
        return [self._by_id[id] for id in self._by_cluster.get(cluster, ())]

    def has_any_under(self, cluster: _Cluster) -> bool:
        return cluster in self._by_cluster

    def put(self, manifest: M) -> None:
        self.remove(manifest.id)
        id = sys.intern(manifest.id)
        self._by_id[id] = replace(manifest, spec=_interned(manifest.spec), status=_interned(manifest.status))
        self._by_cluster.setdefault(cluster_of(manifest), {})[id] = None

    def put_status(self, id: str, status: Mapping[str, Any]) -> None:
        self._by_id[id] = replace(self._by_id[id], status=_interned(status))

    def remove(self, id: str) -> None:
        if manifest := self._by_id.pop(id, None):
            unlist(self._by_cluster, cluster_of(manifest), id)


def cluster_of(manifest: Manifest) -> _Cluster:
    return manifest.cluster_namespace, manifest.cluster_name


def unlist(index: dict[Any, dict[str, Any]], key: object, id: str) -> None:
    del index[key][id]
    if not index[key]:
        del index[key]


def _interned(item: Any) -> Any:
    """Thousands of objects are nearly identical, so they share their strings and their conditions."""
    if isinstance(item, dict):
        # No other types, since True and 1.0 equal 1 as keys of the cache.
        if _TEXTS_AND_INTEGERS.issuperset(map(type, item.values())):
            return _shared(tuple(item.items()))
        return {sys.intern(key): _interned(value) for key, value in item.items()}
    if isinstance(item, list):
        return [_interned(part) for part in item]
    return sys.intern(item) if type(item) is str and len(item) <= 32 else item


@lru_cache(maxsize=256)
def _shared(items: tuple[tuple[str, str | int], ...]) -> Mapping[str, str | int]:
    return {sys.intern(key): _interned(value) for key, value in items}
