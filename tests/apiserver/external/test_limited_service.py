"""A real broker behind ACLs and a proxy, which between them withhold what a managed service does."""

import asyncio
import contextlib

import pytest
from kafka.protocol.admin import (
    AlterClientQuotasRequest,
    AlterPartitionReassignmentsRequest,
    CreatePartitionsRequest,
    CreateTopicsRequest,
    DescribeClientQuotasRequest,
    DescribeClusterRequest,
    DescribeConfigsRequest,
    DescribeLogDirsRequest,
    DescribeQuorumRequest,
    DescribeTopicPartitionsRequest,
    IncrementalAlterConfigsRequest,
    ListGroupsRequest,
    ListPartitionReassignmentsRequest,
)

from brokerconfig.api.addresses import HostPort
from brokerconfig.engines.discovery import Seeds
from brokerconfig.engines.kafka.admin import limits
from brokerconfig.engines.kafka.engine import Kafka
from brokerconfig.engines.live import ALL_BROKERS, ConfigChange
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import Feature, UnreachableError
from brokerconfig.engines.queues import QueueChange
from brokerconfig.engines.targets import Credentials, Target
from brokerconfig.platforms.external.hosts import AnyHost
from devtools.driving import messages
from devtools.waiting import wait_for
from tests.apiserver.external.attached import condition
from tests.apiserver.external.kafka_contract import BACKOFF, MONTH, stored
from tests.apiserver.external.plain_kafka import FIRST, GROUP, HOST, TOPIC
from tests.apiserver.external.service import Service

CATALOG = Kafka().catalog("3.9")
NODE = Node(str(FIRST), "shop", "", FIRST, FIRST, ("broker",), HOST)
FEATURES = set(Feature) - {Feature.USER_QUOTAS, Feature.QUEUES}  # those two are limited only by an operator
WRITES = (IncrementalAlterConfigsRequest, AlterClientQuotasRequest, CreateTopicsRequest)
OPTIONAL = (
    AlterClientQuotasRequest,
    AlterPartitionReassignmentsRequest,
    CreatePartitionsRequest,
    DescribeClientQuotasRequest,
    DescribeClusterRequest,
    DescribeLogDirsRequest,
    DescribeQuorumRequest,
    DescribeTopicPartitionsRequest,
    ListGroupsRequest,
    ListPartitionReassignmentsRequest,
)


@pytest.fixture
def cluster(kafka_3_9):
    return kafka_3_9


async def target_of(admin, service):
    allowed = AnyHost()
    found = await admin.discover(Seeds([HostPort(*service.server_address)], Credentials(), allowed))
    return Target(NODE, *found.members[0].address, ({},), allowed=allowed, cluster_id=found.cluster_id)


def limited(status):
    """The features that the condition names."""
    message = condition(status, "Limited")["message"]
    return {feature for feature in Feature if f"{feature}: " in message}


def test_a_user_with_no_right_on_the_cluster_still_has_its_topics_and_loses_no_message(attached, cluster):
    topic, policy = f"{attached.name}.pay", f"queuepolicy/{attached.name}.pay"
    cluster.create(topic, {"retention.ms": MONTH})
    messages.produce(cluster.bootstrap, topic, 10, days_old=10)
    messages.produce(cluster.bootstrap, topic, 90)
    messages.commit(cluster.bootstrap, topic, attached.name, 0)
    with Service(cluster) as service:
        cluster.deny(service.source, "Describe", "DescribeConfigs", "Alter", "AlterConfigs")
        cluster.deny(service.source, "Describe", on=(GROUP, attached.name))
        attached.attach(service.address, version=cluster.version)
        attached.policy(topic, retention={"maxAge": "30d"})
        attached.override(attached.name, {"brokers": [FIRST]}, {BACKOFF: 20_000})
        attached.override(f"{attached.name}-q", {"client": {"user": "pay"}}, {"producer_byte_rate": "1Mi"})
        for override in (attached.name, f"{attached.name}-q"):
            attached.until("Unsupported", f"brokeroverride/{override}", "DescribeConfigs on the cluster")
        assert limited(attached.until("Applied")) == FEATURES
        attached.until("Applied", policy)

        # The group that has not read them is left out of the listing, with no error.
        attached.policy(topic, partitions=2, retention={"maxAge": "5d"})
        assert (
            attached.until("WouldDiscard", policy, "who has read them is not known")["discard"]["messages"]
            == 10
        )
        # The brokers' default is known only from the topic's description.
        attached.policy(topic, partitions=2)
        attached.until("WouldDiscard", policy, "retention.ms 30d -> 7d")
        assert (cluster.keys(topic), len(cluster.replicas(topic))) == ({"retention.ms": MONTH}, 2)


def test_a_call_that_the_service_lacks_is_never_made_and_stalls_only_what_needs_it(attached, cluster):
    topic, policy = f"{attached.name}.pay", f"queuepolicy/{attached.name}.pay"
    with Service(cluster, lacks=OPTIONAL, has_loggers=False) as service:
        attached.attach(service.address, version=cluster.version, config={BACKOFF: 20_000})
        attached.policy(topic, partitions=1)
        attached.override(attached.name, {"brokers": [FIRST]}, {"log4j.logger.kafka": "DEBUG"})
        attached.override(f"{attached.name}-q", {"client": {"user": "pay"}}, {"producer_byte_rate": "1Mi"})
        attached.until("Unsupported", f"brokeroverride/{attached.name}", "log levels")
        attached.until("Unsupported", f"brokeroverride/{attached.name}-q", "not offer DescribeClientQuotas")
        assert limited(attached.until("Applied")) == FEATURES - {Feature.BROKER_KEYS}
        assert stored(cluster) == [{BACKOFF: "20000"}]
        attached.until("Applied", policy)

        messages.produce(cluster.bootstrap, topic, 10)
        attached.policy(topic, partitions=1, retention={"maxBytes": "1Gi"})
        attached.until("WouldDiscard", policy, "do not tell the size")
        attached.policy(topic, partitions=2)
        attached.until("Rejected", policy, "does not offer CreatePartitions")
        attached.edit(config=None)
        wait_for("the key to go", lambda: stored(cluster) == [{}])
        assert service.count(*OPTIONAL) == 0


def test_a_brokers_retention_is_held_for_a_topic_that_the_listing_leaves_out(attached, cluster):
    topic = f"{attached.name}.hidden"
    cluster.create(topic)
    messages.produce(cluster.bootstrap, topic, 10, days_old=5)
    with Service(cluster) as service:
        cluster.deny(service.source, "Describe", on=(TOPIC, topic))
        attached.attach(service.address, version=cluster.version, config={"log.retention.ms": "4d"})
        attached.until("WouldDiscard", saying="lacks the ACL Describe on 1 topic")
        assert stored(cluster) == [{}]
    cluster.delete(topic)


def test_a_key_of_ours_stays_when_the_right_to_change_keys_is_taken_away(attached, cluster):
    with Service(cluster) as service:
        attached.attach(service.address, version=cluster.version)
        attached.override(attached.name, {"brokers": [FIRST]}, {BACKOFF: 20_000})
        attached.until("Applied", f"brokeroverride/{attached.name}")
        cluster.deny(service.source, "AlterConfigs")
        attached.override(attached.name, {"brokers": [FIRST]}, {BACKOFF: 30_000})
        attached.until("Unsupported", f"brokeroverride/{attached.name}", "AlterConfigs on the cluster")

        writes, reads = service.count(*WRITES), service.count(DescribeConfigsRequest)
        wait_for("two more passes", lambda: service.count(DescribeConfigsRequest) >= reads + 2)
        assert (service.count(*WRITES), stored(cluster)) == (writes, [{BACKOFF: "20000"}])
    cluster.set_on_broker(FIRST, BACKOFF, None)


@pytest.mark.parametrize(
    ("denied", "features", "validations"),
    [
        ((), set(), 0),
        (("Alter",), {Feature.REPLICA_CHANGES}, 0),
        (("AlterConfigs",), FEATURES - {Feature.LOG_SIZES, Feature.CONSUMER_GROUPS}, 0),
        (("Describe",), {Feature.REPLICA_CHANGES, Feature.LOG_SIZES, Feature.CONSUMER_GROUPS}, 1),
        (("Describe", "AlterConfigs"), FEATURES, 1),
    ],
)
def test_each_acl_limits_its_own_features_and_is_asked_about_rarely(
    cluster, monkeypatch, denied, features, validations
):
    async def read_three_times():
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback((admin := Kafka().admin()).close)
            target = await target_of(admin, service)
            for seconds, probes in ((0, 1), (120, 1), (181, 2)):
                monkeypatch.setattr(limits, "monotonic", lambda seconds=seconds: seconds)
                (report,) = (await admin.read([target], CATALOG, target.cluster_id)).values()
                assert report.limits.keys() == features
                assert service.count(DescribeLogDirsRequest) == probes
                assert service.count(*WRITES) == probes * validations

    with Service(cluster) as service:
        cluster.deny(service.source, *denied)
        asyncio.run(read_three_times())


async def test_an_address_that_leads_elsewhere_since_the_last_read_gets_no_write(
    cluster, kafka_3_9_on_zookeeper
):
    admin, topics, quotas = Kafka().admin(), Kafka().queue_admin(), Kafka().quota_admin()
    async with contextlib.AsyncExitStack() as stack:
        service = stack.enter_context(Service(cluster))
        for each in (admin, topics, quotas):
            stack.push_async_callback(each.close)
        target = await target_of(admin, service)
        await admin.read([target], CATALOG, target.cluster_id)
        await topics.reach([target], target.cluster_id)
        await quotas.reach([target], target.cluster_id)

        service.lead_to(kafka_3_9_on_zookeeper)
        # The first try may still find the old connection, which has been closed.
        for write in 2 * [
            lambda: admin.alter([ConfigChange(ALL_BROKERS, BACKOFF, 20_000)], [NODE]),
            lambda: topics.apply([QueueChange("stray", create=True)], [NODE]),
            lambda: quotas.alter({"user=pay": {"producer_byte_rate": 2**20}}),
        ]:
            with pytest.raises(UnreachableError) as refusal:
                await write()
        assert f"not to {target.cluster_id}" in str(refusal.value)
        assert service.count(*WRITES) == 0
