"""How Kafka's authorizer decides, for one principal that is not a super user."""

from collections.abc import Collection, Iterable

from brokerconfig.engines.acls import ANY_HOST, Acl

CLUSTER_NAME = "kafka-cluster"
ANONYMOUS = "ANONYMOUS"

# Only an Allow implies another operation.
_IMPLIED_BY = {"Describe": ("Read", "Write", "Delete", "Alter"), "DescribeConfigs": ("AlterConfigs",)}


def allows(acls: Collection[Acl], operation: str, resource: str, name: str) -> bool:
    """From some host. A Deny wins, however wide it is."""
    reaching = [acl for acl in acls if acl.reaches(resource, name)]
    refused = {acl.host for acl in reaching if not acl.allows and acl.operation in (operation, "All")}
    giving = (operation, "All", *_IMPLIED_BY.get(operation, ()))
    return ANY_HOST not in refused and any(
        acl.allows and acl.operation in giving and acl.host not in refused for acl in reaching
    )


class Guarded:
    """The resources that have an ACL, whoever it is for. No other is open by default."""

    def __init__(self, acls: Iterable[Acl]) -> None:
        self._patterns = {(acl.resource, acl.name, acl.prefixed) for acl in acls}

    def has(self, resource: str, name: str, prefixed: bool = False) -> bool:
        """For a prefix: whether every name that begins so has an ACL."""
        is_named = not prefixed and (resource, name, False) in self._patterns
        return is_named or any((resource, name[:end], True) in self._patterns for end in range(len(name) + 1))
