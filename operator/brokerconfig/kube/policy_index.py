"""The cached QueuePolicies, indexed also by the likeness of their queues' names."""

import re
import sys

from brokerconfig.api.policy import PolicyManifest
from brokerconfig.kube.tenant_index import TenantIndex, cluster_of, unlist

_Likeness = tuple[tuple[str, str], str]
_PATTERNS = "*"
_PUNCTUATION = re.compile(r"[^a-zA-Z0-9]")


class PolicyIndex(TenantIndex[PolicyManifest]):
    def __init__(self) -> None:
        super().__init__()
        self._by_likeness: dict[_Likeness, dict[str, None]] = {}

    def related_to(self, policy: PolicyManifest) -> list[PolicyManifest]:
        """Its cluster's patterns, and the policies for queues whose names differ at most in punctuation."""
        keys = dict.fromkeys([_likeness(policy), (cluster_of(policy), _PATTERNS)])
        return [self._by_id[id] for key in keys for id in self._by_likeness.get(key, ())]

    def put(self, manifest: PolicyManifest) -> None:
        super().put(manifest)
        self._by_likeness.setdefault(_likeness(manifest), {})[sys.intern(manifest.id)] = None

    def remove(self, id: str) -> None:
        if policy := self.get(id):
            unlist(self._by_likeness, _likeness(policy), id)
        super().remove(id)


def _likeness(policy: PolicyManifest) -> _Likeness:
    return cluster_of(policy), _PATTERNS if policy.is_pattern else _PUNCTUATION.sub("_", policy.subject)
