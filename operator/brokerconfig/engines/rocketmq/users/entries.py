"""A broker keeps one entry for each user and resource: a list of actions, of hosts, and one decision."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from typing import Any

from brokerconfig.engines.acls import ANY_HOST, Acl
from brokerconfig.wording import some_of

ANY_RESOURCE = "any"
"""The type of the resource `*`, which is every topic, group and cluster."""
IN_DEFAULT_POLICY = "default-"
"""Begins the type of a rule in the Default policy, which counts only where no Custom rule matches."""
ALL = "All"


def by_entry(acls: Iterable[Acl]) -> dict[str, set[Acl]]:
    entries: dict[str, set[Acl]] = {}
    for acl in acls:
        entries.setdefault(acl.target, set()).add(acl)
    return entries


def misfit(acls: Collection[Acl]) -> str:
    """Why no entry can hold exactly these ACLs of one resource."""
    hosts = {acl.host for acl in acls}
    if len({acl.allows for acl in acls}) > 1:
        return "cannot both allow and deny"
    is_whole = len(acls) == len(hosts) * len({acl.operation for acl in acls})
    if not is_whole or (ANY_HOST in hosts and len(hosts) > 1):
        return "has the same hosts for all its operations"
    return ""


def changed(held: Set[Acl], grants: Set[Acl], revokes: Set[Acl]) -> tuple[dict[str, set[Acl]], str]:
    """The entries after a change, and why a part of it is left out. No grant holds back a revocation."""
    before, kept = by_entry(held), by_entry(held - revokes)
    after, objection = by_entry((held | grants) - revokes), ""
    for target, acls in list(after.items()):
        if why := misfit(acls):
            others = some_of(map(str, sorted(kept.get(target) or acls)))
            objection = (
                f"it keeps one rule of a user for the {target}, which {why}, and the user is also to have "
                f"{others}; make them agree, or remove that with mqadmin deleteAcl"
            )
            if target not in kept:
                del after[target]
            else:
                after[target] = before[target] if misfit(kept[target]) else kept[target]
    return after, objection


def policy_type(acl: Acl) -> str:
    return "Default" if acl.resource.startswith(IN_DEFAULT_POLICY) else "Custom"


def resource_key(acl: Acl) -> str:
    resource = acl.resource.removeprefix(IN_DEFAULT_POLICY)
    return "*" if resource == ANY_RESOURCE else f"{resource.capitalize()}:{acl.pattern}"


def to_policies(entries: Iterable[Collection[Acl]]) -> list[dict[str, object]]:
    """Each item has the ACLs of one resource, with no `misfit`."""
    policies: dict[str, list[object]] = {}
    for acls in entries:
        one = min(acls)
        entry = {
            "resource": resource_key(one),
            "actions": sorted({acl.operation for acl in acls}),
            "sourceIps": sorted({acl.host for acl in acls} - {ANY_HOST}),
            "decision": "Allow" if one.allows else "Deny",
        }
        policies.setdefault(policy_type(one), []).append(entry)
    return [{"policyType": name, "entries": listed} for name, listed in policies.items()]


def from_policies(policies: Iterable[Mapping[str, Any]]) -> Iterator[Acl]:
    for policy in policies:
        prefix = IN_DEFAULT_POLICY if policy.get("policyType") == "Default" else ""
        for entry in policy.get("entries") or ():
            resource, _, pattern = entry["resource"].partition(":")
            resource, pattern = (ANY_RESOURCE, "*") if resource == "*" else (resource.lower(), pattern)
            for action in entry.get("actions") or ():
                for host in entry.get("sourceIps") or (ANY_HOST,):
                    yield Acl.of(prefix + resource, pattern, action, entry["decision"] == "Allow", host)


def allows(acls: Collection[Acl], operation: str, resource: str, name: str) -> bool:
    """The closest match decides: a name, then the longest prefix. A Deny has no precedence."""
    types = (resource, ANY_RESOURCE, IN_DEFAULT_POLICY + resource, IN_DEFAULT_POLICY + ANY_RESOURCE)
    matches = [
        acl
        for acl in acls
        if acl.resource in types and acl.operation in (operation, ALL) and acl.reaches(acl.resource, name)
        # A Deny for some hosts leaves the others.
        if acl.allows or acl.host == ANY_HOST
    ]
    closest = min(
        matches,
        key=lambda acl: (types.index(acl.resource), acl.prefixed, -len(acl.name), acl.allows),
        default=None,
    )
    return closest is not None and closest.allows
