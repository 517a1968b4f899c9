"""What a cluster's `queueAccess` gives to a namespace. In a glob, only * and ? are special."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from brokerconfig.api.cluster import LabelRequirement, LabelSelector, Limits, QueueGrant
from brokerconfig.catalog.findings import Finding

Labels = Mapping[str, str]
NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True, slots=True)
class Grant:
    """The entries that select one namespace, taken together. Each list has globs."""

    queues: Sequence[str]
    consume: Sequence[str]
    groups: Sequence[str]
    transactional_ids: Sequence[str]
    principals: Sequence[str]
    limits: Sequence[Limits]
    """One for each entry."""
    is_certain: bool
    """False while the namespace's labels are unknown. This is then all that it could be granted."""

    @property
    def is_empty(self) -> bool:
        """An entry with only `limits` gives nothing."""
        return not (self.queues or self.consume or self.groups or self.transactional_ids or self.principals)


def selecting(entries: Sequence[QueueGrant], namespace: str, labels: Labels | None) -> list[QueueGrant]:
    """Without the labels, those that may select the namespace."""
    if labels is None:
        return [entry for entry in entries if may_select(entry.namespace_selector, namespace)]
    return [entry for entry in entries if selects(entry.namespace_selector, labels)]


def grant_of(entries: Sequence[QueueGrant], namespace: str, labels: Labels | None) -> Grant:
    given = selecting(entries, namespace, labels)
    return Grant(
        _joined(entry.queues for entry in given),
        _joined(entry.consume for entry in given),
        _joined(entry.queues if entry.groups is None else entry.groups for entry in given),
        _joined(
            entry.queues if entry.transactional_ids is None else entry.transactional_ids for entry in given
        ),
        _joined(entry.principals for entry in given),
        tuple(entry.limits for entry in given),
        is_certain=labels is not None or not given,
    )


def _joined(lists: Iterable[Sequence[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(glob for globs in lists for glob in globs))


def check_grants(grants: Sequence[QueueGrant]) -> Iterator[Finding]:
    for index, grant in enumerate(grants):
        if not (
            grant.queues
            or grant.consume
            or grant.groups
            or grant.transactional_ids
            or grant.principals
            or grant.limits != Limits()
        ):
            yield Finding(f"spec.queueAccess[{index}].queues", "is missing; list the globs that it gives")
        for position, requirement in enumerate(grant.namespace_selector.match_expressions):
            path = f"spec.queueAccess[{index}].namespaceSelector.matchExpressions[{position}].values"
            if not _is_sound(requirement):
                takes = "none; remove them" if requirement.values else "at least one"
                yield Finding(path, f"{requirement.operator} takes {takes}")


def selects(selector: LabelSelector, labels: Labels) -> bool:
    return selector.match_labels.items() <= labels.items() and all(
        _is_sound(requirement) and _holds(requirement, labels) for requirement in selector.match_expressions
    )


def may_select(selector: LabelSelector, namespace: str) -> bool:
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


def prefix_of(glob: str) -> str:
    """The text before the first wildcard, which rules out most names at once."""
    return glob.partition("*")[0].partition("?")[0]


def covers(outer: str, inner: str) -> bool:
    """Whether `outer` matches every name that `inner` does. False when in doubt."""
    return fnmatchcase(inner, outer.replace("[", "[[]").replace("?", "[!*]"))


def any_covers(globs: Iterable[str], inner: str) -> bool:
    return any(covers(glob, inner) for glob in globs)
