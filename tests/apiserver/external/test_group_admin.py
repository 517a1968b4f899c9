"""Kafka's group admin on three brokers, and on Kafka 3.9."""

import asyncio
import secrets

import pytest

from brokerconfig.engines.groups import GroupActivity, GroupConfig
from brokerconfig.engines.kafka.admin.wire import KafkaConnection
from brokerconfig.engines.kafka.config.catalogs import group_catalog
from devtools.driving import messages
from tests.apiserver.queues.brokers import HOST, VERSION, group_admin


async def test_the_lag_of_a_thousand_groups_takes_a_few_calls(ports, kafka, monkeypatch):
    topic, bootstrap = f"lag-{secrets.token_hex(3)}", f"{HOST}:{ports[0]}"
    groups = [f"{topic}.{number}" for number in range(1000)]
    await kafka.create(topic, on=((2, 0, 1),))
    await asyncio.to_thread(messages.produce, bootstrap, topic, 10)
    for read, group in enumerate(groups[:4]):
        await asyncio.to_thread(messages.commit, bootstrap, topic, group, read)

    async with group_admin(dict(enumerate(ports))) as admin:
        calls, send = [], KafkaConnection._send
        monkeypatch.setattr(KafkaConnection, "_send", lambda *given: calls.append(1) or send(*given))
        found = await admin.activity([f"{topic}*"], groups)
    assert [found[group] for group in groups[:5]] == [
        *(GroupActivity({topic: lag}, []) for lag in (10, 9, 8, 7)),
        GroupActivity({}, []),
    ]
    assert len(calls) <= 3 + 2 * len(ports)


async def test_every_key_of_the_catalog_is_taken_and_read_back(ports):
    group, catalog = f"keys-{secrets.token_hex(3)}", group_catalog(VERSION)
    values = {key.name: key.default for key in catalog if key.default not in (None, "", ())}
    values["share.auto.offset.reset"] = "by_duration:P1DT2.5S"
    async with group_admin(dict(enumerate(ports))) as admin:
        assert await admin.alter({group: values}) == {}
        assert await admin.read([group], catalog) == {group: GroupConfig(own=values)}
        assert await admin.alter({group: dict.fromkeys(values)}) == {}
        assert await admin.read([group], catalog) == {group: GroupConfig()}


@pytest.mark.parametrize("declared", ["3.9", "4.3"])
async def test_kafka_3_has_lag_and_no_keys(kafka_3_9, declared):
    topic = group = f"old-{secrets.token_hex(3)}"
    await asyncio.to_thread(kafka_3_9.create, topic)
    await asyncio.to_thread(messages.produce, kafka_3_9.bootstrap, topic, 10)
    await asyncio.to_thread(messages.commit, kafka_3_9.bootstrap, topic, group, 4)
    async with group_admin(kafka_3_9.ports) as admin:
        refusal = (await admin.read([group], group_catalog(declared)))[group]
        assert (await admin.activity([], [group]))[group].lags == {topic: 6}
    assert refusal.lasting
    assert "came with Kafka 4.0" in refusal.message
