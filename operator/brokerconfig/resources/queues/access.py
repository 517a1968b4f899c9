"""Which namespaces may declare which queues."""

import enum
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from brokerconfig.api.cluster import QueueGrant
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.engines.queues import QueueRules
from brokerconfig.resources.grants import (
    Grant,
    Labels,
    any_covers,
    grant_of,
    may_select,
    prefix_of,
    selecting,
    selects,
)
from brokerconfig.resources.limits import QueueLimits, queue_limits

_MOST_TENANTS = 512


class Access(enum.Enum):
    FULL = enum.auto()
    NO_DELETE = enum.auto()
    NONE = enum.auto()
    UNKNOWN = enum.auto()
    """The namespace's labels could not be read."""


class Tenant(NamedTuple):
    """What a cluster's `queueAccess` means for one namespace."""

    entries: Sequence[QueueGrant]
    """Those that select it, or may."""
    grant: Grant
    limits: QueueLimits | None


class Tenants:
    """A cluster's grants by namespace, so that each policy need not search them all."""

    def __init__(self, entries: Sequence[QueueGrant], rules: QueueRules) -> None:
        self._entries, self._rules = entries, rules
        self._known: dict[object, Tenant] = {}

    def of(self, namespace: str, labels: Labels | None) -> Tenant:
        key = namespace, None if labels is None else tuple(labels.items())
        if (tenant := self._known.get(key)) is None:
            entries = selecting(self._entries, namespace, labels)
            grant = grant_of(entries, namespace, labels)
            # Without the labels, it is not known which of several entries select the namespace.
            is_known = grant.is_certain or len(grant.limits) == 1
            tenant = Tenant(entries, grant, queue_limits(grant.limits, self._rules) if is_known else None)
            if len(self._known) >= _MOST_TENANTS:
                self._known.clear()
            self._known[key] = tenant
        return tenant

    def access(self, manifest: PolicyManifest, labels: Labels | None) -> Access:
        is_own = manifest.namespace == manifest.cluster_namespace
        return (
            Access.FULL
            if is_own
            else access_of(manifest, self.of(manifest.namespace, labels).entries, labels)
        )

    @cached_property
    def globs(self) -> list[tuple[str, str]]:
        """Each granted glob, after the text with which every collision key in it begins."""
        fold = self._rules.collision_key
        return [(prefix_of(fold(glob)), glob) for entry in self._entries for glob in entry.queues]


def access_of(manifest: PolicyManifest, grants: Sequence[QueueGrant], labels: Labels | None) -> Access:
    if manifest.namespace == manifest.cluster_namespace:
        return Access.FULL
    fitting = [grant for grant in grants if any_covers(grant.queues, manifest.subject)]
    if labels is None:
        return _without_labels(manifest, fitting)
    given = [grant for grant in fitting if selects(grant.namespace_selector, labels)]
    if not given:
        return Access.NONE
    return Access.FULL if any(grant.allow_delete for grant in given) else Access.NO_DELETE


def _without_labels(manifest: PolicyManifest, fitting: Sequence[QueueGrant]) -> Access:
    """UNKNOWN only if some namespace labels would grant the policy all that it asks for."""
    possible = [grant for grant in fitting if may_select(grant.namespace_selector, manifest.namespace)]
    if not possible:
        return Access.NONE
    deletes = manifest.spec.get("deletionPolicy") == "Delete"
    is_refused = deletes and not any(grant.allow_delete for grant in possible)
    return Access.NO_DELETE if is_refused else Access.UNKNOWN
