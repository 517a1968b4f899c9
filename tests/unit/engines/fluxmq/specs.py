"""FluxMQ clusters, their files and their policies, with no I/O."""

from brokerconfig.admission.clusters import judge_cluster
from brokerconfig.admission.policies import PolicySiblings, judge_policy
from brokerconfig.api.policy import PolicyManifest
from brokerconfig.engines.fluxmq.engine import FluxMQ
from brokerconfig.engines.queues import as_keys
from tests.unit import specs
from tests.unit.specs import siblings_of

ENGINE = FluxMQ()
CATALOG = ENGINE.catalog("0.52")
RAFT = {"cluster.raft.enabled": True}
FSYNC = {"storage.queue_ack_durability": "fsync"}


def cluster(config=None, **spec):
    return specs.cluster(config, **{"engine": "fluxmq", "version": "0.52", **spec})


def policy(name="audit", status=None, namespace="shop", **spec):
    spec = {"clusterRef": {"name": "orders", "namespace": "shop"}, **spec}
    return PolicyManifest(namespace, name, spec, status=status or {})


def file_of(config=None, queues=None, pod="orders-0", **spec):
    desired = specs.desired(cluster(config, **spec))
    assert not desired.faults
    wanted = desired.brokers[pod]
    values = {**wanted.values, **wanted.identity, **as_keys(queues or {})}
    return ENGINE.render(values, "abc123", desired.bootstrap)


def said(judgement):
    return "\n".join(map(str, judgement.faults)), "\n".join(map(str, judgement.warnings))


def judge(config=None, old=None, policies=(), **spec):
    return said(judge_cluster(cluster(config, **spec), old, siblings_of(policies=policies)))


def judge_queue(new, old=None, config=None):
    return said(judge_policy(new, old, siblings_of(cluster(config)), PolicySiblings()))
