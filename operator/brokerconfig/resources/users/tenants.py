"""What a tenant's BrokerUser may ask for. A tenant is outside its BrokerCluster's namespace."""

from collections.abc import Iterator, Mapping, Sequence

from brokerconfig.api.problems import Problem
from brokerconfig.api.status import Reason
from brokerconfig.api.user import UserManifest, UserSpec
from brokerconfig.catalog.findings import Finding
from brokerconfig.catalog.reading import Reading
from brokerconfig.catalog.values import Value
from brokerconfig.engines.acls import GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.users import UserRules
from brokerconfig.resources.grants import Grant, any_covers
from brokerconfig.wording import counted, some_of

MOST_BYTES = 256 * 1024
"""Of the ledger, for one namespace's users, so that no tenant can fill it."""


def check_fields(spec: UserSpec, manifest: UserManifest) -> Iterator[Finding]:
    """The fields that only the cluster's namespace may set."""
    only = f"is only for the cluster's namespace, {manifest.cluster_namespace}"
    if spec.acls:
        yield Finding("spec.acls", f"{only}; use produces, consumes and transactionalIds")
    if spec.adopt:
        yield Finding("spec.adopt", f"{only}; remove it")
    if manifest.has_password and spec.authentication.username not in (None, manifest.username):
        yield Finding(
            "spec.authentication.username", f"{only}; remove it, and the name is {manifest.username}"
        )


def check(
    grant: Grant, manifest: UserManifest, spec: UserSpec, acls: Mapping[Acl, str], rules: UserRules
) -> Iterator[Finding]:
    namespace = manifest.namespace

    def refusal(path: str, what: str, globs: Sequence[str]) -> Finding:
        fix = f"stay within {some_of(globs)}, or ask for access" if globs else "ask for access"
        return Finding(
            path, f"the cluster's spec.queueAccess does not give {what} to the namespace {namespace}; {fix}"
        )

    if grant.is_empty:
        yield refusal("spec.clusterRef", "anything", ())
        return
    if manifest.username and not may_be(grant, namespace, manifest.username):
        what = f"the principal {manifest.username}"
        yield refusal("spec.authentication.principal", what, [*_own_names(namespace), *grant.principals])
    for acl, path in acls.items():
        if path.startswith("spec.acls"):
            continue
        if not any_covers(globs := _globs_for(grant, acl, rules), acl.pattern):
            yield refusal(path, str(acl), globs)
        elif objection := rules.check_tenant(acl):
            yield Finding(path, objection)
    for at, group in enumerate(spec.groups):
        if not any_covers(grant.groups, group.name):
            yield refusal(f"spec.groups[{at}].name", f"the group {group.name}", grant.groups)
        elif objection := rules.check_tenant(Acl.of(GROUP, group.name, rules.consume)):
            yield Finding(f"spec.groups[{at}].name", objection)


def check_group_keys(grant: Grant, keys: Reading, rules: UserRules, version: str) -> Iterator[Finding]:
    for name, value in keys.values.items():
        if not may_set(grant, name, value, rules, version):
            message = (
                f"makes the brokers write to {value}, which is not this namespace's; name one of its queues"
            )
            yield Finding(keys.paths[name], message)


def may_set(grant: Grant, name: str, value: Value | None, rules: UserRules, version: str) -> bool:
    """A group's key may name a queue, such as that for its dead letters."""
    key = rules.group_catalog(version).find(name)
    if not (key and key.names_queue and value):
        return True
    return may_have(grant, Acl(TOPIC, str(value), False, rules.produce), rules)


def may_be(grant: Grant, namespace: str, username: str) -> bool:
    is_own = any_covers(_own_names(namespace), username)
    return not grant.is_empty and "*" not in username and (is_own or is_given(grant, username))


def is_given(grant: Grant, username: str) -> bool:
    """The cluster's owner has named this principal, so it may be one that exists."""
    return any_covers((glob.removeprefix("User:") for glob in grant.principals), username)


def is_confined(grant: Grant | None, username: str) -> bool:
    """Whether a tenant has this name only because it carries the namespace's. It must then be unused."""
    return grant is not None and not is_given(grant, username)


def may_have(grant: Grant, acl: Acl, rules: UserRules) -> bool:
    return any_covers(_globs_for(grant, acl, rules), acl.pattern) and not rules.check_tenant(acl)


def may_close(grant: Grant, acl: Acl) -> bool:
    """Whether the tenant may shut others out of this resource. A queue that it only reads is not its own."""
    return acl.resource != TOPIC or any_covers(grant.queues, acl.pattern)


def most_users(grant: Grant) -> int | None:
    return min((limits.users for limits in grant.limits if limits.users is not None), default=None)


def too_many(grant: Grant, namespace: str) -> Problem:
    names = f"{MOST_BYTES // 1024} KiB of names in its BrokerUsers"
    if (limit := most_users(grant)) is None:
        message = f"the namespace {namespace} may have at most {names}; use prefixes, or delete a BrokerUser"
    else:
        message = (
            f"the cluster's spec.queueAccess gives the namespace {namespace} at most "
            f"{counted(limit, 'user')}, with {names}; delete a BrokerUser, or ask for a higher limits.users"
        )
    return Problem(Reason.NOT_PERMITTED, message)


def _globs_for(grant: Grant, acl: Acl, rules: UserRules) -> Sequence[str]:
    globs = {
        (TOPIC, rules.produce): grant.queues,
        (TOPIC, rules.consume): (*grant.queues, *grant.consume),
        (TOPIC, rules.seek): (*grant.queues, *grant.consume),
        (GROUP, rules.consume): grant.groups,
        (TRANSACTIONAL_ID, rules.transact): grant.transactional_ids,
    }
    return globs.get((acl.resource, acl.operation), ())


def _own_names(namespace: str) -> tuple[str, str]:
    """A namespace's name has no dot, so these are no other namespace's."""
    return f"{namespace}.*", f"CN={namespace}.*"
