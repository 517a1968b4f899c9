from brokerconfig.engines.kafka.safety import judge
from brokerconfig.engines.kafka.state import KafkaClusterState, Partition, Quorum
from brokerconfig.resources.queues.stalls import with_policies
from tests.unit.resources.queues.builders import context, manifest

EVERYONE = frozenset(range(3))


def remedy(topics, policies):
    partitions = [Partition(topic, 0, 0, (0,), frozenset({0})) for topic in topics]
    state = KafkaClusterState(Quorum(2, EVERYONE, EVERYONE), EVERYONE, partitions, dict.fromkeys(topics, 2))
    members = with_policies(judge(context().nodes, state), policies).members
    assert members["orders-1"].obstacle is None
    return members["orders-0"].obstacle.remedy


def test_a_stall_names_the_policy_that_owns_the_queue():
    status = {"status": {"owner": "pay/in"}}
    policies = [manifest("rival", queue="pay.in", meta=status), manifest("in", "pay", status, queue="pay.in")]
    assert remedy(["pay.in"], policies) == "add replicas in QueuePolicy pay/in"
    assert remedy(["pay.in", "left"], policies).endswith("pay/in and in a new QueuePolicy for left")


def test_no_policy_is_offered_for_an_internal_topic():
    assert remedy(["__consumer_offsets"], []) == "add replicas"
