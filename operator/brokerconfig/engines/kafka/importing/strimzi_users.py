"""Strimzi's KafkaUser."""

from collections.abc import Mapping, Sequence

from brokerconfig.engines import entries as reading
from brokerconfig.engines.acls import ANY_HOST, CLUSTER, GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.importing import Found, FoundUser, ImportedKey, Place
from brokerconfig.engines.kafka.importing import guards
from brokerconfig.engines.kafka.importing.strimzi_resources import Resource
from brokerconfig.engines.kafka.users.authorizer import ANONYMOUS, CLUSTER_NAME

_QUOTAS = {
    "producerByteRate": "producer_byte_rate",
    "consumerByteRate": "consumer_byte_rate",
    "requestPercentage": "request_percentage",
    "controllerMutationRate": "controller_mutation_rate",
}
_SCRAM = "scram-sha-512"
_CERTIFICATES = ("tls", "tls-external")
_RESOURCES = (TOPIC, GROUP, TRANSACTIONAL_ID, CLUSTER)
_RULE_FIELDS = frozenset({"resource", "type", "host", "operation", "operations"})
_RESOURCE_FIELDS = ("resource.type", "resource.name", "resource.patternType")
_HANDOVER = (
    "deleting or pruning a KafkaUser deletes its login, ACLs and Secret, even if it is paused or ignored; "
    "first turn off Strimzi's User Operator, and take the ownerReferences off its Secrets"
)


def add_users(found: Found, users: Sequence[Resource], is_new_cluster: bool) -> None:
    first: dict[str, Resource] = {}
    for user in users:
        whole = ImportedKey(f"user {user.name}", None, user.place)
        earlier = first.setdefault(user.name, user)
        if user.get("metadata.deletionTimestamp"):
            found.others.append(whole.reject("its KafkaUser is being deleted"))
        elif earlier is user:
            try:
                _add_user(found, user, is_new_cluster)
            except ValueError as error:
                found.others.append(whole.reject(str(error)))
        elif earlier.get("spec") != user.get("spec"):
            found.others.append(whole.reject(f"{earlier.place} declares it otherwise, and wins"))
    if users and not is_new_cluster:
        found.notes.append(_HANDOVER)
        found.assumed_keys = {
            guards.AUTHORIZER: guards.STANDARD_AUTHORIZER,
            "super.users": f"User:{ANONYMOUS}",
        }


def _add_user(found: Found, user: Resource, is_new_cluster: bool) -> None:
    """Raises ValueError if no part of it can be kept."""
    login = user.get("spec.authentication.type")
    if user.get("spec.authentication") and login not in (_SCRAM, *_CERTIFICATES):
        raise ValueError(f"spec.authentication.type must be {_SCRAM}, tls or tls-external; correct it")
    principal = f"CN={user.name}" if login in _CERTIFICATES else user.name
    acls, quotas = _acls(found, user), user.entries("spec.quotas")
    for entry in quotas:
        if entry.key in _QUOTAS:
            entry.translate(f"is {_QUOTAS[entry.key]}", _QUOTAS[entry.key])
    for entry in user.rest("spec", "authentication", "authorization", "quotas"):
        is_template = entry.key == "spec.template"
        found.others.append(
            entry.reject(f"is {'for the Secret of' if is_template else 'no field of'} a KafkaUser")
        )
    if login == "tls":
        found.notes.append(
            "the operator issues no certificates, so renew those of Strimzi's tls users yourself"
        )
    if quotas and not acls:
        # An override, since a BrokerUser needs an authorizer, which this cluster may lack.
        found.quotas[QuotaEntity((("user", principal),))] = quotas
    if acls or login == _SCRAM:
        needs_login = is_new_cluster and login == _SCRAM
        found.users.append(
            FoundUser(principal, user.place, acls, quotas if acls else [], user.name, needs_login)
        )
    elif not quotas:
        found.others.append(ImportedKey(f"user {principal}", None, user.place).derive("has no ACL or quota"))


def _acls(found: Found, user: Resource) -> dict[Acl, Place]:
    if user.get("spec.authorization") and user.get("spec.authorization.type") != "simple":
        raise ValueError("spec.authorization.type must be simple; correct it")
    acls: dict[Acl, Place] = {}
    for at, body in enumerate(user.get("spec.authorization.acls", list) or ()):
        path = f"spec.authorization.acls[{at}]"
        place = Place(user.place.source, getattr(body, "line", user.place.line))
        rule = Resource(body if isinstance(body, Mapping) else {}, place)
        try:
            acls |= dict.fromkeys(_of_rule(rule), place)
        except ValueError as error:
            if rule.get("type") not in (None, "allow") or not _RULE_FIELDS.issuperset(rule.body):
                raise ValueError(f"may have more rights without {path}, which {error}") from None
            found.others.append(ImportedKey(f"user {user.name}: {path}", None, place).reject(str(error)))
    return acls


def _of_rule(rule: Resource) -> list[Acl]:
    """Raises ValueError."""
    for entry in reading.of_tree(rule.body, rule.place):
        if entry.key not in _RULE_FIELDS and entry.key not in _RESOURCE_FIELDS:
            raise ValueError(f"has the unknown field {entry.key}; correct it")
    resource, name = rule.get("resource.type"), rule.get("resource.name", str)
    pattern, decision = rule.get("resource.patternType") or "literal", rule.get("type") or "allow"
    one, several, host = rule.get("operation", str), rule.get("operations", list), rule.get("host", str)
    if resource == CLUSTER:
        name, pattern = CLUSTER_NAME, "literal"
    checks = {
        f"a resource.type among {', '.join(_RESOURCES)}": resource in _RESOURCES,
        "a resource.name": name,
        "the patternType literal or prefix": pattern in ("literal", "prefix"),
        "the type allow or deny": decision in ("allow", "deny"),
        "either operation or operations": bool(one) != bool(several),
    }
    if missing := next((need for need, is_met in checks.items() if not is_met), None):
        raise ValueError(f"needs {missing}")
    # Only a literal * is Kafka's wildcard. Anywhere else, a * is a part of the name.
    name, is_prefixed = ("", True) if (name, pattern) == ("*", "literal") else (name, pattern == "prefix")
    return [
        Acl(
            resource,
            name,
            is_prefixed,
            str(operation),
            decision == "allow",
            ANY_HOST if host is None else host,
        )
        for operation in several or [one]
    ]
