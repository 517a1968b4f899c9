from types import SimpleNamespace

import pytest

from brokerconfig.engines.kafka.admin.queues.arrival import await_arrival
from brokerconfig.engines.queues import QueueChange
from tests.simulation.clock import now

pytestmark = pytest.mark.looptime

NEVER = float("inf")
BATCH = [QueueChange(f"topic-{number}", values={"retention.ms": 5}) for number in range(250)]


class Broker:
    """Shows the new value of each topic after a delay."""

    def __init__(self, delay, text="5", **own_delays):
        self._text = text
        self.connection = self
        self.asked = set()
        self._delay, self._own_delays, self._born = delay, own_delays, now()

    async def poll(self, subject, digest, request, resources, **fields):
        self.asked.update(name for _, name, _ in resources)
        return digest(SimpleNamespace(results=[self._describe(name) for _, name, _ in resources]))

    async def call(self, request, topics, **fields):
        shown = [SimpleNamespace(name=one.name, partitions=[0] * self._has(one.name)) for one in topics]
        return SimpleNamespace(topics=shown)

    def _has(self, name):
        return now() - self._born >= self._own_delays.get(name, self._delay)

    def _describe(self, name):
        value = self._text if self._has(name) else "1"
        entry = SimpleNamespace(name="retention.ms", value=value, config_source=1)
        return SimpleNamespace(resource_name=name, error_code=0, configs=[entry])


async def waited(brokers, changes):
    started = now()
    await await_arrival(brokers, changes)
    return now() - started


async def test_a_busy_broker_gets_time_for_a_whole_batch_and_is_not_asked_about_all_of_it_meanwhile():
    broker = Broker(5)
    assert await waited([broker], BATCH) == pytest.approx(5, abs=0.1)
    assert broker.asked == {BATCH[-1].queue}


@pytest.mark.parametrize("late", ["new-7", BATCH[-1].queue])
async def test_a_new_topic_or_a_request_that_arrives_after_the_rest_is_waited_for(late):
    changes = [*BATCH, *(QueueChange(f"new-{number}", create=True) for number in range(20))]
    assert await waited([Broker(0, **{late: 1})], changes) == pytest.approx(1, abs=0.1)


async def test_a_double_has_arrived_however_kafka_prints_it():
    change = QueueChange("topic", values={"retention.ms": 0.0005})
    assert await waited([Broker(0, text="5.0E-4")], [change]) == 0


@pytest.mark.parametrize(("delays", "changes"), [((0, NEVER), BATCH), ((NEVER,), BATCH[:1])])
async def test_a_broker_that_is_cut_off_costs_two_seconds(delays, changes):
    assert await waited([Broker(delay) for delay in delays], changes) == pytest.approx(2, abs=0.1)
