"""BrokerCluster: the brokers, their configuration and how restarts may happen."""

from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, WithJsonSchema

from brokerconfig.api.base import (
    OBJECT_NAME,
    BrokerName,
    Config,
    Model,
    ObjectName,
    Size,
    cel,
    immutable,
    keyed_by,
)
from brokerconfig.api.status import Status

Day = Literal["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
# An unquoted 4.3 gets past the API server, so that the webhook can name the fix.
FeatureLevel = Annotated[int | float | str, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]


class SecretRef(Model):
    name: str = Field(max_length=253, pattern=OBJECT_NAME)
    """A Secret in this namespace, with the label `brokerconfig.dev/readable: "true"`."""


class AdminTls(Model):
    ca_secret_ref: SecretRef | None = None
    """Its `ca.crt` is what a broker's certificate must be signed by; by default, the system's authorities.
    The certificate must be for `$(POD_FQDN)`, or for the host that an external broker is dialled by."""
    client_secret_ref: SecretRef | None = None
    """Its `tls.crt` and `tls.key` are the operator's client certificate."""


class AdminOAuth(Model):
    token_endpoint: str = Field(default="", max_length=2048)
    """The URL that gives a token for the `clientId` and `clientSecret` in `secretRef`. The operator's
    `externalHosts` must allow its host."""
    scope: str = Field(default="", max_length=2048)
    """The scopes to ask `tokenEndpoint` for, with spaces between them."""
    audience: str = Field(default="", max_length=2048)
    """The audience to ask `tokenEndpoint` for."""
    ca_secret_ref: SecretRef | None = None
    """Its `ca.crt` is what the certificate of `tokenEndpoint` must be signed by; by default, the system's
    authorities."""
    allow_http: bool = False
    """Accept a `tokenEndpoint` without TLS, which gets the client secret in the clear."""
    token_file: str = Field(default="", max_length=63, pattern=r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$")
    """Instead of `secretRef`: the name of a token that the operator's chart offers to this namespace, in
    `identities.tokens`. It is not a path."""
    extensions: dict[str, str] = Field(default={}, max_length=16)
    """SASL extensions to send with the token, such as Confluent Cloud's `logicalCluster`."""


class AdminAws(Model):
    region: str = Field(default="", max_length=32, pattern=r"^[-a-z0-9]*$")
    """The cluster's region. By default, the one in a broker's host name."""


class AdminAuth(Model):
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER", "AWS_MSK_IAM"] = "PLAIN"
    """How the operator logs in, where the engine offers a choice."""
    secret_ref: SecretRef | None = None
    """It holds `username` and `password`. For OAUTHBEARER: `clientId` and `clientSecret`, or with no
    `oauth.tokenEndpoint` a `token`. For AWS_MSK_IAM: `accessKeyId`, `secretAccessKey` and perhaps
    `sessionToken`; without it, the operator's own AWS identity, if its chart lends that to this namespace."""
    generate: bool = False
    """The operator creates that Secret, which must be named `<cluster>-auth`, with a random password and the
    same login for the nodes. It also refuses to require logins of a running cluster in one step."""
    oauth: AdminOAuth | None = None
    """For OAUTHBEARER."""
    aws: AdminAws | None = None
    """For AWS_MSK_IAM."""


class AdminAccess(Model):
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The pod port for admin calls. By default it is taken from the broker's listeners."""
    tls: AdminTls | None = None
    """For listeners that need TLS."""
    auth: AdminAuth | None = None
    """For listeners that need a login."""


class Clients(Model):
    listener: str = Field(default="", max_length=255)
    """The Kafka listener that they use. By default, the safest one that takes SCRAM."""
    bootstrap: list[Annotated[str, Field(max_length=4096)]] = Field(default=[], max_length=64)
    """The addresses that they start from, each as HOST:PORT. By default, `external.bootstrap`, or else those
    that the brokers advertise; for RocketMQ, the name servers."""
    ca_secret_ref: SecretRef | None = None
    """Its `ca.crt` is copied to each user's Secret. By default, that of `admin.tls`."""
    trust_tenants: bool = False
    """Give tenants logins even if the brokers show a working password to every login, as RocketMQ's can."""


class Pool(Model):
    model_config = ConfigDict(
        json_schema_extra=cel(
            (
                "(has(self.firstId) ? self.firstId : 0) == (has(oldSelf.firstId) ? oldSelf.firstId : 0)",
                "firstId is immutable, since a broker's data belongs to its id; add a new pool instead",
            )
        )
    )

    name: str = Field(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")
    """The pool's name. Its files are in the ConfigMap `<cluster>-<pool>-config`."""
    stateful_set: ObjectName = Field(json_schema_extra=immutable("add a new pool for another StatefulSet"))
    """The StatefulSet that runs the pool. It opts in with the label `brokerconfig.dev/cluster`."""
    roles: list[str] = Field(default=[], max_length=8)
    """The engine's own roles, set once. By default, those that make a working cluster of one pool."""
    first_id: int = Field(default=0, ge=0, le=2_000_000_000)
    """A broker's id is this plus its pod's ordinal. Immutable; the ids of two pools of one group may
    not overlap."""
    group: str = Field(default="", max_length=127, pattern=r"^[-_A-Za-z0-9]*$")
    """For engines whose brokers form replica groups: this pool's, set once. Ids count within it, and id 0
    is its master. By default, the cluster's name."""
    config: Config = Field(default={})
    """Keys for this pool's brokers. They beat `spec.config`."""
    admin: AdminAccess = AdminAccess()
    """How the operator reaches this pool's brokers, where that differs from `spec.admin`."""
    template_hash: str = Field(default="", max_length=128)
    """For charts: a hash of the pod template, equal to the StatefulSet's annotation
    `brokerconfig.dev/template-hash`. A new image then makes a new generation that can be waited for."""


class AssumeUnmanaged(Model):
    queues: list[Annotated[str, Field(max_length=255)]] = Field(default=[], max_length=256)
    """Globs of the queues that have no object of that operator's, such as a KafkaTopic."""
    users: list[Annotated[str, Field(max_length=255)]] = Field(default=[], max_length=256)
    """Globs of the users whose logins, ACLs and quotas it leaves alone."""
    brokers: bool = False
    """No other operator runs the brokers, though their listeners have the names that one gives them."""


class External(Model):
    bootstrap: list[Annotated[str, Field(max_length=4096)]] = Field(min_length=1, max_length=64)
    """Where to ask for the brokers, each as HOST:PORT. For RocketMQ, the name servers."""
    cluster_id: str = Field(default="", max_length=255)
    """The id that the cluster must have; for RocketMQ, its name. By default, the id that it had at first
    contact. No other cluster is written to."""
    assume_unmanaged: AssumeUnmanaged = AssumeUnmanaged()
    """What may be written although another operator, such as Strimzi, seems to run the cluster. It counts
    only where that operator's own objects cannot be read."""


class Window(Model):
    days: list[Day] = Field(default=[], max_length=7)
    """The days on which the window opens. By default, every day."""
    start: str
    """The local time at which it opens, as "HH:MM" in quotes."""
    duration: str
    """How long it stays open, such as 4h. It may run past midnight."""
    time_zone: str = "UTC"
    """An IANA time zone, such as Europe/Berlin."""


class Rollout(Model):
    approval: Literal["Automatic", "Manual"] = "Automatic"
    """With Manual, restarts, moves and upgrades wait until the annotation `brokerconfig.dev/approve` names
    `status.revision`."""
    windows: list[Window] = Field(default=[], max_length=64)
    """When a restart, a move or an upgrade may begin. By default, at any time."""
    by: Literal["Broker", "Rack"] = "Broker"
    """With Rack, the brokers of one rack restart together, as far as the cluster can spare them all. The
    first broker of a revision still goes alone."""
    pause: str = "0s"
    """The time between one broker, or one rack, having caught up and the next restart."""
    timeout: str = "10m"
    """How long one broker may take to start before it is rolled back. Recovery and catching up do not
    count."""
    when_unsafe: Literal["Wait", "Proceed"] = "Wait"
    """What to do when no order of restarts keeps every queue writable."""


class Balance(Model):
    policy: Literal["Manual", "Automatic"] = "Manual"
    """With Manual, a new value of the annotation `brokerconfig.dev/rebalance` evens out the brokers. With
    Automatic, so does a broker that joins."""
    throttle: Size = "50Mi"
    """The bytes per second that each broker may send, and receive, to move replicas."""


class Drift(Model):
    policy: Literal["Repair", "Report"] = "Repair"
    """What to do when someone changes a declared key on a broker."""
    interval: str = "30s"
    """How often the brokers are read."""
    ignore: list[str] = Field(default=[], max_length=256)
    """Keys, or globs over keys, whose drift is neither repaired nor reported."""

    def ignores(self, key: str) -> bool:
        return any(fnmatchcase(key, glob) for glob in self.ignore)


class LabelRequirement(Model):
    key: str = Field(min_length=1, max_length=317)
    """The label."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label relates to `values`."""
    values: list[str] = Field(default=[], max_length=256)
    """For In and NotIn."""


class LabelSelector(Model):
    match_labels: dict[str, str] = Field(default={})
    """Labels that must all be there."""
    match_expressions: list[LabelRequirement] = Field(default=[], max_length=64)
    """Requirements that must all hold."""


class Limits(Model):
    queues: Annotated[int, Field(ge=0)] | None = None
    """How many queues the namespace may declare."""
    partitions: Annotated[int, Field(ge=0)] | None = None
    """How many partitions those queues may have in all."""
    max_age: Annotated[str, Field(max_length=64)] | None = None
    """The longest time that any of them may keep a message, such as 7d."""
    max_bytes: Size | None = None
    """How much they may keep in all, such as 500Gi: each queue's limit by size, times its partitions."""
    users: Annotated[int, Field(ge=0)] | None = None
    """How many BrokerUsers the namespace may have."""


class QueueGrant(Model):
    namespace_selector: LabelSelector
    """The namespaces that it is for. An empty selector is every namespace."""
    queues: list[ObjectName] = Field(default=[], max_length=256)
    """Globs, with * and ?, over the queues that they may declare, write to and read."""
    consume: list[ObjectName] = Field(default=[], max_length=256)
    """Globs over further queues, which they may only read."""
    groups: list[ObjectName] | None = Field(default=None, max_length=256)
    """Globs over the consumer groups that they may use and declare. By default, `queues`."""
    transactional_ids: list[ObjectName] | None = Field(default=None, max_length=256)
    """Globs over the transactional ids that they may use. By default, `queues`."""
    principals: list[ObjectName] = Field(default=[], max_length=256)
    """Globs over the External principals that they may give rights to, besides `<namespace>.*` and
    `CN=<namespace>.*`."""
    limits: Limits = Limits()
    """Counted for each namespace. If several entries select one, the lowest of each limit holds."""
    allow_delete: bool = False
    """Whether they may use `deletionPolicy: Delete`."""


class ClusterSpec(Model):
    engine: str = Field(max_length=32, json_schema_extra=immutable("create another BrokerCluster"))
    """The kind of broker. Immutable."""
    version: str = Field(max_length=32)
    """The broker's version, in quotes. It picks the catalog of keys; changing it restarts nobody."""
    pools: list[Pool] = Field(default=[], min_length=1, max_length=64, json_schema_extra=keyed_by("name"))
    """The groups of brokers, one per StatefulSet."""
    external: External | None = None
    """Instead of `pools`: a cluster that somebody else runs. It gets only what is declared, and no
    restart."""
    config: Config = Field(default={})
    """Keys for all brokers, by the engine's own names. A value may hold `$(POD_FQDN)`, `$(POD_NAME)`,
    `$(ORDINAL)`, `$(BROKER_ID)` and `$(NAMESPACE)`. A sensitive one is `{secretKeyRef: {name, key}}`."""
    allow_unknown_keys: list[str] = Field(default=[], max_length=256)
    """Globs for keys that the catalog lacks, such as a plugin's. They pass through as restart keys."""
    admin: AdminAccess = AdminAccess()
    """How the operator reaches the brokers."""
    clients: Clients = Clients()
    """How applications reach the brokers. It goes into the Secret of each BrokerUser."""
    reload_on: list[Annotated[str, Field(max_length=253, pattern=OBJECT_NAME)]] = Field(
        default=[], max_length=16
    )
    """Secrets that the pods mount as files. When one changes, the brokers read those files again."""
    queue_access: list[QueueGrant] = Field(default=[], max_length=256)
    """What other namespaces may declare and use. The cluster's own namespace has no limits."""
    rollout: Rollout = Rollout()
    """When and how brokers may be restarted. Its approval and windows govern moves and upgrades too."""
    drain: list[BrokerName] = Field(default=[], max_length=256)
    """The brokers to empty: pods, or ids on an external cluster. Taking a name out cancels what is not
    done."""
    balance: Balance = Balance()
    """When replicas are evened out, and how fast they move."""
    features: dict[str, FeatureLevel] = Field(default={}, max_length=32)
    """Feature levels by name, such as `metadata.version: "4.3"`. They are raised once the roll has finished,
    and never lowered. One that is not named stays as it is."""
    drift: Drift = Drift()
    """How changes made behind the operator's back are handled."""
    suspend: bool = False
    """Observe and report, but change nothing."""


class BrokerState(StrEnum):
    APPLIED = "Applied"
    APPLYING = "Applying"
    RESTART_PENDING = "RestartPending"
    RESTARTING = "Restarting"
    RECOVERING = "Recovering"
    DRAIN_PENDING = "DrainPending"
    DRAINING = "Draining"
    DRAINED = "Drained"
    HELD = "Held"
    REJECTED = "Rejected"
    ROLLED_BACK = "RolledBack"
    DRIFTED = "Drifted"
    SHADOWED = "Shadowed"
    UNREACHABLE = "Unreachable"
    FAILED = "Failed"
    UNCHECKED = "Unchecked"


IN_DRAIN = (BrokerState.DRAIN_PENDING, BrokerState.DRAINING)
"""The states of a broker that `spec.drain` names, until it is drained."""


class BrokerStatus(Model):
    name: str
    """The broker's pod, or its id in an external cluster."""
    state: BrokerState
    """Where this broker stands."""
    pending_keys: list[str] = Field(default=[])
    """Keys whose wanted value it does not run yet."""
    unmanaged_keys: list[str] = Field(default=[])
    """Keys that someone else set on the running broker. They are left alone."""
    id: int | None = None
    """Its id in the cluster, or in its group."""
    roles: list[str] | None = None
    """Its roles, such as broker and controller."""
    group: str | None = None
    """Its replica group, where the engine has such."""
    rack: str | None = None
    """The rack that it reports. Absent while it does not answer."""
    master: bool | None = None
    """True if it is now the master of its group."""


class QuorumStatus(Model):
    leader: str
    """The active controller: a pod, or an id in an external cluster."""
    voters: list[str]
    """The nodes that have a vote. Empty if the brokers do not tell."""


class UnderMinIsr(Model):
    count: int
    """How many partitions have too few replicas in sync to take writes with `acks=all`."""
    partitions: list[str]
    """The first 20 of them."""


class MovesStatus(Model):
    purpose: Literal["Drain", "Rebalance", "Replicas"]
    """Why replicas move. Replicas is a QueuePolicy's change of `replicas`."""
    partitions: int
    """How many partitions move in all."""
    partitions_done: int
    """How many of them have arrived."""
    bytes: int
    """How much is copied in all."""
    bytes_done: int
    """How much of that has been copied."""
    seconds_left: int | None = None
    """An estimate, from the throttle and the busiest broker. Absent while the moves wait."""


class FeatureStatus(Model):
    name: str
    """The feature."""
    level: str
    """The level in force."""
    available: str | None = None
    """A higher level that every broker supports. `spec.features` raises it."""


class ClusterStatus(Status):
    revision: str = ""
    """A hash of all that needs approval: restart keys, pod templates, and requests to restart, move or
    upgrade."""
    applied_brokers: str = ""
    """How many nodes run the spec, out of all. Controllers and name servers count too."""
    brokers: list[BrokerStatus] = Field(default=[])
    """Each broker's state."""
    quorum: QuorumStatus | None = None
    """Absent if the last pass saw no leader, or the engine has none."""
    under_min_isr: UnderMinIsr | None = None
    """Absent if the last pass could not count them, or the engine has no such minimum."""
    shard: str | None = None
    """The operator's shard that wrote this status. Absent for the main Deployment."""
    lease: str | None = None
    """That operator's Lease, as namespace/name. While it is not renewed, this status is not kept up."""
    features: list[FeatureStatus] | None = None
    """The feature levels, where the brokers have such."""
    moves: MovesStatus | None = None
    """Set while there are replicas to move."""
    rebalanced: str | None = None
    """The last value of the annotation `brokerconfig.dev/rebalance` whose rebalance has ended."""
