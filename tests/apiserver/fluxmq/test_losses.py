"""What a change would delete, asked of the stand-in and of the real broker."""

import asyncio
import signal
import time
from datetime import datetime

import paho.mqtt.publish
import pytest
from paho.mqtt import client as mqtt

from brokerconfig.engines.discards import LOOKAHEAD, Loss, Transition
from brokerconfig.engines.fluxmq.admin.queues import session
from brokerconfig.engines.observations import UnreachableError
from brokerconfig.engines.queues import QueueChange
from devtools.sandbox.images.fluxmq import binary
from tests.apiserver.fluxmq.nodes import until
from tests.unit.engines.fluxmq.specs import CATALOG

AGE, BYTES, COUNT = (f"retention.max_{what}" for what in ("age", "length_bytes", "length_messages"))


async def with_queue(nodes, **values):
    nodes.write()
    await nodes.start()
    assert await nodes.change(QueueChange("audit", create=True, values=values)) is None
    return nodes


def connected(nodes, name, topic, **options):
    """A client that has subscribed, and reads only while it is told to loop."""
    granted = []
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, **options)
    client.on_subscribe = lambda _client, _data, _mid, reasons, _properties: granted.extend(reasons)
    client.connect(nodes.nodes[0].fqdn)
    client.subscribe(topic, qos=1)
    while not granted:
        assert client.loop() == mqtt.MQTT_ERR_SUCCESS
    return client, granted[0]


async def test_the_loss_of_a_queue_is_that_of_all_its_nodes(three):
    await with_queue(three)
    assert await three.loss({}, {AGE: "30s"}) is None

    three.append(10, 0)
    three.append(20, 1)
    assert await three.loss({}, {AGE: "30s"}) == Loss("audit", 30, 30)
    three.by_hand("CreateConsumerGroup", 1, queueName="audit", groupId="billing")
    assert await three.loss({}, {AGE: "30s"}) == Loss("audit", 30, 30, 20, ("billing",))
    assert await three.loss({}, {COUNT: 15}) == Loss("audit", 5, 30, 5, ("billing",))
    assert await three.loss({}, {"type": "stream"}) == Loss("audit", 20, 30, 20, ("billing",))
    for harmless in ({AGE: "1h"}, {COUNT: 20}, {BYTES: 2**20}, {"dlq.enabled": False}):
        assert await three.loss({}, harmless) is None

    three.stop(2)
    error = await three.loss({}, {AGE: "1h"})
    assert (error.message, error.lasting) == ("orders-2 does not answer", False)


async def test_only_what_the_change_itself_lets_go_is_counted(one, monkeypatch):
    await with_queue(one, **{COUNT: 30})
    one.append(37)
    time.sleep(0.01)  # noqa: ASYNC251 - the broker's timestamps are in milliseconds
    one.append(13)
    assert await one.loss({COUNT: 30}, {COUNT: 25}) == Loss("audit", 5, 50)

    first_kept = datetime.fromisoformat(one.by_hand("Read", queueName="audit", offset=37)["timestamp"])
    an_hour_later = first_kept.timestamp() - 0.005 + 3600 - LOOKAHEAD.total_seconds()
    monkeypatch.setattr(session, "time", lambda: an_hour_later)
    assert await one.loss({}, {AGE: "1h"}) == Loss("audit", 17, 50)


async def test_a_limit_in_bytes_is_judged_by_weighing_the_newest_messages(one, monkeypatch):
    await with_queue(one)
    one.append(40, size=100_000)
    batch = one.by_hand("ReadBatch", queueName="audit", limit=2)["messages"]
    assert [message.get("offset") for message in batch] == [None, "1"]
    assert await one.loss({}, {BYTES: 1_050_000}) == Loss("audit", 30, 40)
    assert await one.loss({}, {BYTES: 4_100_000}) is None

    monkeypatch.setattr("brokerconfig.engines.fluxmq.admin.queues.losses._MOST_WEIGHED", 500_000)
    assert "orders-0 holds 40 messages" in (await one.loss({}, {BYTES: 4_100_000})).uncounted
    assert await one.loss({}, {BYTES: 41 * 2**20}) is None


async def test_a_node_with_no_sessions_loses_nothing_and_a_silent_one_is_waited_for(one):
    lowered = Transition({}, {"session.max_offline_queue_size": 10})
    await with_queue(one)
    assert await one.admin.losses({"orders-0": lowered}, CATALOG) == []
    with pytest.raises(UnreachableError, match="orders-1 does not answer"):
        await one.admin.losses({"orders-0": lowered, "orders-1": lowered}, CATALOG)


@pytest.mark.real_fluxmq
async def test_a_group_is_counted_from_what_it_has_acknowledged(make_nodes):
    async def has_read_four():
        client.loop(0.1)
        for message in received[:4]:
            client.ack(message.mid, 1)
        del received[:4]
        (group,) = nodes.by_hand("ListConsumerGroups", queueName="audit")["groups"]
        return group["cursor"].get("cursor") == "4" and "pendingCount" not in group

    async def has_six_pending():
        client.loop(0.1)
        return await nodes.loss({}, {"dlq.enabled": False}) == Loss("audit", 6, 10, 6, ("billing",))

    nodes, received = await with_queue(make_nodes(binary())), []
    client, _ = connected(nodes, "billing", "$queue/audit", manual_ack=True)
    client.on_message = lambda _client, _data, message: received.append(message)
    nodes.append(4)
    await until("four acknowledgements", has_read_four)
    assert await nodes.loss({}, {AGE: "30s"}) == Loss("audit", 4, 4)
    nodes.append(6)
    await until("six deliveries", has_six_pending)
    assert await nodes.loss({}, {COUNT: 7}) == Loss("audit", 3, 10)
    assert await nodes.loss({}, {AGE: "30s"}) == Loss("audit", 10, 10, 6, ("billing",))
    client.disconnect()

    nodes.write(queues={"audit": {"type": "stream"}})
    nodes.stop()
    await nodes.start()
    client, granted = connected(nodes, "billing", "$queue/audit")
    assert granted.is_failure
    client.disconnect()


@pytest.mark.real_fluxmq
async def test_a_lower_offline_limit_drops_what_was_counted(make_nodes):
    async def is_counted():
        return await nodes.admin.losses({"orders-0": Transition({}, lowered)}, CATALOG) == [
            Loss("the sessions on orders-0", 15, 25, 15, ("sensor",))
        ]

    async def is_away():
        return "disconnected" in str(nodes.get("sessions"))

    nodes, lowered = await with_queue(make_nodes(binary())), {"session.max_offline_queue_size": 10}
    client, _ = connected(nodes, "sensor", "a", clean_session=False)
    client.disconnect()
    await until("the client to be away", is_away)
    await asyncio.to_thread(paho.mqtt.publish.multiple, [("a", "x", 1)] * 25, nodes.nodes[0].fqdn)
    await until("25 offline messages", is_counted)

    nodes.write(lowered)
    nodes.stop(by=signal.SIGTERM)
    await nodes.start()
    received = []
    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "sensor", clean_session=False)
    client.on_message = lambda _client, _data, message: received.append(message.payload)
    client.connect(nodes.nodes[0].fqdn)
    client.publish("a", "last", 1)
    while b"last" not in received:
        assert client.loop() == mqtt.MQTT_ERR_SUCCESS
    client.disconnect()
    assert len(received) == 10 + 1
