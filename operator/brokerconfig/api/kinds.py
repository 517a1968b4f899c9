"""Our kinds, with what their CRDs need beyond the models."""

from dataclasses import dataclass

from brokerconfig.api.base import Model
from brokerconfig.api.cluster import ClusterSpec, ClusterStatus
from brokerconfig.api.override import OverrideSpec, OverrideStatus
from brokerconfig.api.policy import PolicySpec, PolicyStatus
from brokerconfig.api.status import Status
from brokerconfig.api.user import UserSpec, UserStatus


@dataclass(frozen=True)
class Column:
    name: str
    path: str
    type: str = "string"
    wide: bool = False


@dataclass(frozen=True)
class Kind:
    name: str
    plural: str
    short_name: str
    description: str
    spec: type[Model]
    status: type[Status]
    columns: tuple[Column, ...]


def _condition(name: str, part: str) -> str:
    return f'.status.conditions[?(@.type=="{name}")].{part}'


_STATE = (
    Column("Ready", _condition("Ready", "status")),
    Column("Reason", _condition("Ready", "reason")),
    Column("Age", ".metadata.creationTimestamp", "date"),
    Column("Message", _condition("Ready", "message")),
)
_CLUSTER = Column("Cluster", ".spec.clusterRef.name")

KINDS = (
    Kind(
        "BrokerCluster",
        "brokerclusters",
        "bc",
        "The configuration of a cluster of message brokers, and how they may be restarted.",
        ClusterSpec,
        ClusterStatus,
        (
            Column("Engine", ".spec.engine"),
            Column("Version", ".spec.version"),
            Column("Applied", ".status.appliedBrokers"),
            Column("Revision", ".status.revision"),
            *_STATE,
        ),
    ),
    Kind(
        "BrokerOverride",
        "brokeroverrides",
        "bo",
        "Keys for some of a cluster's brokers or queues, on top of those that they have.",
        OverrideSpec,
        OverrideStatus,
        (
            _CLUSTER,
            Column("Target", ".spec.target"),
            Column("Priority", ".spec.priority", "integer", wide=True),
            Column("Expires", ".status.expiresAt"),
            *_STATE,
        ),
    ),
    Kind(
        "QueuePolicy",
        "queuepolicies",
        "qp",
        "A queue (for Kafka, a topic) and its settings.",
        PolicySpec,
        PolicyStatus,
        (
            _CLUSTER,
            Column("Queue", ".status.queue"),
            Column("Partitions", ".status.partitions", "integer"),
            Column("Replicas", ".status.replicas", "integer"),
            Column("Matched", ".status.matchedQueues", "integer", wide=True),
            Column("Deletion", ".spec.deletionPolicy", wide=True),
            *_STATE,
        ),
    ),
    Kind(
        "BrokerUser",
        "brokerusers",
        "bu",
        "An application's login, rights, quotas and consumer groups, and the Secret that it connects with.",
        UserSpec,
        UserStatus,
        (
            _CLUSTER,
            Column("Username", ".status.username"),
            Column("Secret", ".status.secretName"),
            Column("Rotated", ".status.rotatedAt", "date", wide=True),
            *_STATE,
        ),
    ),
)
