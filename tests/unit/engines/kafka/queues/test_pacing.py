from types import SimpleNamespace

import pytest
from kafka.protocol.admin import CreateTopicsRequest

from brokerconfig.engines.kafka.admin.queues import pacing
from brokerconfig.engines.queues import QueueChange
from tests.simulation.clock import now

pytestmark = pytest.mark.looptime


class Broker:
    """Makes one log after another, and shows a topic once it has come to its request."""

    def __init__(self, seconds_per_log):
        self._seconds, self._free_at = seconds_per_log, now()
        self.shown_at, self.longest_backlog = {}, 0

    async def serves(self, request):
        return True

    async def call(self, request, topics, **fields):
        if request is not CreateTopicsRequest:
            shown = [(one.name, [0] * 10 * (now() >= self.shown_at[one.name])) for one in topics]
            return SimpleNamespace(topics=[SimpleNamespace(name=name, partitions=own) for name, own in shown])
        begins = max(now(), self._free_at)
        self.shown_at |= {name: begins for name, *_ in topics}
        self._free_at = begins + self._seconds * sum(count * replicas for _, count, replicas, *_ in topics)
        self.longest_backlog = max(self.longest_backlog, self._free_at - now())
        return SimpleNamespace(topics=[SimpleNamespace(name=name, error_code=0) for name, *_ in topics])


def creations(count, replicas=3):
    return [QueueChange(f"new-{n}", create=True, partitions=10, replicas=replicas) for n in range(count)]


async def test_a_bulk_create_leaves_the_brokers_no_long_backlog():
    broker = Broker(0.005)
    assert await pacing.write(broker, creations(50)) == {}
    assert len(broker.shown_at) == 50
    assert broker.longest_backlog <= 1


async def test_what_slow_brokers_have_no_time_for_is_left_to_a_retry():
    broker, started = Broker(0.02), now()
    errors = await pacing.write(broker, creations(50))
    assert now() - started == pytest.approx(10, abs=0.1)
    assert sorted([*errors, *broker.shown_at]) == sorted(change.queue for change in creations(50))
    assert {error.lasting for error in errors.values()} == {False}


async def test_a_topic_that_is_larger_than_a_step_is_created():
    broker = Broker(0.001)
    assert await pacing.write(broker, creations(2, replicas=20)) == {}
    assert len(broker.shown_at) == 2
