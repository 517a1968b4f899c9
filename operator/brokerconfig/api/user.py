"""BrokerUser: an application's login, rights, quotas, consumer groups and Secret."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from brokerconfig.api.base import OBJECT_NAME, Config, Manifest, Model, cel, immutable, keyed_by
from brokerconfig.api.policy import PolicyClusterRef
from brokerconfig.api.status import Condition, Status

_Name = Annotated[str, Field(min_length=1, max_length=512)]
MOST_ITEMS = 256


class Authentication(Model):
    type: Literal["Password", "External"] = "Password"
    """With Password, the operator makes the login and its Secret. With External, the application logs in by
    other means, such as a certificate or a token."""
    username: _Name | None = None
    """For Password, in the cluster's namespace only. Immutable. By default, the name of this object; in any
    other namespace, `<namespace>.<name>`."""
    principal: _Name | None = None
    """For External: the name that the brokers see, such as `CN=billing`."""


class Consumption(Model):
    queue: _Name
    """A queue's name, or a prefix that ends in *."""
    group: _Name | None = None
    """The consumer group's name, or a prefix that ends in *. Leave it out for a consumer with no group."""


class Group(Model):
    name: _Name
    """The consumer group's name."""
    config: Config = Field(default={})
    """The group's keys, by the engine's own names."""


class Rotation(Model):
    every: Annotated[str, Field(max_length=64)] | None = None
    """How often the Secret gets a new login, such as 90d. By default, only when the annotation
    `brokerconfig.dev/rotate` gets a new value."""
    overlap: Annotated[str, Field(max_length=64)] = "1d"
    """How long the earlier login keeps working."""


class AclRule(Model):
    resource: Annotated[str, Field(min_length=1, max_length=32)]
    """The type of resource: topic, group, transactionalId or cluster."""
    name: _Name | None = None
    """The resource's name, or a prefix that ends in *. Kafka's cluster needs none."""
    operations: list[Annotated[str, Field(max_length=32)]] = Field(min_length=1, max_length=16)
    """By the engine's own names, such as Describe."""
    type: Literal["Allow", "Deny"] = "Allow"
    """Whether the rule gives or refuses the operations."""
    host: Annotated[str, Field(min_length=1, max_length=64)] = "*"
    """The client's IP address. By default, any."""


_HAS = "has({0}.authentication) && has({0}.authentication.{1})"
KEEPS_USERNAME = " || ".join(
    [
        *(_HAS.format(spec, "principal") for spec in ("self", "oldSelf")),
        " == ".join(
            f"({_HAS.format(spec, 'username')} ? {spec}.authentication.username : '')"
            for spec in ("self", "oldSelf")
        ),
    ]
)
"""A CEL rule. Another name would end a login that clients use. An External principal has no login of ours."""


class UserSpec(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (KEEPS_USERNAME, "authentication.username is immutable; create another BrokerUser")
        )
    )

    cluster_ref: PolicyClusterRef = Field(json_schema_extra=immutable("create another BrokerUser"))
    """The cluster that gets the user. Immutable."""
    authentication: Authentication = Authentication()
    """How the application logs in."""
    produces: list[_Name] = Field(default=[], max_length=MOST_ITEMS)
    """The queues that it may write to: names, or prefixes that end in *."""
    consumes: list[Consumption] = Field(default=[], max_length=MOST_ITEMS)
    """The queues that it may read, each with its consumer group."""
    transactional_ids: list[_Name] = Field(default=[], max_length=MOST_ITEMS)
    """Its producers' transactional ids: names, or prefixes that end in *."""
    groups: list[Group] = Field(default=[], max_length=MOST_ITEMS, json_schema_extra=keyed_by("name"))
    """The consumer groups whose keys it declares, and whose lag its status shows."""
    quotas: Config = Field(default={})
    """The user's quotas, by the engine's own names."""
    secret_name: Annotated[str, Field(max_length=253, pattern=OBJECT_NAME)] | None = None
    """The Secret to make in this namespace. By default, the name of this object."""
    rotation: Rotation = Rotation()
    """When the password changes."""
    acls: list[AclRule] = Field(default=[], max_length=MOST_ITEMS)
    """Further rules, in the engine's own terms. Only in the cluster's namespace."""
    adopt: bool = False
    """Take over a user that exists, and those of its ACLs that this object declares. Only in the cluster's
    namespace."""


class GroupStatus(Model):
    name: str
    """The consumer group."""
    lag: int | None = None
    """How many messages it has not read. Only for a group in `spec.groups`."""
    active_queues: list[str] | None = None
    """The queues that its members are reading now; the first 20."""
    unmanaged_keys: list[str] | None = None
    """Keys that someone else set on the group. They are left alone."""


class LockOutStatus(Model):
    token: str
    """The annotation `brokerconfig.dev/approve` with this value lets the ACLs through."""
    resources: list[str]
    """What is open to every client today, and would no longer be; the first 20."""


class UserStatus(Status):
    conditions: list[Condition] = Field(default=[], json_schema_extra={"x-kubernetes-list-type": "atomic"})
    """The state of the object, as kstatus and `kubectl wait` read it."""
    username: str | None = None
    """The login in the Secret, or the External principal. Set once this object has it."""
    secret_name: str | None = None
    """The Secret that holds the login."""
    rotated_at: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When the Secret got that login."""
    previous_username: str | None = None
    """The login from before the last rotation, while it still works."""
    overlap_ends_at: str | None = Field(default=None, json_schema_extra={"format": "date-time"})
    """When that login is removed."""
    unmanaged_acls: list[str] | None = None
    """The user's ACLs that someone else made; the first 100. They are left alone."""
    groups: list[GroupStatus] | None = None
    """The groups in `spec.groups`, and those in `spec.consumes` that have members."""
    lock_out: LockOutStatus | None = None
    """Set while an ACL is held because it would shut out other clients."""


@dataclass(frozen=True, slots=True)
class UserManifest(Manifest):
    deleting: bool = False

    @classmethod
    def of(cls, body: Mapping[str, Any], namespace: str = "default") -> "UserManifest":
        plain = super(UserManifest, cls).of(body, namespace)  # a class with slots has no bare super()
        assert isinstance(plain, cls)
        deleting = (body.get("metadata") or {}).get("deletionTimestamp")
        return replace(plain, deleting=True) if deleting else plain

    @property
    def is_tenant(self) -> bool:
        return self.namespace != self.cluster_namespace

    @property
    def has_password(self) -> bool:
        return (self.spec.get("authentication") or {}).get("type") != "External"

    @property
    def secret_name(self) -> str:
        return str(self.spec.get("secretName") or self.name)

    @property
    def username(self) -> str:
        """The name on the brokers, without Kafka's `User:`."""
        written = self.spec.get("authentication") or {}
        if not self.has_password:
            return str(written.get("principal") or "").removeprefix("User:")
        if self.is_tenant:
            return f"{self.namespace}.{self.name}"
        return str(written.get("username") or self.name)
