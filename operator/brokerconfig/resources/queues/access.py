"""Which namespaces may declare which queues. In a glob over queue names, only * and ? are special."""

import enum
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase

from brokerconfig.api.cluster import LabelRequirement, LabelSelector, QueueGrant
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.catalog.findings import Finding

Labels = Mapping[str, str]
NAME_LABEL = "kubernetes.io/metadata.name"


class Access(enum.Enum):
    FULL = enum.auto()
    NO_DELETE = enum.auto()
    NONE = enum.auto()
    UNKNOWN = enum.auto()
    """The namespace's labels could not be read."""


def access_of(manifest: PolicyManifest, grants: Sequence[QueueGrant], labels: Labels | None) -> Access:
    if manifest.namespace == manifest.cluster_namespace:
        return Access.FULL
    fitting = [grant for grant in grants if any(covers(glob, manifest.subject) for glob in grant.queues)]
    if labels is None:
        return _without_labels(manifest, fitting)
    given = [grant for grant in fitting if _selects(grant.namespace_selector, labels)]
    if not given:
        return Access.NONE
    return Access.FULL if any(grant.allow_delete for grant in given) else Access.NO_DELETE


def _without_labels(manifest: PolicyManifest, fitting: Sequence[QueueGrant]) -> Access:
    """UNKNOWN only if some namespace labels would grant the policy all that it asks for."""
    possible = [grant for grant in fitting if _may_select(grant.namespace_selector, manifest.namespace)]
    if not possible:
        return Access.NONE
    deletes = manifest.spec.get("deletionPolicy") == "Delete"
    is_refused = deletes and not any(grant.allow_delete for grant in possible)
    return Access.NO_DELETE if is_refused else Access.UNKNOWN


def granted_queues(grants: Sequence[QueueGrant], namespace: str, labels: Labels | None) -> tuple[str, ...]:
    """The globs granted to a namespace. While its labels are unknown, all that it could be granted."""
    if labels is None:
        given = (grant for grant in grants if _may_select(grant.namespace_selector, namespace))
    else:
        given = (grant for grant in grants if _selects(grant.namespace_selector, labels))
    return tuple(dict.fromkeys(glob for grant in given for glob in grant.queues))


def check_grants(grants: Sequence[QueueGrant]) -> Iterator[Finding]:
    for index, grant in enumerate(grants):
        for position, requirement in enumerate(grant.namespace_selector.match_expressions):
            path = f"spec.queueAccess[{index}].namespaceSelector.matchExpressions[{position}].values"
            if not _is_sound(requirement):
                takes = "none; remove them" if requirement.values else "at least one"
                yield Finding(path, f"{requirement.operator} takes {takes}")


def _selects(selector: LabelSelector, labels: Labels) -> bool:
    return selector.match_labels.items() <= labels.items() and all(
        _is_sound(requirement) and _holds(requirement, labels) for requirement in selector.match_expressions
    )


def _may_select(selector: LabelSelector, namespace: str) -> bool:
    """Checks only the name label, which is known without reading the namespace."""
    on_name = (requirement for requirement in selector.match_expressions if requirement.key == NAME_LABEL)
    return selector.match_labels.get(NAME_LABEL, namespace) == namespace and all(
        _holds(requirement, {NAME_LABEL: namespace}) for requirement in on_name
    )


def _is_sound(requirement: LabelRequirement) -> bool:
    return bool(requirement.values) == (requirement.operator in ("In", "NotIn"))


def _holds(requirement: LabelRequirement, labels: Labels) -> bool:
    key, values = requirement.key, requirement.values
    found = labels.get(key) in values if values else key in labels
    return found == (requirement.operator in ("In", "Exists"))


def matches(name: str, glob: str) -> bool:
    return fnmatchcase(name, glob.replace("[", "[[]"))


def covers(outer: str, inner: str) -> bool:
    """Whether `outer` matches every name that `inner` does. False when in doubt."""
    return fnmatchcase(inner, outer.replace("[", "[[]").replace("?", "[!*]"))
