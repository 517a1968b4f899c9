"""Which namespaces may declare which queues."""

import enum
from collections.abc import Sequence

from brokerconfig.api.cluster import QueueGrant
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.resources.grants import Labels, any_covers, may_select, selects


class Access(enum.Enum):
    FULL = enum.auto()
    NO_DELETE = enum.auto()
    NONE = enum.auto()
    UNKNOWN = enum.auto()
    """The namespace's labels could not be read."""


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
