from types import SimpleNamespace as Reply

from brokerconfig.engines.kafka.admin.catching_up import ProgressWatch
from brokerconfig.engines.kafka.admin.peers import KafkaPeer
from brokerconfig.engines.kafka.state import Partition
from brokerconfig.engines.nodes import Node
from brokerconfig.engines.observations import BrokerHealth, Health, HealthState

NODE = Node("k-1", "shop", "main", 1, 1, ("broker",), "k-1.k.shop.svc")
BEHIND = [Partition("pay", 0, 0, (0, 1), frozenset({0})), Partition("busy", 0, 0, (0, 1), frozenset({0, 1}))]


class Broker:
    size = 0

    async def call(self, request, topics):
        request(version=request.max_version, topics=topics).encode()
        assert topics == [("pay", [0])], "a partition that is in sync would pass for progress"
        topic = Reply(
            name="pay", partitions=[Reply(partition_index=0, is_future_key=False, partition_size=self.size)]
        )
        return Reply(results=[Reply(topics=[topic])])


async def test_the_idle_time_runs_while_no_lagging_replica_grows_and_begins_again_when_one_does():
    watch, broker, idle = ProgressWatch(), Broker(), []
    health = Health({NODE.name: BrokerHealth(HealthState.CATCHING_UP)})
    for now, broker.size in ((0, 10), (30, 10), (60, 10), (90, 11), (120, 11)):
        measured = await watch.measure(health, {NODE.name: KafkaPeer(NODE, broker, None)}, BEHIND, now)
        idle.append(measured.members[NODE.name].idle_for.total_seconds())

    assert idle == [0, 30, 60, 0, 30]
