"""Which namespaces may declare which queues."""

import enum
from collections.abc import Iterator, Mapping, Sequence

from brokerconfig.api.cluster import LabelRequirement, LabelSelector, QueueGrant
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.planning.queues.globs import covers

Labels = Mapping[str, str]


class Access(enum.Enum):
    FULL = enum.auto()
    NO_DELETE = enum.auto()
    NONE = enum.auto()
    UNKNOWN = enum.auto()
    """The namespace's labels could not be read."""


def needs_labels(manifest: PolicyManifest, grants: Sequence[QueueGrant]) -> bool:
    return bool(grants) and manifest.namespace != manifest.cluster_namespace


def access_of(manifest: PolicyManifest, grants: Sequence[QueueGrant], labels: Labels | None) -> Access:
    if manifest.namespace == manifest.cluster_namespace:
        return Access.FULL
    fitting = [one for one in grants if any(covers(glob, manifest.subject) for glob in one.queues)]
    if fitting and labels is None:
        return Access.UNKNOWN
    given = [one for one in fitting if _selects(one.namespace_selector, labels or {})]
    if not given:
        return Access.NONE
    return Access.FULL if any(one.allow_delete for one in given) else Access.NO_DELETE


def granted_queues(grants: Sequence[QueueGrant], labels: Labels | None) -> tuple[str, ...]:
    """The globs that a namespace has. While its labels are unknown, all that it could have."""
    given = (grant for grant in grants if labels is None or _selects(grant.namespace_selector, labels))
    return tuple(dict.fromkeys(glob for grant in given for glob in grant.queues))


def check_grants(grants: Sequence[QueueGrant]) -> Iterator[Finding]:
    for index, grant in enumerate(grants):
        for position, one in enumerate(grant.namespace_selector.match_expressions):
            path = f"spec.queueAccess[{index}].namespaceSelector.matchExpressions[{position}].values"
            if not _is_sound(one):
                yield Finding(
                    path, f"{one.operator} takes {'none; remove them' if one.values else 'at least one'}"
                )


def _selects(selector: LabelSelector, labels: Labels) -> bool:
    return selector.match_labels.items() <= labels.items() and all(
        _is_sound(one) and _holds(one, labels) for one in selector.match_expressions
    )


def _is_sound(requirement: LabelRequirement) -> bool:
    return bool(requirement.values) == (requirement.operator in ("In", "NotIn"))


def _holds(requirement: LabelRequirement, labels: Labels) -> bool:
    found = (
        labels.get(requirement.key) in requirement.values if requirement.values else requirement.key in labels
    )
    return found == (requirement.operator in ("In", "Exists"))
