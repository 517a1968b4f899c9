"""What must always hold for the topics of QueuePolicies, under the same rules as `invariants.py`."""

from datetime import datetime, timedelta

from brokerconfig.api import names
from brokerconfig.kube.resources import QUEUE_POLICIES
from tests.simulation import clock
from tests.simulation.kafka import keys, topics
from tests.simulation.kubernetes.store import is_terminating

_GRACE = timedelta(seconds=15)


def only_its_policy_deletes_a_topic(referee, sent_by, change):
    """One with `deletionPolicy: Delete`, 15 s after its own deletion, if no other claims the topic."""
    if not change.delete:
        return None
    for policies in referee.policies_since(sent_by.began - referee.greatest_watch_lag):
        claimants = [body for body in policies if body["spec"].get("queue") == change.queue]
        if all(map(is_terminating, claimants)) and any(map(_may_delete, claimants)):
            return None
    return f"{change.queue} was deleted"


def unread_messages_of_a_topic_are_kept(referee, sent_by, change):
    """While a consumer group lags, only a token shortens a topic's retention.

    Exception: the group fell behind, or a retention changed, after the pass began (docs/failures.md).
    """
    seen = sent_by.topic_keys.get(change.queue)
    if seen is None or topics.RETENTION not in change.values or referee.consumer_lags_since >= sent_by.began:
        return None
    if names.DISCARD_ANNOTATION in referee.intents.present.annotations:
        return None
    inherited = [int(process.running[keys.RETENTION]) for process in referee.kafka.processes.values()]
    old = seen.get(topics.RETENTION) or min(inherited)
    new = change.values[topics.RETENTION] or max(inherited)
    return f"the retention of {change.queue} was cut to {new}" if new < old else None


def undeclared_topic_keys_are_left_alone(referee, sent_by, change):
    return f"{topics.UNDECLARED} was changed" if topics.UNDECLARED in change.values else None


AT_A_TOPIC_CHANGE = (
    only_its_policy_deletes_a_topic,
    unread_messages_of_a_topic_are_kept,
    undeclared_topic_keys_are_left_alone,
)


def shortfall(referee):
    """The first policy that is not settled, or topic that is not as its policies declare."""
    policies = referee.store.list(QUEUE_POLICIES)
    if leaving := [body["metadata"]["name"] for body in policies if is_terminating(body)]:
        return f"{leaving[0]} keeps its finalizer"
    patterns = [body["spec"] for body in policies if "match" in body["spec"]]
    for name in sorted({body["spec"]["queue"] for body in policies if "queue" in body["spec"]}):
        owners = [
            body["spec"] for body in policies if body["spec"].get("queue") == name and _is_applied(body)
        ]
        if len(owners) != 1:
            return f"{len(owners)} policies of {name} are applied"
        if name in referee.kafka.topics:
            continue
        topic = referee.kafka.declared_topics.get(name)
        if topic is None or topic.partitions < owners[0].get("partitions", 1):
            return f"{name} is missing, or lacks partitions"
        for key, value in {
            k: v for spec in (*patterns, *owners) for k, v in spec.get("config", {}).items()
        }.items():
            if topic.own.get(key) != value:
                return f"{name} has {key}={topic.own.get(key)}, not {value}"
    return None


def _may_delete(policy):
    deleted_at = datetime.fromisoformat(policy["metadata"]["deletionTimestamp"])
    return policy["spec"].get("deletionPolicy") == "Delete" and clock.date() - deleted_at >= _GRACE


def _is_applied(policy):
    status = policy.get("status", {})
    return status.get("observedGeneration") == policy["metadata"]["generation"] and any(
        (condition["type"], condition["status"]) == ("Applied", "True") for condition in status["conditions"]
    )
