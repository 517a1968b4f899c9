"""The three calls for ACLs."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from kafka.protocol.admin import CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest

from brokerconfig.engines.acls import CLUSTER, GROUP, TOPIC, TRANSACTIONAL_ID, Acl
from brokerconfig.engines.kafka.admin.refusals import lacks_acl, require_allowed
from brokerconfig.engines.kafka.admin.wire import CLUSTER_DENIED, KafkaConnection, Reply, operation_error
from brokerconfig.engines.queues import OperationError

Acls = Mapping[str, frozenset[Acl]]
"""By principal, with its type: `User:billing`."""
Binding = tuple[str, Acl]
"""A user's name and an ACL."""

USER = "User:"
FEW = 8
"""Up to this many users are asked about by name. A reply about all is decoded only when it changes."""
PATIENCE = 30.0

_RESOURCES = {2: TOPIC, 3: GROUP, 4: CLUSTER, 5: TRANSACTIONAL_ID, 6: "delegationToken", 7: "user"}
_OPERATIONS = {
    2: "All",
    3: "Read",
    4: "Write",
    5: "Create",
    6: "Delete",
    7: "Alter",
    8: "Describe",
    9: "ClusterAction",
    10: "DescribeConfigs",
    11: "AlterConfigs",
    12: "IdempotentWrite",
    13: "CreateTokens",
    14: "DescribeTokens",
    15: "TwoPhaseCommit",
}
_CODES = {name: code for table in (_RESOURCES, _OPERATIONS) for code, name in table.items()}
_ANY, _LITERAL, _PREFIXED, _DENY, _ALLOW = 1, 3, 4, 2, 3
_EVERY_RESOURCE = "*"
_NO_AUTHORIZER = 54
_NOBODY = f"{USER}-.brokerconfig.probe"
# The controller goes through every ACL for each filter, and does nothing else meanwhile.
_DELETED_PER_CALL = 250
_CREATED_PER_CALL = 2500


async def has_authorizer(connection: KafkaConnection) -> bool:
    if not await connection.serves(DescribeAclsRequest):
        return False
    reply = await connection.call(DescribeAclsRequest, **_filter(_NOBODY))
    if reply.error_code != _NO_AUTHORIZER:
        require_allowed(reply, "Describe", "the ACLs cannot be read: ")
    return not reply.error_code


async def describe(connection: KafkaConnection, names: Collection[str] | None = None) -> Acls | None:
    """At least those of these users. None if the broker has no authorizer."""
    if names is None or len(names) > FEW:
        return await connection.poll("acls", _by_principal, DescribeAclsRequest, **_filter(None))
    found: dict[str, frozenset[Acl]] = {}
    for name in names:
        own = _by_principal(await connection.call(DescribeAclsRequest, **_filter(USER + name)))
        if own is None:
            return None
        found |= own
    return found


async def create(connection: KafkaConnection, bindings: Sequence[Binding]) -> dict[str, OperationError]:
    failures = {}
    for start in range(0, len(bindings), _CREATED_PER_CALL):
        batch = bindings[start : start + _CREATED_PER_CALL]
        reply = await connection.call(
            CreateAclsRequest, patience=PATIENCE, creations=list(map(_fields, batch))
        )
        for (name, acl), result in zip(batch, reply.results, strict=True):
            if result.error_code:
                failures[name] = _failure(f"{acl} cannot be granted", result)
    return failures


async def delete(connection: KafkaConnection, bindings: Sequence[Binding]) -> dict[str, OperationError]:
    """Each filter has every field, and so matches one ACL."""
    failures = {}
    for start in range(0, len(bindings), _DELETED_PER_CALL):
        batch = bindings[start : start + _DELETED_PER_CALL]
        reply = await connection.call(DeleteAclsRequest, patience=PATIENCE, filters=list(map(_fields, batch)))
        for (name, acl), result in zip(batch, reply.filter_results, strict=True):
            for refused in (part for part in (result, *result.matching_acls) if part.error_code):
                failures[name] = _failure(f"{acl} cannot be revoked", refused)
    return failures


def _failure(what: str, result: Reply) -> OperationError:
    if result.error_code == CLUSTER_DENIED:
        return OperationError(f"{what}: {lacks_acl('Alter')}", lasting=True)
    if result.error_code == _NO_AUTHORIZER:
        fix = "set authorizer.class.name on every node"
        return OperationError(f"{what}: the active controller has no authorizer; {fix}", lasting=False)
    error = operation_error(result.error_code, result.error_message)
    return OperationError(f"{what}: {error.message}", error.lasting)


def _filter(principal: str | None) -> dict[str, Any]:
    kinds = ("resource_type_filter", "pattern_type_filter", "operation", "permission_type")
    names = {"resource_name_filter": None, "host_filter": None, "principal_filter": principal}
    return {**dict.fromkeys(kinds, _ANY), **names}


def _fields(binding: Binding) -> tuple[object, ...]:
    name, acl = binding
    return (
        _CODES.get(acl.resource) or int(acl.resource),
        acl.name or _EVERY_RESOURCE,
        _PREFIXED if acl.prefixed and acl.name else _LITERAL,
        USER + name,
        acl.host,
        _CODES.get(acl.operation) or int(acl.operation),
        _ALLOW if acl.allows else _DENY,
    )


def _by_principal(reply: Reply) -> Acls | None:
    if reply.error_code == _NO_AUTHORIZER:
        return None
    require_allowed(reply, "Describe", "the ACLs cannot be read: ")
    found: dict[str, set[Acl]] = {}
    for resource in reply.resources:
        kind = _RESOURCES.get(resource.resource_type, str(resource.resource_type))
        name, prefixed = resource.resource_name, resource.pattern_type == _PREFIXED
        if name == _EVERY_RESOURCE and not prefixed:
            name, prefixed = "", True
        for entry in resource.acls:
            operation = _OPERATIONS.get(entry.operation, str(entry.operation))
            acl = Acl(kind, name, prefixed, operation, entry.permission_type == _ALLOW, entry.host)
            found.setdefault(entry.principal, set()).add(acl)
    return {principal: frozenset(acls) for principal, acls in found.items()}
