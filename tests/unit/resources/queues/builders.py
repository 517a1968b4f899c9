from dataclasses import replace

from brokerconfig.api.base import Manifest
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.config.clusters import read_cluster
from brokerconfig.engines.queues import Queue
from brokerconfig.platforms.statefulset.topology import StatefulSet, StatefulSets
from brokerconfig.resources.queues.access import Access
from brokerconfig.resources.queues.context import QueueContext
from brokerconfig.resources.queues.ledger import QueueEntry
from brokerconfig.resources.queues.plan import plan_queue
from brokerconfig.resources.queues.policies import read_policy
from brokerconfig.resources.queues.policy_set import PolicySet

NO_ENTRY = QueueEntry()
STATEFUL_SETS = StatefulSets({"orders": StatefulSet("orders", "orders", "orders", range(3))})
INHERITED = {"retention.ms": 604800000, "cleanup.policy": ("delete",), "min.insync.replicas": 2}


def cluster(**spec):
    pools = [{"name": "main", "statefulSet": "orders"}]
    return Manifest("shop", "orders", {"engine": "kafka", "version": "4.3", "pools": pools, **spec})


def context(**spec):
    read = read_cluster(cluster(**spec))
    return QueueContext.of(read, STATEFUL_SETS.nodes(read))


def manifest(name="audit", namespace="shop", meta=None, **spec):
    spec = {"clusterRef": {"name": "orders", "namespace": "shop"}, **spec}
    return PolicyManifest(namespace, name, spec, **(meta or {}))


def policy(name="audit", access=Access.FULL, **fields):
    return read_policy(manifest(name, **fields), context(), access)


def queue(own=None, replicas=(3,), moving=False):
    return Queue(len(replicas), replicas, own or {}, INHERITED, moving)


def plan(policies, found, entry=NO_ENTRY, losses=(), cluster_annotation="", **spec):
    """`losses` is what the brokers answer to any question, or a function of the question."""
    policy_set = PolicySet()
    for one in policies:
        policy_set.put(one.id, one)
    given, answers = replace(context(**spec), discard_annotation=cluster_annotation), []
    while (planned := plan_queue(given, policy_set, "audit", entry, found, answers)).question:
        answers.append((planned.question, losses(planned.question) if callable(losses) else losses))
    return planned


def reasons(planned):
    return {subject.id.partition("/")[2]: problem.reason for subject, problem in planned.problems}
