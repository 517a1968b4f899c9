"""The cached QueuePolicies. Unlike the other kinds, they may belong to a cluster in another namespace."""

import re
import sys
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from brokerconfig.api.policy import PolicyManifest

_Cluster = tuple[str, str]
_PATTERNS = "*"
_PUNCTUATION = re.compile(r"[^a-zA-Z0-9]")


class PolicyIndex:
    def __init__(self) -> None:
        self._by_id: dict[str, PolicyManifest] = {}
        self._by_cluster: dict[_Cluster, dict[str, None]] = {}
        self._by_likeness: dict[tuple[_Cluster, str], dict[str, None]] = {}

    def get(self, id: str) -> PolicyManifest | None:
        return self._by_id.get(id)

    def ids_under(self, cluster: _Cluster) -> Collection[str]:
        return list(self._by_cluster.get(cluster, ()))

    def under(self, cluster: _Cluster) -> list[PolicyManifest]:
        return [self._by_id[id] for id in self._by_cluster.get(cluster, ())]

    def has_any_under(self, cluster: _Cluster) -> bool:
        return cluster in self._by_cluster

    def related_to(self, policy: PolicyManifest) -> list[PolicyManifest]:
        """Its cluster's patterns, and the policies for queues whose names differ at most in punctuation."""
        keys = dict.fromkeys([_likeness(policy), (cluster_of(policy), _PATTERNS)])
        return [self._by_id[id] for key in keys for id in self._by_likeness.get(key, ())]

    def put(self, policy: PolicyManifest) -> None:
        self.remove(policy.id)
        id = sys.intern(policy.id)
        self._by_id[id] = replace(policy, spec=_interned(policy.spec), status=_interned(policy.status))
        self._by_cluster.setdefault(cluster_of(policy), {})[id] = None
        self._by_likeness.setdefault(_likeness(policy), {})[id] = None

    def remove(self, id: str) -> None:
        if policy := self._by_id.pop(id, None):
            unlist(self._by_cluster, cluster_of(policy), id)
            unlist(self._by_likeness, _likeness(policy), id)


def cluster_of(policy: PolicyManifest) -> _Cluster:
    return policy.cluster_namespace, policy.cluster_name


def _likeness(policy: PolicyManifest) -> tuple[_Cluster, str]:
    return cluster_of(policy), _PATTERNS if policy.is_pattern else _PUNCTUATION.sub("_", policy.subject)


def unlist(index: dict[Any, dict[str, Any]], key: object, id: str) -> None:
    del index[key][id]
    if not index[key]:
        del index[key]


def _interned(item: Any) -> Any:
    """Thousands of policies are nearly identical, so sharing their strings halves the cache."""
    if isinstance(item, dict):
        return {sys.intern(key): _interned(value) for key, value in item.items()}
    if isinstance(item, list):
        return [_interned(part) for part in item]
    return sys.intern(item) if type(item) is str and len(item) <= 32 else item
