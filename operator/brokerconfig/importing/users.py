"""From a principal's ACLs to the BrokerUser that asks for exactly those."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from brokerconfig.api.parsing import InvalidSpecError, parse_spec
from brokerconfig.api.user import MOST_ITEMS, UserManifest, UserSpec
from brokerconfig.engines.acls import ANY_HOST, CLUSTER, EVERYONE, GROUP, TOPIC, TRANSACTIONAL_ID, Acl, fewest
from brokerconfig.engines.users import UserRules
from brokerconfig.kube.resources import Json
from brokerconfig.resources.users.rights import read_acls
from brokerconfig.resources.users.users import SECOND_LOGIN, check_shape


@dataclass(frozen=True, slots=True)
class DeclaredUser:
    specs: Sequence[Json] = ()
    """More than one if the ACLs do not fit into one object. The operator takes their union."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """Why, by ACL; or under "" for the whole user."""


def declare(cluster: str, principal: str, acls: Collection[Acl], rules: UserRules) -> DeclaredUser:
    """As External, so that the password stays with whoever has it."""
    login = {"type": "External", "principal": principal}
    head = {"clusterRef": {"name": cluster}, "authentication": login, "adopt": True}
    if why := _objection_to_name(UserManifest("default", "user", head), principal, rules):
        return DeclaredUser(left_out={"": why})
    if principal == EVERYONE and not all(acl.allows for acl in acls):
        return DeclaredUser(left_out={"": "has a Deny for every principal, which no BrokerUser may have"})
    left_out = {acl: why for acl in sorted(acls) if (why := _objection_to_acl(acl, rules))}
    if deny := next((acl for acl in left_out if not acl.allows), None):
        return DeclaredUser(left_out={"": f"would have more rights without its {deny}: {left_out[deny]}"})
    sound = {acl for acl in acls if acl not in left_out}
    if why := rules.check_together(sound):
        return DeclaredUser(left_out={"": why})
    kept = fewest(sound)
    left_out |= dict.fromkeys(sorted(sound - kept), "is implied by a prefix that is declared")
    fields = _fields(kept, rules)
    specs = [
        head | {name: part for name, items in fields.items() if (part := items[start : start + MOST_ITEMS])}
        for start in range(0, max(1, *map(len, fields.values())), MOST_ITEMS)
    ]
    return DeclaredUser(specs, {str(acl): why for acl, why in left_out.items()})


def rotating(principals: Collection[str]) -> Iterator[tuple[str, str]]:
    """Those with a second login, and why they are left out."""
    for name in principals:
        if name + SECOND_LOGIN in principals:
            yield name, f"has the second login {name}{SECOND_LOGIN}, so a BrokerUser may be rotating it"


def _objection_to_name(manifest: UserManifest, principal: str, rules: UserRules) -> str:
    if principal.endswith(SECOND_LOGIN):
        return f"ends in {SECOND_LOGIN}, as the second login of a BrokerUser's rotation does"
    if faults := check_shape(manifest):
        return faults[0].message
    return rules.check_principal(principal) if manifest.username == principal else "cannot be named in a spec"


def _objection_to_acl(acl: Acl, rules: UserRules) -> str:
    """The reconciler's reader must give the same ACL back."""
    try:
        spec = parse_spec(UserSpec, {"clusterRef": {"name": "any"}, "acls": _rules([acl], rules)})
    except InvalidSpecError as error:
        return error.faults[0].message
    read, faults = read_acls(spec, rules, "")
    if "*" in acl.name:
        return "has a * that is a part of the name, which a spec would take for a wildcard"
    if faults:
        return faults[0].message
    return "" if list(read) == [acl] else "cannot be written in a spec with the same meaning"


def _fields(acls: Collection[Acl], rules: UserRules) -> dict[str, Sequence[object]]:
    rest = set(acls)

    def having(resource: str, operation: str) -> list[Acl]:
        plain = (acl for acl in acls if acl.allows and acl.host == ANY_HOST)
        return sorted(acl for acl in plain if (acl.resource, acl.operation) == (resource, operation))

    def taken(found: Sequence[Acl]) -> list[str]:
        rest.difference_update(found)
        return [acl.pattern for acl in found]

    queues, groups = having(TOPIC, rules.consume), having(GROUP, rules.consume)
    # `consumes` gives both operations, so a topic that has only one stays in `acls`.
    seeks = {acl: acl._replace(operation=rules.seek or rules.consume) for acl in queues}
    queues = [acl for acl in queues if seeks[acl] in rest]
    can_consume = queues and (groups or not rules.needs_group)
    rest.difference_update(seeks[acl] for acl in queues if can_consume)
    return {
        "produces": taken(having(TOPIC, rules.produce)),
        "consumes": _pairs(taken(queues), taken(groups)) if can_consume else [],
        "transactionalIds": taken(having(TRANSACTIONAL_ID, rules.transact)),
        "acls": _rules(rest, rules),
    }


def _pairs(queues: Sequence[str], groups: Sequence[str]) -> list[Json]:
    """No ACL ties a group to a queue, so any pairs that name them all give the same rights."""
    if not groups:
        return [{"queue": queue} for queue in queues]
    return [
        {"queue": queues[min(at, len(queues) - 1)], "group": groups[min(at, len(groups) - 1)]}
        for at in range(max(len(queues), len(groups)))
    ]


def _rules(acls: Collection[Acl], rules: UserRules) -> list[Json]:
    """Denials come first, so that of several objects the first has them."""
    merged: dict[Acl, Json] = {}
    for acl in sorted(acls, key=lambda acl: (acl.allows, acl)):
        is_nameless = (acl.resource, acl.pattern) == (CLUSTER, rules.cluster_name)
        rule: Json = {
            "resource": acl.resource,
            **({} if is_nameless else {"name": acl.pattern}),
            "operations": [],
            **({} if acl.allows else {"type": "Deny"}),
            **({} if acl.host == ANY_HOST else {"host": acl.host}),
        }
        merged.setdefault(acl._replace(operation=""), rule)["operations"].append(acl.operation)
    return list(merged.values())
