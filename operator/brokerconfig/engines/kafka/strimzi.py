"""Recognises a cluster that Strimzi runs, and knows what its operators would overwrite."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from brokerconfig.api.cluster import AssumeUnmanaged
from brokerconfig.engines.clients import QuotaEntity
from brokerconfig.engines.kafka.config.listener_rules import INTER_BROKER_NAME
from brokerconfig.engines.observations import Feature, Report
from brokerconfig.engines.other_operators import Body, CustomKind, OtherOperator, Selection

GROUP = "kafka.strimzi.io"
CLUSTER_LABEL = "strimzi.io/cluster"
MANAGED = "strimzi.io/managed"
_KAFKAS = CustomKind(GROUP, ("v1", "v1beta2"), "kafkas", "Kafka")
_TOPICS = CustomKind(GROUP, ("v1", "v1beta2"), "kafkatopics", "KafkaTopic")
# Strimzi gives every cluster this listener, and lets nobody rename it.
_REPLICATION_LISTENER = "REPLICATION-9091"
_IGNORED_USERS = "STRIMZI_IGNORED_USERS_PATTERN"
_BOTH_LOGINS = "and for a password its second login, which ends in _alt"
_NOT_FOUND = "Strimzi runs this cluster, and no Kafka resource that the operator may read has its id"


@dataclass(frozen=True, slots=True)
class _KafkaResource:
    id: str
    topics: Selection
    has_user_operator: bool
    ignored_users: str

    @classmethod
    def of(cls, body: Body) -> "_KafkaResource":
        namespace, name = body["metadata"]["namespace"], body["metadata"]["name"]
        operators = _at(body, "spec", "entityOperator")
        # With no Topic Operator of its own, a standalone one may serve the same KafkaTopics.
        watched = _at(operators, "topicOperator", "watchedNamespace") or namespace
        variables = _at(operators, "template", "userOperatorContainer", "env") or ()
        patterns = (_at(entry, "value") for entry in variables if _at(entry, "name") == _IGNORED_USERS)
        return cls(
            f"{namespace}/{name}",
            Selection(_TOPICS, str(watched), f"{CLUSTER_LABEL}={name}"),
            _at(operators, "userOperator") is not None,
            str(next(patterns, None) or ""),
        )

    def deletes_user(self, user: str) -> bool:
        try:
            return self.has_user_operator and not re.fullmatch(self.ignored_users, user)
        except re.error:
            return True  # the syntax is Java's alone


@dataclass(frozen=True, slots=True)
class _Reservations:
    resources: tuple[_KafkaResource, ...]
    """Empty if none was found. A restored copy has the same cluster id, so there may be several."""
    assumed: AssumeUnmanaged

    @property
    def limits(self) -> Mapping[Feature, str]:
        limits = {
            Feature.BROKER_KEYS: f"Strimzi undoes them; set them in spec.kafka.config of {self._resource}",
            Feature.USER_QUOTAS: "; ".join(filter(None, [self._default_user, self._named_users])),
        }
        if not self.resources:
            limits[Feature.QUEUES] = (
                f"{_NOT_FOUND}, so its KafkaTopics are unknown; add its namespace to watchNamespaces in the "
                "operator's chart, or list the topics that have none in spec.external.assumeUnmanaged.queues"
            )
        return limits

    @property
    def queue_objects(self) -> Sequence[Selection]:
        return [resource.topics for resource in self.resources]

    def queues(self, objects: Iterable[Body]) -> Iterator[tuple[str, str]]:
        # A paused KafkaTopic counts, since deleting it still deletes its topic.
        for body in objects:
            metadata = body["metadata"]
            if _at(metadata, "annotations", MANAGED) != "false":
                declared = _at(body, "spec", "topicName") or metadata["name"]
                # Strimzi refuses a change of the name, and keeps the earlier one in the status.
                for topic in {declared, _at(body, "status", "topicName") or declared}:
                    yield topic, f"{metadata['namespace']}/{metadata['name']}"

    def conflict(self, queue: str, claimant: str) -> str:
        return (
            f"Strimzi's KafkaTopic {claimant} manages the topic {queue}; to hand it over, annotate that with "
            f'{MANAGED}="false", and delete it only once it has the condition Unmanaged, or the topic goes '
            "with it"
        )

    def user(self, name: str) -> str:
        if not self._is_reserved(name):
            return ""
        if not self.resources:
            return (
                "Strimzi's User Operator may delete this user's login and ACLs; use a KafkaUser, or list the "
                f"users that it leaves alone in spec.external.assumeUnmanaged.users, {_BOTH_LOGINS}"
            )
        return (
            "Strimzi's User Operator deletes the login and ACLs of a user with no KafkaUser; use one, or "
            f"turn it off in {self._resource}, or match the user with its {_IGNORED_USERS}, {_BOTH_LOGINS}"
        )

    def quota(self, client: QuotaEntity) -> str:
        (kind, name), *others = client.parts
        if kind != "user" or others:
            return ""
        if name is None:
            return self._default_user
        return self._named_users if self._is_reserved(name) else ""

    def _is_reserved(self, user: str) -> bool:
        if self.resources:
            return any(resource.deletes_user(user) for resource in self.resources)
        return not any(fnmatchcase(user, glob) for glob in self.assumed.users)

    @property
    def _resource(self) -> str:
        return f"the Kafka resource {self.resources[0].id}" if self.resources else "its Kafka resource"

    @property
    def _default_user(self) -> str:
        return f"Strimzi resets the default user's quotas; set them in spec.kafka.quotas of {self._resource}"

    @property
    def _named_users(self) -> str:
        if not self.resources:
            return (
                "Strimzi's User Operator may delete a user's quotas; set them in a KafkaUser, or list the "
                "users that it leaves alone in spec.external.assumeUnmanaged.users"
            )
        if not any(resource.has_user_operator for resource in self.resources):
            return ""
        return (
            "Strimzi's User Operator deletes a user's quotas; set them in a KafkaUser, or match the user "
            f"with its {_IGNORED_USERS}"
        )


class Strimzi(OtherOperator):
    cluster_kind = _KAFKAS

    def may_run(self, reports: Iterable[Report]) -> bool:
        return any(not report.effective.get("listeners") or _is_strimzis(report) for report in reports)

    def cluster_id(self, cluster: Body) -> str:
        return str(_at(cluster, "status", "clusterId") or "")

    def reservations(
        self, reports: Iterable[Report], clusters: Sequence[Body], assumed: AssumeUnmanaged
    ) -> _Reservations | None:
        if clusters or (any(map(_is_strimzis, reports)) and not assumed.brokers):
            return _Reservations(tuple(map(_KafkaResource.of, clusters)), assumed)
        return None


def _is_strimzis(report: Report) -> bool:
    return str(report.effective.get(INTER_BROKER_NAME)).upper() == _REPLICATION_LISTENER


def _at(node: Any, *path: str) -> Any:
    for name in path:
        node = node.get(name) if isinstance(node, Mapping) else None
    return node
