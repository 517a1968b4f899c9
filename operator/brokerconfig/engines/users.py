"""All that the operator asks of an engine about logins and ACLs.

A principal is named as its user is, without Kafka's `User:`. No message may quote a password.
"""

import enum
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from brokerconfig.api.cluster import ClusterSpec
from brokerconfig.catalog.keys import Catalog
from brokerconfig.engines.acls import Acl
from brokerconfig.engines.nodes import Node, Values
from brokerconfig.engines.queues import OperationError
from brokerconfig.engines.targets import ResourceAdmin


@dataclass(frozen=True, slots=True)
class ClientSettings:
    """How applications connect. It must not change as brokers come and go, since each Secret holds it."""

    bootstrap: str
    """As the engine's clients take it."""
    mechanism: str = ""
    has_tls: bool = False


@dataclass(frozen=True, slots=True)
class Security:
    """What the running brokers do about logins and rights."""

    clients: ClientSettings | str
    """Or why no password that we set would let a client in, and the fix."""
    unenforced: str = ""
    """Why ACLs do not bind clients, and the fix."""
    stores_acls: bool = True
    is_open_by_default: bool = False
    """Every client may use a resource that has no ACL at all."""
    unsafe_for_tenants: str = ""
    """Why any login would learn another's password, and the fix. No tenant then gets one."""
    own_queues: frozenset[str] = frozenset()
    """The queues that the brokers name after themselves. No tenant's ACL may reach one."""
    super_users: frozenset[str] = frozenset()
    """Those that a spec names, for a preview. Running brokers tell by `Principal.protected`."""


ASSUMED_SECURITY = Security(ClientSettings(""))
"""For a preview that has not asked the brokers: logins work, and ACLs bind."""


class Login(enum.Enum):
    ABSENT = enum.auto()
    MATCHES = enum.auto()
    """It takes the password that was asked about."""
    DIFFERS = enum.auto()
    """It exists, and has another password, or none was asked about."""
    DISABLED = enum.auto()
    """It exists, and takes no password."""


@dataclass(frozen=True, slots=True)
class Principal:
    login: Login = Login.ABSENT
    """If the brokers disagree: DIFFERS."""
    acls: frozenset[Acl] = frozenset()
    """Those that any broker has."""
    partial_acls: frozenset[Acl] = frozenset()
    """Those of `acls` that some broker which answers lacks."""
    is_partial_login: bool = False
    """Some broker which answers lacks the login, as after it has lost its volume."""
    protected: str = ""
    """Set for the operator's or the brokers' own principal, or a super user: as in "is a super user"."""
    unseen: str = ""
    """Set if a broker that keeps its own users was not read: why. It may have anything, or nothing."""


@dataclass(frozen=True, slots=True)
class PrincipalChange:
    """Carried out in the order of these fields, so that an edit never leaves a gap in a right."""

    password: str | None = field(default=None, repr=False)
    """Creates the login, or sets its password and enables it."""
    spreads_login: bool = field(default=False, kw_only=True)
    """A broker that lacks the login gets it as another has it."""
    grants: frozenset[Acl] = frozenset()
    revokes: frozenset[Acl] = frozenset()
    removes_login: bool = False
    """The ACLs that others made must stay. If they would go with the login, it is disabled instead."""

    def __bool__(self) -> bool:
        return bool(self.password or self.spreads_login or self.grants or self.revokes or self.removes_login)


class FirstAcl(NamedTuple):
    """An ACL that closes resources which are open to every client today."""

    in_use: Sequence[str] = ()
    """Those that clients are seen to use, as in "topic orders", or may use unseen."""
    shuts_out_own: str = ""
    """Set if the operator or the brokers would lose access: who, and the fix. Nothing approves that."""


class UserAdmin(ResourceAdmin, Protocol):
    """Each call may raise UnreachableError, or UnsupportedError if the cluster lacks or forbids it."""

    async def security(self, spec: ClusterSpec, nodes: Sequence[Node]) -> Security:
        """Called after `reach` and before the first `read` of each sweep. `nodes` all should exist."""

    async def names(self) -> Collection[str]:
        """Every principal that has a login or an ACL."""

    async def read(self, passwords: Mapping[str, str | None]) -> Mapping[str, Principal]:
        """Each of these principals, even if the brokers know nothing of it. It may get 500 at once."""

    async def apply(self, changes: Mapping[str, PrincipalChange]) -> Mapping[str, OperationError]:
        """Returns the failures. Any other change is in force on every broker that serves clients.

        Each part may have been done already.
        """

    async def first_acls(self, acls: Collection[Acl]) -> Mapping[Acl, FirstAcl]:
        """Those of these that would be a resource's first. Asked only if `is_open_by_default`."""
        return {}


class UserRules(Protocol):
    """Pure. Each check returns what is wrong and the fix, or ""."""

    produce: str
    """The operation that a producer needs on a topic."""
    consume: str
    """The operation that a consumer needs on a topic, and on its group."""
    seek: str = ""
    """A further operation that a consumer needs on a topic, to ask where it begins and ends."""
    transact: str = ""
    """The operation that a producer needs on its transactional id, if the engine has those."""
    needs_group: bool = False
    """No consumer can read without a group."""
    operations: Mapping[str, Sequence[str]]
    """By type of resource: the operations that `spec.acls` may name."""
    cluster_name: str = ""
    """The name of the cluster resource, if it is always the same."""

    def check_username(self, name: str) -> str:
        """For a login that we would make."""

    def check_principal(self, name: str) -> str:
        """For an External principal."""

    def check_name(self, resource: str, name: str, prefixed: bool) -> str:
        """`name` has no *, and is empty only if `prefixed`."""

    def check_host(self, host: str) -> str: ...

    def check_together(self, acls: Collection[Acl]) -> str:
        """Why one principal cannot have all of these."""
        return ""

    def check_tenant(self, acl: Acl) -> str:
        """Why no tenant may have this ACL, whatever its grant: it reaches what the brokers keep."""

    def allows(self, acls: Collection[Acl], operation: str, resource: str, name: str) -> bool:
        """Whether these ACLs of one principal let it do that, from some host."""

    def declared_security(self, configs: Sequence[Values]) -> Security:
        """What nodes that run these keys do about ACLs, for a preview. `clients` is not looked into."""
        return ASSUMED_SECURITY

    def group_catalog(self, version: str) -> Catalog: ...

    def client_files(
        self, settings: ClientSettings, username: str, password: str, authorities: str
    ) -> Mapping[str, str]:
        """`client.properties`, and any other file that a client needs. `authorities` is PEM, or empty."""
