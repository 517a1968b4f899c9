"""One access rule, in terms that every engine shares."""

import re
from collections.abc import Collection
from typing import NamedTuple

TOPIC, GROUP, TRANSACTIONAL_ID, CLUSTER = "topic", "group", "transactionalId", "cluster"
ANY_HOST = "*"
EVERYONE = "*"
"""The principal whose ACLs count for all."""
_AS_TEXT = re.compile(r"(deny )?(\S+) on (\S+) (.+?)(?: from (\S+))?")


class Acl(NamedTuple):
    """One operation on one resource or prefix. It names no principal. Stored in ledgers, as a list."""

    resource: str
    """One of the constants above, or another type of the engine's."""
    name: str
    prefixed: bool
    """With an empty `name`, the rule is for every resource of its type."""
    operation: str
    """By the engine's own name."""
    allows: bool = True
    host: str = ANY_HOST

    @classmethod
    def of(
        cls, resource: str, pattern: str, operation: str, allows: bool = True, host: str = ANY_HOST
    ) -> "Acl":
        """`pattern` is a name, or a prefix that ends in *."""
        return cls(resource, pattern.removesuffix("*"), pattern.endswith("*"), operation, allows, host)

    @classmethod
    def parse(cls, text: str) -> "Acl | None":
        """From its text, which is how `status.unmanagedAcls` stores it."""
        if (found := _AS_TEXT.fullmatch(text)) is None:
            return None
        denies, operation, resource, pattern, host = found.groups()
        return cls.of(resource, pattern, operation, not denies, host or ANY_HOST)

    @property
    def pattern(self) -> str:
        return f"{self.name}*" if self.prefixed else self.name

    @property
    def target(self) -> str:
        return f"{self.resource} {self.pattern}"

    def __str__(self) -> str:
        origin = "" if self.host == ANY_HOST else f" from {self.host}"
        return f"{'' if self.allows else 'deny '}{self.operation} on {self.target}{origin}"

    def reaches(self, resource: str, name: str) -> bool:
        return self.resource == resource and (
            name.startswith(self.name) if self.prefixed else name == self.name
        )

    def implies(self, other: "Acl") -> bool:
        """Whether this rule gives the same operation on every resource that `other` names."""
        is_alike = (
            (self.operation, self.host) == (other.operation, other.host) and self.allows and other.allows
        )
        return is_alike and self.reaches(other.resource, other.name) and self.prefixed >= other.prefixed


def fewest(acls: Collection[Acl]) -> frozenset[Acl]:
    """Without those that a prefix implies. With a Deny all stay, since the closer match may win."""
    prefixes = [acl for acl in acls if acl.prefixed] if all(acl.allows for acl in acls) else []
    return frozenset(acl for acl in acls if not any(wide != acl and wide.implies(acl) for wide in prefixes))
