"""Admission of a BrokerUser, and what an edit of a BrokerCluster's grants takes from its users."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from brokerconfig.admission.context import Judgement, Siblings
from brokerconfig.admission.warnings import (
    AdmissionWarning,
    WarningKind,
    advise,
    of_changes,
    warn,
    without_cluster,
    without_labels,
)
from brokerconfig.api.base import Manifest
from brokerconfig.api.cluster import LabelSelector, QueueGrant
from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import UserManifest
from brokerconfig.catalog.findings import Finding
from brokerconfig.config.clusters import Cluster, try_cluster
from brokerconfig.kube.tenant_index import cluster_of
from brokerconfig.manifests.objects import USER
from brokerconfig.plans.declared_users import DeclaredUsers, UserSetting, may_hold
from brokerconfig.plans.groups import forecast_groups
from brokerconfig.plans.users import forecast_users, touched_names
from brokerconfig.resources.grants import Labels, grant_of
from brokerconfig.resources.users.tenants import most_users
from brokerconfig.resources.users.users import User, check_shape, read_user
from brokerconfig.wording import some_of

_EVERYTHING = QueueGrant(namespace_selector=LabelSelector(), queues=["*"], principals=["*"])


@dataclass(frozen=True, slots=True)
class UserSiblings:
    """What a user is judged against besides its cluster."""

    rivals: Sequence[UserManifest] = ()
    """Those with its username, its Secret or one of its groups."""
    neighbours: Sequence[UserManifest] = ()
    """For a tenant: the cluster's users in its namespace."""
    labels: Labels | None = None
    """The labels of its namespace."""


def judge_user(
    new: UserManifest,
    old: UserManifest | None,
    siblings: Siblings,
    peers: UserSiblings,
    with_plan: bool = True,
) -> Judgement:
    cluster = siblings.readable_cluster()
    if cluster is None:
        return Judgement(check_shape(new), without_cluster(new))

    setting = siblings.user_setting(cluster)
    own = [other for other in peers.rivals if cluster_of(other) == cluster_of(new)]
    strangers = [other for other in peers.rivals if cluster_of(other) != cluster_of(new)]

    def side(version: UserManifest | None) -> DeclaredUsers:
        labels = {new.namespace: peers.labels}
        return DeclaredUsers.of(setting, [*own, *filter(None, [version])], labels.get, strangers)

    # An object that is being deleted has lost its access already, but its spec is judged like any other.
    after = side(replace(new, deleting=False) if new.deleting else new)
    user = after.users.get(new.id)
    assert user
    warnings = advise(*user.warnings)
    if (
        new.is_tenant
        and peers.labels is None
        and not grant_of(setting.context.grants, new.namespace, None).is_empty
    ):
        warnings += without_labels(new.namespace)
    if faults := _wrong_after_any_commit(new, user, cluster, setting):
        return Judgement(faults, warnings)
    if not with_plan:
        return Judgement([], warnings)

    if _is_past_limit(user, peers.neighbours):
        after.over_limit.add(user.id)
    before, names = side(old), {version.username: None for version in (old, new) if version}
    for forecast in (
        forecast_users(before, after, names, siblings.now),
        forecast_groups(before, after, siblings.now),
    ):
        for stalled, problem in forecast.stalls:
            warnings += warn(WarningKind.STALL, *findings_of(user, problem)) if stalled is user else ()
        warnings += of_changes(forecast.changes)
    return Judgement([], warnings)


def findings_of(user: User, problem: Problem) -> list[Finding]:
    """A stall's causes, each with its field where that is known."""
    if problem != user.obstacle or not (user.forbidden or user.faults):
        return [Finding("", f"{problem.reason}: {problem.message}")]
    return [*map(_not_permitted, user.forbidden), *user.faults]


def withdrawals(
    new: Manifest,
    old: Manifest,
    siblings: Siblings,
    tenants: Sequence[UserManifest],
    labels: Mapping[str, Labels | None],
) -> list[AdmissionWarning]:
    """What the edit of a BrokerCluster does to these users. `labels` has those of their namespaces."""
    earlier, cluster = try_cluster(old), try_cluster(new)
    if earlier is None or cluster is None:
        return []
    tenants = [user for user in tenants if not _is_in_conflict(user)]
    before, after = (
        DeclaredUsers.of(siblings.user_setting(version), tenants, labels.get)
        for version in (earlier, cluster)
    )
    forecast = forecast_users(before, after, touched_names(before, after), siblings.now)
    warnings = list(of_changes([*forecast.changes, *forecast_groups(before, after, siblings.now).changes]))
    for user, problem in forecast.stalls:
        was = before.users.get(user.id)
        if (
            problem.reason is Reason.NOT_PERMITTED
            and was
            and not (was.obstacle or was.id in before.over_limit)
        ):
            warnings += warn(WarningKind.STALL, findings_of(user, problem)[0], about=(USER, user.id))
    if unknown := some_of(sorted(namespace for namespace, found in labels.items() if found is None)):
        warnings += advise(f"the labels of {unknown} cannot be read, so BrokerUsers there may lose more")
    return warnings


def _not_permitted(finding: Finding) -> Finding:
    return replace(finding, message=f"{Reason.NOT_PERMITTED}: {finding.message}")


def _wrong_after_any_commit(
    new: UserManifest, user: User, cluster: Cluster, setting: UserSetting
) -> list[Finding]:
    """The same commit may raise the cluster's version, and grant the namespace anything."""
    if not (user.faults or user.forbidden):
        return []
    context = replace(setting.context, grants=[_EVERYTHING], has_sound_grants=True)

    def faults_under(version: str) -> Iterator[Finding]:
        read = read_user(new, replace(context, version=version), {})
        yield from read.faults
        named = {fault.path for fault in read.faults}
        yield from (_not_permitted(finding) for finding in read.forbidden if finding.path not in named)

    versions = cluster.engine.versions
    later = versions[versions.index(context.version) + 1 :] if user.groups else ()
    return (
        []
        if any(not any(faults_under(version)) for version in later)
        else list(faults_under(context.version))
    )


def _is_past_limit(user: User, neighbours: Sequence[UserManifest]) -> bool:
    """The count stops at the limit, so that a flood of users costs each review no more."""
    limit = most_users(user.grant) if user.grant else None
    if limit is None or user.was_owner or len(neighbours) < limit:
        return False
    ahead = (
        other for other in neighbours if other.id != user.id and (may_hold(other) or _is_in_conflict(other))
    )
    return len(list(islice(ahead, limit))) == limit


def _is_in_conflict(user: UserManifest) -> bool:
    """It counts towards `limits.users`, and no edit of a grant gives it anything."""
    return user.condition("Stalled").get("reason") == Reason.CONFLICT and not may_hold(user)
